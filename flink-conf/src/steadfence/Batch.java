package steadfence;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.flink.core.memory.DataInputDeserializer;
import org.apache.flink.core.memory.DataOutputSerializer;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.TopicPartition;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.Uuid;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.header.Header;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.header.internals.RecordHeader;

/** Where one transaction's records lie. Each bears the batch's name in a header, and so does any copy of it. */
final class Batch {
    private static final String HEADER = "batch";
    private static final int VERSION = 1;

    /** Other batches' records may lie between the first and the last. */
    static final class Span {
        long first = Long.MAX_VALUE, last = -1, records;
    }

    final String name;
    final String transactionalId;
    final int subtask;
    final Header header;
    final Map<TopicPartition, Span> spans = new LinkedHashMap<>();

    Batch(String transactionalId, int subtask) {
        this(Uuid.randomUuid().toString(), transactionalId, subtask);
    }

    private Batch(String name, String transactionalId, int subtask) {
        this.name = name;
        this.transactionalId = transactionalId;
        this.subtask = subtask;
        header = new RecordHeader(HEADER, name.getBytes(StandardCharsets.UTF_8));
    }

    /** The same batch, to be written again. */
    Batch again() {
        return new Batch(name, transactionalId, subtask);
    }

    synchronized void add(TopicPartition partition, long offset) {
        Span span = spans.computeIfAbsent(partition, absent -> new Span());
        span.first = Math.min(span.first, offset);
        span.last = Math.max(span.last, offset);
        span.records++;
    }

    synchronized long records() {
        return spans.values().stream().mapToLong(span -> span.records).sum();
    }

    boolean has(ConsumerRecord<?, ?> record) {
        Header found = record.headers().lastHeader(HEADER);
        return found != null && Arrays.equals(found.value(), header.value());
    }

    synchronized byte[] encode() throws IOException {
        DataOutputSerializer out = new DataOutputSerializer(256);
        out.writeByte(VERSION);
        out.writeUTF(name);
        out.writeUTF(transactionalId);
        out.writeInt(subtask);
        out.writeInt(spans.size());
        for (Map.Entry<TopicPartition, Span> entry : spans.entrySet()) {
            out.writeUTF(entry.getKey().topic());
            out.writeInt(entry.getKey().partition());
            out.writeLong(entry.getValue().first);
            out.writeLong(entry.getValue().last);
            out.writeLong(entry.getValue().records);
        }
        return out.getCopyOfBuffer();
    }

    static Batch decode(byte[] stored) throws IOException {
        DataInputDeserializer in = new DataInputDeserializer(stored);
        if (in.readByte() != VERSION) {
            throw new IOException("A later release of Steadfence wrote this savepoint. Install that release.");
        }
        Batch batch = new Batch(in.readUTF(), in.readUTF(), in.readInt());
        for (int left = in.readInt(); left > 0; left--) {
            Span span = new Span();
            batch.spans.put(new TopicPartition(in.readUTF(), in.readInt()), span);
            span.first = in.readLong();
            span.last = in.readLong();
            span.records = in.readLong();
        }
        return batch;
    }
}
