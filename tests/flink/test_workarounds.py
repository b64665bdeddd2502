"""When one of these fails, PyFlink may have lost a fault: try its public API, and delete the workaround."""

import ast
import inspect
import re
from pathlib import Path

import pyflink
import pytest
from pyflink.datastream import DataStream, StreamExecutionEnvironment

from job import private_api as for_client

PYFLINK = Path(pyflink.__file__).parent
PRIVATE_MODULES = ("pyflink.java_gateway", "pyflink.util.java_utils", "pyflink.fn_execution")


def public(kind, pattern):
    return [name for name in dir(kind) if not name.startswith("_") and re.search(pattern, name)]


def no_way_into_java():
    """No package exports one."""
    exported = [path.read_text().partition("__all__")[2] for path in PYFLINK.rglob("__init__.py")]
    return any(exported) and not re.search("gateway|jvm|class_loader|jarray", "".join(exported))


def its_jvm_asks_for_no_token():
    return "auth_token" not in (PYFLINK / "java_gateway.py").read_text()


def streams_take_only_python_functions():
    in_python = "_get_one_input_stream_operator" in inspect.getsource(DataStream.process)
    return (
        in_python and "Java" not in inspect.getsource(DataStream.process) and not public(DataStream, "java")
    )


def key_by_goes_through_python():
    return re.search(r"self\.process\(\s*AddKey", inspect.getsource(DataStream.key_by))


def collecting_runs_the_job_itself():
    return public(DataStream, "collect") == ["execute_and_collect"]


def no_remote_environment():
    source = inspect.getsource(StreamExecutionEnvironment.get_execution_environment)
    return "getExecutionEnvironment(" in source and not public(StreamExecutionEnvironment, "remote")


def environment_hides_its_configuration():
    return not public(StreamExecutionEnvironment, "get.*(configuration|option)")


FAULTS = {
    "jvm": no_way_into_java,
    "start_guarded_jvm": its_jvm_asks_for_no_token,
    "java_array": no_way_into_java,
    "as_java_properties": no_way_into_java,
    "load_jars": no_way_into_java,
    "java_stream": streams_take_only_python_functions,
    "keyed_by_first_field": key_by_goes_through_python,
    "collect_async": collecting_runs_the_job_itself,
    "remote_environment": no_remote_environment,
    "savepoint_of": environment_hides_its_configuration,
    "has_recovered_a_job": lambda: not public(StreamExecutionEnvironment, "recover|application"),
}
WORKAROUNDS = [
    name
    for name, function in inspect.getmembers(for_client, inspect.isfunction)
    if function.__module__ == for_client.__name__
]


@pytest.mark.parametrize("name", sorted({*WORKAROUNDS, *FAULTS}))
def test_the_workaround_is_still_needed(name):
    assert name in WORKAROUNDS
    assert FAULTS[name](), f"PyFlink has changed, and {name} may no longer be needed"


def private_uses(source):
    """Imports of PyFlink's inner modules, and private names on anything but `self`."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            above = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for name in (above + alias.name for alias in node.names):
                if name.startswith(PRIVATE_MODULES) or re.match(r"pyflink.*\._", name):
                    yield name
        elif isinstance(node, ast.Attribute):
            is_private = re.match("_[a-z]", node.attr) and ast.unparse(node.value) not in ("self", "super()")
            if (
                (is_private and node.attr not in ("_replace", "_asdict"))
                or node.attr.startswith("_j_")
                or node.attr in ("get_gateway", "get_keyed_state_backend")
            ):
                yield node.attr


def test_no_other_module_uses_the_private_api(pytestconfig):
    root = pytestconfig.rootpath
    paths = (root / "job").rglob("*.py")
    users = {path.relative_to(root).as_posix() for path in paths if any(private_uses(path.read_text()))}
    # The import contracts keep PyFlink out of every other folder.
    assert users == {"job/private_api.py"}
