package steadfence;

import java.io.IOException;
import java.io.Serializable;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.stream.LongStream;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.consumer.Consumer;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.TopicPartition;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonFactory;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonParser;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonToken;

/**
 * Knows the records that an earlier job has committed, so that a job which starts from older state leaves them out.
 * The output is a function of the logged input, so such a job makes the very same records again.
 *
 * <p>It has no state. The client finds the stretches that may hold such records, and each start reads them.
 */
public final class Repeats implements Serializable {
    private static final long serialVersionUID = 1;
    private static final JsonFactory JSON = new JsonFactory();

    private final String issuedBefore;
    private final Set<String> topics = new HashSet<>();
    private final Map<TopicPartition, long[]> stretches = new HashMap<>();
    /** Sorted. At 8 bytes for each record, a week's output fits in memory. */
    private transient long[] committed;
    private transient MessageDigest digest;

    /** Any record that was issued before this ISO 8601 time is a repeat too. It is empty if there is no such time. */
    public Repeats(String issuedBefore) {
        this.issuedBefore = issuedBefore;
    }

    /** Notes where these topics' records lie, from that time to their present end. No other topic has repeats. */
    public void lookIn(Properties client, List<String> names, long since) {
        topics.addAll(names);
        try (Consumer<byte[], byte[]> consumer = Recovery.consumer(client, "read_uncommitted")) {
            Map<TopicPartition, Long> times = new HashMap<>();
            for (String topic : names) {
                consumer.partitionsFor(topic).forEach(one -> times.put(new TopicPartition(topic, one.partition()), since));
            }
            Map<TopicPartition, Long> ends = consumer.endOffsets(times.keySet());
            consumer.offsetsForTimes(times).forEach((partition, first) -> {
                if (first != null) {
                    stretches.put(partition, new long[] {first.offset(), ends.get(partition)});
                }
            });
        }
    }

    /** Call it once the earlier job's open transactions have been aborted. */
    void read(Properties client) throws NoSuchAlgorithmException {
        digest = MessageDigest.getInstance("SHA-256");
        LongStream.Builder found = LongStream.builder();
        if (!stretches.isEmpty()) {
            try (Consumer<byte[], byte[]> consumer = Recovery.consumer(client, "read_committed")) {
                stretches.forEach((partition, stretch) -> {
                    consumer.assign(List.of(partition));
                    consumer.seek(partition, stretch[0]);
                    while (consumer.position(partition) < stretch[1]) {
                        for (ConsumerRecord<byte[], byte[]> record : consumer.poll(Duration.ofMillis(200))) {
                            if (record.offset() < stretch[1] && record.value() != null) {
                                byte[] value = record.value();
                                found.add(fingerprint(record.topic(), record.key(), value, new Fields(value)));
                            }
                        }
                    }
                });
            }
        }
        committed = found.build().sorted().toArray();
    }

    boolean has(String topic, byte[] key, byte[] value) {
        if (value == null || !topics.contains(topic)) {
            return false;
        }
        Fields fields = new Fields(value);
        // Times are all in UTC and of one length, so they sort as text.
        return (fields.issuedAt != null && fields.issuedAt.compareTo(issuedBefore) < 0)
                || Arrays.binarySearch(committed, fingerprint(topic, key, value, fields)) >= 0;
    }

    /** A record with an id is known by that, so that it still is if a later release adds a field to it. */
    private long fingerprint(String topic, byte[] key, byte[] value, Fields fields) {
        digest.update((topic + "\n").getBytes(StandardCharsets.UTF_8));
        digest.update(key == null ? new byte[0] : key);
        byte[] name = fields.id == null ? value : (fields.id + fields.issuedAt).getBytes(StandardCharsets.UTF_8);
        return ByteBuffer.wrap(digest.digest(name)).getLong();
    }

    /** A record's own id and time, and not those of an object inside it, such as a fence's metadata. */
    private static final class Fields {
        String id, issuedAt;

        Fields(byte[] value) {
            try (JsonParser parser = JSON.createParser(value)) {
                parser.nextToken();
                while ((id == null || issuedAt == null) && parser.nextToken() == JsonToken.FIELD_NAME) {
                    String name = parser.currentName();
                    if (parser.nextToken() != JsonToken.VALUE_STRING) {
                        parser.skipChildren();
                    } else if (name.equals("id")) {
                        id = parser.getText();
                    } else if (name.equals("issued_at")) {
                        issuedAt = parser.getText();
                    }
                }
            } catch (IOException unreadable) {
                // It is then known by all of its bytes.
            }
        }
    }
}
