import pytest

from monitoring import StandIn, shop_server
from offbeat.monitor import prometheus as client


@pytest.fixture(scope="session")
def prometheus(tmp_path_factory):
    with shop_server(tmp_path_factory.mktemp("prometheus")) as url:
        yield url


@pytest.fixture
def proxy(prometheus, monkeypatch):
    monkeypatch.setattr(client, "RETRY_SECONDS", (0, 0))
    with StandIn(prometheus) as server:
        yield server


@pytest.fixture
def webhook():
    with StandIn() as server:
        yield server
