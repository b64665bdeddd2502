package steadfence;

import java.io.IOException;
import java.util.Set;
import java.util.regex.Pattern;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonFactory;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonParser;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonToken;
import org.apache.flink.streaming.api.functions.ProcessFunction;
import org.apache.flink.types.Row;
import org.apache.flink.util.Collector;
import org.apache.flink.util.OutputTag;

/**
 * Keys the usual message without a crossing into Python: one flat object in the product's own fields, whose
 * device id needs no tidying. It judges nothing. Every other message goes to {@link #OTHERS}.
 */
public final class Keys extends ProcessFunction<byte[], Row> {
    private static final long serialVersionUID = 1;
    public static final OutputTag<byte[]> OTHERS =
            new OutputTag<>("others", PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO);

    private static final JsonFactory JSON = new JsonFactory();
    private static final Pattern PLAIN_ID = Pattern.compile("[!-~]{1,100}");
    private static final int START = Input.KIND_AT + 1, LONGEST = 2048;

    private final Set<String> fields;

    public Keys(String commaSeparatedFields) {
        fields = Set.of(commaSeparatedFields.split(","));
    }

    @Override
    public void processElement(byte[] record, Context context, Collector<Row> out) {
        String id = plainId(record);
        if (id == null) {
            context.output(OTHERS, record);
        } else {
            out.collect(Row.of(id, record));
        }
    }

    /** Null unless decoding can give no other device than this. */
    public String plainId(byte[] record) {
        if (record.length > LONGEST) {
            return null;
        }
        try (JsonParser parser = JSON.createParser(record, START, record.length - START)) {
            String id = null;
            if (parser.nextToken() != JsonToken.START_OBJECT) {
                return null;
            }
            for (String field; (field = parser.nextFieldName()) != null; ) {
                JsonToken value = parser.nextToken();
                if (!fields.contains(field) || value == null || !value.isScalarValue()) {
                    return null;
                }
                if (field.equals("device_id")) {
                    if (id != null || value != JsonToken.VALUE_STRING) {
                        return null;
                    }
                    id = parser.getText();
                }
            }
            return id != null && PLAIN_ID.matcher(id).matches() ? id : null;
        } catch (IOException | RuntimeException unreadable) {
            return null;
        }
    }
}
