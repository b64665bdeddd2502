package steadfence;

import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.state.BroadcastState;
import org.apache.flink.api.common.state.MapState;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.state.VoidNamespace;
import org.apache.flink.runtime.state.VoidNamespaceSerializer;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.operators.InternalTimer;
import org.apache.flink.streaming.api.operators.InternalTimerService;
import org.apache.flink.streaming.api.operators.Triggerable;
import org.apache.flink.streaming.api.operators.TwoInputStreamOperator;
import org.apache.flink.streaming.api.operators.python.embedded.AbstractEmbeddedPythonFunctionOperator;
import org.apache.flink.streaming.api.transformations.TwoInputTransformation;
import org.apache.flink.streaming.api.typeinfo.python.PickledByteArrayTypeInfo;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.types.Row;
import org.apache.flink.util.OutputTag;

/**
 * Hands Python the records and timers of many devices in one call, and carries out the list that comes back. A
 * crossing costs as much as judging a fix, and PyFlink's own operator makes several for each. It decides nothing:
 * udfs/flink/track.py is the other side. Its state and its timers are those that PyFlink's operator kept.
 */
public final class Track extends AbstractEmbeddedPythonFunctionOperator<String>
        implements TwoInputStreamOperator<Row, byte[], String>, Triggerable<Row, VoidNamespace> {
    private static final long serialVersionUID = 1;

    private static final TypeInformation<byte[]> BYTES = PickledByteArrayTypeInfo.PICKLED_BYTE_ARRAY_TYPE_INFO;
    private static final int BATCH_ROWS = 4096;
    /** As in udfs/flink/buffers.py. */
    private static final int ARRIVALS = 0, DEVICE = 1, PAGE = 2, SET = 3, UNSET = 4, CONFIG = 5, LINE = 6, STAGE = 7;

    private final byte[] pickled;

    private transient Python python;
    private transient List<ValueState<byte[]>> cells;
    private transient MapState<Long, byte[]> pages;
    private transient BroadcastState<String, byte[]> broadcast;
    private transient InternalTimerService<VoidNamespace> timers;
    private transient Packer records, edits, fired;
    private transient long watermark, worked;
    private transient boolean isWorkPlanned;

    private Track(byte[] pickled) {
        super(new Configuration());
        this.pickled = pickled;
    }

    /** {@code pickled} is the Python side, which is unpickled on each TaskManager. */
    public static SingleOutputStreamOperator<String> connect(
            KeyedStream<Row, Row> deliveries, DataStream<byte[]> config, byte[] pickled) {
        SingleOutputStreamOperator<String> tracked =
                deliveries.connect(config.broadcast()).transform("track", Types.STRING, new Track(pickled));
        @SuppressWarnings("unchecked")
        TwoInputTransformation<Row, byte[], String> both =
                (TwoInputTransformation<Row, byte[], String>) tracked.getTransformation();
        both.setStateKeySelectors(deliveries.getKeySelector(), null);
        both.setStateKeyType(deliveries.getKeyType());
        return tracked;
    }

    @Override
    public void open() throws Exception {
        cells = List.of(
                getRuntimeContext().getState(new ValueStateDescriptor<>("arrivals", BYTES)),
                getRuntimeContext().getState(new ValueStateDescriptor<>("device", BYTES)));
        pages = getRuntimeContext().getMapState(new MapStateDescriptor<>("pages", Types.LONG, BYTES));
        broadcast = getOperatorStateBackend()
                .getBroadcastState(new MapStateDescriptor<>("config", Types.STRING, BYTES));
        timers = getInternalTimerService("user-timers", VoidNamespaceSerializer.INSTANCE, this);
        records = new Packer();
        edits = new Packer();
        fired = new Packer();
        watermark = worked = Long.MIN_VALUE;
        super.open();
        restore();
    }

    @Override
    public void openPythonInterpreter() {
        python = new Python(this, pickled);
        python.call("open", new Reads(), getRuntimeContext().getMetricGroup());
    }

    private void restore() throws Exception {
        Packer stored = new Packer();
        for (Map.Entry<String, byte[]> entry : broadcast.entries()) {
            stored.row(1).bytes(entry.getValue());
        }
        python.call("restore_config", stored.take());
        ValueStateDescriptor<byte[]> arrivals = new ValueStateDescriptor<>("arrivals", BYTES);
        this.<Row>getKeyedStateBackend().applyToAllKeys(
                VoidNamespace.INSTANCE, VoidNamespaceSerializer.INSTANCE, arrivals, (key, state) -> {
                    if (stored.row(2).text((String) key.getField(0)).bytes(state.value()).isFull(BATCH_ROWS)) {
                        python.call("restore_devices", stored.take());
                    }
                });
        python.call("restore_devices", stored.take());
    }

    @Override
    public void processElement1(StreamRecord<Row> record) throws Exception {
        note(records.row(1).bytes((byte[]) record.getValue().getField(1)));
    }

    @Override
    public void processElement2(StreamRecord<byte[]> record) throws Exception {
        note(edits.row(1).bytes(record.getValue()));
    }

    private void note(Packer batch) throws Exception {
        elementCount++;
        if (batch.isFull(BATCH_ROWS)) {
            work(false);
        }
    }

    /**
     * The work waits a millisecond for whatever is queued behind this watermark. So the further the job is behind, the
     * more it does in one call, and the less often it wakes a device.
     */
    @Override
    public void processWatermark(Watermark mark) throws Exception {
        if (mark.getTimestamp() == Long.MAX_VALUE) {
            work(false); // A drain does no work, so what was due before it comes first.
            watermark = mark.getTimestamp();
            work(false);
            return;
        }
        watermark = mark.getTimestamp();
        if (!isWorkPlanned) {
            isWorkPlanned = true;
            getProcessingTimeService().registerTimer(getProcessingTimeService().getCurrentProcessingTime(), at -> {
                isWorkPlanned = false;
                work(false);
            });
        }
    }

    @Override
    public void onEventTime(InternalTimer<Row, VoidNamespace> timer) {
        fired.row(2).text((String) timer.getKey().getField(0)).number(timer.getTimestamp());
    }

    @Override
    public void onProcessingTime(InternalTimer<Row, VoidNamespace> timer) {}

    /** The superclass calls this each second in which no watermark has ended the batch. */
    @Override
    protected void invokeFinishBundle() throws Exception {
        work(false);
    }

    @Override
    public void prepareSnapshotPreBarrier(long checkpointId) throws Exception {
        work(true);
    }

    private void work(boolean isSnapshot) throws Exception {
        elementCount = 0;
        lastFinishBundleTime = getProcessingTimeService().getCurrentProcessingTime();
        getTimeServiceManager().orElseThrow().advanceWatermark(new Watermark(watermark));
        Object orders = python.call("begin", edits.take(), records.take(), fired.take(), watermark, isSnapshot);
        while (!carryOut(new Unpacker((byte[]) orders))) {
            orders = python.call("go_on");
        }
        if (watermark > worked) {
            output.emitWatermark(new Watermark(worked = watermark));
        }
    }

    /** Each order is a kind, a name, a number and bytes. Returns whether these were the batch's last. */
    private boolean carryOut(Unpacker in) throws Exception {
        in.list();
        String current = null;
        for (int left = in.list(); left > 0; left--) {
            in.list();
            int kind = (int) in.number();
            String name = in.text();
            long number = in.number();
            byte[] bytes = in.bytes();
            if (kind <= UNSET && !name.equals(current)) {
                setCurrentKey(Row.of(current = name));
            }
            carryOut(kind, name, number, bytes);
        }
        return in.number() != 0;
    }

    private void carryOut(int kind, String name, long number, byte[] bytes) throws Exception {
        if (kind == ARRIVALS || kind == DEVICE) {
            cells.get(kind).update(bytes);
        } else if (kind == PAGE && bytes != null) {
            pages.put(number, bytes);
        } else if (kind == PAGE) {
            pages.remove(number);
        } else if (kind == SET) {
            timers.registerEventTimeTimer(VoidNamespace.INSTANCE, number);
        } else if (kind == UNSET) {
            timers.deleteEventTimeTimer(VoidNamespace.INSTANCE, number);
        } else if (kind == CONFIG && bytes != null) {
            broadcast.put(name, bytes);
        } else if (kind == CONFIG) {
            broadcast.remove(name);
        } else if (kind == LINE) {
            output.collect(new StreamRecord<>(name));
        } else if (kind == STAGE) {
            output.collect(new OutputTag<>(name, BYTES), new StreamRecord<>(bytes));
        }
    }

    /** What Python has not cached. A key comes as UTF-8. */
    public final class Reads {
        public byte[] cell(byte[] key, long kind) throws Exception {
            select(key);
            return cells.get((int) kind).value();
        }

        public byte[] page(byte[] key, long number) throws Exception {
            select(key);
            return pages.get(number);
        }

        public byte[] pagesOf(byte[] key) throws Exception {
            select(key);
            Packer all = new Packer();
            for (Map.Entry<Long, byte[]> page : pages.entries()) {
                all.row(2).number(page.getKey()).bytes(page.getValue());
            }
            return all.take();
        }

        private void select(byte[] key) {
            setCurrentKey(Row.of(new String(key, StandardCharsets.UTF_8)));
        }
    }
}
