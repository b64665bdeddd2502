package steadfence;

import java.nio.charset.StandardCharsets;
import java.util.Properties;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.producer.ProducerRecord;

/**
 * Writes each "stream, JSON, key" line triple to its stream's topic. PyFlink's own serializer cannot give a
 * key that differs from the value, and one sink for all topics commits them in one transaction.
 */
public final class Output implements KafkaRecordSerializationSchema<String> {
    private static final long serialVersionUID = 1;
    private final Properties topics;

    private Output(Properties topics) {
        this.topics = topics;
    }

    public static KafkaSink<String> sink(Properties topics, Properties client, String transactionPrefix) {
        return KafkaSink.<String>builder()
                .setKafkaProducerConfig(client)
                .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
                .setTransactionalIdPrefix(transactionPrefix)
                .setRecordSerializer(new Output(topics))
                .build();
    }

    @Override
    public ProducerRecord<byte[], byte[]> serialize(String tagged, KafkaSinkContext context, Long timestamp) {
        String[] lines = tagged.split("\n", 3);
        byte[] key = lines[2].isEmpty() ? null : lines[2].getBytes(StandardCharsets.UTF_8);
        return new ProducerRecord<>(topics.getProperty(lines[0]), key, lines[1].getBytes(StandardCharsets.UTF_8));
    }
}
