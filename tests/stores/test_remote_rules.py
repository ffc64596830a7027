"""Remotes with a forge's rules: about force-pushes, deletions, authors and hidden refs."""

import os

import pytest

from git_teleport import disk, notices
from git_teleport.errors import Failure, NotFound
from tests.stores.contract import StoreContract, content_of, event, file_with, publish
from tests.stores.test_remote import add_hook, bare, damage, open_store, refs, store
from tests.support.keys import key

__all__ = ["bare", "damage", "key", "open_store", "store"]
pytestmark = pytest.mark.usefixtures("key")

NO_DELETION = "case $3 in *[!0]*) ;; *) exit 1 ;; esac"
UNLESS_DELETION = "case $3 in *[!0]*) ;; *) exit 0 ;; esac"
NO_FORCE = "case $2 in *[!0]*) git merge-base --is-ancestor $2 $3 || exit 1 ;; esac"
OWN_AUTHOR = (
    'test "$(git log -1 --format="%ae %ce" $3)" = "me@example.com me@example.com" || exit 1'
)


@pytest.fixture(autouse=True)
def user(bare, monkeypatch):
    monkeypatch.delenv("GIT_COMMITTER_EMAIL", raising=False)
    bare.git("config", "--global", "user.email", "me@example.com")


def rule(bare, *checks):
    add_hook(bare, "hooks/update", "\n".join(checks))


@pytest.mark.slow
class TestWithNoForceAndOnlyOwnCommits(StoreContract):
    @pytest.fixture(autouse=True)
    def rules(self, bare):
        rule(bare, UNLESS_DELETION, NO_FORCE, OWN_AUTHOR)


def test_an_author_is_given_only_where_needed_and_asked_for_once(store, open_store, bare, tmp_path):
    old = publish(store, file_with(tmp_path, b"base"))
    assert bare.git("log", "--all", "--format=%ae", "--author=example") == ""
    rule(bare, f"({OWN_AUTHOR}) || {{ echo >>refusals; exit 1; }}")
    publish(store)
    new = publish(open_store())
    assert bare.read("refusals") == "\n"
    assert open_store().session(new.id) == new
    with store.draft("aaaaaaaa") as draft:
        assert not draft.reuse_file(old.file_ids[0])  # so that it is sent anew


def test_a_refusal_of_every_author_says_which_setting_counts(store, bare):
    rule(bare, "exit 1")
    with pytest.raises(Failure, match="does not accept") as raised:
        publish(store)
    assert "author is your user.email" in raised.value.hint


def test_a_session_is_deleted_where_no_ref_can_be(store, bare, tmp_path):
    rule(bare, NO_DELETION, NO_FORCE)
    kept = publish(store, id="abc11111")
    gone = publish(store, file_with(tmp_path, b"seed"), events=[event(0)], id="abd22222")
    with notices.listening((told := []).append):
        store.delete_session(gone.id)
        assert store.collect().files == 0
    assert ["no ref be deleted" in notice for notice in told] == [True, True]
    assert (list(store.sessions()), store.unreadable) == ([kept], {})
    assert store.session("ab") == kept
    for attempt in (store.session, store.delete_session, lambda name: list(store.events(name))):
        with pytest.raises(NotFound):
            attempt(gone.id)

    (bare.path / "hooks/update").unlink()
    assert store.collect().files == 1
    assert [ref[-8:] for ref in refs(bare)] == [kept.id]


def test_an_upload_that_cannot_be_deleted_says_so(store, bare, tmp_path):
    rule(bare, NO_DELETION)
    stored = store.upload(file_with(tmp_path, b"seed"))
    with pytest.raises(Failure) as raised:
        store.delete_file(stored.id)
    assert "delete those refs" in raised.value.hint
    assert content_of(store, stored.id) == b"seed"


@pytest.mark.parametrize("section", ["transfer", "receive", "uploadpack"])
def test_hidden_refs_fail_the_send_and_leave_nothing(store, bare, tmp_path, section):
    earlier = publish(store)
    bare.git("config", f"{section}.hideRefs", "refs/teleport")
    for note in disk.cache_home().glob("remotes/*/*"):
        os.utime(note, (0, 0))  # as on the next day
    path = file_with(tmp_path, b"seed")
    for attempt in (lambda: publish(store, path, events=[event(0)]), lambda: store.upload(path)):
        with pytest.raises(Failure) as raised:
            attempt()
        assert "hideRefs" in raised.value.hint
    assert [ref[-8:] for ref in refs(bare)] == [earlier.id]


def test_an_empty_listing_has_the_next_send_check_again(store, bare):
    publish(store)
    bare.git("config", "uploadpack.hideRefs", "refs/teleport")
    assert list(store.sessions()) == []
    with pytest.raises(Failure, match="does not give it back"):
        publish(store)


def test_a_remote_whose_refs_never_change_is_told_apart_from_one_that_takes_none(store, bare):
    rule(bare, "case $2 in *[!0]*) exit 1 ;; esac")
    session = publish(store)
    with pytest.raises(Failure) as raised:
        store.delete_session(session.id)
    assert "let you fast-forward or delete" in raised.value.hint
    assert store.session(session.id) == session
