import re
import subprocess
from pathlib import Path

import pytest
from confluent_kafka.admin import ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion

from job.errors import UserError
from job.flink_conf import FLINK_CONF
from job.kafka.clients import connect
from job.kafka.properties import java_properties, python_properties
from job.kafka.topics import ensure_topics
from job.live_settings import KafkaSettings
from job.maven import fetch
from state_schemas.record import replace
from tests.cluster.broker import Broker


def assert_both_clients_get_in(kafka):
    ensure_topics(kafka, ["fixes"])
    jars = [*fetch(FLINK_CONF / "pom.xml").iterdir(), *fetch(FLINK_CONF / "broker/pom.xml").glob("slf4j-*")]
    done = subprocess.run(
        ["java", "-cp", ":".join(map(str, jars)), Path(__file__).with_name("Login.java")],
        input="\0".join(word for pair in java_properties(kafka).items() for word in pair),
        capture_output=True,
        encoding="utf-8",
    )
    assert kafka.topic("fixes") in done.stdout.split(), done.stderr[-3000:]
    assert "ssl.keystore.key = " in done.stderr, "the client logs its config"
    for secret in "back", "key-phrase", "PRIVATE KEY":
        assert not re.search(rf"\b{secret}\b", done.stderr)


@pytest.mark.cluster
def test_plain_with_an_awkward_password(kafka, broker):
    assert_both_clients_get_in(replace(kafka, brokers=broker.sasl_address, properties=broker.sasl_properties))


@pytest.mark.cluster
def test_scram_with_an_awkward_password(kafka, broker):
    admin, info = connect(kafka), ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
    user = UserScramCredentialUpsertion(broker.username, info, broker.password.encode())
    admin.alter_user_scram_credentials([user])[broker.username].result()
    login = broker.sasl_properties | {"sasl.mechanism": "scram-sha-512"}
    assert_both_clients_get_in(replace(kafka, brokers=broker.sasl_address, properties=login))


@pytest.mark.cluster
def test_tls_with_a_client_certificate(tmp_path):
    def openssl(words):
        subprocess.run(["openssl", *words.split()], cwd=tmp_path, check=True, capture_output=True)

    openssl(
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 "
        "-keyout key.pem -out cert.pem"
    )
    openssl("pkcs8 -topk8 -in key.pem -out pbes2.pem -passout pass:key-phrase")
    openssl("pkcs8 -topk8 -v1 PBE-SHA1-3DES -in key.pem -out locked.pem -passout pass:key-phrase")
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    (tmp_path / "both.pem").write_text(key.read_text() + cert.read_text())
    stores = {"ssl.keystore.location": tmp_path / "both.pem", "ssl.truststore.location": cert}
    stores |= {"ssl.keystore.type": "PEM", "ssl.truststore.type": "PEM", "ssl.client.auth": "required"}
    broker = Broker(tmp_path / "broker", tls=stores).start()
    try:
        kafka = KafkaSettings(brokers=broker.tls_address, properties={"security.protocol": "ssl"})
        with pytest.raises(UserError, match=r"certificate verify failed.*ssl settings"):
            connect(kafka)
        tls = kafka.properties | {"ssl.ca.location": str(cert), "ssl.certificate.location": str(cert)}
        assert_both_clients_get_in(replace(kafka, properties=tls | {"ssl.key.location": str(key)}))
        tls |= {"ssl.key.location": str(tmp_path / "locked.pem"), "ssl.key.password": "key-phrase"}
        assert_both_clients_get_in(replace(kafka, properties=tls))
        with pytest.raises(UserError, match="PBES2"):
            java_properties(
                replace(kafka, properties=tls | {"ssl.key.location": str(tmp_path / "pbes2.pem")})
            )
    finally:
        broker.stop()


def test_a_java_key_goes_to_java_alone_and_wins():
    kafka = KafkaSettings(properties={"client.id": "a", "java.client.id": "b", "java.max.poll.records": "9"})
    brokers = {"bootstrap.servers": "127.0.0.1:9092"}
    assert python_properties(kafka) == brokers | {"client.id": "a"}
    assert java_properties(kafka) == brokers | {"client.id": "b", "max.poll.records": "9"}


@pytest.mark.parametrize(
    ("properties", "said"),
    [
        ({"security.protocol": "SASL_SSL"}, "set sasl.mechanism"),
        ({"security.protocol": "SASL_SSL", "sasl.mechanisms": "PLAIN"}, "needs sasl.username"),
        ({"ssl.ca.location": "absent.pem"}, "cannot read ssl.ca.location: No such file"),
        ({"ssl.key.pem": "-----BEGIN RSA PRIVATE KEY-----"}, "openssl pkcs8"),
    ],
)
def test_what_java_cannot_use_is_refused_before_the_job_starts(properties, said):
    with pytest.raises(UserError, match=said):
        java_properties(KafkaSettings(properties=properties))


def test_a_secret_that_the_client_library_repeats_is_hidden():
    properties = {"sasl.password": "hunter2", "security.protocol": "SSL", "client.dns.lookup": "hunter2"}
    with pytest.raises(UserError, match=r'"\*\*\*".*client.dns.lookup'):
        connect(KafkaSettings(brokers="", properties=properties))
