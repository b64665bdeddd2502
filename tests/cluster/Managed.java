import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Plays a managed Kafka. A topic's prefix chooses the service, and other topics may have any settings. */
public class Managed implements CreateTopicPolicy {
    @Override
    public void validate(RequestMetadata request) {
        String service = request.topic().split("-")[0];
        request.configs().forEach((key, value) -> {
            if (!allows(service, key, value)) {
                throw new PolicyViolationException(key + " cannot be " + value);
            }
        });
    }

    private static boolean allows(String service, String key, String value) {
        switch (service + " " + key) {
            case "limited max.message.bytes":
                return Long.parseLong(value) <= 8 << 20;
            case "limited segment.ms":
                return Long.parseLong(value) >= 14_400_000;
            case "strict cleanup.policy":
            case "forgetful cleanup.policy":
                return value.equals("delete");
            case "limited max.compaction.lag.ms":
            case "strict max.message.bytes":
            case "strict segment.ms":
            case "strict max.compaction.lag.ms":
            case "forgetful retention.ms":
                return false;
            default:
                return true;
        }
    }

    @Override
    public void configure(Map<String, ?> settings) {}

    @Override
    public void close() {}
}
