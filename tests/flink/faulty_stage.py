"""A stage that Flink's workers can import, whose logic fails for one person."""

from udfs.people.cooldown import Cooldown


class FailsForBob(Cooldown):
    def take(self, item, now):
        yield from super().take(item, now)
        if item.subject == "bob":
            raise ZeroDivisionError
