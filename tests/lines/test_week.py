"""A short imitated week over each kind of store. tests/proofs/long_weeks.py has long ones."""

import contextlib

import pytest

from tests.lines.syncing_week import SyncingWeek
from tests.lines.week import Week
from tests.support.hub import HubProcess
from tests.support.repos import Repo

pytestmark = pytest.mark.slow


def store_variables(kind, folder, stack):
    if kind == "hub":
        return stack.enter_context(HubProcess(folder / "hub")).user().env
    if kind == "directory":
        return {"GIT_TELEPORT_STORE": str(folder / "store")}
    Repo(folder).teleport("key", "create", "--file", folder / "key")
    Repo.init(folder / "store.git", "--bare")
    return {
        "GIT_TELEPORT_STORE": f"remote:{folder}/store.git",
        "GIT_TELEPORT_KEY_FILE": str(folder / "key"),
    }


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(["directory", "remote", "hub"])))
def test_nothing_is_lost_nobody_goes_back_and_all_merges(origin, tmp_path, seed, kind):
    with contextlib.ExitStack() as stack:
        Week(seed, origin, tmp_path, store_variables(kind, tmp_path, stack)).live(50)


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(["directory", "remote", "hub"])))
def test_three_checkouts_that_sync_end_equal_and_then_quiet(origin, tmp_path, seed, kind):
    with contextlib.ExitStack() as stack:
        SyncingWeek(seed, origin, tmp_path, store_variables(kind, tmp_path, stack)).live(40)
