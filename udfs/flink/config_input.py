"""What every source of config does with its records. It runs once, unlike TRACK."""

from collections.abc import Iterable, Iterator

from pyflink.datastream import ProcessFunction

from state_schemas.codec import encode
from state_schemas.config import Breaker, Config, Forget, Keyed
from state_schemas.own import ForOwner
from state_schemas.times import ALWAYS
from udfs.config.messages import BREAKER_KEY, breaker_signal
from udfs.device.addressed import addressed_of
from udfs.flink.owner import forgets_tag, owner_row, owner_tag
from udfs.flink.split import TAGGED, tag_of, tagged, to_stages
from udfs.people.owner import for_owners, is_broadcast


class ConfigInput(ProcessFunction):
    """Its main output is for broadcast."""

    _begins_at = ALWAYS

    def _distribute(self, records: Iterable[Config | Keyed]) -> Iterator[object]:
        broadcast, by_owner = [], dict[str, list[ForOwner]]()
        for record in records:
            if is_broadcast(record):
                broadcast.append(encode(record))
            for owner, own in for_owners(record, self._begins_at):
                by_owner.setdefault(owner, []).append(own)
            yield from to_stages(addressed_of(record))
            if isinstance(record, Forget) and record.kind == "device":
                yield forgets_tag(), (record.id, record.starts_at)
            elif isinstance(record, Breaker):
                signal = breaker_signal(record)
                yield tag_of(TAGGED), tagged(signal.stream, signal, BREAKER_KEY)
        yield from ((owner_tag(), owner_row(owner, own)) for owner, own in by_owner.items())
        if broadcast:
            yield broadcast
