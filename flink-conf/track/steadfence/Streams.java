package steadfence;

import java.util.HashMap;
import java.util.Map;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.functions.ProcessFunction;
import org.apache.flink.util.Collector;
import org.apache.flink.util.OutputTag;

/** Sends the JSON of each tagged record to its stream's side output, and the events to the main one too. */
public final class Streams extends ProcessFunction<String, String> {
    private static final long serialVersionUID = 1;

    private final Map<String, OutputTag<String>> tags = new HashMap<>();

    /** The records of any other stream are dropped. */
    public Streams(String commaSeparatedNames) {
        for (String name : commaSeparatedNames.split(",")) {
            tags.put(name, new OutputTag<>(name, Types.STRING));
        }
    }

    @Override
    public void processElement(String tagged, Context context, Collector<String> events) {
        int first = tagged.indexOf('\n'), second = tagged.indexOf('\n', first + 1);
        OutputTag<String> tag = tags.get(tagged.substring(0, first));
        if (tag != null) {
            String json = tagged.substring(first + 1, second).replace('\r', '\n');
            context.output(tag, json);
            if (tag.getId().equals("events")) {
                events.collect(json);
            }
        }
    }
}
