"""One set of client properties, under librdkafka's names, for both the Python and the Java client."""

import re
from base64 import b64decode
from pathlib import Path

from job.errors import UserError
from job.live_settings import KafkaSettings

_JAVA_ONLY = "java."
_SECURITY = "org.apache.flink.kafka.shaded.org.apache.kafka.common.security"
_LOGIN_MODULES = {
    "PLAIN": f"{_SECURITY}.plain.PlainLoginModule",
    "SCRAM-SHA-256": f"{_SECURITY}.scram.ScramLoginModule",
    "SCRAM-SHA-512": f"{_SECURITY}.scram.ScramLoginModule",
}
_JAAS_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})
_PBES2_OID = bytes.fromhex("2a864886f70d01050d")
_PEMS = {
    "ssl.ca": ("ssl.truststore.type", "ssl.truststore.certificates"),
    "ssl.certificate": ("ssl.keystore.type", "ssl.keystore.certificate.chain"),
    "ssl.key": ("ssl.keystore.type", "ssl.keystore.key"),
}


def python_properties(kafka: KafkaSettings) -> dict[str, str]:
    shared = {key: value for key, value in kafka.properties.items() if not key.startswith(_JAVA_ONLY)}
    if "sasl.mechanisms" in shared:
        shared["sasl.mechanism"] = shared.pop("sasl.mechanisms")
    for key in ("security.protocol", "sasl.mechanism"):
        if key in shared:
            shared[key] = shared[key].upper()
    if shared.get("sasl.mechanism") == "AWS_MSK_IAM":
        raise UserError(
            "[kafka.properties]: MSK's IAM login is not supported, and so nor is MSK Serverless. "
            "On a provisioned cluster, use SCRAM-SHA-512 or a client certificate."
        )
    return shared | {"bootstrap.servers": kafka.brokers}


def java_properties(kafka: KafkaSettings) -> dict[str, str]:
    """Certificates and keys are inlined, so that TaskManagers need no copy of the files."""
    java = python_properties(kafka)
    own = {
        key.removeprefix(_JAVA_ONLY): value
        for key, value in kafka.properties.items()
        if key.startswith(_JAVA_ONLY)
    }
    username, password = java.pop("sasl.username", None), java.pop("sasl.password", None)
    if java.get("security.protocol", "").startswith("SASL") and "sasl.jaas.config" not in own:
        java["sasl.jaas.config"] = _jaas(java.get("sasl.mechanism", ""), username, password)
    for name, (store, key) in _PEMS.items():
        pem, location = java.pop(f"{name}.pem", None), java.pop(f"{name}.location", None)
        if key not in own and f"{store.removesuffix('type')}location" not in own and (pem or location):
            java |= {store: "PEM", key: pem or _read_pem(f"{name}.location", str(location))}
    _check_key(java.get("ssl.keystore.key", ""))
    if java.get("ssl.endpoint.identification.algorithm") == "none":
        java["ssl.endpoint.identification.algorithm"] = ""
    return java | own


def _jaas(mechanism: str, username: str | None, password: str | None) -> str:
    if mechanism not in _LOGIN_MODULES:
        raise UserError(
            f"[kafka.properties]: set sasl.mechanism to one of {', '.join(_LOGIN_MODULES)}. "
            "For any other, also give java.sasl.jaas.config."
        )
    if username is None or password is None:
        raise UserError(f"[kafka.properties]: {mechanism} needs sasl.username and sasl.password. Set both.")
    username, password = username.translate(_JAAS_ESCAPES), password.translate(_JAAS_ESCAPES)
    return f'{_LOGIN_MODULES[mechanism]} required username="{username}" password="{password}";'


def _check_key(pem: str) -> None:
    """Java 17 cannot open PBES2, which is OpenSSL's default, and would fail only once the job has started."""
    encrypted = re.search(r"BEGIN ENCRYPTED PRIVATE KEY-+\s+([\w+/]{48})", pem, re.ASCII)
    if re.search("BEGIN (RSA|EC|DSA) PRIVATE", pem) or (encrypted and _PBES2_OID in b64decode(encrypted[1])):
        raise UserError(
            "[kafka.properties]: Flink's Kafka client reads only PKCS #8 keys, none encrypted with PBES2. "
            "Convert the key: openssl pkcs8 -topk8 -v1 PBE-SHA1-3DES -in OLD.pem -out NEW.pem "
            "(or -nocrypt, for no password)."
        )


def _read_pem(key: str, location: str) -> str:
    # The value stays out of the message: it may be the key itself, put under the wrong name.
    try:
        return Path(location).read_text(encoding="utf-8")
    except OSError as error:
        raise UserError(
            f"[kafka.properties]: cannot read {key}: {error.strerror}. Give a PEM file."
        ) from None
    except UnicodeDecodeError:
        raise UserError(f"[kafka.properties]: {key} is not a PEM file. Convert it to PEM.") from None
