"""A directory store that a synchroniser copies between machines, late and in any order."""

import errno
import os
import random
import shutil

import pytest

from git_teleport import notices
from git_teleport.errors import Failure
from git_teleport.model.session import new_session_id
from git_teleport.repo.config import Config
from git_teleport.stores.choose import default_location, open_store
from git_teleport.stores.directory import DirectoryStore
from tests.stores.contract import content_of, file_with, publish, skip_days


class Synchroniser:
    """Carries creations and deletions both ways. Whatever it delivers looks decades old."""

    def __init__(self, *roots):
        self._roots, self._synced = roots, set()

    def pending(self):
        first, second = (
            {p.relative_to(r) for p in r.rglob("*") if p.is_file()} for r in self._roots
        )
        self._synced = self._synced & (first | second) | first & second
        return sorted(first ^ second)

    def carry(self, *folders, among=None):
        for name in self.pending() if among is None else among:
            if folders and name.parts[0] not in folders:
                continue
            target, source = sorted((root / name for root in self._roots), key=os.path.exists)
            if name in self._synced:
                source.unlink()
            else:
                target.parent.mkdir(parents=True, exist_ok=True)
                os.utime(shutil.copy(source, target), (0, 0))
        self.pending()


@pytest.fixture(params=["links", "no links"])
def machines(request, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "this disk has no hard links")

    if request.param == "no links":
        monkeypatch.setattr(os, "link", refuse)
    first, second = DirectoryStore(tmp_path / "first"), DirectoryStore(tmp_path / "second")
    first.create()
    second.create()
    return first, second, Synchroniser(first.root, second.root)


def on_a_new_base(store, tmp_path, content=b"base"):
    with store.draft(session_id := new_session_id()) as draft:
        base = draft.put_file(file_with(tmp_path, content)).id
        return publish(store, file_with(tmp_path, os.urandom(8)), bases=[base], id=session_id)


def files_in(store):
    return [path for path in store.root.glob("*/**/*") if path.is_file()]


def contents(store, session):
    return [content_of(store, name) for name in store.session(session.id).file_ids]


@pytest.mark.parametrize("arrived", [["files"], ["files", "holds"], ["files", "replicas", "index"]])
def test_files_wait_for_their_record_however_long(machines, tmp_path, monkeypatch, arrived):
    sender, collector, sync = machines
    session = publish(sender, file_with(tmp_path, b"seed"))
    sync.carry(*arrived)
    assert collector.collect().files == 0
    skip_days(monkeypatch, 400)
    assert collector.collect().files == 0
    sync.carry()
    assert contents(collector, session) == [b"seed"]


@pytest.mark.parametrize("builder_wrote_it", [True, False])
def test_a_base_outlasts_gc_under_an_unsynced_session(machines, tmp_path, builder_wrote_it):
    builder, collector, sync = machines
    old = on_a_new_base(builder if builder_wrote_it else collector, tmp_path)
    sync.carry()
    new = publish(builder, file_with(tmp_path, b"thin"), bases=old.file_ids[:1])
    collector.delete_session(old.id)
    collector.collect()
    sync.carry()
    assert contents(builder, new) == contents(collector, new) == [b"base", b"thin"]

    collector.delete_session(new.id)
    for store in (collector, builder, collector):
        sync.carry()
        store.collect()
    sync.carry()
    assert files_in(builder) == files_in(collector) == []


def test_rm_spares_an_unsynced_session_with_the_same_file(machines, tmp_path):
    sender, remover, sync = machines
    first = publish(sender, file_with(tmp_path, b"same"))
    sync.carry()
    second = publish(sender, file_with(tmp_path, b"same"))
    remover.delete_session(first.id)
    sync.carry()
    assert contents(remover, second) == [b"same"]


def test_a_retired_machines_base_goes_in_the_end(machines, tmp_path, monkeypatch):
    retired, collector, sync = machines
    session = on_a_new_base(retired, tmp_path)
    sync.carry()
    collector.delete_session(session.id)
    skip_days(monkeypatch, 89)
    assert collector.collect().files == 0
    skip_days(monkeypatch, 2)
    assert collector.collect() == (1, 4)
    assert files_in(collector) == []


@pytest.mark.parametrize("seed", range(4))
def test_no_order_of_events_loses_a_file(machines, tmp_path, seed):
    *stores, sync = machines
    chance, kept = random.Random(seed), {}
    for step in range(60):
        store = chance.choice(stores)
        seen = sorted(store.sessions(), key=lambda session: session.created_at)
        action = chance.choice(["send", "rm", "gc", "sync"])
        if action == "send":
            bases = seen[-1].session_context.base_file_ids if seen else ()
            with store.draft(name := new_session_id()) as draft:
                if bases and draft.reuse_file(bases[0]):
                    path = file_with(tmp_path, b"seed %d" % step)
                    session = publish(store, path, bases=bases, id=name)
                else:
                    session = on_a_new_base(store, tmp_path, b"base %d" % step)
            kept[session.id] = session, contents(store, session)
        elif action == "rm" and seen:
            store.delete_session(gone := chance.choice(seen).id)
            kept.pop(gone, None)
        elif action == "gc":
            store.collect()
        else:
            sync.carry(among=[name for name in sync.pending() if chance.random() < 0.7])
    sync.carry()
    for session, content in kept.values():
        assert contents(stores[0], session) == contents(stores[1], session) == content


class TestAFolderThatIsNotMounted:
    @pytest.fixture
    def root(self, tmp_path):
        return tmp_path / "mount/teleport"

    def configured(self, root):
        return open_store(None, Config(b"teleport.store\n%s\0" % bytes(root)))

    @pytest.mark.parametrize("left", ["..", "../mount", "../mount/teleport"])
    def test_it_is_neither_recreated_nor_taken_for_empty(self, root, tmp_path, left):
        store = DirectoryStore(root)
        session = publish(store)
        root.parent.rename(tmp_path / "away")
        (tmp_path / "away" / left).mkdir(parents=True, exist_ok=True)
        before = set(tmp_path.rglob("*"))
        for each in (store, DirectoryStore(root)):
            for attempt in (publish, lambda s: list(s.sessions()), lambda s: s.session(session.id)):
                with pytest.raises(Failure, match="is not there"):
                    attempt(each)
        assert set(tmp_path.rglob("*")) == before

    def test_it_may_vanish_during_a_send(self, root, tmp_path):
        store = DirectoryStore(root)
        session = publish(store)._replace(id=new_session_id())
        with pytest.raises(Failure, match="is not there"), store.draft(session.id) as draft:
            draft.put_file(file_with(tmp_path, b"seed"))
            root.parent.rename(tmp_path / "away")
            draft.publish(session)
        assert not root.parent.exists()

    def test_a_configured_one_needs_its_parent_and_says_when_it_is_new(self, root, monkeypatch):
        monkeypatch.delenv("GIT_TELEPORT_STORE", raising=False)
        with pytest.raises(Failure, match="is not there"):
            publish(self.configured(root))
        root.parent.mkdir()
        with notices.listening((told := []).append):
            publish(self.configured(root))
            publish(self.configured(root))
        assert told == [f"created a new store in '{root}'"]

    def test_the_default_store_may_be_deleted(self):
        publish(store := open_store(default_location(), Config(b"")))
        shutil.rmtree(default_location())
        assert [publish(store)] == list(store.sessions())

    def test_only_naming_it_to_setup_starts_another(self, root, laptop):
        setup = ("setup", "--no-man", "--no-completion", "--yes")
        laptop.env["GIT_TELEPORT_STORE"] = ""
        laptop.teleport(*setup, "--store", root)
        shutil.rmtree(root)
        laptop.teleport(*setup)
        assert f"setup --store {root}" in laptop.teleport("send", check=False).stderr
        laptop.teleport(*setup, "--store", root)
        laptop.teleport("send")
        assert len(laptop.json("teleport", "list")) == 1
