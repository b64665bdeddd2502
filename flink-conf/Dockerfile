# One image for the JobManager, the TaskManagers and the commands, so that all hold the same code.
# Build it from the project's root: docker build -f flink-conf/Dockerfile .
# The base must be a Debian or Ubuntu whose python3 is 3.11 or 3.12.
ARG BASE=debian:bookworm-slim
FROM $BASE

# Flink loads Python's shared library, which comes with python3-dev. jemalloc keeps RocksDB's memory from fragmenting.
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        build-essential default-jdk-headless libjemalloc2 maven python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/*
ENV JAVA_HOME=/usr/lib/jvm/default-java LD_PRELOAD=libjemalloc.so.2 FLINK_HOME=/opt/flink

# The Kubernetes operator starts each container through this script.
RUN printf '#!/bin/sh\nexec "$@"\n' > /docker-entrypoint.sh && chmod 755 /docker-entrypoint.sh
RUN useradd --create-home --uid 9999 flink && install -d -o flink -g flink /opt/flink /opt/steadfence /opt/steadfence/view
USER 9999
WORKDIR /opt/steadfence
RUN python3 -m venv .venv
ENV PATH=/opt/steadfence/.venv/bin:/opt/flink/bin:$PATH PYTHONUNBUFFERED=1 XDG_CACHE_HOME=/opt/steadfence/cache

# The slow install comes before the code, so that an edit does not repeat it.
COPY requirements.txt ./
RUN pip install --no-cache-dir --constraint requirements.txt apache-flink
COPY --chown=9999:9999 . source/
RUN pip install --no-cache-dir --constraint requirements.txt ./source && mv source/examples . && rm -r source

# "Every interface" is the container's own network. docker-compose.yml publishes ports on loopback alone.
RUN steadfence jars && steadfence flink-home /opt/flink --s3 \
    -D jobmanager.bind-host=0.0.0.0 \
    -D taskmanager.bind-host=0.0.0.0 \
    -D rest.bind-address=0.0.0.0 \
    -D jobmanager.rpc.address=jobmanager \
    -D rest.address=jobmanager \
    -D metrics.reporter.prometheus.factory.class=org.apache.flink.metrics.prometheus.PrometheusReporterFactory \
    && rm -rf ~/.m2/repository
