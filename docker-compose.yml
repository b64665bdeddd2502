# The live job on one machine, fed by a simulated fleet: docker compose up --build
name: steadfence

x-steadfence: &steadfence
  build:
    context: .
    dockerfile: flink-conf/Dockerfile
  init: true
  environment:
    STEADFENCE_SETTINGS: /opt/steadfence/examples/live/docker.toml
  volumes:
    - checkpoints:/opt/flink/checkpoints
    - savepoints:/opt/flink/savepoints
    - view:/opt/steadfence/view

services:
  kafka:
    image: apache/kafka:4.2.1
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: CONTAINERS://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # A topic that a producer made would not stamp records with the broker's clock.
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 20s
      retries: 12

  jobmanager:
    <<: *steadfence
    command: jobmanager.sh start-foreground
    restart: unless-stopped
    ports: ["127.0.0.1:8081:8081"]

  taskmanager-1:
    <<: *steadfence
    command: taskmanager.sh start-foreground -D taskmanager.host=taskmanager-1
    restart: unless-stopped
    depends_on: [jobmanager]

  taskmanager-2:
    <<: *steadfence
    command: taskmanager.sh start-foreground -D taskmanager.host=taskmanager-2
    restart: unless-stopped
    depends_on: [jobmanager]

  # Ends once the job is running.
  job:
    <<: *steadfence
    command: python examples/live/start_job.py /opt/flink/checkpoints /opt/flink/savepoints
    depends_on:
      kafka: {condition: service_healthy}
      taskmanager-1: {condition: service_started}
      taskmanager-2: {condition: service_started}

  watch:
    <<: *steadfence
    command: steadfence watch
    restart: unless-stopped
    volumes: ["view:/opt/steadfence/view"]
    depends_on:
      job: {condition: service_completed_successfully}

  gateway:
    <<: *steadfence
    command: steadfence gateway --host 0.0.0.0 --data /opt/steadfence/view
    restart: unless-stopped
    ports: ["127.0.0.1:8642:8642"]
    environment:
      STEADFENCE_SETTINGS: /opt/steadfence/examples/live/docker.toml
      # It refuses to start without one. Compose's own refusal would stop `docker compose down` too.
      STEADFENCE_TOKEN: ${STEADFENCE_TOKEN:-}
    volumes: ["view:/opt/steadfence/view"]
    depends_on:
      job: {condition: service_completed_successfully}

  fleet:
    <<: *steadfence
    command: python examples/live/feed_fleet.py
    restart: unless-stopped
    volumes: []
    depends_on:
      job: {condition: service_completed_successfully}

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./flink-conf/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./flink-conf/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus

volumes:
  checkpoints:
  savepoints:
  kafka:
  view:
  prometheus:
