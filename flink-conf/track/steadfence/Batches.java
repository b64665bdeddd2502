package steadfence;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.state.BroadcastState;
import org.apache.flink.api.common.state.MapState;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.io.network.api.writer.ResultPartitionWriter;
import org.apache.flink.runtime.state.VoidNamespace;
import org.apache.flink.runtime.state.VoidNamespaceSerializer;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.operators.InternalTimer;
import org.apache.flink.streaming.api.operators.InternalTimerService;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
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
 * Every operator of the job. It hands Python the records and timers of many keys in one call, and carries out the list
 * that comes back. A crossing costs more than judging a fix, and PyFlink's own operators make several for each. It
 * decides nothing: udfs/flink/batches.py is the other side. Its state and its timers are those that PyFlink's kept.
 */
public final class Batches extends AbstractEmbeddedPythonFunctionOperator<String>
        implements OneInputStreamOperator<Object, String>,
                TwoInputStreamOperator<Object, Object, String>,
                Triggerable<Row, VoidNamespace> {
    private static final long serialVersionUID = 1;
    private static final TypeInformation<byte[]> BYTES = PickledByteArrayTypeInfo.PICKLED_BYTE_ARRAY_TYPE_INFO;
    private static final TypeInformation<Row> ROWS =
            Types.ROW(Types.STRING, PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO);
    private static final int BATCH_ROWS = 4096;
    /** As in udfs/flink/orders.py. */
    private static final int CELL = 0, PAGE = 1, SET = 2, UNSET = 3, SHARED = 4, LINE = 5, SEND = 6;

    private final byte[] recipe;
    private final String[] cellNames;
    private final boolean hasShared;
    private transient Python python;
    private transient List<ValueState<byte[]>> cells;
    private transient MapState<Long, byte[]> pages;
    private transient BroadcastState<String, byte[]> broadcast;
    private transient InternalTimerService<VoidNamespace> timers;
    private transient List<OutputTag<Row>> targets;
    private transient Packer records, shared, fired;
    private transient long watermark, worked, nextDue;
    private transient boolean hasInput, isWorkPlanned;

    private Batches(byte[] recipe, String cells, boolean hasShared) {
        super(new Configuration());
        this.recipe = recipe;
        this.cellNames = cells.isEmpty() ? new String[0] : cells.split(",");
        this.hasShared = hasShared;
    }

    /**
     * A record is a row of a key and bytes, or bytes or text alone. With the names of {@code cells}, the records must be
     * keyed. {@code shared} is null, or rows to broadcast. {@code recipe} is the pickled Python side.
     */
    @SuppressWarnings("unchecked")
    public static SingleOutputStreamOperator<String> on(
            String name, DataStream<Object> records, DataStream<Object> shared, String cells, byte[] recipe) {
        Batches operator = new Batches(recipe, cells, shared != null);
        if (shared == null) {
            return records.transform(name, Types.STRING, (OneInputStreamOperator<Object, String>) operator);
        }
        KeyedStream<Object, ?> keyed = (KeyedStream<Object, ?>) records;
        SingleOutputStreamOperator<String> made = keyed.connect(shared.broadcast()).transform(name, Types.STRING, operator);
        TwoInputTransformation<Object, Object, String> both =
                (TwoInputTransformation<Object, Object, String>) made.getTransformation();
        both.setStateKeySelectors(keyed.getKeySelector(), null);
        both.setStateKeyType(keyed.getKeyType());
        return made;
    }

    /** The side output of the rows that Python sends to its target of this number. */
    public static OutputTag<Row> target(int number) {
        return new OutputTag<>("target-" + number, ROWS);
    }

    @Override
    public void open() throws Exception {
        cells = new ArrayList<>();
        for (String name : cellNames) {
            cells.add(getRuntimeContext().getState(new ValueStateDescriptor<>(name, BYTES)));
        }
        if (!cells.isEmpty()) {
            pages = getRuntimeContext().getMapState(new MapStateDescriptor<>("pages", Types.LONG, BYTES));
            timers = getInternalTimerService("user-timers", VoidNamespaceSerializer.INSTANCE, this);
        }
        if (hasShared) {
            broadcast = getOperatorStateBackend()
                    .getBroadcastState(new MapStateDescriptor<>("config", Types.STRING, BYTES));
        }
        targets = new ArrayList<>();
        records = new Packer();
        shared = new Packer();
        fired = new Packer();
        watermark = worked = nextDue = Long.MIN_VALUE;
        super.open();
        restore();
    }

    @Override
    public void openPythonInterpreter() {
        python = new Python(this, recipe, new Reads(), getRuntimeContext().getMetricGroup());
    }

    @Override
    public void close() throws Exception {
        try {
            if (python != null) {
                python.close();
            }
        } finally {
            super.close();
        }
    }

    private void restore() throws Exception {
        Packer stored = new Packer();
        if (hasShared) {
            for (Map.Entry<String, byte[]> entry : broadcast.entries()) {
                stored.row(2).text("").bytes(entry.getValue());
            }
        }
        if (!(Boolean) python.call("restore", stored.take())) {
            return;
        }
        ValueStateDescriptor<byte[]> first = new ValueStateDescriptor<>(cellNames[0], BYTES);
        this.<Row>getKeyedStateBackend().applyToAllKeys(
                VoidNamespace.INSTANCE, VoidNamespaceSerializer.INSTANCE, first, (key, state) -> {
                    if (stored.row(2).text((String) key.getField(0)).bytes(state.value()).isFull(BATCH_ROWS)) {
                        python.call("restore_keys", stored.take());
                    }
                });
        python.call("restore_keys", stored.take());
    }

    /** A record is only put in the batch, so Flink need not look up its key. */
    @Override
    public boolean hasKeyContext1() {
        return false;
    }

    @Override
    public boolean hasKeyContext() {
        return false;
    }

    @Override
    public void processElement(StreamRecord<Object> record) throws Exception {
        add(records, record.getValue());
    }

    @Override
    public void processElement1(StreamRecord<Object> record) throws Exception {
        add(records, record.getValue());
    }

    @Override
    public void processElement2(StreamRecord<Object> record) throws Exception {
        add(shared, record.getValue());
    }

    private void add(Packer batch, Object record) throws Exception {
        if (record instanceof Row) {
            batch.row(2).text((String) ((Row) record).getField(0)).bytes((byte[]) ((Row) record).getField(1));
        } else {
            byte[] bytes = record instanceof String ? ((String) record).getBytes(StandardCharsets.UTF_8) : (byte[]) record;
            batch.row(2).text("").bytes(bytes);
        }
        elementCount++;
        hasInput = true;
        if (batch.isFull(BATCH_ROWS)) {
            work(false);
        }
    }

    /**
     * With state, the work waits a millisecond for whatever is queued behind this watermark. So the further the job is
     * behind, the more it does in one call, and the less often it wakes a key.
     */
    @Override
    public void processWatermark(Watermark mark) throws Exception {
        if (mark.getTimestamp() == Long.MAX_VALUE) {
            work(false); // A drain does no work, so what was due before it comes first.
        }
        watermark = mark.getTimestamp();
        if (cells.isEmpty() || watermark == Long.MAX_VALUE || !(hasInput || isWorkPlanned || watermark >= nextDue)) {
            work(false);
        } else if (!isWorkPlanned) {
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
        hasInput = true;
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

    /** A watermark that leaves Python nothing to do passes without a call. */
    private void work(boolean isSnapshot) throws Exception {
        elementCount = 0;
        lastFinishBundleTime = getProcessingTimeService().getCurrentProcessingTime();
        if (timers != null) {
            getTimeServiceManager().orElseThrow().advanceWatermark(new Watermark(watermark));
        }
        if (hasInput || isSnapshot || watermark >= nextDue) {
            hasInput = false;
            Object orders =
                    python.call("begin", shared.take(), records.take(), fired.take(), worked, watermark, isSnapshot);
            while (!carryOut(new Unpacker((byte[]) orders))) {
                orders = python.call("go_on");
            }
        }
        if (watermark > worked) {
            output.emitWatermark(new Watermark(worked = watermark));
        }
        // Else the next operator would wait for a half-empty network buffer, which Flink sends only every 100 ms.
        for (ResultPartitionWriter writer : getContainingTask().getEnvironment().getAllWriters()) {
            writer.flushAll();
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
        boolean isLast = in.number() != 0;
        nextDue = in.number();
        return isLast;
    }

    private void carryOut(int kind, String name, long number, byte[] bytes) throws Exception {
        if (kind == CELL) {
            cells.get((int) number).update(bytes);
        } else if (kind == PAGE && bytes != null) {
            pages.put(number, bytes);
        } else if (kind == PAGE) {
            pages.remove(number);
        } else if (kind == SET) {
            timers.registerEventTimeTimer(VoidNamespace.INSTANCE, number);
        } else if (kind == UNSET) {
            timers.deleteEventTimeTimer(VoidNamespace.INSTANCE, number);
        } else if (kind == SHARED && bytes != null) {
            broadcast.put(name, bytes);
        } else if (kind == SHARED) {
            broadcast.remove(name);
        } else if (kind == LINE) {
            output.collect(new StreamRecord<>(name));
        } else if (kind == SEND) {
            while (targets.size() <= number) {
                targets.add(target(targets.size()));
            }
            output.collect(targets.get((int) number), new StreamRecord<>(Row.of(name, bytes)));
        }
    }

    /** What Python does not have in memory. A key comes as UTF-8. */
    public final class Reads {
        public byte[] cell(byte[] key, long number) throws Exception {
            select(key);
            return cells.get((int) number).value();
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
