"""What `up` was told at an earlier start, and keeps until it is told otherwise."""

from collections.abc import Callable
from pathlib import Path

import msgspec
import tomlkit

from job.errors import UserError
from job.kafka.config_log import push_settings
from job.settings import SettingsFile, has_own_job, read_settings
from steadfence.gateway.server import listen
from steadfence.up.folder import Folder

SETTINGS = "settings.toml"
"""The user's settings, and after them the `[kafka]` and `[flink]` of this run."""
_PUSHED = "pushed-settings"
_USUAL_HOST, _USUAL_PORT = "127.0.0.1", 8642


def given_settings(path: Path) -> str:
    """Their text, once it is known to be usable. Each `${NAME}` stays as it is, so its secret is not stored."""
    _check(path)
    if has_own_job(path):
        raise UserError(f"{path}: `up` runs a Kafka and a Flink of its own. Remove [kafka] and [flink].")
    if read_settings(path).history.folder:
        raise UserError(f"{path}: `up` keeps the history in its own folder. Remove history.folder.")
    document = tomlkit.parse(path.read_text(encoding="utf-8-sig"))
    # The next start may be in another directory.
    for table in (value for value in document.values() if isinstance(value, dict)):
        for key, name in list(table.items()):
            if key.endswith("_file") and name and not name.startswith("${"):
                table[key] = str(Path(name).absolute())
    return document.as_string()


def users_settings(folder: Folder, given: str | None, say: Callable[[str], None]) -> str:
    """The text that was given at this start, or else at the last one that had any."""
    path = folder.path / SETTINGS
    if given is not None:
        (folder.path / _PUSHED).unlink(missing_ok=True)
        return given
    if not path.exists():
        return ""
    remedy = "--settings FILE replaces them, and --no-settings drops them."
    try:
        _check(path)
    except UserError as error:
        raise UserError(f"{error}\nThose are the settings that `up` was given before. {remedy}") from None
    document = tomlkit.parse(path.read_text(encoding="utf-8-sig"))
    for own in ("kafka", "flink"):
        document.pop(own, None)
    # The history remembers its own terms. Here, they would undo a later `--keep`.
    document.pop("history", None)
    if document:
        say(f"Using the settings that were given before, which are in {path}. {remedy}")
    return document.as_string()


def _check(path: Path) -> None:
    settings = read_settings(path)
    _ = (
        settings.webhooks,
        settings.mqtt,
        settings.postgres,
    )  # Their variables are checked as they are filled in.
    for name, table in settings.notify.items():
        from steadfence.notify.service import targets_of

        targets_of(name, table)


def push_new_settings(folder: Path, settings: SettingsFile) -> None:
    """Pushes them once, since at a later start they would undo a `steadfence settings push`."""
    pushed, text = folder / _PUSHED, msgspec.json.encode(settings.tracking)
    if not pushed.exists() or pushed.read_bytes() != text:
        push_settings(settings.kafka, settings.tracking)
        pushed.write_bytes(text)


def gateway_address(
    folder: Folder, asked_host: str | None, asked_port: int | None, say: Callable[[str], None]
) -> tuple[str, int]:
    """The one that it had before, where it can, since phones have been told of it."""
    host = asked_host or folder.read("host") or _USUAL_HOST
    before = int(folder.read("port") or 0)
    if not asked_host and host != _USUAL_HOST:
        say(f"The gateway listens on {host}, as before. For this machine alone: --host {_USUAL_HOST}")
    try:
        listener = listen(host, before or _USUAL_PORT if asked_port is None else asked_port)
    except UserError:
        if asked_port is not None:
            raise
        listener = listen(host, 0)
        if before:
            say(f"Port {before} is taken, so the address has changed. To go back: --port {before}")
    with listener:
        port: int = listener.getsockname()[1]
    folder.write("host", host)
    folder.write("port", str(port))
    return host, port
