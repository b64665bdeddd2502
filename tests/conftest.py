import pytest

from tests.cluster.broker import Broker


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """One broker for all tests: give each test a prefix of its own."""
    running = Broker(tmp_path_factory.mktemp("broker")).start()
    yield running
    running.stop()
