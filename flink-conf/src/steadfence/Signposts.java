package steadfence;

import java.io.Serializable;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Properties;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.consumer.Consumer;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.producer.Producer;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.KafkaException;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.TopicPartition;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.serialization.ByteArraySerializer;
import org.slf4j.LoggerFactory;

/**
 * Follows the config topic, and now and then logs a heartbeat whose header says which offsets hold nothing but
 * heartbeats. With those, job/kafka/signposts.py reads the topic quickly even if it is never compacted.
 */
public final class Signposts implements Serializable, AutoCloseable {
    private static final long serialVersionUID = 1;
    private static final byte[] EMPTY_OBJECT = {'{', '}'};

    private final String topic;
    private final byte[] key;
    private final String header;
    private final int every;
    private transient Thread thread;
    private transient volatile boolean closed;

    public Signposts(String topic, String heartbeatKey, String header, int every) {
        this.topic = topic;
        this.key = heartbeatKey.getBytes(StandardCharsets.UTF_8);
        this.header = header;
        this.every = every;
    }

    void start(Properties client) {
        thread = new Thread(() -> run(client), "signposts");
        thread.setDaemon(true);
        thread.start();
    }

    private void run(Properties client) {
        while (!closed) {
            try (Consumer<byte[], byte[]> consumer = Recovery.consumer(client, "read_committed")) {
                Producer<byte[], byte[]> producer =
                        new KafkaProducer<>(client, new ByteArraySerializer(), new ByteArraySerializer());
                try {
                    follow(consumer, producer);
                } finally {
                    producer.close(Duration.ZERO);
                }
            } catch (KafkaException error) {
                // A stretch with no signpost only takes longer to read.
                LoggerFactory.getLogger(Signposts.class).info("Stopped following {}: {}", topic, error.toString());
                pause();
            }
        }
    }

    private void follow(Consumer<byte[], byte[]> consumer, Producer<byte[], byte[]> producer) {
        TopicPartition partition = new TopicPartition(topic, 0);
        consumer.assign(List.of(partition));
        consumer.seekToEnd(List.of(partition));
        long first = 0, heartbeats = 0;
        while (!closed) {
            for (ConsumerRecord<byte[], byte[]> record : consumer.poll(Duration.ofMillis(200))) {
                if (!Heartbeats.isOne(record, key)) {
                    heartbeats = 0;
                } else if (++heartbeats == 1) {
                    first = record.offset();
                } else if (heartbeats % every == 0) {
                    ByteBuffer stretch = ByteBuffer.allocate(3 * Long.BYTES);
                    stretch.putLong(first).putLong(record.offset()).putLong(record.timestamp());
                    ProducerRecord<byte[], byte[]> signpost = new ProducerRecord<>(topic, 0, key, EMPTY_OBJECT);
                    signpost.headers().add(header, stretch.array());
                    producer.send(signpost);
                }
            }
        }
    }

    private void pause() {
        try {
            Thread.sleep(closed ? 0 : 10_000);
        } catch (InterruptedException interrupted) {
            closed = true;
        }
    }

    @Override
    public void close() throws InterruptedException {
        closed = true;
        if (thread != null) {
            // Interrupted at once, Kafka's clients would log errors as they close.
            try {
                thread.join(1000);
            } finally {
                thread.interrupt();
            }
        }
    }
}
