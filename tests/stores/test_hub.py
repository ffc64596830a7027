import itertools

import pytest

from tests.stores.contract import StoreContract
from tests.support.hub import cluster, hub, postgres, s3

__all__ = ["cluster", "hub", "postgres", "s3"]


class TestHub(StoreContract):
    @pytest.fixture
    def open_store(self, hub):
        return hub.user().store


@pytest.mark.service
class TestTwoHubsOverPostgresAndS3(StoreContract):
    @pytest.fixture
    def open_store(self, cluster):
        user, processes = cluster[0].user(), itertools.cycle(cluster)
        return lambda: user.at(next(processes)).store()
