"""What every store must do. A test module subclasses this and supplies `open_store`.

`open_store` is a fixture: a function that opens the same, at first empty, store anew each time.
So is `damage`: a function that makes garbage of the stored record with a given id.
"""

import itertools
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from git_teleport.errors import Failure, NotFound
from git_teleport.model.search import Search
from git_teleport.model.session import Session, SessionContext, Source, new_session_id, timestamp

_names = itertools.count()


def file_with(tmp_path, content):
    path = tmp_path / f"content-{next(_names)}"
    path.write_bytes(content)
    return path


def publish(store, *paths, bases=(), events=(), **fields):
    session_id = fields.pop("id", None) or new_session_id()
    with store.draft(session_id) as draft:
        assert all(map(draft.reuse_file, bases))
        own = tuple(draft.put_file(path).id for path in paths)
        context = SessionContext(
            sources=(Source("https://example.com/o/r.git", "main"),),
            seed_bundle_file_id=own[0] if own else None,
            base_file_ids=tuple(bases),
        )
        session = Session(
            id=session_id,
            session_context=context,
            file_ids=(*bases, *own),
            **{"title": "a title", "created_at": timestamp(), **fields},
        )
        draft.publish(session, events)
    return session


def content_of(store, file_id):
    return b"".join(store.read_file(file_id))


def skip_days(monkeypatch, days):
    later = time.time() + days * 24 * 3600
    monkeypatch.setattr(time, "time", lambda: later)


def event(number):
    return {"type": "event", "data": {"type": "note", "number": number}}


class StoreContract:
    @pytest.fixture
    def store(self, open_store):
        return open_store()

    def test_an_empty_store_lists_nothing(self, store):
        assert list(store.sessions()) == []
        assert store.collect().files == 0

    @pytest.mark.parametrize("size", [0, 1, 3_000_000])
    def test_an_upload_comes_back_whole(self, store, open_store, tmp_path, size):
        content = random.Random(size).randbytes(size)
        stored = store.upload(file_with(tmp_path, content))
        assert stored.size == size
        assert content_of(open_store(), stored.id) == content

    def test_the_ids_follow_what_comes_and_goes(self, store, open_store):
        assert store.session_ids() == set()
        ids = {publish(open_store(), repository_keys=(key,)).id for key in "ab"}
        assert store.session_ids(set()) == ids
        store.delete_session(gone := min(ids))
        assert open_store().session_ids(ids) == ids - {gone}

    def test_an_upload_stays_until_it_is_deleted(self, store, tmp_path):
        stored = store.upload(file_with(tmp_path, b"kept"))
        store.collect()
        assert content_of(store, stored.id) == b"kept"
        store.delete_file(stored.id)
        with pytest.raises(NotFound):
            content_of(store, stored.id)

    def test_a_session_comes_back_as_published(self, store, open_store, tmp_path):
        session = publish(
            store,
            file_with(tmp_path, b"seed"),
            title="<b>naïve</b> '; \x1b[31m 日本語",
            parent_id="aaaaaaaa",
            repository_keys=("root:1", "url:example.com/o/r"),
            metadata={"work": {"branch": "main"}, "a script": [1, None, True]},
        )
        other = open_store()
        assert other.session(session.id) == session
        assert content_of(other, session.file_ids[0]) == b"seed"

    def test_a_search_finds_text_as_text(self, store, open_store):
        work = {"work": {"branch": "fix_retry", "repository_name": "Straße"}}
        found = publish(store, title="100% \0 \udcff", metadata=work, repository_keys=("a",))
        other = publish(store, title="100 fixXretry", status="failed", repository_keys=("b",))
        for text in ("0%", "\0 \udcff", "FIX_RETRY strasse"):
            assert list(open_store().search(None, Search(text))) == [found]
        assert list(store.search(["b"], Search("100"))) == [other]
        assert list(store.search(None, Search("100", ("failed",)))) == [other]

    def test_publishing_twice_makes_one_session(self, store):
        session = Session(new_session_id(), "once", timestamp())
        for _ in range(2):
            with store.draft(session.id) as draft:
                draft.publish(session, [event(0)])
        assert list(store.sessions()) == [session]
        assert list(store.events(session.id)) == [event(0)]

    def test_an_abandoned_draft_publishes_nothing(self, store, tmp_path):
        with pytest.raises(RuntimeError), store.draft(new_session_id()) as draft:
            draft.put_file(file_with(tmp_path, b"half"))
            raise RuntimeError
        assert list(store.sessions()) == []

    def test_ids_may_be_unique_prefixes(self, store):
        first, _ = publish(store, id="abc11111"), publish(store, id="abd22222")
        assert store.session("abc") == first
        with pytest.raises(Failure) as raised:
            store.session("ab")
        assert raised.value.code == "ambiguous_id"

    @pytest.mark.parametrize("name", ["zzzzzzzz", "", "../x", "%", "_", "a/b?c", "file_0"])
    def test_unknown_names_are_not_found(self, store, name):
        publish(store, id="abc11111")
        with pytest.raises(NotFound):
            store.session(name)
        with pytest.raises(NotFound):
            content_of(store, name)
        with pytest.raises(NotFound):
            store.delete_session(name)

    def test_listing_is_newest_first_and_by_any_key(self, store):
        first = publish(store, repository_keys=("a", "b"))
        second = publish(store, repository_keys=("c",))
        third = publish(store, repository_keys=("b",))
        assert list(store.sessions()) == [third, second, first]
        assert list(store.sessions(["a", "b"])) == [third, first]
        assert list(store.sessions(["d"])) == list(store.sessions([])) == []

    def test_an_unreadable_record_hides_no_other_and_is_named(self, store, open_store, damage):
        first, bad, last = (publish(store, repository_keys=("k",)) for _ in range(3))
        damage(bad.id)
        for keys in (None, ["k"]):
            other = open_store()
            assert list(other.sessions(keys)) == [last, first]
            assert {name: why.code for name, why in other.unreadable.items()} == {
                bad.id: "bad_record"
            }
        with pytest.raises(Failure) as raised:
            store.session(bad.id)
        assert raised.value.code == "bad_record"
        store.delete_session(bad.id)
        assert list(store.sessions()) == [last, first]
        assert not store.unreadable

    @pytest.mark.parametrize("section", ["work", "transcript"])
    def test_a_malformed_section_is_refused_or_else_named(self, store, section):
        good, named = publish(store), []
        try:
            named.append(publish(store, metadata={section: "nightly"}).id)
        except Failure as refusal:
            assert (refusal.code, section in refusal.message) == ("bad_request", True)
        assert list(store.sessions()) == [good]
        assert list(store.unreadable) == named

    def test_an_unreadable_record_keeps_its_files(self, store, damage, tmp_path, monkeypatch):
        first = publish(store, file_with(tmp_path, b"base"))
        bad = publish(store, file_with(tmp_path, b"thin"), bases=first.file_ids)
        damage(bad.id)
        store.delete_session(first.id)
        skip_days(monkeypatch, 400)
        assert store.collect().files == 0
        assert [content_of(store, name) for name in bad.file_ids] == [b"base", b"thin"]

    def test_events_keep_their_order(self, store, open_store):
        session = publish(store, events=[event(0), event(1)])
        store.append_events(session.id, [event(2)])
        open_store().append_events(session.id, [event(3), event(4)])
        assert list(open_store().events(session.id)) == [event(n) for n in range(5)]
        assert list(open_store().events(session.id, after=3)) == [event(3), event(4)]

    def test_amending_adds_files_and_replaces_sections(self, store, open_store, tmp_path):
        session = publish(store, kind="job", status="running", metadata={"a": {"x": 1}, "b": {}})
        with store.draft(session.id) as draft:
            result = draft.put_file(file_with(tmp_path, b"result"))
            amended = draft.amend(status="completed", metadata={"a": {"y": 2}})
        store.collect()
        assert amended == open_store().session(session.id)
        assert amended.status == "completed"
        assert amended.metadata == {"a": {"y": 2}, "b": {}}
        assert amended.file_ids == (result.id,)
        assert content_of(open_store(), result.id) == b"result"

    def test_environment_variables_are_never_read_back(self, store):
        session = Session(new_session_id(), "job", timestamp(), kind="job", status="running")
        with store.draft(session.id) as draft:
            draft.publish(session, [event(0)], {"TOKEN": "write-only"})
        seen = (store.session(session.id), list(store.sessions()), list(store.events(session.id)))
        assert "write-only" not in repr(seen)

    def test_deleting_a_session_deletes_its_own_files(self, store, tmp_path):
        session = publish(store, file_with(tmp_path, b"seed"))
        store.delete_session(session.id)
        assert list(store.sessions()) == []
        with pytest.raises(NotFound):
            content_of(store, session.file_ids[0])

    def test_two_sessions_with_one_content_are_independent(self, store, tmp_path):
        first, second = (publish(store, file_with(tmp_path, b"same")) for _ in range(2))
        store.delete_session(first.id)
        store.collect()
        assert content_of(store, second.file_ids[0]) == b"same"

    def test_a_base_lasts_as_long_as_any_session_on_it(self, store, tmp_path):
        first = publish(store, file_with(tmp_path, b"base"))
        base = first.file_ids[0]
        second = publish(store, file_with(tmp_path, b"thin"), bases=[base])
        store.delete_session(first.id)
        store.collect()
        assert content_of(store, base) == b"base"
        store.delete_session(second.id)
        store.collect()
        with store.draft(new_session_id()) as draft:
            assert not draft.reuse_file(base)

    def test_nothing_is_taken_from_under_an_open_draft(self, store, open_store, tmp_path):
        first = publish(store, file_with(tmp_path, b"base"))
        base, session_id = first.file_ids[0], new_session_id()
        with store.draft(session_id) as draft:
            assert draft.reuse_file(base)
            own = draft.put_file(file_with(tmp_path, b"own")).id
            open_store().delete_session(first.id)
            open_store().collect()
            draft.publish(Session(session_id, "late", timestamp(), file_ids=(base, own)))
        assert content_of(open_store(), base) == b"base"
        assert content_of(open_store(), own) == b"own"

    def test_senders_at_the_same_time_lose_nothing(self, open_store, tmp_path):
        paths = [file_with(tmp_path, b"seed %d" % number) for number in range(6)]
        with ThreadPoolExecutor(6) as pool:
            sent = list(pool.map(lambda path: publish(open_store(), path), paths))
        store = open_store()
        assert {session.id for session in store.sessions()} == {session.id for session in sent}
        for session, path in zip(sent, paths, strict=True):
            assert content_of(store, session.file_ids[0]) == path.read_bytes()
