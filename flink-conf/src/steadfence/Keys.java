package steadfence;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.HashSet;
import java.util.Set;
import java.util.regex.Pattern;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonFactory;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonParser;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonToken;
import org.apache.flink.streaming.api.functions.ProcessFunction;
import org.apache.flink.types.Row;
import org.apache.flink.util.Collector;
import org.apache.flink.util.OutputTag;

/**
 * Keys the usual message without a crossing into Python: one flat object in the product's own fields, whose
 * ids need no tidying. It judges nothing. Every other message goes to {@link #OTHERS}. Now and then it also tells
 * {@link #claims} whose device that is.
 */
public final class Keys extends ProcessFunction<byte[], Row> {
    private static final long serialVersionUID = 1;
    public static final OutputTag<byte[]> OTHERS =
            new OutputTag<>("others", PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO);

    private static final JsonFactory JSON = new JsonFactory();
    private static final Pattern PLAIN_ID = Pattern.compile("[!-~]{1,100}");
    private static final int START = Input.KIND_AT + 1, LONGEST = 2048, MOST_CLAIMS = 500_000;

    private final Set<String> fields;
    private final long claimEveryMs;
    private final OutputTag<Row> claims;
    private final Set<String> claimed = new HashSet<>();

    public Keys(String commaSeparatedFields, long claimEveryMs, TypeInformation<Row> rows) {
        fields = Set.of(commaSeparatedFields.split(","));
        this.claimEveryMs = claimEveryMs;
        claims = new OutputTag<>("claims", rows);
    }

    /** Keyed by the person that a fix names: the record's frame, and then the device's id. */
    public OutputTag<Row> claims() {
        return claims;
    }

    @Override
    public void processElement(byte[] record, Context context, Collector<Row> out) {
        String[] ids = plainIds(record);
        if (ids == null) {
            context.output(OTHERS, record);
            return;
        }
        out.collect(Row.of(ids[0], record));
        if (claimed.size() >= MOST_CLAIMS) {
            claimed.clear();
        }
        if (ids[1] != null && claimed.add(ids[0] + ' ' + ids[1] + ' ' + ByteBuffer.wrap(record).getLong() / claimEveryMs)) {
            byte[] device = ids[0].getBytes(StandardCharsets.US_ASCII);
            byte[] claim = ByteBuffer.allocate(START + device.length).put(record, 0, START).put(device).array();
            context.output(claims, Row.of(ids[1], claim));
        }
    }

    /** The device, and the person that the fix names or else null. Null unless decoding can give no others. */
    public String[] plainIds(byte[] record) {
        if (record.length > LONGEST) {
            return null;
        }
        try (JsonParser parser = JSON.createParser(record, START, record.length - START)) {
            String id = null, person = null;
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
                } else if (field.equals("person_id")) {
                    boolean counts = value == JsonToken.VALUE_NUMBER_INT && parser.getLongValue() > 0;
                    if (person != null || !(counts || value == JsonToken.VALUE_STRING || value == JsonToken.VALUE_NULL)) {
                        return null;
                    }
                    person = value == JsonToken.VALUE_NULL ? "" : parser.getText();
                }
            }
            String named = person == null || person.isEmpty() ? null : person;
            boolean plain =
                    id != null && PLAIN_ID.matcher(id).matches() && (named == null || PLAIN_ID.matcher(named).matches());
            return plain ? new String[] {id, named} : null;
        } catch (IOException | RuntimeException unreadable) {
            return null;
        }
    }
}
