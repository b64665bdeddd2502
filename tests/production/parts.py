"""What a production site has, on loopback: three Kafka brokers, ZooKeeper, S3, and Flink in application mode."""

import json
import os
import re
import shutil
import socket
import subprocess
from contextlib import suppress

from confluent_kafka import KafkaException
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from job.cluster.home import make_home
from job.errors import UserError
from job.kafka.clients import connect
from job.live_settings import KafkaSettings
from steadfence.up.broker import broker_command, class_path, single_node
from steadfence.up.flink import SMALL_AND_QUICK, flink_command, without_other_flinks
from steadfence.up.ports import free_ports
from tests.cluster.deployment import eventually
from tests.docs.pages import ROOT
from tests.production.test_kubernetes import SPEC

AWS = {
    "AWS_ACCESS_KEY_ID": "fleet",
    "AWS_SECRET_ACCESS_KEY": "only-for-tests",
    "AWS_EC2_METADATA_DISABLED": "true",
}


class Processes:
    """Each has a name, and a log of its own for each start."""

    def __init__(self, folder):
        self.folder, self.logs, self._running, self._how = folder, {}, {}, {}

    def start(self, name, *command, **options):
        """With no command, it starts the same again."""
        command, options = self._how[name] = (command, options) if command else self._how[name]
        self.logs[name] = self.folder / f"{name}-{len(list(self.folder.glob(f'{name}-*.log')))}.log"
        with self.logs[name].open("w") as log:
            pipes = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self._running[name] = subprocess.Popen(command, start_new_session=True, **pipes, **options)

    def kill(self, name):
        with suppress(ProcessLookupError):
            os.killpg(self._running[name].pid, 9)
        self._running.pop(name).wait()

    def require_all_running(self):
        for name, process in self._running.items():
            assert process.poll() is None, f"{name} has ended:\n{self.logs[name].read_text()[-5000:]}"

    def close(self):
        for name in list(self._running):
            self.kill(name)


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True


def documented_acls(prefix):
    """Those of the guide's table, so that the job is known to need no others."""
    rows = re.findall(
        r"^\| (topic|group|transactional id) \| `(\S+)` \| ([\w, ]+) \|",
        (ROOT / "docs/guides/kubernetes.md").read_text(),
        re.M,
    )
    assert len(rows) == 3
    return [
        AclBinding(
            ResourceType[kind.upper().replace(" ", "_")],
            name.replace("PREFIX", prefix),
            ResourcePatternType.PREFIXED,
            "User:fleet",
            "*",
            AclOperation[re.sub("(?<=.)(?=[A-Z])", "_", operation).upper()],
            AclPermissionType.ALLOW,
        )
        for kind, name, operations in rows
        for operation in operations.split(", ")
    ]


class Brokers:
    """`address` is for the tests. The job has `sasl_address`, where all that no ACL allows is refused."""

    password = "only-for-tests"

    def __init__(self, processes):
        ports = [f"127.0.0.1:{port}" for port in free_ports(9)]
        plain, sasl, controllers = ports[:3], ports[3:6], ports[6:]
        self.address, self.sasl_address = ",".join(plain), ",".join(sasl)
        self.sasl_properties = {
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "SCRAM-SHA-512",
            "sasl.username": "fleet",
        }
        for node in range(3):
            settings = single_node(
                f"PLAINTEXT://{plain[node]},SASL_PLAINTEXT://{sasl[node]}", controllers[node]
            ) | {
                "node.id": node,
                "controller.quorum.voters": ",".join(f"{n}@{at}" for n, at in enumerate(controllers)),
                "default.replication.factor": 3,
                "offsets.topic.replication.factor": 3,
                "transaction.state.log.replication.factor": 3,
                "min.insync.replicas": 2,
                "transaction.state.log.min.isr": 2,
                "sasl.enabled.mechanisms": "SCRAM-SHA-512",
                "listener.name.sasl_plaintext.scram-sha-512.sasl.jaas.config": (
                    "org.apache.kafka.common.security.scram.ScramLoginModule required;"
                ),
                "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
                "super.users": "User:ANONYMOUS",
            }
            processes.start(
                f"broker{node}", *broker_command(processes.folder / f"kafka{node}", settings, class_path())
            )

    def admit(self, prefix):
        eventually(lambda: len(getattr(self._metadata(), "brokers", ())) == 3)
        admin = connect(KafkaSettings(brokers=self.address))
        login = UserScramCredentialUpsertion(
            "fleet", ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096), self.password.encode()
        )
        for answer in (
            *admin.alter_user_scram_credentials([login]).values(),
            *admin.create_acls(documented_acls(prefix)).values(),
        ):
            answer.result()

    def leader_of(self, topic, partition):
        return f"broker{eventually(self._metadata).topics[topic].partitions[partition].leader}"

    def are_in_sync(self):
        topics = metadata.topics.values() if (metadata := self._metadata()) else ()
        return topics and all(len(one.isrs) == 3 for topic in topics for one in topic.partitions.values())

    def _metadata(self):
        with suppress(UserError, KafkaException):
            return connect(KafkaSettings(brokers=self.address)).list_topics(timeout=5)


class S3:
    def __init__(self, processes):
        *ports, self._port = free_ports(8)
        self.options = {"s3.endpoint": f"http://127.0.0.1:{self._port}", "s3.path-style-access": "true"}
        (data := processes.folder / "s3/data").mkdir(parents=True)
        keys = {"accessKey": AWS["AWS_ACCESS_KEY_ID"], "secretKey": AWS["AWS_SECRET_ACCESS_KEY"]}
        identity = {"name": "fleet", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
        (config := data.with_name("logins.json")).write_text(json.dumps({"identities": [identity]}))
        names = [f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")]
        own = dict(zip([*names, "s3.port.grpc"], ports, strict=True)) | {
            **dict.fromkeys(("ip", "ip.bind", "s3.ip.bind"), "127.0.0.1"),
            "dir": data,
            "s3.port": self._port,
            "s3.port.iceberg": 0,
            "s3.config": config,
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 50,
            "volume.minFreeSpace": "100MiB",
        }
        processes.start(
            "s3",
            shutil.which("weed"),
            "server",
            "-s3",
            *(f"-{key}={value}" for key, value in own.items()),
            cwd=data,
        )

    def make_bucket(self, name):
        login = [
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "--user",
            f"{AWS['AWS_ACCESS_KEY_ID']}:{AWS['AWS_SECRET_ACCESS_KEY']}",
        ]
        command = [
            "curl",
            "-fsS",
            "--noproxy",
            "*",
            *login,
            "-X",
            "PUT",
            f"{self.options['s3.endpoint']}/{name}",
        ]
        eventually(
            lambda: is_listening(self._port) and not subprocess.run(command, capture_output=True).returncode
        )


class Application:
    """Two JobManagers, which each run the job's own program as the Kubernetes example does, and two TaskManagers."""

    def __init__(self, processes, s3):
        self._processes, (zookeeper, *self._ports) = processes, free_ports(3)
        self.url = f"http://127.0.0.1:{self._ports[0]}"
        options = s3.options | {
            "high-availability.type": "zookeeper",
            "high-availability.zookeeper.quorum": f"127.0.0.1:{zookeeper}",
            "high-availability.zookeeper.client.session-timeout": "12 s",
            "high-availability.storageDir": "s3://state/ha",
            "execution.checkpointing.dir": "s3://state/checkpoints",
            "execution.checkpointing.savepoint-dir": "s3://state/savepoints",
            "parallelism.default": "2",
        }
        self._home = make_home(processes.folder / "flink", SMALL_AND_QUICK | options)
        (self._home / "conf/zoo.cfg").write_text(
            f"tickTime=1000\ndataDir={self._home}/tmp/zookeeper\nclientPort={zookeeper}\nclientPortAddress=127.0.0.1\n"
            "admin.enableServer=false\n"
        )
        processes.start(
            "zookeeper", self._home / "bin/zookeeper.sh", "start-foreground", "1", env=without_other_flinks()
        )

    def start(self, folder, environment):
        how = {
            "cwd": folder,
            "env": {key: value for key, value in environment.items() if not key.startswith("FLINK_")},
        }
        program = ["--job-classname", SPEC["job"]["entryClass"], *SPEC["job"]["args"]]
        for number, port in enumerate(self._ports):
            script = flink_command(self._home, "standalone-job")
            self._processes.start(f"jobmanager{number}", *script, f"-Drest.port={port}", *program, **how)
            self._processes.start(f"taskmanager{number}", *flink_command(self._home, "taskmanager"), **how)

    def leader(self):
        logs = {
            name: log.read_text()
            for name, log in self._processes.logs.items()
            if name.startswith("jobmanager")
        }
        [name] = (
            name
            for name, log in logs.items()
            if log.count("Start SessionDispatcherLeaderProcess")
            > log.count("Stopping SessionDispatcherLeaderProcess")
        )
        return name
