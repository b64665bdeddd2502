package steadfence;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.SourceEvent;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplit;
import org.apache.flink.core.io.InputStatus;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.admin.Admin;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.admin.DescribeTopicsOptions;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.admin.TopicDescription;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.consumer.OffsetResetStrategy;
import org.apache.flink.metrics.Gauge;
import org.apache.flink.util.Collector;
import org.apache.flink.util.FlinkRuntimeException;
import org.slf4j.LoggerFactory;

/**
 * The connector's reader, with watermarks that wait for partitions which no reader has yet. It reads up to a time, then
 * asks Kafka how many partitions there are, and only if all were dealt does it give that time out. One that is added
 * after the answer can hold only later records.
 */
final class Reader implements SourceReader<byte[], Split> {
    private static final long ASK_EVERY_MS = 10, ASK_AT_LEAST_EVERY_MS = 1000, IDLE_WAKE_MS = 100;
    private static final int ANSWER_MS = 5000;
    /** A longer wait between two polls is back-pressure, and says nothing of how quiet a partition is. */
    private static final long LONGEST_LISTEN_MS = 200;

    private final Input input;
    private final SourceReaderContext context;
    private final SourceReader<byte[], KafkaPartitionSplit> connector;
    private final Admin admin;
    private final List<Split> restored = new ArrayList<>();
    private final Map<Integer, PartitionTime> held = new HashMap<>();
    private String topicId;
    private int dealt, dealtWhenAsked;
    private long given = Long.MIN_VALUE, reachedWhenAsked, askedAt, polledAt = ticks(), listenedMs;
    private boolean refused;
    private CompletableFuture<TopicDescription> answer;
    private CompletableFuture<Void> wake = CompletableFuture.completedFuture(null);
    private volatile long latestStamp;

    Reader(Input input, SourceReaderContext context) throws Exception {
        this.input = input;
        this.context = context;
        connector = KafkaSource.<byte[]>builder()
                .setProperties(input.client)
                .setTopics(input.topic)
                // Every split has an offset. This only makes one that is out of range an error.
                .setStartingOffsets(OffsetsInitializer.committedOffsets(OffsetResetStrategy.NONE))
                .setDeserializer(new Framer())
                .build()
                .createReader(context);
        admin = Admin.create(input.client);
        Gauge<Long> ahead = () -> Math.max(0, latestStamp - System.currentTimeMillis());
        context.metricGroup().addGroup("steadfence").gauge("stamps_ahead_ms", ahead);
    }

    /** Flink adds the restored splits first. A gap fails the task here, before any checkpoint can complete. */
    @Override
    public void start() {
        connector.start();
        context.sendSourceEventToCoordinator(new Dealer.Seen(open(restored), held.keySet()));
    }

    @Override
    public void addSplits(List<Split> splits) {
        if (topicId == null) {
            restored.addAll(splits);
        } else {
            open(splits);
        }
    }

    /** Returns how many partitions the topic has. */
    private int open(List<Split> splits) {
        Gaps gaps;
        try {
            gaps = new Gaps(admin, input.topic, input.accepted);
        } catch (ExecutionException | InterruptedException error) {
            throw new FlinkRuntimeException("Cannot read the offsets of " + input.topic, error);
        }
        List<KafkaPartitionSplit> readable = new ArrayList<>(gaps.cross(splits));
        String complaint = Gaps.complaint(gaps);
        if (complaint != null) {
            throw new FlinkRuntimeException(complaint);
        }
        requireSameTopic(gaps.topicId);
        readable.forEach(split -> held.put(split.getPartition(), new PartitionTime(input.mostAheadMs, listenedMs)));
        if (!readable.isEmpty()) {
            connector.addSplits(readable);
        }
        return gaps.partitions;
    }

    private void requireSameTopic(String id) {
        if (topicId != null && !topicId.equals(id)) {
            throw new FlinkRuntimeException("The topic " + input.topic + " was deleted and made again.");
        }
        topicId = id;
    }

    @Override
    public void handleSourceEvents(SourceEvent event) {
        dealt = ((Dealer.Dealt) event).partitions;
    }

    @Override
    public InputStatus pollNext(ReaderOutput<byte[]> output) throws Exception {
        InputStatus status = connector.pollNext(output);
        if (wake.isDone() || status == InputStatus.NOTHING_AVAILABLE) {
            moveTime(output);
        }
        return status;
    }

    @Override
    public CompletableFuture<Void> isAvailable() {
        return CompletableFuture.anyOf(connector.isAvailable(), wake).thenApply(any -> null);
    }

    private void moveTime(ReaderOutput<byte[]> output) {
        long now = ticks();
        listenedMs += Math.min(now - polledAt, LONGEST_LISTEN_MS);
        polledAt = now;
        if (wake.isDone()) {
            // A record wakes the reader anyway. It must wake itself soon only if it is too early to ask again.
            long waitMs = now - askedAt < ASK_EVERY_MS ? ASK_EVERY_MS : IDLE_WAKE_MS;
            wake = new CompletableFuture<Void>().completeOnTimeout(null, waitMs, TimeUnit.MILLISECONDS);
        }
        if (answer != null && answer.isDone()) {
            takeAnswer(output);
        }
        if (dealt == 0) {
            return;
        }
        long reached = Long.MAX_VALUE;
        for (PartitionTime partition : held.values()) {
            if (input.idleMs == 0 || listenedMs - partition.heardAt < input.idleMs) {
                reached = Math.min(reached, partition.reached);
            }
        }
        if (reached == Long.MAX_VALUE) {
            output.markIdle();
            reached = given;
        } else {
            output.markActive();
        }
        if (answer == null && now - askedAt >= (reached > given && !refused ? ASK_EVERY_MS : ASK_AT_LEAST_EVERY_MS)) {
            askedAt = now;
            reachedWhenAsked = reached;
            dealtWhenAsked = dealt;
            answer = admin.describeTopics(List.of(input.topic), new DescribeTopicsOptions().timeoutMs(ANSWER_MS))
                    .topicNameValues().get(input.topic).toCompletionStage().toCompletableFuture();
            CompletableFuture<Void> waiting = wake;
            answer.whenComplete((found, error) -> waiting.complete(null));
        }
    }

    private void takeAnswer(ReaderOutput<byte[]> output) {
        try {
            TopicDescription found = answer.join();
            refused = false;
            requireSameTopic(String.valueOf(found.topicId()));
            if (found.partitions().size() > dealtWhenAsked) {
                context.sendSourceEventToCoordinator(new Dealer.Seen(found.partitions().size(), held.keySet()));
            } else if (reachedWhenAsked > given) {
                given = reachedWhenAsked;
                output.emitWatermark(new Watermark(given + input.leadMs - 1));
            }
        } catch (CompletionException error) {
            refused = true;
            LoggerFactory.getLogger(Reader.class)
                    .warn("Time waits for a list of the partitions of {}: {}", input.topic, error.getMessage());
        }
        answer = null;
    }

    private static long ticks() {
        return TimeUnit.NANOSECONDS.toMillis(System.nanoTime());
    }

    @Override
    public List<Split> snapshotState(long checkpointId) {
        return connector.snapshotState(checkpointId).stream()
                .map(place -> new Split(place, topicId))
                .collect(Collectors.toList());
    }

    @Override
    public void notifyCheckpointComplete(long checkpointId) throws Exception {
        connector.notifyCheckpointComplete(checkpointId);
    }

    @Override
    public void notifyNoMoreSplits() {}

    @Override
    public void close() throws Exception {
        admin.close(Duration.ZERO);
        connector.close();
    }

    private final class Framer implements KafkaRecordDeserializationSchema<byte[]> {
        private static final long serialVersionUID = 1;

        @Override
        public void deserialize(ConsumerRecord<byte[], byte[]> record, Collector<byte[]> out) {
            PartitionTime partition = held.get(record.partition());
            long stamp = record.timestamp();
            if (stamp > latestStamp) {
                latestStamp = stamp;
            }
            boolean heartbeat = Heartbeats.isOne(record, input.heartbeatKey);
            // With heartbeats off, none would follow an old one to say that the clock was put right.
            Long sentAt = heartbeat && input.idleMs == 0 ? Heartbeats.sentAt(record) : null;
            if (sentAt == null) {
                partition.record(stamp, System.currentTimeMillis(), listenedMs);
            } else {
                partition.heartbeat(stamp, sentAt, listenedMs);
            }
            byte[] value = record.value() == null ? new byte[0] : record.value();
            byte kind = heartbeat ? Input.HEARTBEAT : record.value() == null ? Input.TOMBSTONE : Input.VALUE;
            ByteBuffer framed = ByteBuffer.allocate(Input.KIND_AT + 1 + value.length);
            // A heartbeat says only how far its partition is complete.
            framed.putLong(heartbeat ? Math.max(partition.reached, 0) : stamp);
            out.collect(framed.putInt(record.partition()).putLong(record.offset()).put(kind).put(value).array());
        }

        @Override
        public TypeInformation<byte[]> getProducedType() {
            return PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO;
        }
    }
}
