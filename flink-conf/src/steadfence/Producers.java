package steadfence;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.admin.Admin;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.admin.ListTransactionsOptions;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.admin.TransactionListing;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.admin.TransactionState;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.producer.Producer;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.KafkaFuture;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.flink.util.IOUtils;
import org.slf4j.LoggerFactory;

/** A subtask's few transactional ids, which it uses again and again, and a producer for each. */
final class Producers implements AutoCloseable {
    /** Two are enough until a checkpoint fails, or a savepoint is taken: each of those holds one more for a time. */
    private static final int IDS = 16;

    final int subtask;
    private final int parallelism;
    private final Properties client;
    private final String prefix;
    private final long maxIdleNanos;
    private final Deque<String> free = new ArrayDeque<>();
    private final Map<String, Producer<byte[], byte[]>> open = new HashMap<>();
    private final Map<String, Long> releasedAt = new HashMap<>();

    Producers(Properties client, String prefix, int subtask, int parallelism) {
        this.client = client;
        this.prefix = prefix;
        this.subtask = subtask;
        this.parallelism = parallelism;
        maxIdleNanos = TimeUnit.MILLISECONDS.toNanos(Long.parseLong(client.getProperty("transaction.timeout.ms")));
        for (int slot = 0; slot < IDS; slot++) {
            free.add(prefix + "-" + subtask + "-slot" + slot);
        }
    }

    /** Whether this subtask clears up after that one of an earlier run. */
    boolean succeeds(int earlierSubtask) {
        return earlierSubtask % parallelism == subtask;
    }

    /** An open transaction of an earlier run would hold up readers until it timed out. */
    void abortLeftovers(long restoredCheckpointId) throws ExecutionException, InterruptedException {
        Pattern ours = Pattern.compile(Pattern.quote(prefix) + "-(\\d{1,9})-(?:slot\\d+|(\\d{1,18}))");
        Set<String> ids = new HashSet<>(free);
        Admin admin = Admin.create(client);
        try {
            for (TransactionListing ongoing : ongoing(admin)) {
                Matcher id = ours.matcher(ongoing.transactionalId());
                // Format 1 numbered its ids by checkpoint. FormatOneSink commits those up to the restored one.
                if (id.matches()
                        && succeeds(Integer.parseInt(id.group(1)))
                        && (id.group(2) == null || Long.parseLong(id.group(2)) > restoredCheckpointId)) {
                    ids.add(ongoing.transactionalId());
                }
            }
            // Given them all in one call, the client would back off between one and the next.
            List<KafkaFuture<Void>> fenced = new ArrayList<>();
            ids.forEach(id -> fenced.add(admin.fenceProducers(List.of(id)).all()));
            for (KafkaFuture<Void> one : fenced) {
                one.get();
            }
        } finally {
            admin.close(Duration.ZERO);
        }
    }

    private static Iterable<TransactionListing> ongoing(Admin admin) throws InterruptedException {
        try {
            ListTransactionsOptions options =
                    new ListTransactionsOptions().filterStates(List.of(TransactionState.ONGOING));
            return admin.listTransactions(options).all().get();
        } catch (ExecutionException error) {
            // Not every Kafka lists them. Those of other subtasks than today's are then left to time out.
            LoggerFactory.getLogger(Producers.class).warn("Cannot list open transactions: {}", error.toString());
            return List.of();
        }
    }

    String take() {
        if (free.isEmpty()) {
            throw new IllegalStateException(IDS + " checkpoints in a row did not complete");
        }
        String id = free.pop();
        // A broker forgets an id that is long unused, and then refuses its producer.
        if (open.containsKey(id) && System.nanoTime() - releasedAt.get(id) > maxIdleNanos) {
            open.remove(id).close(Duration.ZERO);
        }
        return id;
    }

    Producer<byte[], byte[]> get(String id) {
        return open.computeIfAbsent(id, this::fence);
    }

    void release(String id) {
        releasedAt.put(id, System.nanoTime());
        free.push(id);
    }

    /** A new producer. By the time it returns, any earlier one with that id is shut out, and its transaction ended. */
    Producer<byte[], byte[]> fence(String id) {
        Properties own = new Properties();
        own.putAll(client);
        own.setProperty("transactional.id", id);
        Producer<byte[], byte[]> producer =
                new KafkaProducer<>(own, new ByteArraySerializer(), new ByteArraySerializer());
        try {
            producer.initTransactions();
        } catch (RuntimeException error) {
            producer.close(Duration.ZERO);
            throw error;
        }
        return producer;
    }

    /** Given a moment, a producer aborts its open transaction. */
    @Override
    public void close() throws Exception {
        List<AutoCloseable> closers = new ArrayList<>();
        open.values().forEach(producer -> closers.add(() -> producer.close(Duration.ofSeconds(1))));
        IOUtils.closeAll(closers);
    }
}
