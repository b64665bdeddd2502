package steadfence;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.core.fs.Path;
import org.apache.flink.runtime.checkpoint.Checkpoints;
import org.apache.flink.runtime.checkpoint.OperatorState;
import org.apache.flink.runtime.checkpoint.metadata.CheckpointMetadata;
import org.apache.flink.runtime.state.filesystem.FileStateHandle;
import org.apache.flink.runtime.state.filesystem.RelativeFileStateHandle;

/**
 * Copies the metadata of a local checkpoint or savepoint, and points the copy at where its files now lie.
 *
 * <p>Files are named deep inside many kinds of handle. All of those are serializable, so Java's serialization visits
 * every one, and this class need not know them.
 */
public final class Staging extends ObjectOutputStream {
    private static final String METADATA = "_metadata";

    private final File job;
    private final Map<String, Long> sizes = new HashMap<>();

    private Staging(OutputStream out, File job) throws IOException {
        super(out);
        this.job = job;
        enableReplaceObject(true);
    }

    /** Returns the size that each file should have, by its path. */
    @SuppressWarnings("unchecked")
    public static Map<String, Long> stage(String state, String staged) throws Exception {
        byte[] stored = Files.readAllBytes(new File(state, METADATA).toPath());
        CheckpointMetadata metadata = Checkpoints.loadCheckpointMetadata(
                new DataInputStream(new ByteArrayInputStream(stored)), Staging.class.getClassLoader(), state);
        ByteArrayOutputStream copy = new ByteArrayOutputStream();
        Staging staging = new Staging(copy, new File(state).getParentFile());
        staging.writeObject(new ArrayList<>(metadata.getOperatorStates()));
        staging.close();
        List<OperatorState> moved =
                (List<OperatorState>) new ObjectInputStream(new ByteArrayInputStream(copy.toByteArray())).readObject();
        try (OutputStream out = new FileOutputStream(new File(staged, METADATA))) {
            Checkpoints.storeCheckpointMetadata(new CheckpointMetadata(
                    metadata.getCheckpointId(), moved, metadata.getMasterStates(), metadata.getCheckpointProperties()), out);
        }
        return staging.sizes;
    }

    @Override
    protected Object replaceObject(Object object) {
        if (!(object instanceof FileStateHandle)) {
            return object;
        }
        FileStateHandle handle = (FileStateHandle) object;
        Path path = handle.getFilePath();
        // A relative one was found beside the metadata. Any other lies in a folder of its job, such as "shared".
        File file = handle instanceof RelativeFileStateHandle
                ? new File(path.getPath())
                : new File(new File(job, path.getParent().getName()), path.getName());
        sizes.put(file.getPath(), handle.getStateSize());
        return new FileStateHandle(Path.fromLocalFile(file), handle.getStateSize());
    }
}
