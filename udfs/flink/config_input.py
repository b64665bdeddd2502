"""What every source of config does with its records. It runs once, unlike TRACK."""

from collections.abc import Iterable, Iterator

from pyflink.datastream import ProcessFunction, RuntimeContext

from state_schemas.codec import encode
from state_schemas.config import Breaker, Config, Forget, Link, Linked
from udfs.config.linked import bucket_of
from udfs.config.messages import BREAKER_KEY, breaker_signal
from udfs.device.addressed import addressed_of
from udfs.flink.split import TAGGED, tag_of, tagged, to_stages


class ConfigInput(ProcessFunction):
    """Its main output is for broadcast."""

    def open(self, runtime_context: RuntimeContext) -> None:
        self._announced: set[int] = set()

    def _distribute(self, records: Iterable[Config | Link]) -> Iterator[object]:
        broadcast = []
        for record in records:
            if not isinstance(record, Link):
                broadcast.append(encode(record))
            elif not record.removed:
                for bucket in sorted({bucket_of(record.a), bucket_of(record.b)} - self._announced):
                    self._announced.add(bucket)
                    broadcast.append(encode(Linked(bucket, record.starts_at)))
            if isinstance(record, Link | Forget):
                yield from to_stages(addressed_of(record))
            elif isinstance(record, Breaker):
                signal = breaker_signal(record)
                yield tag_of(TAGGED), tagged(signal.stream, signal, BREAKER_KEY)
        if broadcast:
            yield broadcast
