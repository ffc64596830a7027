"""Waiting for a user's sessions to change."""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from tests.stores.contract import publish
from tests.support.hub import free_port


@pytest.mark.slow
def test_the_wait_ends_for_ones_own_news_from_any_process(start_hub, tmp_path):
    first, second = (start_hub(data=tmp_path / "shared") for _ in range(2))
    user, other = first.user(), first.user()
    known = {publish(user.store()).id}
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(user.store().session_ids, known)
        publish(other.store())
        assert not wait([waiting], timeout=1.2).done
        known |= {publish(user.at(second).store()).id}
        assert waiting.result(timeout=15) == known
        waiting = pool.submit(user.store().session_ids, known)
        user.at(second).store().delete_session(min(known))
        assert waiting.result(timeout=15) == {max(known)}


def test_status_does_not_retry_a_hub_that_is_down(laptop):
    laptop.env = {
        "GIT_TELEPORT_STORE": f"http://127.0.0.1:{free_port()}",
        "GIT_TELEPORT_TOKEN": "x",
    }
    said = laptop.teleport("status", check=False).stderr
    assert "cannot reach" in said and "trying again" not in said
