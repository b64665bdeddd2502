package steadfence;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Arrays;
import java.util.Properties;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFilterFunction;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.PartitionInfo;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.header.Header;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.serialization.ByteArraySerializer;
import org.slf4j.LoggerFactory;

/**
 * Logs heartbeats to each partition of a topic, so that event time goes on when nothing else is written.
 * It follows the topic's source, and can drop them again before they cost a crossing into Python.
 */
public final class Heartbeats extends RichFilterFunction<byte[]> {
    private static final long serialVersionUID = 1;
    private static final byte[] EMPTY_OBJECT = {'{', '}'};
    private static final String SENT_AT = "sent_at";
    private static final long WARN_EVERY_MS = 10_000;
    /** Once the topic has had no other record for this long, hardly any work is waiting, and the beat slows down. */
    private static final long QUIET_AFTER_MS = 20_000, QUIET_EVERY_MS = 500;

    private final String topic;
    private final Properties client;
    private final byte[] key;
    private final long everyMs;
    private final boolean pass;
    private transient KafkaProducer<byte[], byte[]> producer;
    private transient ScheduledExecutorService timer;
    private transient volatile long warnedAt;
    private transient volatile boolean hasRead;
    private transient long quietBeats;

    /** With {@code everyMs} 0, it writes none. */
    public Heartbeats(String topic, Properties client, String key, long everyMs, boolean pass) {
        this.topic = topic;
        this.client = client;
        this.key = key.getBytes(StandardCharsets.UTF_8);
        this.everyMs = everyMs;
        this.pass = pass;
    }

    @Override
    public void open(OpenContext context) {
        if (everyMs > 0 && getRuntimeContext().getTaskInfo().getIndexOfThisSubtask() == 0) {
            producer = new KafkaProducer<>(client, new ByteArraySerializer(), new ByteArraySerializer());
            timer = Executors.newSingleThreadScheduledExecutor();
            timer.scheduleWithFixedDelay(this::beat, 0, everyMs, TimeUnit.MILLISECONDS);
        }
    }

    /** The key alone does not make one: a device may have any id. */
    static boolean isOne(ConsumerRecord<byte[], byte[]> record, byte[] key) {
        return Arrays.equals(record.value(), EMPTY_OBJECT) && Arrays.equals(record.key(), key);
    }

    /** The job's clock as it sent the heartbeat. Null in one that a command or release 0.1.0 wrote. */
    static Long sentAt(ConsumerRecord<byte[], byte[]> heartbeat) {
        Header header = heartbeat.headers().lastHeader(SENT_AT);
        if (header == null || header.value() == null || header.value().length != Long.BYTES) {
            return null;
        }
        return ByteBuffer.wrap(header.value()).getLong();
    }

    /** Only a lone subtask reads every partition, and so can know that the whole topic is quiet. */
    private boolean maySkip() {
        if (hasRead || getRuntimeContext().getTaskInfo().getNumberOfParallelSubtasks() > 1) {
            hasRead = false;
            quietBeats = 0;
        }
        return ++quietBeats * everyMs > QUIET_AFTER_MS && quietBeats % Math.max(QUIET_EVERY_MS / everyMs, 1) != 0;
    }

    private void beat() {
        if (maySkip()) {
            return;
        }
        try {
            for (PartitionInfo partition : producer.partitionsFor(topic)) {
                ProducerRecord<byte[], byte[]> record =
                        new ProducerRecord<>(topic, partition.partition(), key, EMPTY_OBJECT);
                byte[] now = ByteBuffer.allocate(Long.BYTES).putLong(System.currentTimeMillis()).array();
                record.headers().add(SENT_AT, now);
                producer.send(record, (logged, error) -> warn(topic + ":" + partition.partition(), error));
            }
        } catch (RuntimeException error) {
            // One that escaped would end the schedule.
            warn(topic, error);
        }
    }

    /** A lost heartbeat only delays work, and the next one makes up for it. */
    private void warn(String place, Exception error) {
        long now = System.currentTimeMillis();
        if (error != null && !timer.isShutdown() && now - warnedAt >= WARN_EVERY_MS) {
            warnedAt = now;
            LoggerFactory.getLogger(Heartbeats.class).warn("No heartbeat on {}: {}", place, error.toString());
        }
    }

    @Override
    public boolean filter(byte[] record) {
        if (record[Input.KIND_AT] == Input.HEARTBEAT) {
            return pass;
        }
        if (!hasRead) {
            hasRead = true;
        }
        return true;
    }

    @Override
    public void close() {
        if (timer != null) {
            timer.shutdownNow();
            producer.close(Duration.ofSeconds(1));
        }
    }
}
