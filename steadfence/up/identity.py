"""The key that Kafka, Flink and their clients must show each other. It shuts out other accounts, and browsers."""

import secrets
from datetime import UTC, datetime
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlencode

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, pkcs12

_STORE_PASSWORD = "steadfence"
"""Java wants one. It is no secret: what protects the files is that only their user can read them."""


class Identity:
    """One self-signed certificate. Every server and every client shows it, and trusts no other."""

    def __init__(self, folder: Path) -> None:
        """Makes a new one, so that none ever expires, and a copy of the data folder opens nothing that runs later."""
        self._key, self._certificate = folder / "key.pem", folder / "certificate.pem"
        self._store = folder / "store.p12"
        key = ec.generate_private_key(ec.SECP256R1())
        certificate = _self_signed(key)
        locked = serialization.BestAvailableEncryption(_STORE_PASSWORD.encode())
        files = {
            self._key: key.private_bytes(
                Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
            ),
            self._certificate: certificate.public_bytes(Encoding.PEM),
            self._store: pkcs12.serialize_key_and_certificates(b"up", key, certificate, None, locked),
        }
        folder.mkdir(mode=0o700, exist_ok=True)
        for path, content in files.items():
            path.unlink(missing_ok=True)
            path.touch(0o600)
            path.write_bytes(content)

    def broker_settings(self) -> dict[str, object]:
        """For a broker whose listener is named SSL."""
        settings: dict[str, object] = {
            "listener.security.protocol.map": "SSL:SSL,CONTROLLER:SSL",
            "inter.broker.listener.name": "SSL",
            "ssl.client.auth": "required",
        }
        for store in ("keystore", "truststore"):
            settings |= {
                f"ssl.{store}.type": "PKCS12",
                f"ssl.{store}.location": self._store,
                f"ssl.{store}.password": _STORE_PASSWORD,
            }
        return settings

    def kafka_properties(self) -> dict[str, str]:
        return {
            "security.protocol": "SSL",
            "ssl.ca.location": str(self._certificate),
            "ssl.certificate.location": str(self._certificate),
            "ssl.key.location": str(self._key),
        }

    def flink_options(self, *sides: str) -> dict[str, str]:
        """`rest` is the API. `internal` is every other port: RPC, metrics, blobs and data."""
        options = {
            "security.ssl.algorithms": "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
            "security.ssl.rest.authentication-enabled": "true",
        }
        for side in sides:
            options[f"security.ssl.{side}.enabled"] = "true"
            for store in ("keystore", "truststore"):
                options[f"security.ssl.{side}.{store}"] = str(self._store)
            for password in ("key", "keystore", "truststore"):
                options[f"security.ssl.{side}.{password}-password"] = _STORE_PASSWORD
        return options

    def flink_url(self, port: int) -> str:
        files = {"ca_file": self._certificate, "cert_file": self._certificate, "key_file": self._key}
        return f"https://127.0.0.1:{port}?{urlencode(files, safe='/')}"


def _self_signed(key: ec.EllipticCurvePrivateKey) -> x509.Certificate:
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"steadfence up {secrets.token_hex(6)}")])
    addresses = [x509.IPAddress(ip_address("127.0.0.1")), x509.DNSName("localhost")]
    return (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        # It holds whatever the clock says, even on a machine that starts in 1970.
        .not_valid_before(datetime(1970, 1, 1, tzinfo=UTC))
        .not_valid_after(datetime(9999, 12, 31, tzinfo=UTC))
        .add_extension(x509.SubjectAlternativeName(addresses), critical=False)
        .sign(key, hashes.SHA256())
    )
