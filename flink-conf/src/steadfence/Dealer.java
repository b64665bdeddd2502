package steadfence;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.apache.flink.api.connector.source.SourceEvent;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.connector.kafka.source.enumerator.KafkaSourceEnumState;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplit;

/**
 * Gives each partition that no reader holds to the reader that holds fewest. The connector's enumerator deals by hash,
 * whatever a restore has dealt, and never tells a reader that it has all that it will get.
 */
final class Dealer implements SplitEnumerator<Split, KafkaSourceEnumState> {
    /** From a reader, as it starts and whenever it sees more partitions than were dealt. */
    static final class Seen implements SourceEvent {
        private static final long serialVersionUID = 1;
        final int partitions;
        final Set<Integer> held;

        Seen(int partitions, Set<Integer> held) {
            this.partitions = partitions;
            this.held = new HashSet<>(held);
        }
    }

    /** To every reader, after its splits: it has its whole share of this many partitions. */
    static final class Dealt implements SourceEvent {
        private static final long serialVersionUID = 1;
        final int partitions;

        Dealt(int partitions) {
            this.partitions = partitions;
        }
    }

    private final SplitEnumeratorContext<Split> context;
    private final String topic;
    private final Map<Integer, Long> starts;
    private final Map<Integer, Set<Integer>> partitionsOf = new TreeMap<>();
    private int seen, dealt;

    /** A partition that is not in {@code starts} is read from offset 0. */
    Dealer(SplitEnumeratorContext<Split> context, String topic, Map<Integer, Long> starts) {
        this.context = context;
        this.topic = topic;
        this.starts = starts;
    }

    @Override
    public void handleSourceEvent(int reader, SourceEvent event) {
        partitionsOf.putIfAbsent(reader, ((Seen) event).held);
        seen = Math.max(seen, ((Seen) event).partitions);
        int readers = context.currentParallelism();
        if (seen > dealt && partitionsOf.size() == readers && context.registeredReaders().size() == readers) {
            deal();
        }
    }

    private void deal() {
        Set<Integer> held = new HashSet<>();
        partitionsOf.values().forEach(held::addAll);
        for (int partition = 0; partition < seen; partition++) {
            if (!held.contains(partition)) {
                // A reader that the first deal left empty is idle. Time would not wait for what it read.
                int reader = partitionsOf.keySet().stream()
                        .filter(one -> dealt == 0 || !partitionsOf.get(one).isEmpty())
                        .min(Comparator.comparingInt(one -> partitionsOf.get(one).size()))
                        .orElseThrow();
                partitionsOf.get(reader).add(partition);
                context.assignSplit(unread(partition), reader);
            }
        }
        dealt = seen;
        partitionsOf.keySet().forEach(reader -> context.sendEventToSourceReader(reader, new Dealt(dealt)));
    }

    private Split unread(int partition) {
        return new Split(topic, partition, starts.getOrDefault(partition, 0L), "");
    }

    /** Readers feed one keyed operator, so they restart together, and each says again what it holds. */
    @Override
    public void addSplitsBack(List<Split> splits, int reader) {
        partitionsOf.remove(reader);
        seen = dealt = 0;
    }

    @Override
    public KafkaSourceEnumState snapshotState(long checkpointId) {
        List<KafkaPartitionSplit> assigned = new ArrayList<>(), waiting = new ArrayList<>();
        partitionsOf.values().forEach(held -> held.forEach(partition -> assigned.add(unread(partition))));
        starts.keySet().stream().filter(partition -> partition >= dealt).forEach(one -> waiting.add(unread(one)));
        return new KafkaSourceEnumState(assigned, waiting, true);
    }

    @Override
    public void start() {}

    @Override
    public void addReader(int reader) {}

    @Override
    public void handleSplitRequest(int reader, String host) {}

    @Override
    public void close() {}
}
