"""A real MQTT broker for the tests."""

import json
import os
import shutil
import subprocess

from paho.mqtt.publish import single

from tests.cluster.broker import free_ports


class Mosquitto:
    """It takes only a login, and only over TLS."""

    def __init__(self, folder):
        self.folder, [self.port], self.certificate = folder, free_ports(1), str(folder / "cert.pem")
        making = (
            "openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj /CN=test -addext"
        )
        subprocess.run([*making.split(), "subjectAltName=IP:127.0.0.1"], cwd=folder, check=True)
        subprocess.run(["mosquitto_passwd", "-c", "-b", "logins", "fleet", "s3cret"], cwd=folder, check=True)
        (folder / "conf").write_text(
            f"user root\nlistener {self.port} 127.0.0.1\ncertfile cert.pem\nkeyfile key.pem\n"
            "password_file logins\npersistence true\n"
        )

    def start(self):
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        self._process = subprocess.Popen(
            [program, "-c", "conf"], cwd=self.folder, stderr=subprocess.PIPE, text=True
        )
        assert any("running" in line for line in self._process.stderr)

    def stop(self):
        self._process.terminate()
        self._process.communicate()

    def publish(self, topic, message, retain=False):
        login, tls = {"username": "fleet", "password": "s3cret"}, {"ca_certs": self.certificate}
        payload = message if isinstance(message, str) else json.dumps(message)
        single(topic, payload, 1, retain, hostname="127.0.0.1", port=self.port, auth=login, tls=tls)
