package steadfence;

import java.util.List;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.producer.Producer;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.KafkaException;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.TopicPartition;

/** An open Kafka transaction, which notes in its batch where each record lands. */
final class Transaction {
    final Batch batch;
    long checkpointId;
    private final Producer<byte[], byte[]> producer;
    private final Sizes sizes;
    private volatile Exception failure;

    Transaction(Producer<byte[], byte[]> producer, Batch batch, Sizes sizes) {
        this.producer = producer;
        this.batch = batch;
        this.sizes = sizes;
        producer.beginTransaction();
    }

    /** With no partition, the key chooses one. */
    void send(String topic, Integer partition, byte[] key, byte[] value) {
        check();
        byte[] fitted = sizes.fit(topic, key, value);
        producer.send(new ProducerRecord<>(topic, partition, key, fitted, List.of(batch.header)), this::landed);
    }

    void flush() {
        producer.flush();
        check();
    }

    void commit() {
        producer.commitTransaction();
    }

    private void landed(RecordMetadata place, Exception error) {
        if (error == null && place.hasOffset()) {
            batch.add(new TopicPartition(place.topic(), place.partition()), place.offset());
        } else if (failure == null) {
            failure = error != null ? error : new KafkaException("The broker gave no offset for " + place.topic());
        }
    }

    private void check() {
        if (failure != null) {
            throw new KafkaException("Kafka did not take the job's output", failure);
        }
    }
}
