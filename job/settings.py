"""The settings file: the fields of `Settings` as top-level TOML keys, and `Rules` as `[defaults]`."""

import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from job.errors import UserError
from state_schemas.settings import Settings

T = TypeVar("T", bound=msgspec.Struct)


class SettingsFile(msgspec.Struct, frozen=True):
    tracking: Settings = Settings()


def load_settings(path: Path | None) -> SettingsFile:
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
    return SettingsFile(tracking=_convert(path, table, Settings, prefix=""))


def _convert(path: Path, table: dict[str, Any], kind: type[T], prefix: str) -> T:
    """Checks key by key, so that a message can say what that key takes."""
    fields = {field.name: field.type for field in msgspec.structs.fields(kind)}
    values = {}
    for key, value in table.items():
        if key not in fields:
            raise UserError(f"{path}: {prefix + key!r} is not a setting. {_suggest(key, prefix, fields)}")
        wanted = inspect.type_info(fields[key])
        if isinstance(wanted, inspect.StructType) and isinstance(value, dict):
            values[key] = _convert(path, value, fields[key], prefix=f"{key}.")
            continue
        try:
            values[key] = msgspec.convert(value, fields[key])
        except msgspec.ValidationError:
            raise UserError(
                f"{path}: {prefix}{key} cannot be {value!r}. Make it {_describe(wanted)}."
            ) from None
    try:
        return kind(**values)
    except ValueError as error:
        raise UserError(f"{path}: {prefix}{error}. Set both so that they agree.") from None


def _suggest(key: str, prefix: str, beside: dict[str, Any]) -> str:
    homes = {}
    for field in msgspec.structs.fields(Settings):
        homes[field.name] = ""
        homes |= dict.fromkeys(getattr(field.type, "__struct_fields__", ()), field.name)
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
        case inspect.BoolType():
            return "true or false, without quotes"
        case inspect.StructType():
            return "a [table]"
    return "text in quotes"
