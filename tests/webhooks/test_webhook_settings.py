import pytest
from rich.pretty import pretty_repr

from job.errors import UserError
from job.settings import load_settings
from tests.webhooks.receiver import SECRET, TOKEN

URL = f'url = "https://receiver.example/{TOKEN}"\n'
SIGNED = 'secret = "${SECRET}"\n'
TABLE = "[webhooks.alerts]\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    def loaded(text, secret=SECRET):
        monkeypatch.setenv("SECRET", secret)
        (tmp_path / "s.toml").write_text(text)
        return load_settings(tmp_path / "s.toml")

    return loaded


def test_only_the_webhooks_that_are_set_are_used_and_none_prints_its_secrets(load):
    assert load("").webhooks == {}
    loaded = load(TABLE + URL + SIGNED + "stale_s = 60")
    [(name, hook)] = loaded.webhooks.items()
    assert (name, hook.secret, hook.stale_s) == ("alerts", SECRET, 60)
    printed = repr(loaded) + repr(hook) + pretty_repr(hook)
    assert SECRET not in printed and TOKEN not in printed


def test_other_commands_need_no_secret(load):
    assert load("reorder_s = 5\n" + TABLE + URL + SIGNED, secret="").tracking.reorder_s == 5


@pytest.mark.parametrize(
    ("text", "secret", "said"),
    [
        (TABLE + URL, SECRET, "make webhooks.alerts.secret like"),
        (TABLE + URL + f'secret = "{SECRET}"', SECRET, "export that variable"),
        (TABLE + URL + SIGNED, "", "needs the environment variable SECRET"),
        (TABLE + URL + SIGNED, " ", "24 to 64 random bytes"),
        (TABLE + URL + SIGNED, "whsec_c2hvcnQ=", "24 to 64 random bytes"),
        (TABLE + URL + SIGNED, f"{SECRET} {TOKEN}é", "24 to 64 random bytes"),
        (TABLE + SIGNED, SECRET, "make webhooks.alerts.url like"),
        *(
            (f'{TABLE}{SIGNED}url = "{url}/{TOKEN}"', SECRET, "make webhooks.alerts.url like")
            for url in (
                "host",
                "ftp://host",
                "https://",
                "http://a b",
                "http://h:port",
                "http://[",
                "http://a..b",
            )
        ),
        ("[webhooks]\n" + URL, SECRET, "[webhooks.events] or [webhooks.proximity]"),
        ("[webhooks]\n" + URL.replace("url", "alerts"), SECRET, "under [webhooks.alerts], "),
        ("[webhook.alerts]\n" + URL, SECRET, "Did you mean webhooks?"),
        (
            TABLE + URL.replace("url", "urls"),
            SECRET,
            "'webhooks.alerts.urls' is not a setting. Did you mean url?",
        ),
        (TABLE + "connections = 0", SECRET, "webhooks.alerts.connections cannot be 0"),
        ("[watch]\nstale_s = 5", SECRET, "Put stale_s under [webhooks.alerts]."),
    ],
)
def test_a_mistake_is_named_and_shows_no_secret(load, text, secret, said):
    with pytest.raises(UserError, match=r"s\.toml") as error:
        _ = load(text, secret).webhooks
    assert said in str(error.value)
    assert SECRET not in str(error.value) and TOKEN not in str(error.value)
