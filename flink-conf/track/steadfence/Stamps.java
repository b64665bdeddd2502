package steadfence;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.runtime.watermarkstatus.WatermarkStatus;

/** Gives each fix of a user's own stream its time of receipt, and frames it as a record of Kafka's is framed. */
public final class Stamps extends AbstractStreamOperator<byte[]> implements OneInputStreamOperator<String, byte[]> {
    private static final long serialVersionUID = 1;
    static final byte VALUE = 0, HEARTBEAT = 2;
    private static final long TICK_MS = 100;

    private final boolean isEventTime;
    private transient long latest, given, count;

    private Stamps(boolean isEventTime) {
        this.isEventTime = isEventTime;
    }

    public static SingleOutputStreamOperator<byte[]> on(DataStream<String> fixes, boolean isEventTime) {
        return fixes.transform("stamps", PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO, new Stamps(isEventTime))
                .uid("stamps");
    }

    /** As udfs/device/frames.py reads it. */
    static byte[] framed(long stamp, int partition, long offset, byte kind, String text) {
        byte[] value = text == null ? new byte[0] : text.getBytes(StandardCharsets.UTF_8);
        return ByteBuffer.allocate(21 + value.length)
                .putLong(stamp).putInt(partition).putLong(offset).put(kind).put(value).array();
    }

    @Override
    public void open() {
        if (!isEventTime) {
            getProcessingTimeService().scheduleWithFixedDelay(at -> give(now() - 1), 0, TICK_MS);
        }
    }

    @Override
    public void processElement(StreamRecord<String> record) {
        if (isEventTime && !(record.hasTimestamp() && record.getTimestamp() >= 0)) {
            throw new IllegalArgumentException(
                    "A fix has no timestamp. With event_time=True, give the stream of fixes timestamps and watermarks.");
        }
        long stamp = isEventTime ? record.getTimestamp() : Math.max(now(), given + 1);
        latest = Math.max(latest, stamp);
        int subtask = getRuntimeContext().getTaskInfo().getIndexOfThisSubtask();
        output.collect(new StreamRecord<>(framed(stamp, subtask, count++, VALUE, record.getValue())));
    }

    @Override
    public void processWatermark(Watermark mark) {
        if (mark.getTimestamp() == Long.MAX_VALUE) {
            output.collect(Edits.LATEST, new StreamRecord<>(latest));
            give(Long.MAX_VALUE);
        } else if (isEventTime) {
            give(mark.getTimestamp());
        }
    }

    @Override
    public void processWatermarkStatus(WatermarkStatus status) throws Exception {
        if (isEventTime) {
            super.processWatermarkStatus(status);
        }
    }

    private void give(long time) {
        if (time > given) {
            output.emitWatermark(new Watermark(given = time));
        }
    }

    private long now() {
        return getProcessingTimeService().getCurrentProcessingTime();
    }
}
