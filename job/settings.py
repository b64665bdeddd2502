"""The settings file: `Settings` as top-level TOML keys, then `[defaults]` and the live job's tables."""

import dataclasses
import os
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args
from urllib.parse import urlsplit

import msgspec
from msgspec import inspect
from msgspec.structs import asdict

from job.errors import UserError
from job.live_settings import (
    FlinkSettings,
    GatewaySettings,
    HistorySettings,
    KafkaSettings,
    MqttSettings,
    Notify,
    PostgresSettings,
    RegistrySettings,
    WatchSettings,
    Webhook,
    WebhookSettings,
    keys_of,
)
from job.running import running_settings
from state_schemas.record import replace
from state_schemas.setting_limits import check_vote, input_types
from state_schemas.settings import Rules, Settings
from udfs.admission.names import meaning_of

T = TypeVar("T", bound=msgspec.Struct)

_TABLES: dict[str, type[msgspec.Struct]] = {
    "": Settings,
    "defaults": Rules,
    "kafka": KafkaSettings,
    "flink": FlinkSettings,
    "watch": WatchSettings,
    "gateway": GatewaySettings,
    "mqtt": MqttSettings,
    "history": HistorySettings,
    "postgres": PostgresSettings,
}
HISTORY_VARIABLE = "STEADFENCE_HISTORY"
"""By this, a gateway tells the commands that it starts where its folder is."""
_VARIABLE = re.compile(r"\$\$\{|\$\{(?:([A-Za-z_]\w*)\})?")


@dataclass(frozen=True)
class SettingsFile:
    """Each `${VAR}` is filled in when its table is asked for, so that a file run needs no secrets."""

    tracking: Settings = field(default_factory=Settings)
    _kafka: KafkaSettings = field(default_factory=KafkaSettings)
    _flink: FlinkSettings = field(default_factory=FlinkSettings)
    path: Path | None = None
    watch: WatchSettings = field(default_factory=WatchSettings)
    _webhooks: WebhookSettings = field(default_factory=WebhookSettings)
    gateway: GatewaySettings = field(default_factory=GatewaySettings)
    _mqtt: MqttSettings = field(default_factory=MqttSettings)
    history: HistorySettings = field(default_factory=HistorySettings)
    _postgres: PostgresSettings = field(default_factory=PostgresSettings)
    _notify: dict[str, Notify] = field(default_factory=dict)
    _several_ups: tuple[Path, ...] = ()
    """Their settings files. Only a command that asks for `kafka` or `flink` has to choose between them."""

    @property
    def kafka(self) -> KafkaSettings:
        self._require_one_job()
        written = self._kafka
        brokers = self._filled("kafka.brokers", written.brokers)
        if not brokers.strip() or "@" in brokers:
            raise UserError(
                f'{self.path}: make kafka.brokers "host:port,host:port". A login goes in [kafka.properties].'
            )
        properties = {
            key: self._filled(f"kafka.properties.{key}", value) for key, value in written.properties.items()
        }
        return replace(written, brokers=brokers, properties=properties, registry=self._registry())

    def _registry(self) -> RegistrySettings:
        written = self._kafka.registry
        texts = {
            key: self._filled(f"kafka.registry.{key}", text)
            for key, text in asdict(written).items()
            if key != "fields"
        }
        registry = replace(written, **texts)
        if registry != RegistrySettings() and ("@" in registry.url or not _is_web_address(registry.url)):
            raise UserError(
                f'{self.path}: make kafka.registry.url like "https://host:8081". A login goes in username and password.'
            )
        for ours in (ours for ours in registry.fields if not meaning_of(ours)):
            raise UserError(
                f"{self.path}: kafka.registry.fields has {ours!r}, which is no column of a fix. "
                'Put our name first, as in lat = "position.latitude".'
            )
        return registry

    @property
    def flink(self) -> FlinkSettings:
        self._require_one_job()
        url = self._filled("flink.url", self._flink.url)
        if not re.fullmatch(r"https?://[^\s@/][^\s@]*", url):
            raise UserError(f'{self.path}: make flink.url like "http://host:8081", with no login in it.')
        return replace(self._flink, url=url)

    @property
    def webhooks(self) -> dict[str, Webhook]:
        """Those that are set, by name."""
        written = asdict(self._webhooks).items()
        return {name: self._webhook(f"webhooks.{name}", hook) for name, hook in written if hook != Webhook()}

    @property
    def history_folder(self) -> Path | None:
        """A relative one is beside the settings file."""
        if given := os.environ.get(HISTORY_VARIABLE):
            return Path(given)
        beside = self.path.absolute().parent if self.path else Path()
        return beside / Path(self.history.folder).expanduser() if self.history.folder else None

    @property
    def stale_s_by_sender(self) -> dict[str, float]:
        """Of each `webhooks.NAME` and `notify.NAME` that is set. It needs none of their secrets."""
        hooks = {
            f"webhooks.{name}": hook for name, hook in asdict(self._webhooks).items() if hook != Webhook()
        }
        notified = {f"notify.{name}": table for name, table in self._notify.items()}
        return {name: table.stale_s for name, table in (hooks | notified).items()}

    @property
    def notify(self) -> dict[str, Notify]:
        return {
            name: replace(table, url=self._filled(f"notify.{name}.url", table.url))
            for name, table in self._notify.items()
        }

    @property
    def postgres(self) -> PostgresSettings | None:
        if self._postgres == PostgresSettings():
            return None
        url = self._filled("postgres.url", self._postgres.url).strip()
        if not url.startswith(("postgresql://", "postgres://")):
            raise UserError(
                f'{self.path}: make postgres.url like "postgresql://user:${{PASSWORD}}@host/database".'
            )
        return replace(self._postgres, url=url)

    @property
    def mqtt(self) -> MqttSettings | None:
        if self._mqtt == MqttSettings():
            return None
        mqtt = MqttSettings(
            **{key: self._filled(f"mqtt.{key}", text) for key, text in asdict(self._mqtt).items()}
        )
        plain = re.fullmatch(r"mqtt(s?)(://[^/@?#]+)/?", mqtt.url)
        if not (plain and _is_web_address(f"http{plain[2]}")):
            raise UserError(
                f'{self.path}: make mqtt.url like "mqtts://host:8883", or "mqtt://host:1883" for no TLS. '
                "A login goes in mqtt.username and mqtt.password."
            )
        if not plain[1] and (mqtt.ca_file or mqtt.cert_file):
            raise UserError(f"{self.path}: [mqtt] has a certificate, so begin its url with mqtts://.")
        if not re.fullmatch(r"((\+|[^/+#\0]*)/)*(\+|#|[^/+#\0]+)", mqtt.topic):
            raise UserError(f'{self.path}: make mqtt.topic a filter such as "owntracks/+/+".')
        return mqtt

    def _webhook(self, table: str, written: Webhook) -> Webhook:
        """No message shows a value: a URL too may hold a token."""
        url = self._filled(f"{table}.url", written.url).strip()
        if not _is_web_address(url):
            raise UserError(f'{self.path}: make {table}.url like "https://host/path", with no spaces in it.')
        if not re.fullmatch(r"(\s*\$\{\w+\})+\s*", written.secret):
            raise UserError(
                f'{self.path}: make {table}.secret like "${{WEBHOOK_SECRET}}", and export that variable.'
            )
        secret = self._filled(f"{table}.secret", written.secret)
        try:
            keys_of(secret)
        except ValueError:
            raise UserError(
                f"{self.path}: {table}.secret must be whsec_ and then 24 to 64 random bytes in base64. "
                "Make one with: echo whsec_$(openssl rand -base64 32)"
            ) from None
        return replace(written, url=url, secret=secret)

    def lend_job(self, other: "SettingsFile") -> "SettingsFile":
        """The other, with this one's `[kafka]`, `[flink]` and `[history]`."""
        return dataclasses.replace(other, _kafka=self._kafka, _flink=self._flink, history=self.history)

    def _require_one_job(self) -> None:
        if self._several_ups:
            choices = " or ".join(map(str, self._several_ups))
            raise UserError(f"More than one `steadfence up` is running. Choose with --settings {choices}")

    def _filled(self, key: str, text: str) -> str:
        def value_of(found: re.Match[str]) -> str:
            if found[0] == "$${":
                return "${"
            if not found[1]:
                raise UserError(f"{self.path}: {key} has a stray ${{. Write ${{NAME}}, or $${{ for the text.")
            if not os.environ.get(found[1]):
                raise UserError(
                    f"{self.path}: {key} needs the environment variable {found[1]}, "
                    "which is unset or empty. Export it."
                )
            return os.environ[found[1]]

        return _VARIABLE.sub(value_of, text)


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        named = bool((parts.hostname or "").encode("idna")) and parts.port != 0
    except ValueError:
        return False
    return named and parts.scheme in ("http", "https") and url.isprintable() and " " not in url


def load_settings(path: Path | None) -> SettingsFile:
    """A running `steadfence up` stands in for a file, and for one's `[kafka]` and `[flink]` if it has neither."""
    written = read_settings(path)
    if (path and has_own_job(path)) or not (found := running_settings()):
        return written
    if len(found) > 1:
        return dataclasses.replace(written, _several_ups=tuple(found))
    up = read_settings(found[0])
    return up.lend_job(written) if path else up


def has_own_job(path: Path) -> bool:
    return not {"kafka", "flink"}.isdisjoint(tomllib.loads(path.read_text(encoding="utf-8-sig")))


def read_settings(path: Path | None) -> SettingsFile:
    if path is None:
        return SettingsFile()
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path of the settings.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise UserError(
            f'{path} is not valid TOML: {error}. Write lines such as reorder_s = 2 or policy = "billing".'
        ) from None
    tables: dict[str, Any] = {
        name: _convert(path, _table(path, name, table.pop(name, {})), kind, prefix=f"{name}.")
        for name, kind in _TABLES.items()
        if name not in ("", "defaults")
    }
    notify = {}
    for name, own in _table(path, "notify", table.pop("notify", {})).items():
        if not isinstance(own, dict):
            raise UserError(f"{path}: put url under [notify.NAME], where NAME is in a fence's notify.")
        notify[name] = _convert(path, own, Notify, prefix=f"notify.{name}.")
    hooks = _table(path, "webhooks", table.pop("webhooks", {}))
    for name, hook in hooks.items():
        if name not in WebhookSettings.__struct_fields__ or not isinstance(hook, dict):
            *others, last = (f"[webhooks.{known}]" for known in WebhookSettings.__struct_fields__)
            raise UserError(f"{path}: put a webhook's keys under {', '.join(others)} or {last}.")
    webhooks = _convert(path, hooks, WebhookSettings, prefix="webhooks.")
    return SettingsFile(
        _convert(path, table, Settings, prefix=""),
        tables["kafka"],
        tables["flink"],
        path,
        tables["watch"],
        webhooks,
        tables["gateway"],
        tables["mqtt"],
        tables["history"],
        tables["postgres"],
        notify,
    )


def _table(path: Path, name: str, value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise UserError(f"{path}: {name} cannot be a single value. Make it a [table]: [{name}].")
    return value


def _flattened(path: Path, name: str, table: dict[str, Any], above: str = "") -> Iterator[tuple[str, str]]:
    """TOML reads an unquoted `sasl.username` as a table. No value is shown, since it may be a secret."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(path, name, value, f"{above}{key}.")
        elif isinstance(value, str | int | float):
            yield above + key, str(value).lower() if isinstance(value, bool) else str(value)
        else:
            raise UserError(f"{path}: make {name}.{above}{key} text in quotes, a number, or true or false.")


def _convert(path: Path, table: dict[str, Any], kind: type[T], prefix: str) -> T:
    """Checks key by key, so that a message can say what that key takes."""
    fields = input_types(kind)
    values = {}
    for key, value in table.items():
        if key not in fields:
            raise UserError(f"{path}: {prefix + key!r} is not a setting. {_suggest(key, prefix, fields)}")
        wanted = inspect.type_info(fields[key])
        if isinstance(wanted, inspect.StructType) and isinstance(value, dict):
            values[key] = _convert(path, value, fields[key], prefix=f"{prefix}{key}.")
            continue
        if isinstance(wanted, inspect.DictType):
            values[key] = {
                name: _value(path, f"{prefix}{key}.{name}", text, get_args(fields[key])[1])
                for name, text in _flattened(path, prefix + key, _table(path, prefix + key, value))
            }
        else:
            values[key] = _value(path, prefix + key, value, fields[key])
    try:
        made = kind(**values)
        if isinstance(made, Rules):
            check_vote(made.confirm_n, made.confirm_m)
        return made
    except ValueError as error:
        remedy = " Set both so that they agree." if kind in (Rules, WatchSettings) else ""
        raise UserError(f"{path}: {prefix}{error}.{remedy}") from None


def _value(path: Path, name: str, value: object, kind: Any) -> Any:
    try:
        return msgspec.convert(value.isoformat() if isinstance(value, date) else value, kind)
    except msgspec.ValidationError:
        shown = "a list or a table" if isinstance(value, list | dict) else repr(value)
        shown = "what it is" if name.endswith(("password", "url")) else shown
        raise UserError(
            f"{path}: {name} cannot be {shown}. Make it {_describe(inspect.type_info(kind))}."
        ) from None


def _suggest(key: str, prefix: str, beside: dict[str, Any]) -> str:
    homes = {name: home for home, kind in _TABLES.items() for name in kind.__struct_fields__}
    homes |= {"url": "flink"} | dict.fromkeys(beside, prefix.rstrip("."))
    homes |= dict.fromkeys([*filter(None, _TABLES), "webhooks", "notify"], "")
    hook = Webhook.__struct_fields__
    if prefix.startswith("webhooks."):
        homes |= dict.fromkeys(hook, prefix.rstrip("."))
    else:
        homes = dict.fromkeys(hook, "webhooks.alerts") | homes
    if key in ("sasl", "ssl", "security") or key.startswith(("sasl.", "ssl.", "security.")):
        return "Put it under [kafka.properties]."
    for near in get_close_matches(key.lower(), homes, n=1):
        if homes[near] == prefix.rstrip("."):
            return f"Did you mean {near}?"
        return f"Put {near} " + (f"under [{homes[near]}]." if homes[near] else "above the first [table].")
    return f"Remove it, or use one of: {', '.join(beside)}."


def _describe(wanted: inspect.Type) -> str:
    match wanted:
        case inspect.UnionType(types=options):
            return " or ".join(_describe(o) for o in options if not isinstance(o, inspect.NoneType))
        case inspect.LiteralType(values=words):
            return "one of " + ", ".join(f'"{word}"' for word in words)
        case inspect.IntType() | inspect.FloatType():
            bounds = {"above": wanted.gt, "at least": wanted.ge, "below": wanted.lt, "at most": wanted.le}
            limits = " and ".join(f"{word} {n:.12g}" for word, n in bounds.items() if n is not None)
            return f"a {'whole ' * isinstance(wanted, inspect.IntType)}number {limits}".rstrip()
        case inspect.StrType(pattern=str()):
            return "a name of up to 200 letters, digits, dots, hyphens and underscores"
        case inspect.BoolType():
            return "true or false, without quotes"
        case inspect.StructType():
            return "a [table]"
    return "text in quotes"
