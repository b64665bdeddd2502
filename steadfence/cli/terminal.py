"""Lines that hold users' text."""

from collections.abc import Iterable

import typer


def show(lines: Iterable[str], err: bool = False) -> None:
    """A fence's or a device's name must not be able to drive the terminal."""
    for line in lines:
        typer.echo("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line), err=err)
