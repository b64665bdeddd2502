import pytest

from job.errors import UserError
from job.settings import load_settings
from steadfence.gateway.origins import Origins
from steadfence.gateway.problems import Refusal


@pytest.mark.parametrize(
    ("table", "remedy"),
    [
        ('url = "broker:1883"', "mqtts://host:8883"),
        ('url = "mqtt://me:123456@broker"', "A login goes in"),
        ('url = "mqtt://broker:port"', "mqtts://host:8883"),
        ('url = "mqtt://broker"\nca_file = "ca.pem"', "begin its url with mqtts"),
        ('url = "mqtt://broker"\ntopic = "a/#/b"', "a filter such as"),
        ('url = "mqtt://broker"\npassword = "${NOT_SET_HERE}"', "Export it"),
        ("password = 123456", "text in quotes"),
        ('urll = "mqtt://broker"', "Did you mean url"),
    ],
)
def test_a_bad_mqtt_table_names_its_remedy_and_no_secret(tmp_path, table, remedy):
    (tmp_path / "live.toml").write_text(f"[mqtt]\n{table}")
    with pytest.raises(UserError, match=remedy) as refused:
        _ = load_settings(tmp_path / "live.toml").mqtt
    assert "123456" not in str(refused.value)


def test_on_a_network_any_name_will_do_until_hosts_is_set():
    Origins("", is_local=False).check_host({b"host": b"pi.lan:8642"})
    listed = Origins("https://Maps.example/, pi.lan", is_local=False)
    for host in (b"maps.example", b"pi.lan:8642", b"[::1]:8642"):
        listed.check_host({b"host": host})
    with pytest.raises(Refusal):
        listed.check_host({b"host": b"evil.example", b"x-forwarded-for": b"192.0.2.1"})
