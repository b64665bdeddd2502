"""Puts a backup in the place of `up`'s folder. Nothing there is touched until the whole has been checked."""

import errno
import os
import shutil
import zlib
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import msgspec

from job.errors import UserError
from state_schemas.release import VERSION
from steadfence.up.folder import MARK, claimed

MANIFEST = "steadfence-backup.json"
_UNPACKED, _SWAPPING = ".restoring", ".restore-unfinished"
_DAMAGE = (BadZipFile, zlib.error, EOFError, KeyError, ValueError, NotImplementedError, RuntimeError)


class Manifest(msgspec.Struct):
    release: str
    taken_at: str
    sizes: dict[str, int]


def require_whole(data: Path) -> None:
    if (data / _SWAPPING).exists():
        raise UserError(f"A restore to {data} was cut short. Run it again, with --overwrite.")


def restore(backup: Path, data: Path, overwrite: bool) -> Manifest:
    try:
        source = backup.open("rb")
    except OSError as error:
        raise UserError(f"Cannot read {backup}: {error.strerror}.") from None
    with source, claimed(data) as folder:
        unpacked = folder.path / _UNPACKED
        shutil.rmtree(unpacked, ignore_errors=True)
        old = [
            path for path in folder.path.iterdir() if path.name not in (MARK, "logs", "lost+found", _SWAPPING)
        ]
        if old and not overwrite:
            raise UserError(
                f"{folder.path} holds data already. Choose another --data, or add --overwrite to replace it."
            )
        if backup.resolve().is_relative_to(folder.path):
            raise UserError(
                f"Move {backup} out of {folder.path} first, since all that is there will be replaced."
            )
        try:
            with ZipFile(source) as file:
                manifest = _unpack(file, unpacked)
            os.sync()
            (folder.path / _SWAPPING).touch()
            for path in old:
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
            for path in unpacked.iterdir():
                path.rename(folder.path / path.name)
            (folder.path / _SWAPPING).unlink()
        except (*_DAMAGE, OSError) as error:
            if (
                isinstance(error, OSError) and error.errno != errno.EINVAL
            ):  # A damaged zip file may ask for any offset.
                raise UserError(f"Cannot restore to {folder.path}: {error.strerror}.") from None
            raise UserError(
                f"{backup} is damaged, cut short, or not a backup. Nothing was changed. ({error})"
            ) from None
        finally:
            shutil.rmtree(unpacked, ignore_errors=True)
    return manifest


def _unpack(file: ZipFile, target: Path) -> Manifest:
    manifest = msgspec.json.decode(file.read(MANIFEST), type=Manifest)
    if _numbers(manifest.release) > _numbers(VERSION):
        raise UserError(f"Release {manifest.release} made this backup, and this is {VERSION}. Upgrade first.")
    if manifest.sizes != {one.filename: one.file_size for one in file.infolist() if one.filename != MANIFEST}:
        raise ValueError("it does not hold the files that it lists")
    if (needed := sum(manifest.sizes.values())) > shutil.disk_usage(target.parent).free:
        raise UserError(
            f"The backup unpacks to {needed / 1e9:,.1f} GB, and {target.parent} has less room than that."
        )
    for name in manifest.sizes:
        # This checks the file's checksum, and keeps any name within the target.
        Path(file.extract(name, target)).chmod(0o600)
    return manifest


def _numbers(release: str) -> list[int]:
    return [int(part) for part in release.split(".")[:3]]
