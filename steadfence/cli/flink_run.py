"""`flink run -pym job`: the live job, with Flink's own client choosing the cluster, parallelism and savepoint."""

from typing import Annotated

import typer
from pyflink.datastream import StreamExecutionEnvironment
from pyflink.util.java_utils import get_j_env_configuration

from job.inputs import accepted_gaps, checked_origin
from job.live import live_configuration, prepare_topics, start
from job.release_log import logged_start
from job.settings import load_settings
from steadfence.cli import run_app
from steadfence.cli.options import SettingsOption
from steadfence.cli.submit import AcceptGapOption

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def live(
    settings: SettingsOption = None,
    start_empty: Annotated[bool, typer.Option("--start-empty", help="Start over earlier output.")] = False,
    accept_gap: AcceptGapOption = None,
) -> None:
    chosen, accepted = load_settings(settings), accepted_gaps(accept_gap or [])
    env = StreamExecutionEnvironment.get_execution_environment(live_configuration(chosen, {}))
    given = get_j_env_configuration(env._j_stream_execution_environment)
    savepoint = given.getString("execution.state-recovery.path", None)
    prepare_topics(chosen, savepoint is not None, start_empty)
    origin = checked_origin(chosen.kafka, savepoint, accepted)
    with logged_start(chosen.kafka, savepoint):
        start(env, chosen, origin)


def main() -> None:
    run_app(app)
