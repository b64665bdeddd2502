package steadfence;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.admin.Admin;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.config.ConfigResource;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonFactory;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.StreamReadConstraints;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ArrayNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;

/** Cuts a record that its topic would refuse, and that would so stop the job at every restart. */
final class Sizes {
    private static final int FRAMING_BYTES = 256;
    /** A longer list is not "cut" itself, which must only grow. */
    private static final int MOST_NAMES = 50;
    private static final ObjectMapper JSON = new ObjectMapper(JsonFactory.builder()
            .streamReadConstraints(StreamReadConstraints.builder()
                    .maxStringLength(Integer.MAX_VALUE)
                    .maxNameLength(Integer.MAX_VALUE)
                    .maxNumberLength(Integer.MAX_VALUE)
                    .build())
            .build());

    private final Map<String, Integer> limits = new HashMap<>();
    private final int requestBytes;

    /** The limits are read at each start, so a job gets over one that is lowered while it runs. */
    Sizes(Properties client, Properties topics) throws ExecutionException, InterruptedException {
        requestBytes = Integer.parseInt(client.getProperty("max.request.size"));
        List<ConfigResource> asked = new ArrayList<>();
        topics.values().forEach(topic -> asked.add(new ConfigResource(ConfigResource.Type.TOPIC, (String) topic)));
        Admin admin = Admin.create(client);
        try {
            admin.describeConfigs(asked).all().get().forEach((topic, config) ->
                    limits.put(topic.name(), Integer.parseInt(config.get("max.message.bytes").value())));
        } finally {
            admin.close(Duration.ZERO);
        }
    }

    /** The largest field is halved if it is text or a list, or else emptied, until the record fits. "cut" names those fields. */
    byte[] fit(String topic, byte[] key, byte[] value) {
        int limit = Math.min(requestBytes, limits.getOrDefault(topic, requestBytes));
        int room = limit - FRAMING_BYTES - (key == null ? 0 : key.length);
        if (value == null || value.length <= room) {
            return value;
        }
        try {
            ObjectNode record = (ObjectNode) JSON.readTree(value);
            while (value.length > room) {
                String name = largest(record);
                JsonNode field = record.get(name), shorter = shorter(field);
                if (shorter.equals(field)) {
                    throw new IOException("No record fits in " + topic + ". Raise its max.message.bytes.");
                }
                record.set(name, shorter);
                if (!record.withArray("cut").toString().contains('"' + name + '"')) {
                    record.withArray("cut").add(name);
                }
                value = JSON.writeValueAsBytes(record);
            }
            return value;
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    private static String largest(ObjectNode record) throws IOException {
        String largest = null;
        int most = -1;
        for (Map.Entry<String, JsonNode> field : record.properties()) {
            int size = JSON.writeValueAsBytes(field.getValue()).length;
            if (size > most) {
                largest = field.getKey();
                most = size;
            }
        }
        return largest;
    }

    private static JsonNode shorter(JsonNode field) {
        if (field.isArray() && field.size() > MOST_NAMES) {
            ArrayNode half = JSON.createArrayNode();
            for (int place = 0; place < field.size() / 2; place++) {
                half.add(field.get(place));
            }
            return half;
        }
        if (!field.isTextual()) {
            return field.isObject() ? JSON.createObjectNode() : field;
        }
        String text = field.textValue();
        int half = text.offsetByCodePoints(0, text.codePointCount(0, text.length()) / 2);
        return JSON.getNodeFactory().textNode(text.substring(0, half));
    }
}
