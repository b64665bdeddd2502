"""The user's fences and settings, written again with the advice in them."""

import json
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomlkit

from job.errors import UserError
from steadfence.drafts import drafts_for, make_writable
from steadfence.readers.fences import FenceFile
from steadfence.tune.advice import Advice
from steadfence.tune.setups import Change

FENCES, SETTINGS = FILES = "fences.geojson", "settings.toml"


def prepare(out: Path, overwrite: bool) -> None:
    """Refuses now what would fail after the work."""
    try:
        make_writable(out)
    except OSError as error:
        raise _unwritable(out, error) from None
    earlier = [name for name in FILES if (out / name).exists()]
    if earlier and not overwrite:
        raise UserError(
            f"{out} already holds {' and '.join(earlier)}. Choose another --out folder, or add --overwrite."
        )


def write(out: Path, advice: Advice, fences: FenceFile, settings: Path | None) -> None:
    features = [
        json.dumps(_changed(feature, advice.fences.get(parsed.fence.key, {}) if parsed.fence.parts else {}))
        for parsed, parts in zip(fences.fences, fences.features, strict=True)
        for feature in parts
    ]
    try:
        # `settings push` resets whatever a file omits, so the whole of the user's file goes along.
        document = tomlkit.parse(settings.read_text(encoding="utf-8-sig") if settings else "")
        document.update(advice.settings)
        with drafts_for(out) as drafts:
            (drafts / FENCES).write_text(
                '{"type": "FeatureCollection", "features": [\n' + ",\n".join(features) + "\n]}\n"
            )
            (drafts / SETTINGS).write_text(tomlkit.dumps(document), encoding="utf-8")
            if settings:
                shutil.copymode(settings, drafts / SETTINGS)  # it may hold a password
    except OSError as error:
        raise _unwritable(out, error) from None


def _changed(feature: dict[str, Any], change: Change) -> dict[str, Any]:
    if not change:
        return feature
    given = feature.get("properties") or {}
    kept = {key: value for key, value in given.items() if key.strip().lower() not in change}
    return feature | {"properties": kept | {key: value for key, value in change.items() if value is not None}}


def _unwritable(out: Path, error: OSError) -> UserError:
    why = "it is a file" if isinstance(error, FileExistsError) else error.strerror
    return UserError(f"Cannot write in {out}: {why}. Choose another --out folder.")


def next_steps(out: Path | None, advice: Advice) -> Iterator[str]:
    changed = advice.settings or advice.fences
    if out is None:
        yield from ["Add --out FOLDER to write these changes as files to push."] if changed else []
        return
    fences, settings = (shlex.quote(str(out / name)) for name in FILES)
    yield f"Wrote {fences} and {settings}" + (". To put them in force:" if changed else ", with no change.")
    if advice.settings:
        yield f"  steadfence settings push --settings {settings}"
    if advice.fences:
        yield f"  steadfence fences push {fences} --settings {settings}"
