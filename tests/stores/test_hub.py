import itertools

import pytest

from git_teleport import shapes
from git_teleport.errors import Failure
from tests.stores.contract import StoreContract, publish
from tests.support.hub import cluster, hub, postgres, s3

__all__ = ["cluster", "hub", "postgres", "s3"]


class TestHub(StoreContract):
    @pytest.fixture
    def open_store(self, hub):
        return hub.user().store

    @pytest.fixture
    def damage(self, hub):
        return hub.overwrite_record

    def test_a_record_that_clients_cannot_read_is_refused(self, store):
        job = publish(store, kind="job", status="running")
        for metadata in ({"work": "nightly"}, {"result": {"exit_code": "none"}}):
            with pytest.raises(Failure, match="cannot be read"):
                publish(store, status="failed", metadata=metadata)
            with pytest.raises(Failure, match="cannot be read"), store.draft(job.id) as draft:
                draft.amend(status="failed", metadata=metadata)
        assert list(store.sessions()) == [job]

    def test_one_that_was_taken_earlier_is_named_and_can_be_ended(self, store, hub):
        good, job = publish(store), publish(store, kind="job", status="running")
        hub.overwrite_record(job.id, shapes.dumps(job._replace(metadata={"work": 1})).decode())
        assert (list(store.sessions()), list(store.unreadable)) == ([good], [job.id])
        with store.draft(job.id) as draft:
            assert draft.amend(status="cancelled").status == "cancelled"


@pytest.mark.service
class TestTwoHubsOverPostgresAndS3(StoreContract):
    @pytest.fixture
    def open_store(self, cluster):
        user, processes = cluster[0].user(), itertools.cycle(cluster)
        return lambda: user.at(next(processes)).store()

    @pytest.fixture
    def damage(self, cluster):
        return cluster[0].overwrite_record
