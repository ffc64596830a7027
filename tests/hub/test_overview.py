"""A look at a repository's sessions, in one request."""

import base64

import pytest

from git_teleport.stores.hub import wire
from git_teleport.stores.hub.store import HubStore
from tests.hub.steps import code_of
from tests.stores.contract import content_of, file_with, publish


def sent(store, tmp_path, *contents, key="k"):
    files = (file_with(tmp_path, content) for content in contents)
    return publish(store, *files, repository_keys=(key,))


def enclosed(user, **query):
    query = {"repository_key": "k", "newest": 2, "with_files": True} | query
    files = user.request("GET", "/v1/session-ids", params=query).json()["files"]
    return {name: base64.b64decode(text) for name, text in files.items()}


@pytest.mark.parametrize(("known", "new", "requests"), [(0, 3, 1), (30, 1, 1), (30, 9, 2)])
def test_news_and_the_newest_seed_come_together(user, proxy, tmp_path, known, new, requests):
    sessions = [sent(user.store(), tmp_path, b"%d" % n) for n in range(known + new)]
    sent(user.store(), tmp_path, b"of another repository", key="other")
    ids, store = (
        [each.id for each in sessions],
        HubStore(user.at(proxy).store().hub, is_taking=True),
    )
    with store.one_look():
        present, found = store.news(["k"], {"deleted1", *ids[:known]})
        assert (present, found) == (set(ids), sessions[known:][::-1])
        assert content_of(store, store.session(ids[-1]).file_ids[0]) == b"%d" % (len(ids) - 1)
    assert len(proxy.seen) == requests


def test_only_small_files_of_ones_own_newest_session_are_enclosed(hubs, tmp_path):
    user, half = hubs[0].user(), wire.MAX_ENCLOSED_SIZE // 2
    sent(user.store(), tmp_path, b"older")
    ids = sent(user.store(), tmp_path, b"small", b"a" * half, b"b" * (half + 1)).file_ids
    assert enclosed(user) == {ids[0]: b"small", ids[1]: b"a" * half}
    assert enclosed(user, with_files=False) == enclosed(hubs[0].user()) == {}


def test_a_damaged_file_is_left_to_the_download_that_says_so(hub, user, tmp_path):
    before = hub.blob_files()
    [file_id] = sent(user.store(), tmp_path, b"seed").file_ids
    [blob] = hub.blob_files() - before
    blob.write_bytes(b"SEED")
    assert enclosed(user) == {}
    assert code_of(content_of, user.store(), file_id) == "corrupt_file"
