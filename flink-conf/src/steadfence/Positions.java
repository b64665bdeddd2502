package steadfence;

import java.io.DataInputStream;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.ExecutionConfig;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.typeutils.base.array.BytePrimitiveArraySerializer;
import org.apache.flink.core.fs.CloseableRegistry;
import org.apache.flink.core.io.SimpleVersionedSerialization;
import org.apache.flink.runtime.checkpoint.Checkpoints;
import org.apache.flink.runtime.checkpoint.OperatorState;
import org.apache.flink.runtime.checkpoint.OperatorSubtaskState;
import org.apache.flink.runtime.checkpoint.metadata.CheckpointMetadata;
import org.apache.flink.runtime.state.CompletedCheckpointStorageLocation;
import org.apache.flink.runtime.state.DefaultOperatorStateBackendBuilder;
import org.apache.flink.runtime.state.OperatorStateBackend;
import org.apache.flink.runtime.state.filesystem.AbstractFsCheckpointStorageAccess;

/** Reads from a savepoint where its Kafka sources stood. PyFlink has no State Processor API. */
public final class Positions {
    private static final ListStateDescriptor<byte[]> SPLITS =
            new ListStateDescriptor<>("SourceReaderState", BytePrimitiveArraySerializer.INSTANCE);

    /** The next offset to read, by "topic:partition". */
    public static Map<String, Long> read(String savepoint) throws Exception {
        Map<String, Long> offsets = new HashMap<>();
        for (Split split : splits(savepoint, "read-")) {
            offsets.put(split.getTopic() + ":" + split.getPartition(), split.getStartingOffset());
        }
        return offsets;
    }

    /** Those of the sources whose uid begins with {@code uid}. */
    public static List<Split> splits(String savepoint, String uid) throws Exception {
        ClassLoader loader = Positions.class.getClassLoader();
        CompletedCheckpointStorageLocation location =
                AbstractFsCheckpointStorageAccess.resolveCheckpointPointer(savepoint);
        CheckpointMetadata metadata;
        try (DataInputStream stream = new DataInputStream(location.getMetadataHandle().openInputStream())) {
            metadata = Checkpoints.loadCheckpointMetadata(stream, loader, location.getExternalPointer());
        }
        List<Split> splits = new ArrayList<>();
        for (OperatorState operator : metadata.getOperatorStates()) {
            if (operator.getOperatorUid().orElse("").startsWith(uid)) {
                for (OperatorSubtaskState subtask : operator.getStates()) {
                    addSplits(subtask, loader, splits);
                }
            }
        }
        return splits;
    }

    private static void addSplits(OperatorSubtaskState subtask, ClassLoader loader, List<Split> splits)
            throws Exception {
        try (OperatorStateBackend backend = new DefaultOperatorStateBackendBuilder(
                loader, new ExecutionConfig(), false, subtask.getManagedOperatorState(), new CloseableRegistry())
                .build()) {
            for (byte[] stored : backend.getListState(SPLITS).get()) {
                splits.add(SimpleVersionedSerialization.readVersionAndDeSerialize(new Split.Serializer(), stored));
            }
        }
    }
}
