"""All that the job takes from PyFlink's private API.

Each function names the fault that it works around. Its test in tests/flink/test_workarounds.py fails once PyFlink
no longer has that fault.
"""

import os
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from py4j.java_gateway import GatewayParameters, JavaGateway
from pyflink import java_gateway, pyflink_gateway_server
from pyflink.common import Configuration, Types
from pyflink.datastream import DataStream, KeyedStream, StreamExecutionEnvironment
from pyflink.java_gateway import get_gateway
from pyflink.util.exceptions import install_exception_handler, install_py4j_hooks
from pyflink.util.java_utils import add_jars_to_context_class_loader, get_field_value, get_j_env_configuration


def jvm() -> Any:
    """Java's packages. PyFlink has no public way to call a class of one's own, such as those in flink-conf/src."""
    return get_gateway().jvm


def start_guarded_jvm() -> None:
    """Call it before `jvm`. The JVM that PyFlink would start runs any code for whoever connects to its port.

    This one asks for a token, which it hands over through a pipe. It ends with this process, and cannot call Python.
    """
    env = dict(os.environ)
    pyflink_gateway_server.prepare_environment_variables(env)
    command = [
        pyflink_gateway_server.find_java_executable(),
        *env.get("JVM_ARGS", "").split(),
        *pyflink_gateway_server.get_jvm_opts(env),
        *pyflink_gateway_server.construct_log_settings(env),
        *("-cp", pyflink_gateway_server.construct_flink_classpath(env)),
        *(
            "org.apache.flink.api.python.shaded.py4j.GatewayServer",
            "--die-on-broken-pipe",
            "--enable-auth",
            "0",
        ),
    ]
    java = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env, text=True)
    port, token = (line.strip() for line in islice(java.stdout or (), 2))
    parameters = GatewayParameters(port=int(port), auth_token=token, auto_convert=True)
    java_gateway._gateway = JavaGateway(gateway_parameters=parameters, java_process=java)
    java_gateway.import_flink_view(java_gateway._gateway)
    install_exception_handler()
    install_py4j_hooks()


def java_array(java_class: Any, items: list[Any]) -> Any:
    """For a call through `jvm`."""
    array = get_gateway().new_array(java_class, len(items))
    for place, item in enumerate(items):
        array[place] = item
    return array


def as_java_properties(values: Mapping[str, str]) -> Any:
    """For a call through `jvm`."""
    properties = jvm().java.util.Properties()
    for key, value in values.items():
        properties.setProperty(key, value)
    return properties


def load_jars(jars: Iterable[Path]) -> None:
    """Puts their classes within reach of `jvm`. PyFlink does that only as it adds jars to a job."""
    add_jars_to_context_class_loader([jar.as_uri() for jar in jars])


def java_stream(stream: DataStream) -> Any:
    """For Java's functions. PyFlink's `process` and `filter` run whatever they are given in Python."""
    return stream._j_data_stream


def keyed_by_first_field(rows: DataStream) -> KeyedStream:
    """For rows of a key and bytes. `key_by` would send every record through Python to put it in just such a row."""
    key_type = Types.ROW([Types.STRING()]).get_java_type_info()
    keyed = java_stream(rows).keyBy(jvm().KeyByKeySelector(), key_type)
    return KeyedStream(keyed, Types.PRIMITIVE_ARRAY(Types.BYTE()), rows)


def collect_async(stream: DataStream) -> Iterator[str]:
    """Call it before the job starts. PyFlink has only `execute_and_collect`, which drops every other sink."""
    collected = java_stream(stream).collectAsync()

    def records() -> Iterator[str]:
        while collected.hasNext():
            yield collected.next()

    return records()


def remote_environment(configuration: Configuration) -> StreamExecutionEnvironment:
    """Outside `flink run`, `get_execution_environment` is always local, whatever `execution.target` says."""
    java_class = jvm().org.apache.flink.streaming.api.environment.StreamExecutionEnvironment
    return StreamExecutionEnvironment(java_class(configuration._j_configuration))


def savepoint_of(env: StreamExecutionEnvironment) -> str | None:
    """Under its option's old name or its new one. PyFlink's environment cannot be asked for its configuration."""
    option = jvm().org.apache.flink.configuration.StateRecoveryOptions.SAVEPOINT_PATH
    path: str | None = get_j_env_configuration(env._j_stream_execution_environment).get(option)
    return path or None


def has_recovered_a_job(env: StreamExecutionEnvironment) -> bool:
    """Whether this is a JobManager in application mode that has taken over its job. Flink does not say."""
    loader = get_field_value(env._j_stream_execution_environment, "executorServiceLoader")
    is_application = loader.getClass().getSimpleName() == "EmbeddedExecutorServiceLoader"
    return is_application and not get_field_value(loader, "submittedJobIds").isEmpty()
