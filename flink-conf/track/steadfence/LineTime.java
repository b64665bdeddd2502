package steadfence;

import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.common.eventtime.WatermarkGenerator;
import org.apache.flink.api.common.eventtime.WatermarkGeneratorSupplier;
import org.apache.flink.api.common.eventtime.WatermarkOutput;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;

/** The watermarks of a file run. Each line of its index begins with "[" and its time, and the times never go back. */
public final class LineTime implements WatermarkStrategy<String> {
    private static final long serialVersionUID = 1;

    @Override
    public WatermarkGenerator<String> createWatermarkGenerator(WatermarkGeneratorSupplier.Context context) {
        return new WatermarkGenerator<>() {
            private long reached = Long.MIN_VALUE;

            @Override
            public void onEvent(String line, long unused, WatermarkOutput output) {
                long time = Long.parseLong(line, 1, line.indexOf(','), 10);
                if (time > reached) {
                    reached = time;
                    output.emitWatermark(new Watermark(time - 1));
                }
            }

            @Override
            public void onPeriodicEmit(WatermarkOutput output) {}
        };
    }
}
