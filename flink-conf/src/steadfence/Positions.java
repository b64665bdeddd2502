package steadfence;

import java.io.DataInputStream;
import java.util.HashMap;
import java.util.Map;
import org.apache.flink.api.common.ExecutionConfig;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.typeutils.base.array.BytePrimitiveArraySerializer;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplit;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplitSerializer;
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

    /** The next offset to read, by "topic:partition". It is negative where nothing was read yet. */
    public static Map<String, Long> read(String savepoint) throws Exception {
        ClassLoader loader = Positions.class.getClassLoader();
        CompletedCheckpointStorageLocation location =
                AbstractFsCheckpointStorageAccess.resolveCheckpointPointer(savepoint);
        CheckpointMetadata metadata;
        try (DataInputStream stream = new DataInputStream(location.getMetadataHandle().openInputStream())) {
            metadata = Checkpoints.loadCheckpointMetadata(stream, loader, location.getExternalPointer());
        }
        Map<String, Long> offsets = new HashMap<>();
        for (OperatorState operator : metadata.getOperatorStates()) {
            if (operator.getOperatorUid().orElse("").startsWith("read-")) {
                for (OperatorSubtaskState subtask : operator.getStates()) {
                    addSplits(subtask, loader, offsets);
                }
            }
        }
        return offsets;
    }

    private static void addSplits(OperatorSubtaskState subtask, ClassLoader loader, Map<String, Long> offsets)
            throws Exception {
        try (OperatorStateBackend backend = new DefaultOperatorStateBackendBuilder(
                loader, new ExecutionConfig(), false, subtask.getManagedOperatorState(), new CloseableRegistry())
                .build()) {
            for (byte[] stored : backend.getListState(SPLITS).get()) {
                KafkaPartitionSplit split = SimpleVersionedSerialization.readVersionAndDeSerialize(
                        new KafkaPartitionSplitSerializer(), stored);
                offsets.put(split.getTopic() + ":" + split.getPartition(), split.getStartingOffset());
            }
        }
    }
}
