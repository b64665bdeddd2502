"""State that lies on S3."""

from py4j.protocol import Py4JError
from pyflink.util.exceptions import JavaException

from job.cluster.rest import root_cause
from job.errors import UserError
from job.jars import S3_SCHEMES, job_jars, s3_jar
from job.live_settings import FlinkSettings
from job.private_api import as_java_properties, jvm, load_jars


def reach(place: str | None, flink: FlinkSettings) -> None:
    """Makes it readable for this process's JVM, by the `s3.` keys of `[flink.options]` and AWS's usual logins."""
    if place and place.startswith(S3_SCHEMES):
        load_jars(job_jars())
        try:
            if not jvm().steadfence.Storage.isKnown(place):
                jvm().steadfence.Storage.load(str(s3_jar()), as_java_properties(flink.options))
        except (Py4JError, JavaException) as error:
            raise UserError(f"Cannot reach {place}: {root_cause(str(error))}") from None


def pointer_to(savepoint: str) -> str:
    """What to give Flink for a savepoint. On S3, that is the metadata file and not the folder.

    Some servers, such as SeaweedFS, answer for a folder as for an empty file, which Flink would then try to read.
    """
    is_folder = savepoint.startswith(S3_SCHEMES) and not savepoint.endswith("/_metadata")
    return f"{savepoint.rstrip('/')}/_metadata" if is_folder else savepoint
