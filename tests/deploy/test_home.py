import sys

import pytest
from ruamel.yaml import YAML
from typer.testing import CliRunner

from job.cluster.home import WHEEL, make_home
from job.errors import UserError
from steadfence.cli import app


def options_of(home):
    return YAML(typ="safe").load(home / "conf/config.yaml")


def test_a_home_has_this_python_its_own_folders_and_the_given_options(tmp_path):
    result = CliRunner().invoke(app, ["flink-home", str(tmp_path), "-D", "rest.port=9", "-D", "a.b=c=d # e"])
    assert result.exit_code == 0
    options = options_of(tmp_path)
    assert options["python.executable"] == sys.executable
    assert options["execution.checkpointing.dir"] == f"file://{tmp_path}/checkpoints"
    assert (options["rest.port"], options["a.b"]) == ("9", "c=d # e")
    assert [jar.is_file() for jar in tmp_path.glob("lib/flink-python-*.jar")] == [True]


def test_java_is_opened_as_far_as_flink_itself_asks(tmp_path):
    flinks_own = options_of(WHEEL)["env"]["java"]["opts"]["all"]
    assert options_of(make_home(tmp_path, {}))["env.java.opts.all"] == flinks_own


def test_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "checkpoints").mkdir()
    with pytest.raises(UserError, match="not empty"):
        make_home(tmp_path, {})
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoints"]


def test_a_path_that_flinks_scripts_would_split_is_refused(tmp_path):
    with pytest.raises(UserError, match="without spaces"):
        make_home(tmp_path / "my flink", {})


def test_an_option_needs_a_value(tmp_path):
    result = CliRunner().invoke(app, ["flink-home", str(tmp_path), "-D", "rest.port"])
    assert "KEY=VALUE" in str(result.exception)
