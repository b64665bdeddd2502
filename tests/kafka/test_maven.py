import pytest

from job.errors import UserError
from job.flink_conf import FLINK_CONF
from job.maven import fetch


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "steadfence/jars"


@pytest.mark.cluster
def test_jars_are_fetched_once(cache, monkeypatch):
    folder = fetch(FLINK_CONF / "broker/pom.xml")
    assert list(cache.iterdir()) == [folder]
    assert list(folder.glob("kafka_2.13-*.jar"))
    monkeypatch.setenv("PATH", "")
    assert fetch(FLINK_CONF / "broker/pom.xml") == folder


@pytest.mark.cluster
def test_a_failure_is_quoted_and_leaves_nothing_behind(cache, tmp_path):
    (tmp_path / "pom.xml").write_text("<project>")
    with pytest.raises(UserError, match=r"(?s)could not fetch.*ERROR"):
        fetch(tmp_path / "pom.xml")
    assert not list(cache.iterdir())


def test_without_maven_the_remedy_is_to_install_it(cache, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UserError, match="Install Maven"):
        fetch(FLINK_CONF / "broker/pom.xml")
