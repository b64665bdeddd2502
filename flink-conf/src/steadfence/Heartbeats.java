package steadfence;

import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Properties;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFilterFunction;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.KafkaException;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.PartitionInfo;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.serialization.ByteArraySerializer;
import org.slf4j.LoggerFactory;

/**
 * Logs heartbeats to each partition of a topic, so that event time goes on when nothing else is written.
 * It follows the topic's source, and can drop them again before they cost a crossing into Python.
 */
public final class Heartbeats extends RichFilterFunction<byte[]> {
    private static final long serialVersionUID = 1;
    private static final byte[] EMPTY_OBJECT = {'{', '}'};

    private final String topic;
    private final Properties client;
    private final byte[] key;
    private final long everyMs;
    private final boolean pass;
    private transient KafkaProducer<byte[], byte[]> producer;
    private transient ScheduledExecutorService timer;

    /** With {@code everyMs} 0, it writes none. */
    public Heartbeats(String topic, Properties client, String key, long everyMs, boolean pass) {
        this.topic = topic;
        this.client = client;
        this.key = key.getBytes(StandardCharsets.UTF_8);
        this.everyMs = everyMs;
        this.pass = pass;
    }

    @Override
    public void open(OpenContext context) {
        if (everyMs > 0 && getRuntimeContext().getTaskInfo().getIndexOfThisSubtask() == 0) {
            producer = new KafkaProducer<>(client, new ByteArraySerializer(), new ByteArraySerializer());
            timer = Executors.newSingleThreadScheduledExecutor();
            timer.scheduleWithFixedDelay(this::beat, 0, everyMs, TimeUnit.MILLISECONDS);
        }
    }

    private void beat() {
        try {
            for (PartitionInfo partition : producer.partitionsFor(topic)) {
                producer.send(new ProducerRecord<>(topic, partition.partition(), key, EMPTY_OBJECT));
            }
        } catch (KafkaException error) {
            // A lost heartbeat only delays work, and the next one makes up for it.
            LoggerFactory.getLogger(Heartbeats.class).warn("No heartbeat on {}: {}", topic, error.toString());
        }
    }

    @Override
    public boolean filter(byte[] record) {
        return pass || record[Input.KIND_AT] != Input.HEARTBEAT;
    }

    @Override
    public void close() {
        if (timer != null) {
            timer.shutdownNow();
            producer.close(Duration.ofSeconds(1));
        }
    }
}
