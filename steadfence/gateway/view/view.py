"""The view as a whole: its database, and the threads that keep it."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
from confluent_kafka import Message

from job.kafka.config_log import ConfigLog
from job.kafka.logged_config import formats_in, own_ids_since, releases_in
from job.kafka.reading import is_heartbeat
from job.kafka.registry import translator
from job.live_settings import HistorySettings, KafkaSettings
from state_schemas.config import Forget
from state_schemas.outputs import Rejected
from steadfence.gateway.tokens import Grant
from steadfence.gateway.view.config import take_config
from steadfence.gateway.view.database import Connection, Database, mark_built
from steadfence.gateway.view.fixes import take_fixes
from steadfence.gateway.view.follower import Follower, now_ms
from steadfence.gateway.view.identity import identity_of
from steadfence.gateway.view.items import JOURNALLED, Item
from steadfence.gateway.view.output import take_output
from steadfence.gateway.view.retention import doubt_what_is_open, prune
from steadfence.keeping.store import expire
from steadfence.keeping.terms import settle_terms
from udfs.config.messages import decode_config, decode_release

_PRUNE_EVERY_S = 3600


class View:
    def __init__(self, kafka: KafkaSettings, folder: Path, keeping: HistorySettings) -> None:
        self._kafka, self.identity = kafka, identity_of(kafka)
        self._whole_identity = identity_of(kafka, JOURNALLED)
        self.database = Database(folder, self._whole_identity)
        with self.database.writing() as view:
            self.terms = settle_terms(self.database.lasting.history, keeping)
            doubt_what_is_open(view, now_ms())
            self._finish(view)
        self._as_json = translator(kafka)
        self.on_forget: Callable[[], object] = lambda: None
        self._read_releases(kafka)
        self._has_forgotten = self._tokens_changed = False
        self._stopping = threading.Event()
        self.on_items: Callable[[list[Item]], object] = lambda _: None
        self.is_wanted: Callable[[str], bool] = lambda _: False
        """Whether anyone is listening to a stream."""
        self.grants: dict[str, Grant] = self._stored_grants()
        """By the digest of each token."""
        self.job_heard_at = 0
        """When, by this machine's clock, a running job last showed itself in the config topic."""
        self.config = Follower(
            kafka,
            self.database,
            ["config", "tokens"],
            self._take_config,
            self._took_config,
            self._finish_config,
        )
        self.output = Follower(
            kafka, self.database, [*JOURNALLED, "open"], self._take_output, self._took, self._finish
        )
        self.traffic = Follower(kafka, self.database, ["fixes", "synthetic"], self._take_traffic, self._took)
        # Who was forgotten must be known first.
        self.output.after = self.traffic.after = self.config
        self._threads = [
            self.config,
            self.output,
            self.traffic,
            threading.Thread(target=self._prune, daemon=True),
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        for event in (self._stopping, self.config.stopping, self.output.stopping, self.traffic.stopping):
            event.set()
        for thread in self._threads:
            thread.join(2)

    @property
    def is_broken(self) -> bool:
        """A thread has died, as on a full disk, so the view would fall ever further behind."""
        return not all(thread.is_alive() for thread in self._threads)

    def _read_releases(self, kafka: KafkaSettings) -> None:
        entries = list(ConfigLog(kafka).entries("release"))
        self._formats, self.own_ids_since = formats_in(entries), own_ids_since(releases_in(entries))

    def _take_config(self, view: Connection, stream: str, message: Message) -> Sequence[Item]:
        payload, logged_at, offset = message.value(), message.timestamp()[1], message.offset() or 0
        if stream == "tokens":
            view.execute("DELETE FROM tokens WHERE id = ?", [(message.key() or b"").decode()])
            if payload:
                grant = msgspec.json.decode(payload, type=Grant)
                view.execute(
                    "REPLACE INTO tokens VALUES (?, ?, ?, ?, ?, ?, ?)", msgspec.structs.astuple(grant)
                )
            self._tokens_changed = True
        elif is_heartbeat(message):
            if self.config.caught_up.is_set() and "sent_at" in dict(message.headers() or ()):
                self.job_heard_at = now_ms()
        else:
            if decode_release(payload, logged_at) and self.config.caught_up.is_set():
                self._read_releases(self._kafka)
            for record in decode_config(payload, logged_at, "", self._formats.of(offset, payload)):
                if not isinstance(record, Rejected):
                    take_config(view, record, payload or b"")
                    self._has_forgotten |= isinstance(record, Forget)
        return ()

    def _took_config(self, items: list[Item]) -> None:
        if self._tokens_changed:
            self._tokens_changed, self.grants = False, self._stored_grants()
        if self._has_forgotten:
            self._has_forgotten = False
            self.database.scrub()
            self.on_forget()

    def _finish_config(self, view: Connection) -> None:
        if self._has_forgotten:
            self._finish(view)

    def _finish(self, view: Connection) -> None:
        self.database.lasting.follow(view, self._whole_identity)

    def _stored_grants(self) -> dict[str, Grant]:
        return {row["digest"]: Grant(*row) for row in self.database.rows("SELECT * FROM tokens")}

    def _take_output(self, view: Connection, stream: str, message: Message) -> Sequence[Item]:
        if value := message.value():
            item = take_output(view, stream, message.partition() or 0, message.offset() or 0, value, now_ms())
            return [item] if item else []
        return ()

    def _take_traffic(self, view: Connection, stream: str, message: Message) -> Sequence[Item]:
        if stream != "fixes":
            return self._take_output(view, stream, message) if self.is_wanted(stream) else ()
        logged_at = message.timestamp()[1]
        return (
            ()
            if is_heartbeat(message)
            else take_fixes(view, self._as_json(message.value() or b""), logged_at, self.is_wanted(stream))
        )

    def _took(self, items: list[Item]) -> None:
        if items:
            self.on_items(items)

    def _prune(self) -> None:
        lasting, more = self.database.lasting, True
        while not self._stopping.wait(0.05 if more else _PRUNE_EVERY_S):
            if not self.output.caught_up.is_set():
                continue
            now, terms = now_ms(), self.terms
            with self.database.writing() as view:
                mark_built(view)
                with lasting.writing() as history:
                    expired = expire(
                        history, now - terms.keep_ms, now - (terms.keep_fixes_ms or terms.recent_ms)
                    )
                if not (more := prune(view, now, terms) or expired > 0):
                    lasting.doubt_what_is_open(view)
            if not more:
                self.database.scrub()
