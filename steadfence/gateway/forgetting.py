"""A forget, with the tokens that would go on sending what it erases."""

from typing import Literal

from job.kafka.config_log import ConfigLog
from job.live_settings import KafkaSettings
from steadfence.editing.forgetting import Forgotten, enact_forget
from steadfence.gateway.token_log import revoke


def forget_with_tokens(kafka: KafkaSettings, kind: Literal["device", "person"], name: str) -> Forgotten:
    """Tokens go first, or a fix could follow the forget."""
    revoked = revoke(kafka, lambda grant: grant.is_of(kind, name))
    done = enact_forget(ConfigLog(kafka), kind, name)
    if kind == "person" and done.listed:
        revoked += revoke(
            kafka,
            lambda grant: grant.scope == "device" and not grant.person_id and grant.subject in done.listed,
        )
    done.ended["tokens"] = len(revoked)
    return done
