package steadfence;

import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.connector.kafka.source.enumerator.KafkaSourceEnumState;
import org.apache.flink.connector.kafka.source.enumerator.KafkaSourceEnumStateSerializer;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.admin.Admin;

/**
 * Hands each record of a topic to Python as bytes: its timestamp, partition, offset and kind, then its value.
 * PyFlink's own deserializers drop a record's place, mend bad UTF-8 in silence, and crash on a tombstone.
 * It gives its own watermarks, and its state is the Kafka connector's.
 */
public final class Input implements Source<byte[], Split, KafkaSourceEnumState> {
    private static final long serialVersionUID = 2;
    static final byte VALUE = 0, TOMBSTONE = 1, HEARTBEAT = 2;
    static final int KIND_AT = 20;

    final String topic;
    final Properties client;
    final byte[] heartbeatKey;
    final long leadMs, idleMs, mostAheadMs;
    final Map<String, Long> accepted = new HashMap<>();
    private final Map<Integer, Long> starts = new HashMap<>();

    /**
     * The watermark is the time of the partition that is furthest behind, plus {@code leadMs}. One that has been quiet
     * for {@code idleMs} is left out, unless that is 0. A stamp more than {@code mostAheadMs} ahead moves no time.
     */
    public Input(String topic, Properties client, String heartbeatKey, long leadMs, long idleMs, long mostAheadMs) {
        this.topic = topic;
        this.client = client;
        this.heartbeatKey = heartbeatKey.getBytes(StandardCharsets.UTF_8);
        this.leadMs = leadMs;
        this.idleMs = idleMs;
        this.mostAheadMs = mostAheadMs;
    }

    /** Where to begin a partition of which the state knows nothing, in place of offset 0. */
    public void startAt(int partition, long offset) {
        starts.put(partition, offset);
    }

    /** If the job stands at a gap that begins at this "topic:partition:offset", it goes on at {@code offset}. */
    public void accept(String gap, long offset) {
        accepted.put(gap, offset);
    }

    /** What the readers would find if they started from these splits. */
    public Gaps gaps(List<Split> saved) throws Exception {
        Admin admin = Admin.create(client);
        try {
            Gaps gaps = new Gaps(admin, topic, accepted);
            Set<Integer> held = saved.stream().filter(gaps::exists).map(Split::getPartition).collect(Collectors.toSet());
            List<Split> splits = new ArrayList<>(saved);
            for (int partition = 0; partition < gaps.partitions; partition++) {
                if (!held.contains(partition)) {
                    splits.add(new Split(topic, partition, starts.getOrDefault(partition, 0L), ""));
                }
            }
            gaps.cross(splits);
            return gaps;
        } finally {
            admin.close(Duration.ZERO);
        }
    }

    @Override
    public Boundedness getBoundedness() {
        return Boundedness.CONTINUOUS_UNBOUNDED;
    }

    @Override
    public SourceReader<byte[], Split> createReader(SourceReaderContext context) throws Exception {
        return new Reader(this, context);
    }

    @Override
    public SplitEnumerator<Split, KafkaSourceEnumState> createEnumerator(SplitEnumeratorContext<Split> context) {
        return new Dealer(context, topic, starts);
    }

    @Override
    public SplitEnumerator<Split, KafkaSourceEnumState> restoreEnumerator(
            SplitEnumeratorContext<Split> context, KafkaSourceEnumState state) {
        Map<Integer, Long> waiting = new HashMap<>();
        state.unassignedSplits().forEach(split -> waiting.put(split.getPartition(), split.getStartingOffset()));
        return new Dealer(context, topic, waiting);
    }

    @Override
    public SimpleVersionedSerializer<Split> getSplitSerializer() {
        return new Split.Serializer();
    }

    @Override
    public SimpleVersionedSerializer<KafkaSourceEnumState> getEnumeratorCheckpointSerializer() {
        return new KafkaSourceEnumStateSerializer();
    }
}
