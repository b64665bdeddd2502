# The live job under the Flink Kubernetes operator, with the gateway and watch. See docs/guides/kubernetes.md.
# Change the image, the brokers and the bucket. It needs the Secret `steadfence`, which that page makes.
apiVersion: v1
kind: ConfigMap
metadata:
  name: steadfence
data:
  settings.toml: |
    [kafka]
    brokers = "kafka.example.com:9093"
    replication = 3

    [kafka.properties]
    security.protocol = "SASL_SSL"
    sasl.mechanism = "SCRAM-SHA-512"
    sasl.username = "${KAFKA_USERNAME}"
    sasl.password = "${KAFKA_PASSWORD}"

    [flink]
    url = "http://steadfence-rest:8081"

    [history]
    folder = "/history/steadfence"
---
apiVersion: flink.apache.org/v1beta1
kind: FlinkDeployment
metadata:
  name: steadfence
spec:
  image: registry.example.com/steadfence:0.3.0
  flinkVersion: v2_2
  serviceAccount: flink
  # The operator replaces the image's config.yaml, so all of flink-conf/config.yaml that matters is here again.
  flinkConfiguration:
    high-availability.type: kubernetes
    high-availability.storageDir: s3://my-bucket/steadfence/ha
    execution.checkpointing.dir: s3://my-bucket/steadfence/checkpoints
    execution.checkpointing.savepoint-dir: s3://my-bucket/steadfence/savepoints
    execution.checkpointing.interval: 10 s
    execution.checkpointing.incremental: "true"
    execution.checkpointing.externalized-checkpoint-retention: RETAIN_ON_CANCELLATION
    execution.checkpointing.num-retained: "3"
    execution.checkpointing.timeout: 5 min
    state.backend.type: rocksdb
    python.executable: /opt/steadfence/.venv/bin/python
    python.client.executable: /opt/steadfence/.venv/bin/python
    taskmanager.numberOfTaskSlots: "1"
    taskmanager.memory.jvm-overhead.min: 768m
    taskmanager.memory.jvm-overhead.max: 768m
    restart-strategy.type: exponential-delay
    restart-strategy.exponential-delay.initial-backoff: 1 s
    restart-strategy.exponential-delay.max-backoff: 30 s
    restart-strategy.exponential-delay.reset-backoff-threshold: 10 min
    metrics.fetcher.update-interval: 1 s
    metrics.reporter.prometheus.factory.class: org.apache.flink.metrics.prometheus.PrometheusReporterFactory
    metrics.reporter.prometheus.port: "9249"
    metrics.reporter.prometheus.filterLabelValueCharacters: "false"
    web.submit.enable: "false"
    web.timeout: 30 s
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
  podTemplate:
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 9999, runAsGroup: 9999}
      containers:
        - name: flink-main-container
          env:
            - {name: STEADFENCE_SETTINGS, value: /settings/settings.toml}
            - {name: KAFKA_USERNAME, valueFrom: {secretKeyRef: {name: steadfence, key: KAFKA_USERNAME}}}
            - {name: KAFKA_PASSWORD, valueFrom: {secretKeyRef: {name: steadfence, key: KAFKA_PASSWORD}}}
            - {name: AWS_ACCESS_KEY_ID, valueFrom: {secretKeyRef: {name: steadfence, key: AWS_ACCESS_KEY_ID, optional: true}}}
            - {name: AWS_SECRET_ACCESS_KEY, valueFrom: {secretKeyRef: {name: steadfence, key: AWS_SECRET_ACCESS_KEY, optional: true}}}
          volumeMounts:
            - {name: settings, mountPath: /settings, readOnly: true}
      volumes:
        - {name: settings, configMap: {name: steadfence}}
  jobManager:
    replicas: 2
    # Python runs beside the JobManager's JVM while the job is submitted.
    resource: {cpu: 1, memory: 2048m}
    podTemplate:
      spec:
        containers:
          - name: flink-main-container
            livenessProbe: {tcpSocket: {port: 8081}, initialDelaySeconds: 60, periodSeconds: 20}
  taskManager:
    resource: {cpu: 2, memory: 2560m}
  job:
    jarURI: local:///opt/flink/opt/flink-python-2.2.1.jar
    entryClass: org.apache.flink.client.python.PythonDriver
    args: ["-pym", "job"]
    parallelism: 2
    upgradeMode: savepoint
---
# Flink has no login, so only its own pods, the operator and the gateway's pod may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: steadfence-flink
spec:
  podSelector:
    matchLabels: {app: steadfence}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {matchLabels: {app: steadfence}}
        - podSelector: {matchLabels: {app: steadfence-gateway}}
        - namespaceSelector: {}
          podSelector: {matchLabels: {app.kubernetes.io/name: flink-kubernetes-operator}}
    - ports: [{port: 9249}]
---
# The two share a pod, since watch reads the gateway's history.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: steadfence-gateway
spec:
  serviceName: steadfence-gateway
  replicas: 1
  selector:
    matchLabels: {app: steadfence-gateway}
  template:
    metadata:
      labels: {app: steadfence-gateway}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 9999, runAsGroup: 9999, fsGroup: 9999}
      containers:
        - name: gateway
          image: registry.example.com/steadfence:0.3.0
          command: [steadfence, gateway, --host, 0.0.0.0]
          ports:
            - {name: http, containerPort: 8642}
          env: &env
            - {name: STEADFENCE_SETTINGS, value: /settings/settings.toml}
          envFrom: &secrets
            - secretRef: {name: steadfence}
          volumeMounts: &mounts
            - {name: settings, mountPath: /settings, readOnly: true}
            - {name: history, mountPath: /history}
          # Not /healthz: that fails while the job restarts, when the gateway should still take fixes for it.
          startupProbe: {tcpSocket: {port: http}, periodSeconds: 5, failureThreshold: 60}
          readinessProbe: {httpGet: {path: /, port: http}, periodSeconds: 10, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /, port: http}, periodSeconds: 30, timeoutSeconds: 10, failureThreshold: 10}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
        - name: watch
          image: registry.example.com/steadfence:0.3.0
          # It ends if Flink is not there yet. A container that ended would take the gateway out of its Service.
          command: [sh, -c, "trap 'kill $!; wait; exit' TERM; while :; do steadfence watch & wait; sleep 10; done"]
          env: *env
          envFrom: *secrets
          volumeMounts: *mounts
          resources:
            requests: {cpu: 100m, memory: 256Mi}
      volumes:
        - {name: settings, configMap: {name: steadfence}}
  volumeClaimTemplates:
    - metadata:
        name: history
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: steadfence-gateway
spec:
  selector: {app: steadfence-gateway}
  ports:
    - {name: http, port: 8642, targetPort: http}
