"""Where in its input topics a savepoint stands."""

from pathlib import Path
from typing import NamedTuple

from py4j.protocol import Py4JError
from pyflink.util.exceptions import JavaException

from job.cluster.rest import root_cause
from job.cluster.storage import pointer_to
from job.errors import UserError
from job.jars import job_jars
from job.jvm import prepare_jvm
from job.kafka.topics import partitions_of
from job.live_settings import KafkaSettings
from job.private_api import jvm, load_jars


class SavedOffsets(NamedTuple):
    """The first offsets that the savepoint has not seen."""

    fixes: dict[int, int]
    config: int


def positions_in(savepoint: str, kafka: KafkaSettings, log_folder: Path) -> SavedOffsets:
    prepare_jvm(log_folder)
    load_jars(job_jars())
    try:
        saved: dict[str, int] = dict(jvm().steadfence.Positions.read(pointer_to(savepoint)))
    except (Py4JError, JavaException) as error:
        raise UserError(
            f"Cannot read the savepoint {savepoint}: {root_cause(str(error))} "
            "It must be a folder that this machine can read, or on S3."
        ) from None
    fixes, config = kafka.topic("fixes"), kafka.topic("config")
    if (topics := {place.rpartition(":")[0] for place in saved}) != {fixes, config}:
        raise UserError(
            f"The savepoint {savepoint} is of a job that read {' and '.join(sorted(topics)) or 'no topic'}, "
            f"not {fixes} and {config}. Give that job's --settings."
        )
    if not (partitions := partitions_of(kafka, "fixes")):
        raise UserError(f"Kafka at {kafka.brokers} has no topic {fixes}.")
    return SavedOffsets(
        {number: saved.get(f"{fixes}:{number}", 0) for number in partitions},
        saved[f"{config}:0"],
    )
