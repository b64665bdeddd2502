# One image for the JobManager, the TaskManagers and the commands, so that all hold the same code.
# Build it from the project's root: docker build -f flink-conf/Dockerfile .
FROM python:3.11-slim-bookworm

# On Arm, pip compiles Flink's bridge to Python. jemalloc keeps RocksDB's memory from fragmenting.
RUN apt-get update \
    && apt-get install -y --no-install-recommends build-essential default-jdk-headless libjemalloc2 maven \
    && rm -rf /var/lib/apt/lists/*
ENV JAVA_HOME=/usr/lib/jvm/default-java LD_PRELOAD=libjemalloc.so.2

RUN useradd --create-home --uid 9999 flink && install -d -o flink -g flink /opt/flink /opt/steadfence /opt/steadfence/view
USER flink
WORKDIR /opt/steadfence
RUN python -m venv .venv
ENV PATH=/opt/steadfence/.venv/bin:/opt/flink/bin:$PATH PYTHONUNBUFFERED=1

# The slow install comes before the code, so that an edit does not repeat it.
COPY requirements.txt ./
RUN pip install --no-cache-dir --constraint requirements.txt apache-flink
COPY --chown=flink . ./
RUN pip install --no-cache-dir --constraint requirements.txt . && steadfence jars

# "Every interface" is the container's own network. docker-compose.yml publishes ports on loopback alone.
RUN steadfence flink-home /opt/flink \
    -D jobmanager.bind-host=0.0.0.0 \
    -D taskmanager.bind-host=0.0.0.0 \
    -D rest.bind-address=0.0.0.0 \
    -D jobmanager.rpc.address=jobmanager \
    -D rest.address=jobmanager \
    -D metrics.reporter.prometheus.factory.class=org.apache.flink.metrics.prometheus.PrometheusReporterFactory
