"""Whether deliveries get through, as Kafka shows it. So it is right even when no `watch` is running."""

import time
from collections.abc import Iterator
from itertools import islice

from job.kafka.reading import committed_offsets, offsets_after, records_of
from job.live_settings import KafkaSettings
from state_schemas.times import NEVER
from steadfence.webhooks.parked import parked_by
from steadfence.webhooks.senders import Sender

WAITING_S = 60
_PARKED_WITHIN_MS, _MOST_READ = 3_600_000, 5000


def delivery_problems(kafka: KafkaSettings, stale_s_by_sender: dict[str, float]) -> Iterator[str]:
    now = time.time_ns() // 1_000_000
    for name, stale_s in stale_s_by_sender.items():
        sender = Sender(name)
        if (
            waited_s := (now - _oldest_waiting(kafka, sender, now - round(stale_s * 1000))) / 1000
        ) > WAITING_S:
            yield (
                f"A record for [{name}] has waited for {waited_s / 60:,.0f} min. Either deliveries keep failing, "
                "and the log of `watch` says why, or no `watch` is running."
            )
        failed = (
            one for _, one in parked_by(kafka, sender, now - _PARKED_WITHIN_MS) if one.reason != "unreadable"
        )
        # A first start parks all that was stale by then, which says nothing of the receiver.
        if last := next((one for one in islice(failed, _MOST_READ) if one.detail != "never attempted"), None):
            yield (
                f"[{name}] has given up on a record in the last hour ({last.detail}). "
                f"Mend that, and run: steadfence notify resend {name}"
            )


def _oldest_waiting(kafka: KafkaSettings, sender: Sender, fresh_from: int) -> int:
    done, oldest = committed_offsets(kafka, sender.stream, sender.group(kafka)), NEVER
    for number, start in offsets_after(kafka, sender.stream, fresh_from).items():
        records = islice(
            records_of(kafka, sender.stream, number, max(start, done.get(number, 0))), _MOST_READ
        )
        wanted = (one.timestamp()[1] for one in records if sender.wants(one.key(), one.value()))
        oldest = min(oldest, next(wanted, NEVER))
    return oldest
