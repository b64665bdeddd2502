import java.nio.charset.StandardCharsets;
import java.util.Properties;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.admin.Admin;

/** Lists topics with the connector's own client. Standard input holds keys and values, parted by NULs. */
public class Login {
    public static void main(String[] args) throws Exception {
        String[] words = new String(System.in.readAllBytes(), StandardCharsets.UTF_8).split("\0", -1);
        Properties properties = new Properties();
        for (int i = 0; i + 1 < words.length; i += 2) {
            properties.put(words[i], words[i + 1]);
        }
        try (Admin admin = Admin.create(properties)) {
            admin.listTopics().names().get().forEach(System.out::println);
        }
    }
}
