package steadfence;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplit;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplitSerializer;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.TopicPartition;

/** A partition and the next offset to read. Offsets mean nothing in another topic of the same name, so it has an id. */
public final class Split extends KafkaPartitionSplit {
    /** Empty until a reader has opened the partition, and in the state of release 0.1.0. */
    final String topicId;

    Split(String topic, int partition, long offset, String topicId) {
        // The connector's negative offsets say that nothing was read.
        super(new TopicPartition(topic, partition), Math.max(offset, 0));
        this.topicId = topicId;
    }

    Split(KafkaPartitionSplit place, String topicId) {
        this(place.getTopic(), place.getPartition(), place.getStartingOffset(), topicId);
    }

    /** The connector's bytes, and then the id, which the connector would ignore. */
    static final class Serializer implements SimpleVersionedSerializer<Split> {
        private final KafkaPartitionSplitSerializer connector = new KafkaPartitionSplitSerializer();

        @Override
        public int getVersion() {
            return connector.getVersion();
        }

        @Override
        public byte[] serialize(Split split) throws IOException {
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            bytes.write(connector.serialize(split));
            bytes.write(split.topicId.getBytes(StandardCharsets.UTF_8));
            return bytes.toByteArray();
        }

        @Override
        public Split deserialize(int version, byte[] bytes) throws IOException {
            KafkaPartitionSplit place = connector.deserialize(version, bytes);
            int idAt = connector.serialize(place).length;
            return new Split(place, new String(bytes, idAt, bytes.length - idAt, StandardCharsets.UTF_8));
        }
    }
}
