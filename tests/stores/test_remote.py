"""The contract, over a path and over ssh, and what is particular to refs."""

import json
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from git_teleport import disk
from git_teleport.errors import Failure, NotFound
from git_teleport.model.session import Session, new_session_id, timestamp
from git_teleport.repo.config import Config
from git_teleport.stores.choose import open_store as open_chosen
from git_teleport.stores.remote import layout, transit
from tests.stores.contract import StoreContract, content_of, event, file_with, publish
from tests.support.keys import key, use_new_key  # noqa: F401
from tests.support.repos import Repo
from tests.support.sshd import sshd  # noqa: F401

pytestmark = pytest.mark.usefixtures("key")


@pytest.fixture(scope="module")
def ssh_command(sshd):  # noqa: F811
    with sshd.shared_connection() as command:
        yield command


@pytest.fixture
def bare(tmp_path):
    return Repo.init(tmp_path / "store.git", "--bare")


@pytest.fixture
def open_store(bare):
    return lambda: opened(bare.path)


@pytest.fixture
def store(open_store):
    return open_store()


@pytest.fixture
def damage(bare):
    return lambda name: replace_piece(bare, refs(bare, f"refs/teleport/**/sessions/{name}")[0], "{")


@pytest.fixture
def connections(tmp_path, monkeypatch):
    """A function that gives the git commands which reached the remote since it was last called."""
    trace = tmp_path / "trace"
    monkeypatch.setenv("GIT_TRACE2_EVENT", str(trace))

    def since():
        events = [json.loads(line) for line in trace.read_text().splitlines()]
        trace.write_text("")
        names = [event["name"] for event in events if event["event"] == "cmd_name"]
        return [name for name in names if name in ("push", "fetch", "ls-remote")]

    return since


def opened(place):
    return open_chosen(f"remote:{place}", Config.read())


def refs(bare, pattern="refs"):
    return bare.git("for-each-ref", "--format=%(refname)", pattern).split()


def record_ref(bare, session):
    return refs(bare, f"refs/teleport/**/sessions/{session.id}")[0]


def replace_piece(bare, ref, content):
    blob = bare.git("hash-object", "-w", "--stdin", input=content)
    tree = bare.git("mktree", input=f"100644 blob {blob}\t0\n")
    bare.git("update-ref", ref, bare.git("commit-tree", "-m", "forged", tree))


def add_hook(repo, path, script):
    repo.write(path, f"#!/bin/sh\n{script}\n")
    (repo.path / path).chmod(0o755)


def code_of(function, *arguments):
    with pytest.raises(Failure) as raised:
        function(*arguments)
    return raised.value.code


class TestOverAPath(StoreContract):
    pass


@pytest.mark.service
class TestOverSsh(StoreContract):
    @pytest.fixture
    def open_store(self, bare, sshd, ssh_command, monkeypatch):  # noqa: F811
        monkeypatch.setenv("GIT_SSH_COMMAND", ssh_command)
        monkeypatch.setenv("GIT_SSH_VARIANT", "ssh")
        return lambda: opened(sshd.url(bare.path))


def test_nothing_is_readable_in_the_remote(store, bare, tmp_path):
    session = publish(
        store,
        file_with(tmp_path, b"private content"),
        title="private title",
        status="private status",
        repository_keys=("private key",),
        metadata={"private section": {"branch": "private branch"}},
        events=[{"type": "event", "data": {"type": "private event"}}],
    )
    everything = bare.git("cat-file", "--batch", "--batch-all-objects") + " ".join(refs(bare))
    assert session.id in everything
    assert "private" not in everything
    assert "example.com" not in everything  # neither the source nor the user's address
    assert all(ref.startswith("refs/teleport/") for ref in refs(bare))
    bare.git("fsck", "--strict")
    assert refs(Repo.clone(bare.path, tmp_path / "clone")) == []
    assert os.listdir(disk.cache_home() / "transfers") == []


def test_sending_is_one_push_and_resuming_one_fetch(connections, open_store, tmp_path):
    publish(open_store())
    assert connections() == ["push", "ls-remote"]  # once a day, to see that it hides nothing
    session = publish(open_store(), file_with(tmp_path, b"seed"), events=[event(0)])
    assert connections() == ["push"]
    store = open_store()
    assert content_of(store, store.session(session.id).file_ids[0]) == b"seed"
    assert connections() == ["fetch"]
    store = open_store()
    assert content_of(store, next(store.sessions()).file_ids[0]) == b"seed"
    assert connections() == ["fetch", "fetch"]


def test_only_the_files_that_are_asked_for_cross(open_store, tmp_path, monkeypatch):
    large = publish(open_store(), file_with(tmp_path, os.urandom(2 * layout.SMALL)))
    publish(open_store(), file_with(tmp_path, os.urandom(100_000)))
    monkeypatch.setenv("GIT_TRACE_PACKFILE", str(tmp_path / "packs"))
    store = open_store()
    assert len(list(store.sessions())) == 2
    assert store.session(large.id) == large
    publish(store, bases=large.file_ids)
    assert (tmp_path / "packs").stat().st_size < 10_000


def test_a_large_file_is_split(store, bare, tmp_path, monkeypatch):
    monkeypatch.setattr(transit, "PIECE_SIZE", 1000)
    content = random.Random(0).randbytes(12_500)
    stored = store.upload(file_with(tmp_path, content))
    sizes = bare.git("cat-file", "--batch-all-objects", "--batch-check=%(objectsize)").split()
    assert max(map(int, sizes)) == 1000
    assert content_of(store, stored.id) == content
    bare.git("fsck", "--strict")


def test_a_long_push_shows_progress_but_its_failure_does_not(store, bare, tmp_path):
    add_hook(bare, "hooks/pre-receive", "sleep 0.5; echo over quota; exit 1")
    reports = []
    with pytest.raises(Failure) as raised:
        store.upload(file_with(tmp_path, os.urandom(2 << 20)), lambda *each: reports.append(each))
    activity, done, total = reports[-1]
    assert (activity, done) == ("Sending", total)
    assert raised.value.details == ["remote: over quota", "pre-receive hook declined"]


def test_deleting_leaves_no_refs(store, bare, tmp_path):
    session = publish(store, file_with(tmp_path, b"seed"), events=[event(0)])
    with store.draft(new_session_id()) as abandoned:
        assert abandoned.reuse_file(session.file_ids[0])
    store.delete_session(session.id)
    assert refs(bare) == []
    with pytest.raises(NotFound):
        store.append_events(session.id, [event(1)])


def test_a_crashed_senders_claim_is_collected_after_a_day(store, bare, tmp_path, monkeypatch):
    first = publish(store, file_with(tmp_path, b"base"))
    kept = publish(store, file_with(tmp_path, b"kept"))
    crashed = store.draft(new_session_id())
    assert crashed.__enter__().reuse_file(first.file_ids[0])
    store.delete_session(first.id)
    assert store.collect().files == 0
    later = time.time() + 25 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert store.collect().files == 1
    assert all(ref.endswith(kept.id) for ref in refs(bare))
    assert content_of(store, kept.file_ids[0]) == b"kept"


def test_writers_to_one_session_lose_no_event(store, open_store):
    session = publish(store)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: open_store().append_events(session.id, [event(n)]), range(4)))
    assert sorted(item["data"]["number"] for item in store.events(session.id)) == [0, 1, 2, 3]


def test_people_share_a_remote_unseen(open_store, tmp_path, monkeypatch):
    mine = open_store()
    session = publish(mine, file_with(tmp_path, b"mine"))
    use_new_key(tmp_path, monkeypatch)
    theirs = open_store()
    assert list(theirs.sessions()) == []
    assert theirs.keys_in_use() == {mine.key.fingerprint}
    assert code_of(theirs.session, session.id) == "wrong_key"
    assert code_of(theirs.delete_session, session.id) == "not_found"
    publish(theirs)
    theirs.collect()
    assert list(mine.sessions()) == [session]
    assert content_of(mine, session.file_ids[0]) == b"mine"


def test_records_that_a_pusher_changed_are_refused(store, bare):
    good, bad = publish(store), publish(store)
    ref = record_ref(bare, bad)
    copied = bare.git("show", f"{record_ref(bare, good)}:0")
    for content, reason in [
        (copied, "holds another session"),
        (copied.replace(good.id, bad.id), "forged"),
        (json.dumps({"id": bad.id, "title": "x", "created_at": timestamp()}), "not encrypted"),
        (" " * (2 << 20), "larger than"),
    ]:
        replace_piece(bare, ref, content)
        with pytest.raises(Failure, match=reason):
            store.session(bad.id)
        assert list(store.sessions()) == [good]
    replace_piece(bare, ref, copied.replace(good.id, bad.id))
    bare.teleport("rm", bad.id, "--store", store.location)
    assert refs(bare) == [record_ref(bare, good)]


def test_a_file_that_a_pusher_changed_is_refused(store, bare, tmp_path):
    stored = store.upload(file_with(tmp_path, b"seed"))
    replace_piece(bare, refs(bare)[0], "something else")
    assert code_of(content_of, store, stored.id) == "corrupt_file"


@pytest.mark.parametrize("atomic", ["true", "false"])
def test_a_refusal_is_explained_and_publishes_nothing(store, bare, tmp_path, atomic):
    bare.git("config", "receive.advertiseAtomic", atomic)
    add_hook(bare, "hooks/update", "case $1 in */small/*) echo only branches here; exit 1; esac")
    session_id = new_session_id()
    fields = {"id": session_id, "events": [event(0)]}
    with pytest.raises(Failure, match="does not accept") as raised:
        publish(store, file_with(tmp_path, b"seed"), **fields)
    assert "remote: only branches here" in raised.value.details
    assert list(store.sessions()) == []
    (bare.path / "hooks/update").unlink()
    session = publish(store, file_with(tmp_path, b"seed"), **fields)
    assert content_of(store, session.file_ids[0]) == b"seed"
    assert list(store.events(session_id)) == [event(0)]


def test_a_sha256_remote_serves_any_checkout(tmp_path):
    bare = Repo.init(tmp_path / "new.git", "--bare", "--object-format=sha256")
    first = publish(opened(bare.path), file_with(tmp_path, b"base"))
    second = publish(opened(bare.path), bases=first.file_ids)
    opened(bare.path).delete_session(first.id)
    assert list(opened(bare.path).sessions()) == [second]
    assert content_of(opened(bare.path), second.file_ids[0]) == b"base"


def test_a_record_never_names_a_file_that_is_not_held(store, tmp_path):
    first = publish(store, file_with(tmp_path, b"base"))
    second = Session(new_session_id(), "unclaimed", timestamp(), file_ids=first.file_ids)
    with store.draft(second.id) as draft:
        draft.publish(second)
    store.delete_session(first.id)
    assert content_of(store, first.file_ids[0]) == b"base"


class TestTheCheckoutsConfiguration:
    @pytest.fixture
    def here(self, laptop, monkeypatch):
        monkeypatch.chdir(laptop.path / "d")
        return laptop

    def round_trip(self, place, bare):
        session = publish(opened(place))
        assert list(opened(place).sessions()) == [session]
        assert record_ref(bare, session)

    def test_a_relative_url_starts_at_the_top(self, here, bare):
        here.git("remote", "add", "near", "../store.git")
        self.round_trip("near", bare)
        assert opened("near").location == "remote:near"

    def test_a_relative_argument_starts_here(self, here, bare):
        self.round_trip("../../store.git", bare)
        assert opened("../../store.git").location == f"remote:{bare.path}"

    def test_an_include_for_this_checkout_alone_counts(self, here, bare, home, tmp_path):
        (home / "work").write_text(f'[url "{tmp_path}/"]\ninsteadOf = work:\n')
        here.git("config", "--global", f"includeIf.gitdir:{here.path}/.git.path", "work")
        self.round_trip("work:store.git", bare)

    def test_sessions_are_read_from_where_they_are_pushed(self, here, bare, origin):
        here.git("config", "remote.origin.pushurl", bare.path)
        self.round_trip("origin", bare)
        assert refs(Repo(origin), "refs/teleport") == []

    @pytest.mark.service
    def test_core_ssh_command_counts(self, here, bare, sshd):  # noqa: F811
        here.git("config", "core.sshCommand", sshd.ssh_command)
        self.round_trip(sshd.url(bare.path), bare)

    def test_no_hook_fires_and_the_checkout_is_untouched(self, here, origin, tmp_path, monkeypatch):
        for name in ("pre-push", "reference-transaction"):
            add_hook(here, f".git/hooks/{name}", f"touch {tmp_path}/fired")
        here.git("config", "--global", "hook.all.command", f"touch {tmp_path}/fired")
        here.git("config", "--global", "hook.all.event", "pre-push")
        here.git("config", "--global", "push.gpgSign", "true")
        here.git("config", "--global", "push.pushOption", "merge_request.create")
        here.git("config", "remote.origin.mirror", "true")
        monkeypatch.setenv("GIT_DIR", str(here.path / ".git"))  # as in a hook
        monkeypatch.chdir(here.path)
        before = here.private_state()
        session = publish(opened("origin"))
        assert list(opened("origin").sessions()) == [session]
        assert here.private_state() == before
        assert not (tmp_path / "fired").exists()

    def test_an_unknown_remote_is_named(self, here):
        assert code_of(opened, "upstream") == code_of(opened, "") == "no_remote"
        assert code_of(publish, opened("/no/such.git")) == "remote_failed"
