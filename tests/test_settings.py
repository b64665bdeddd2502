import pytest
from rich.pretty import pretty_repr

from job.errors import UserError
from job.settings import load_settings
from state_schemas.settings import Rules, Settings


def load_file(tmp_path, text):
    path = tmp_path / "fleet.toml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_settings(path)


def load(tmp_path, text):
    return load_file(tmp_path, text).tracking


def test_no_file_means_the_defaults():
    assert load_settings(None).tracking == Settings()


def test_job_settings_are_top_level_and_fence_rules_are_under_defaults(tmp_path):
    text = '\ufeffreorder_s = 5\r\nraw = true\r\n[defaults]\r\npolicy = "billing"\r\ndwell_s = 60\r\n'
    assert load(tmp_path, text) == Settings(Rules(policy="billing", dwell_s=60), reorder_s=5, raw=True)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("reorder = 5", "'reorder' is not a setting. Did you mean reorder_s?"),
        ("[defaults]\ndwel_s = 5", "'defaults.dwel_s' is not a setting. Did you mean dwell_s?"),
        ("dwell_s = 5", "Put dwell_s under [defaults]."),
        ("[defaults]\nreorder_s = 5", "Put reorder_s above the first [table]."),
        ("zzz = 1", "use one of: defaults, reorder_s"),
        ("reorder_s = -1", "reorder_s cannot be -1. Make it a number at least 0 and at most 600."),
        ("reorder_s = nan", "reorder_s cannot be nan"),
        ('raw = "yes"', "true or false"),
        ("defaults = 3", "Make it a [table]"),
        ('[defaults]\npolicy = "strict"', 'Make it one of "balanced", "billing", "safety"'),
        ("[defaults]\nconfirm_n = 2.5", "defaults.confirm_n cannot be 2.5. Make it a whole number"),
        ("[defaults]\nconfirm_n = 6", "defaults.confirm_n (6) must not exceed confirm_m (5)"),
        ('brokers = "a:1"', "Put brokers under [kafka]."),
        ("[kafka]\nreorder_s = 5", "Put reorder_s above the first [table]."),
        ('[kafka]\nprefix = "my fleet"', "kafka.prefix cannot be 'my fleet'. Make it a name of"),
        ('[kafka]\nstart = "monday"', "kafka.start cannot be 'monday'"),
        ('[kafka.topics]\nfixs = "gps"', "kafka.topics has no 'fixs'. Use one of: fixes, config"),
        ('[kafka.topics]\nfixes = "a"\nevents = "a"', "gives fixes and events one topic"),
        ("flink = 3", "Make it a [table]"),
        ("\nreorder_s: 5", "line 2"),
        ("raw = true".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_remedy(tmp_path, text, said):
    with pytest.raises(UserError, match=r"fleet\.toml") as error:
        load(tmp_path, text)
    assert said in str(error.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"absent\.toml: No such file"):
        load_settings(tmp_path / "absent.toml")


LIVE = """
[kafka]
brokers = "${KAFKA_HOST}:9092"
start = 2030-01-01T08:00:00Z
topics = { fixes = "gps" }
[kafka.properties]
sasl.password = "${KAFKA_PASSWORD}"
"client.id" = "$${literal} $5"
linger.ms = 5
enable.idempotence = true
[flink]
url = "http://${FLINK_HOST}:8081"
options.s3.secret-key = "hunter3"
"""


def test_the_environment_fills_in_the_live_tables_and_secrets_do_not_print(tmp_path, monkeypatch):
    for name, value in {"KAFKA_HOST": "k", "KAFKA_PASSWORD": "hunter2${X}", "FLINK_HOST": "f"}.items():
        monkeypatch.setenv(name, value)
    loaded = load_file(tmp_path, LIVE)
    kafka, flink = loaded.kafka, loaded.flink
    assert (kafka.brokers, kafka.start, flink.url) == ("k:9092", "2030-01-01T08:00:00+00:00", "http://f:8081")
    assert (kafka.topic("fixes"), kafka.topic("events")) == ("gps", "steadfence.events")
    assert kafka.properties == {
        "sasl.password": "hunter2${X}",
        "client.id": "${literal} $5",
        "linger.ms": "5",
        "enable.idempotence": "true",
    }
    assert flink.options == {"s3.secret-key": "hunter3"}
    assert "hunter" not in f"{loaded} {kafka} {flink!r}" + pretty_repr([loaded, kafka, flink])


def test_a_missing_variable_stops_only_what_needs_it(tmp_path, monkeypatch):
    monkeypatch.setenv("KAFKA_HOST", "k")
    monkeypatch.delenv("KAFKA_PASSWORD", raising=False)
    loaded = load_file(tmp_path, LIVE)
    assert loaded.tracking == Settings()
    with pytest.raises(UserError, match=r"sasl\.password needs the environment variable KAFKA_PASSWORD"):
        _ = loaded.kafka


@pytest.mark.parametrize(
    "text",
    [
        '[kafka]\nproperties = "sasl.password=hunter2"',
        '[kafka]\nsasl.password = "hunter2"',
        '[kafka]\nbrokers = "me:hunter2@k:9092"',
        '[kafka.properties]\nsasl.password = ["hunter2"]',
        '[kafka.properties]\nsasl.password = "hunter2${"',
        "[kafka.properties]\nsasl.password = hunter2",
        '[flink]\nurl = "http://me:hunter2@f:8081"',
    ],
)
def test_a_misplaced_secret_is_refused_without_being_repeated(tmp_path, text):
    with pytest.raises(UserError, match=r"fleet\.toml") as error:
        loaded = load_file(tmp_path, text)
        _ = loaded.kafka, loaded.flink
    assert "hunter2" not in str(error.value)
