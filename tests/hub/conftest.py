import pytest

from tests.support.browser import browser, page, screen
from tests.support.hub import FlakyProxy, cluster, hub, postgres, s3, start_hub
from tests.support.repos import Repo
from tests.support.secret_service import secret_service

__all__ = [
    "browser",
    "cluster",
    "hub",
    "page",
    "postgres",
    "s3",
    "screen",
    "secret_service",
    "start_hub",
]


@pytest.fixture
def user(hub):
    return hub.user()


@pytest.fixture
def proxy(hub):
    with FlakyProxy(hub) as proxy:
        yield proxy


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.service)])
def hubs(request):
    """Two ways into one hub: the same process twice, or two over PostgreSQL and S3."""
    if request.param == "sqlite":
        return (request.getfixturevalue("hub"),) * 2
    return request.getfixturevalue("cluster")


@pytest.fixture
def shell(tmp_path):
    """Runs commands outside any repository."""
    return Repo(tmp_path)
