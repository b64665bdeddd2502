"""An option that takes one value is refused when it is given two. Typer would keep the last in silence."""

from collections import Counter
from typing import Any

import typer
from typer.core import TyperCommand, TyperOption

from job.errors import UserError


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
                raise UserError(
                    f"{option.opts[0]} is given {count} times, and takes one value. Give it once."
                )
        return super().parse_args(ctx, args)


def refuse_repeats(app: typer.Typer) -> None:
    for command in app.registered_commands:
        command.cls = _Command
    for group in app.registered_groups:
        if group.typer_instance:
            refuse_repeats(group.typer_instance)
