package steadfence;

import java.util.List;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.runtime.state.StateInitializationContext;
import org.apache.flink.runtime.state.StateSnapshotContext;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.TwoInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.runtime.watermarkstatus.WatermarkStatus;
import org.apache.flink.util.OutputTag;

/**
 * Makes a user's own stream of config look like the config topic. Its time is that of the fixes, which are the second
 * input, so a stream of edits that is silent for weeks holds nothing up.
 */
public final class Edits extends AbstractStreamOperator<byte[]> implements TwoInputStreamOperator<String, Long, byte[]> {
    private static final long serialVersionUID = 1;
    /** The stamp of a subtask's last fix, once its input has ended. */
    static final OutputTag<Long> LATEST = new OutputTag<>("latest", Types.LONG);
    /** When the fixes end, time goes on for this long, so that those which are still held are judged. */
    private static final long LAST_MS = 5000, TICK_MS = 100;

    private final long quietMs;
    private transient ListState<Long> state;
    /** The time that has been given out. It is 0 until the first config is in. */
    private transient long clock;
    private transient long count, reached, latest, heardAt;
    private transient boolean hasConfigEnded, haveFixesEnded, isOver;

    private Edits(long quietMs) {
        this.quietMs = quietMs;
    }

    public static DataStream<byte[]> on(DataStream<String> config, SingleOutputStreamOperator<byte[]> fixes, long quietMs) {
        return config.connect(fixes.getSideOutput(LATEST))
                .transform("edits", PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO, new Edits(quietMs))
                .forceNonParallel()
                .uid("edits");
    }

    @Override
    public void initializeState(StateInitializationContext context) throws Exception {
        state = context.getOperatorStateStore().getListState(new ListStateDescriptor<>("clock and count", Types.LONG));
        if (context.isRestored()) {
            var stored = state.get().iterator();
            clock = stored.next();
            count = stored.next();
        }
    }

    @Override
    public void snapshotState(StateSnapshotContext context) throws Exception {
        state.update(List.of(clock, count));
    }

    @Override
    public void open() {
        heardAt = System.nanoTime();
        getProcessingTimeService().scheduleWithFixedDelay(at -> moveTime(), TICK_MS, TICK_MS);
    }

    @Override
    public void processElement1(StreamRecord<String> record) {
        heardAt = System.nanoTime();
        output.collect(new StreamRecord<>(Stamps.framed(clock + 1, 0, count++, Stamps.VALUE, record.getValue())));
    }

    @Override
    public void processElement2(StreamRecord<Long> record) {
        latest = Math.max(latest, record.getValue());
    }

    @Override
    public void processWatermark1(Watermark mark) {
        hasConfigEnded = mark.getTimestamp() == Long.MAX_VALUE;
        moveTime();
    }

    @Override
    public void processWatermark2(Watermark mark) {
        haveFixesEnded = mark.getTimestamp() == Long.MAX_VALUE;
        reached = haveFixesEnded ? Math.max(reached, latest + LAST_MS) : mark.getTimestamp();
        moveTime();
    }

    @Override
    protected void processWatermarkStatus(WatermarkStatus status, int input) {}

    private void moveTime() {
        boolean isReady = clock > 0 || hasConfigEnded || System.nanoTime() - heardAt > quietMs * 1_000_000;
        if (isReady && reached > clock) {
            clock = reached;
            output.collect(new StreamRecord<>(Stamps.framed(clock, 0, count, Stamps.HEARTBEAT, "")));
            output.emitWatermark(new Watermark(clock));
        }
        // The later operators take the largest watermark for a drain, and do no work for it. So it comes last.
        if (hasConfigEnded && haveFixesEnded && !isOver) {
            isOver = true;
            output.emitWatermark(Watermark.MAX_WATERMARK);
        }
    }
}
