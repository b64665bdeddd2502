"""Files that take the place of earlier ones only once all are whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile


def make_writable(folder: Path) -> None:
    """Makes the folder, and raises now the `OSError` that a write would raise after the work."""
    folder.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=folder).close()


@contextmanager
def drafts_for(folder: Path) -> Iterator[Path]:
    """A place to write. Its files move into `folder` at the end, or vanish if the block fails."""
    with TemporaryDirectory(dir=folder, prefix=".new-") as drafts:
        yield Path(drafts)
        for finished in sorted(Path(drafts).iterdir()):
            finished.replace(folder / finished.name)
