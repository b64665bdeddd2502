"""A forget, with the tokens that would go on sending what it erases."""

from job.kafka.clients import write
from job.kafka.config_log import ConfigLog
from job.live_settings import KafkaSettings
from state_schemas.config import Kind
from state_schemas.record import replace
from steadfence.editing.forgetting import Forgotten, enact_forget
from steadfence.editing.standing import Standing
from steadfence.gateway.token_log import granting, read_grants, revoking
from steadfence.gateway.tokens import Grant


def forget_with_tokens(kafka: KafkaSettings, kind: Kind, name: str) -> Forgotten:
    """Tokens go first, or a fix could follow the forget.

    A device's token follows the device. If the roster has given that to someone else, the token stays, and only
    the forgotten person's id is taken out of it.
    """
    log, grants = ConfigLog(kafka), read_grants(kafka)
    roster = Standing.of(log, "device").roster if kind == "person" else {}

    def is_theirs(grant: Grant) -> bool:
        row = roster.get(grant.subject) if grant.scope == "device" else None
        return row.person_id == name if row and row.person_id else grant.is_of(kind, name)

    revoked = [revoking(kafka, grant) for grant in grants if is_theirs(grant)]
    passed_on = [grant for grant in grants if grant.is_of(kind, name) and not is_theirs(grant)]
    if records := revoked + [granting(kafka, replace(grant, person_id=None)) for grant in passed_on]:
        write(kafka, records)
    done = enact_forget(log, kind, name)
    done.ended["tokens"] = len(revoked)
    return done
