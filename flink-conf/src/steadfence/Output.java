package steadfence;

import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Properties;
import org.apache.flink.api.common.TaskInfo;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.api.common.state.CheckpointListener;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.util.Collector;
import org.apache.flink.util.IOUtils;

/**
 * Writes each "stream, JSON, key" line triple to its stream's topic, exactly once. What a subtask writes between two
 * checkpoints is a {@link Batch}, in one transaction, which commits when the second checkpoint completes.
 *
 * <p>The connector's own sink relies on the broker to keep that transaction open, and to remember it, for as long as
 * the job is down. This one relies on neither: see {@link Recovery}.
 */
public final class Output extends RichFlatMapFunction<String, String>
        implements CheckpointedFunction, CheckpointListener {
    private static final long serialVersionUID = 2;

    private final Properties topics;
    private final Properties client;
    private final String prefix;
    private final Signposts signposts;
    private final Repeats repeats;
    private transient ListState<byte[]> state;
    private transient Sizes sizes;
    private transient Producers producers;
    private transient Transaction current;
    private transient Deque<Transaction> uncommitted;

    private Output(Properties topics, Properties client, String prefix, Signposts signposts, Repeats repeats) {
        this.topics = topics;
        this.client = client;
        this.prefix = prefix;
        this.signposts = signposts;
        this.repeats = repeats;
    }

    public static void write(
            DataStream<String> tagged,
            Properties topics,
            Properties client,
            String prefix,
            Signposts signposts,
            Repeats repeats) {
        tagged.flatMap(new Output(topics, client, prefix, signposts, repeats), Types.STRING)
                .name("topics")
                .uid("output")
                .sinkTo(new FormatOneSink(client))
                .name("format 1")
                .uid("topics");
    }

    @Override
    public void initializeState(FunctionInitializationContext context) throws Exception {
        state = context.getOperatorStateStore()
                .getUnionListState(
                        new ListStateDescriptor<>("batches", PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO));
        List<Batch> restored = new ArrayList<>();
        for (byte[] stored : state.get()) {
            restored.add(Batch.decode(stored));
        }
        TaskInfo task = getRuntimeContext().getTaskInfo();
        uncommitted = new ArrayDeque<>();
        sizes = new Sizes(client, topics);
        producers = new Producers(client, prefix, task.getIndexOfThisSubtask(), task.getNumberOfParallelSubtasks());
        producers.abortLeftovers(context.getRestoredCheckpointId().orElse(0));
        try (Recovery recovery = new Recovery(client, producers, sizes)) {
            recovery.settle(restored);
        }
        repeats.read(client);
        if (task.getIndexOfThisSubtask() == 0) {
            signposts.start(client);
        }
    }

    @Override
    public void flatMap(String tagged, Collector<String> nothing) {
        String[] lines = tagged.split("\n", 3);
        byte[] key = lines[2].isEmpty() ? null : lines[2].getBytes(StandardCharsets.UTF_8);
        byte[] value = lines[1].isEmpty() ? null : lines[1].getBytes(StandardCharsets.UTF_8);
        String topic = topics.getProperty(lines[0]);
        if (repeats.has(topic, key, value)) {
            return;
        }
        if (current == null) {
            String id = producers.take();
            current = new Transaction(producers.get(id), new Batch(id, producers.subtask), sizes);
        }
        current.send(topic, null, key, value);
    }

    @Override
    public void snapshotState(FunctionSnapshotContext context) throws Exception {
        if (current != null) {
            current.flush();
            current.checkpointId = context.getCheckpointId();
            uncommitted.add(current);
            current = null;
        }
        state.clear();
        for (Transaction transaction : uncommitted) {
            state.add(transaction.batch.encode());
        }
    }

    /** If a commit fails, the job restarts from this checkpoint, and recovers the batch. */
    @Override
    public void notifyCheckpointComplete(long checkpointId) {
        while (!uncommitted.isEmpty() && uncommitted.peek().checkpointId <= checkpointId) {
            Transaction transaction = uncommitted.remove();
            transaction.commit();
            producers.release(transaction.batch.transactionalId);
        }
    }

    @Override
    public void close() throws Exception {
        IOUtils.closeAll(signposts, producers);
    }
}
