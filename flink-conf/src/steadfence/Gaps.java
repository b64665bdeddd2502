package steadfence;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.admin.Admin;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.admin.TopicDescription;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.TopicPartition;

/** Compares where the job stands with what a topic now holds. `submit` and every reader that starts both ask. */
public final class Gaps {
    /** `status` looks for these words. */
    private static final String GONE = "Input is gone";

    final String topicId;
    final int partitions;
    private final String topic;
    private final Map<String, Long> accepted;
    private final Map<Integer, Long> firsts, ends;
    private final List<String> causes = new ArrayList<>(), names = new ArrayList<>();

    /** {@code accepted} gives the offset at which to go on, by the "topic:partition:offset" where a gap begins. */
    Gaps(Admin admin, String topic, Map<String, Long> accepted) throws ExecutionException, InterruptedException {
        TopicDescription found = admin.describeTopics(List.of(topic)).topicNameValues().get(topic).get();
        this.topic = topic;
        this.accepted = accepted;
        topicId = String.valueOf(found.topicId());
        partitions = found.partitions().size();
        firsts = offsets(admin, OffsetSpec.earliest());
        ends = offsets(admin, OffsetSpec.latest());
    }

    private Map<Integer, Long> offsets(Admin admin, OffsetSpec which) throws ExecutionException, InterruptedException {
        Map<TopicPartition, OffsetSpec> asked = new HashMap<>();
        for (int partition = 0; partition < partitions; partition++) {
            asked.put(new TopicPartition(topic, partition), which);
        }
        Map<Integer, Long> offsets = new HashMap<>();
        admin.listOffsets(asked).all().get().forEach((place, found) -> offsets.put(place.partition(), found.offset()));
        return offsets;
    }

    boolean exists(Split split) {
        return split.getTopic().equals(topic) && split.getPartition() < partitions;
    }

    /** The splits as they are to be read, past the gaps that were accepted. Any other gap is noted. */
    List<Split> cross(List<Split> splits) {
        List<Split> sorted = new ArrayList<>(splits), readable = new ArrayList<>();
        sorted.sort(Comparator.comparingInt(Split::getPartition));
        // With no id to go by, one partition that is too short is the only sign of another topic.
        boolean tooShort = splits.stream()
                .anyMatch(split -> !exists(split) || split.getStartingOffset() > ends.get(split.getPartition()));
        for (Split split : sorted) {
            int partition = split.getPartition();
            long from = split.getStartingOffset();
            String place = split.getTopic() + ":" + partition;
            Long to = accepted.get(place + ":" + from);
            if (!exists(split)) {
                if (to == null) {
                    note(place + " is not a partition of " + topic, place, from, 0);
                }
                continue;
            }
            long first = firsts.get(partition), end = ends.get(partition);
            boolean unsure = split.topicId.isEmpty();
            boolean replaced = unsure ? tooShort && from > 0 : !split.topicId.equals(topicId);
            boolean broken = replaced || from < first || from > end;
            // A split that has been read since has this topic's id, so no gap is crossed twice.
            if (to != null && (broken || unsure) && first <= to && to <= end) {
                readable.add(new Split(topic, partition, to, topicId));
            } else if (!broken) {
                readable.add(new Split(split, topicId));
            } else if (replaced || from > end) {
                String cause = "%s is not the log that was read up to offset %s: it begins at %s and ends at %s";
                note(String.format(cause, place, from, first, end), place, from, first);
            } else {
                note(place + " has lost the unread offsets " + from + " to " + (first - 1), place, from, first);
            }
        }
        return readable;
    }

    private void note(String cause, String place, long from, long to) {
        causes.add(cause);
        names.add(place + ":" + from + "-" + to);
    }

    /** One line that names every gap that was noted, or null if there is none. */
    public static String complaint(Gaps... topics) {
        List<String> causes = new ArrayList<>(), names = new ArrayList<>();
        for (Gaps gaps : topics) {
            causes.addAll(gaps.causes);
            names.addAll(gaps.names);
        }
        return causes.isEmpty()
                ? null
                : GONE + ": " + String.join("; ", causes) + ". To go on without it, submit with --accept-gap "
                        + String.join(",", names);
    }
}
