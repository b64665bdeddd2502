# The cluster's options, for the tests, for Docker and for `steadfence flink-home`, which adds its folders and Python.
# Keep the keys flat: that is how they are overridden.

# Flink has no login, and whoever reaches it can run code. So it listens on loopback alone.
jobmanager.bind-host: 127.0.0.1
jobmanager.rpc.address: 127.0.0.1
jobmanager.rpc.port: 6123
taskmanager.bind-host: 127.0.0.1
taskmanager.host: 127.0.0.1
rest.bind-address: 127.0.0.1
rest.address: 127.0.0.1
rest.port: 8081
web.submit.enable: false

# All slots of a TaskManager would share one Python interpreter lock. Scale by adding TaskManagers.
taskmanager.numberOfTaskSlots: 1
jobmanager.memory.process.size: 1024m
taskmanager.memory.process.size: 2560m
# Python lives inside the TaskManager's process, outside every pool that Flink measures.
taskmanager.memory.jvm-overhead.min: 768m
taskmanager.memory.jvm-overhead.max: 768m

state.backend.type: rocksdb
execution.checkpointing.incremental: true
execution.checkpointing.externalized-checkpoint-retention: RETAIN_ON_CANCELLATION
execution.checkpointing.num-retained: 3
# Well inside the 15 minutes after which Kafka aborts the output that waits for the checkpoint.
execution.checkpointing.timeout: 5 min

# With no limit on attempts, the job outlasts any outage of Kafka or a TaskManager.
restart-strategy.type: exponential-delay
restart-strategy.exponential-delay.initial-backoff: 1 s
restart-strategy.exponential-delay.max-backoff: 30 s
restart-strategy.exponential-delay.reset-backoff-threshold: 10 min

# `steadfence status` reads the watermark from the JobManager's copy of the metrics.
metrics.fetcher.update-interval: 1 s
# That copy stands still for this long when a TaskManager dies as it is asked. The default is 10 minutes.
web.timeout: 30 s
# The Prometheus reporter listens on every interface, so it is off until its factory.class is set, as in Docker.
metrics.reporter.prometheus.port: 9249
# The filter would turn a bucket's le="0.5" into "0_5".
metrics.reporter.prometheus.filterLabelValueCharacters: false

# What Flink needs of Java 17 and later.
env.java.opts.all: >-
  --add-exports=java.rmi/sun.rmi.registry=ALL-UNNAMED
  --add-exports=jdk.compiler/com.sun.tools.javac.api=ALL-UNNAMED
  --add-exports=jdk.compiler/com.sun.tools.javac.file=ALL-UNNAMED
  --add-exports=jdk.compiler/com.sun.tools.javac.parser=ALL-UNNAMED
  --add-exports=jdk.compiler/com.sun.tools.javac.tree=ALL-UNNAMED
  --add-exports=jdk.compiler/com.sun.tools.javac.util=ALL-UNNAMED
  --add-exports=java.security.jgss/sun.security.krb5=ALL-UNNAMED
  --add-opens=java.base/java.lang=ALL-UNNAMED
  --add-opens=java.base/java.net=ALL-UNNAMED
  --add-opens=java.base/java.io=ALL-UNNAMED
  --add-opens=java.base/java.nio=ALL-UNNAMED
  --add-opens=java.base/sun.nio.ch=ALL-UNNAMED
  --add-opens=java.base/java.lang.reflect=ALL-UNNAMED
  --add-opens=java.base/java.text=ALL-UNNAMED
  --add-opens=java.base/java.time=ALL-UNNAMED
  --add-opens=java.base/java.util=ALL-UNNAMED
  --add-opens=java.base/java.util.concurrent=ALL-UNNAMED
  --add-opens=java.base/java.util.concurrent.atomic=ALL-UNNAMED
  --add-opens=java.base/java.util.concurrent.locks=ALL-UNNAMED
