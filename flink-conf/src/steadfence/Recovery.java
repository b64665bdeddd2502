package steadfence;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.function.Predicate;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.consumer.Consumer;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.producer.Producer;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.TopicPartition;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.flink.util.FlinkRuntimeException;
import org.apache.flink.util.IOUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Sees to it that each batch of a restored checkpoint is committed once, before any new output is written.
 *
 * <p>It asks the topics, and not the broker's memory of transactions. A batch is published if a read_committed reader
 * finds one of its records, or a copy of one. If not, its aborted records are read and copied in one transaction.
 * That uses the batch's own transactional id, so a recovery shuts out any before it, and only then looks.
 *
 * <p>Every wait has a deadline. When one passes the task fails, so that `status` shows the cause, and Flink tries again.
 */
final class Recovery implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Recovery.class);
    private static final Duration POLL = Duration.ofMillis(200);

    private final Consumer<byte[], byte[]> written, committed;
    private final Producers producers;
    private final Sizes sizes;
    /** How long a read may get no further: as long as Kafka's client waits for any other answer. */
    private final Duration patience;
    private final Duration longestTransaction;

    Recovery(Properties client, Producers producers, Sizes sizes) {
        this.producers = producers;
        this.sizes = sizes;
        patience = Duration.ofMillis(Long.parseLong(client.getProperty("default.api.timeout.ms", "60000")));
        longestTransaction = Duration.ofMillis(Long.parseLong(client.getProperty("transaction.timeout.ms")));
        written = consumer(client, "read_uncommitted");
        committed = consumer(client, "read_committed");
    }

    /** It joins no group, and commits no offset. */
    static Consumer<byte[], byte[]> consumer(Properties client, String isolation) {
        Properties own = new Properties();
        own.putAll(client);
        own.remove("group.id");
        own.setProperty("isolation.level", isolation);
        own.setProperty("enable.auto.commit", "false");
        own.setProperty("auto.offset.reset", "earliest");
        own.setProperty("allow.auto.create.topics", "false");
        own.setProperty("fetch.max.wait.ms", "100");
        return new KafkaConsumer<>(own, new ByteArrayDeserializer(), new ByteArrayDeserializer());
    }

    /** Takes every subtask's batches. At another parallelism, a device's next record may be another subtask's. */
    void settle(List<Batch> batches) throws InterruptedException {
        for (Batch batch : batches) {
            if (producers.succeeds(batch.subtask)) {
                recover(batch);
            }
        }
        for (Batch batch : batches) {
            if (!producers.succeeds(batch.subtask)) {
                awaitRecovery(batch);
            }
        }
    }

    /** Another subtask copies the batch, in one transaction. A large copy may take as long as a transaction can. */
    private void awaitRecovery(Batch batch) throws InterruptedException {
        Duration limit = longestTransaction.plus(patience);
        long began = System.nanoTime();
        while (isOwed(batch, committed)) {
            if (System.nanoTime() - began > limit.toNanos()) {
                throw new FlinkRuntimeException(String.format(
                        "Cannot recover the output: after %d s, the copy of the batch %s is not readable in %s. "
                                + "Look for a transaction that is open there.",
                        limit.toSeconds(), batch.name, batch.spans.keySet()));
            }
            Thread.sleep(POLL.toMillis());
        }
    }

    private void recover(Batch batch) {
        if (!isOwed(batch, committed)) {
            return;
        }
        Producer<byte[], byte[]> producer = producers.fence(batch.transactionalId);
        try {
            if (isOwed(batch, written)) {
                copy(batch, new Transaction(producer, batch.again(), sizes));
            }
        } finally {
            producer.close(Duration.ZERO);
        }
    }

    private void copy(Batch batch, Transaction copy) {
        batch.spans.forEach((partition, span) -> findWritten(batch, partition, record -> {
            copy.send(record.topic(), record.partition(), record.key(), record.value());
            return false;
        }));
        copy.flush();
        copy.commit();
        LOG.warn("Recovered {} of the {} records of the aborted batch {}",
                copy.batch.records(), batch.records(), batch.name);
    }

    /**
     * Whether the topics hold the batch, and have not published it by the end that {@code horizon} sees. The end of
     * what is written may lie past open transactions, and those are then waited for.
     */
    private boolean isOwed(Batch batch, Consumer<byte[], byte[]> horizon) {
        for (Map.Entry<TopicPartition, Batch.Span> span : batch.spans.entrySet()) {
            TopicPartition partition = span.getKey();
            // A transaction is all or nothing, so one partition speaks for all.
            if (findWritten(batch, partition, record -> true)) {
                return !find(committed, partition, span.getValue().first, end(horizon, partition), batch::has);
            }
        }
        LOG.info("The batch {} has expired, or was written to another Kafka", batch.name);
        return false;
    }

    private boolean findWritten(Batch batch, TopicPartition partition, Predicate<ConsumerRecord<byte[], byte[]>> test) {
        if (partition.partition() >= written.partitionsFor(partition.topic()).size()) {
            return false;
        }
        Batch.Span span = batch.spans.get(partition);
        long end = Math.min(span.last + 1, end(written, partition));
        return find(written, partition, span.first, end, record -> batch.has(record) && test.test(record));
    }

    private static long end(Consumer<byte[], byte[]> consumer, TopicPartition partition) {
        return consumer.endOffsets(List.of(partition)).get(partition);
    }

    /** Reads from {@code start} up to {@code end}, until a record passes the test. */
    private boolean find(
            Consumer<byte[], byte[]> consumer,
            TopicPartition partition,
            long start,
            long end,
            Predicate<ConsumerRecord<byte[], byte[]>> test) {
        consumer.assign(List.of(partition));
        consumer.seek(partition, start);
        long reached = start, movedAt = System.nanoTime();
        while (reached < end) {
            for (ConsumerRecord<byte[], byte[]> record : consumer.poll(POLL)) {
                if (record.offset() < end && test.test(record)) {
                    return true;
                }
            }
            if (consumer.position(partition) != reached) {
                reached = consumer.position(partition);
                movedAt = System.nanoTime();
            } else if (System.nanoTime() - movedAt > patience.toNanos()) {
                throw new FlinkRuntimeException(String.format(
                        "Cannot recover the output: %s gave nothing past offset %d for %d s, though it reaches %d. "
                                + "Its broker is not answering, or another writer's transaction is open there.",
                        partition, reached, patience.toSeconds(), end));
            }
        }
        return false;
    }

    @Override
    public void close() throws Exception {
        IOUtils.closeAll(written, committed);
    }
}
