package steadfence;

import java.util.Collection;
import java.util.List;
import java.util.Properties;
import org.apache.flink.api.connector.sink2.Committer;
import org.apache.flink.api.connector.sink2.CommitterInitContext;
import org.apache.flink.api.connector.sink2.CommittingSinkWriter;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.SupportsCommitter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.connector.kafka.sink.KafkaCommittable;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.sink.internal.FlinkKafkaInternalProducer;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.KafkaException;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.errors.InvalidPidMappingException;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.errors.InvalidProducerEpochException;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.errors.InvalidTxnStateException;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.errors.ProducerFencedException;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.flink.util.ExceptionUtils;
import org.slf4j.LoggerFactory;

/**
 * Takes the state that the connector's own sink left in savepoints of format 1, and commits the transactions that it
 * names. It is sent no records. The connector fails on a transaction that the broker has forgotten (FLINK-39072).
 */
final class FormatOneSink implements Sink<String>, SupportsCommitter<KafkaCommittable> {
    private static final long serialVersionUID = 1;
    private static final List<Class<?>> ENDED = List.of(
            InvalidPidMappingException.class,
            InvalidProducerEpochException.class,
            InvalidTxnStateException.class,
            ProducerFencedException.class);

    private final Properties client = new Properties();

    FormatOneSink(Properties client) {
        this.client.putAll(client);
        this.client.setProperty("key.serializer", ByteArraySerializer.class.getName());
        this.client.setProperty("value.serializer", ByteArraySerializer.class.getName());
    }

    @Override
    public SinkWriter<String> createWriter(WriterInitContext context) {
        return new CommittingSinkWriter<String, KafkaCommittable>() {
            @Override
            public void write(String record, Context context) {
                throw new IllegalStateException("Output writes the records");
            }

            @Override
            public void flush(boolean endOfInput) {}

            @Override
            public Collection<KafkaCommittable> prepareCommit() {
                return List.of();
            }

            @Override
            public void close() {}
        };
    }

    @Override
    public Committer<KafkaCommittable> createCommitter(CommitterInitContext context) {
        return new Committer<>() {
            @Override
            public void commit(Collection<CommitRequest<KafkaCommittable>> requests) {
                requests.forEach(request -> commitIfOpen(request.getCommittable()));
            }

            @Override
            public void close() {}
        };
    }

    private void commitIfOpen(KafkaCommittable transaction) {
        String id = transaction.getTransactionalId();
        try (FlinkKafkaInternalProducer<?, ?> producer = new FlinkKafkaInternalProducer<>(client, id)) {
            producer.resumeTransaction(transaction.getProducerId(), transaction.getEpoch());
            producer.commitTransaction();
        } catch (KafkaException error) {
            if (ExceptionUtils.findThrowable(error, cause -> ENDED.contains(cause.getClass())).isEmpty()) {
                throw error;
            }
            LoggerFactory.getLogger(FormatOneSink.class).warn("{} had already ended: {}", id, error.toString());
        }
    }

    @Override
    public SimpleVersionedSerializer<KafkaCommittable> getCommittableSerializer() {
        // Its class is not public.
        return KafkaSink.<String>builder()
                .setKafkaProducerConfig(client)
                .setRecordSerializer((record, context, timestamp) -> null)
                .build()
                .getCommittableSerializer();
    }
}
