package steadfence;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Collection;
import java.util.Map;
import java.util.Properties;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.common.eventtime.WatermarkGenerator;
import org.apache.flink.api.common.eventtime.WatermarkOutput;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.consumer.OffsetResetStrategy;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.TopicPartition;
import org.apache.flink.util.Collector;

/**
 * Hands each Kafka record to Python as bytes: its timestamp, partition, offset and kind, then its value.
 * PyFlink's own deserializers drop a record's place, mend bad UTF-8 in silence, and crash on a tombstone.
 */
public final class Input implements KafkaRecordDeserializationSchema<byte[]> {
    private static final long serialVersionUID = 1;
    static final byte VALUE = 0, TOMBSTONE = 1, HEARTBEAT = 2;
    static final int KIND_AT = 20;

    private final byte[] heartbeatKey;

    private Input(String heartbeatKey) {
        this.heartbeatKey = heartbeatKey.getBytes(StandardCharsets.UTF_8);
    }

    /** With no savepoint, it starts at the first record logged at or after {@code startMs}. */
    public static KafkaSource<byte[]> source(String topic, Properties client, long startMs, String heartbeatKey) {
        return KafkaSource.<byte[]>builder()
                .setProperties(client)
                .setTopics(topic)
                .setStartingOffsets(new StartAt(startMs))
                .setDeserializer(new Input(heartbeatKey))
                .build();
    }

    /** Each partition's time is its last record's, plus {@code leadMs}. */
    public static WatermarkStrategy<byte[]> watermarks(long leadMs) {
        return context -> new WatermarkGenerator<byte[]>() {
            private long completeUntil = Long.MIN_VALUE;

            @Override
            public void onEvent(byte[] record, long timestamp, WatermarkOutput output) {
                completeUntil = Math.max(completeUntil, timestamp + leadMs - 1);
            }

            @Override
            public void onPeriodicEmit(WatermarkOutput output) {
                output.emitWatermark(new Watermark(completeUntil));
            }
        };
    }

    @Override
    public void deserialize(ConsumerRecord<byte[], byte[]> record, Collector<byte[]> out) {
        byte[] value = record.value() == null ? new byte[0] : record.value();
        byte kind = Arrays.equals(record.key(), heartbeatKey) ? HEARTBEAT : record.value() == null ? TOMBSTONE : VALUE;
        ByteBuffer framed = ByteBuffer.allocate(KIND_AT + 1 + value.length);
        framed.putLong(record.timestamp()).putInt(record.partition()).putLong(record.offset());
        out.collect(framed.put(kind).put(value).array());
    }

    @Override
    public TypeInformation<byte[]> getProducedType() {
        return PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO;
    }

    /** The connector's own would skip to the end of the topic if retention overtook a stopped job. */
    private static final class StartAt implements OffsetsInitializer {
        private static final long serialVersionUID = 1;
        private final OffsetsInitializer start;

        StartAt(long startMs) {
            start = startMs == 0 ? OffsetsInitializer.earliest() : OffsetsInitializer.timestamp(startMs);
        }

        @Override
        public Map<TopicPartition, Long> getPartitionOffsets(
                Collection<TopicPartition> partitions, PartitionOffsetsRetriever retriever) {
            return start.getPartitionOffsets(partitions, retriever);
        }

        @Override
        public OffsetResetStrategy getAutoOffsetResetStrategy() {
            return OffsetResetStrategy.EARLIEST;
        }
    }
}
