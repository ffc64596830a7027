import errno
import os
import shutil
import stat

import pytest

from git_teleport import notices
from git_teleport.errors import Failure
from git_teleport.stores.directory import DirectoryStore
from tests.stores.contract import StoreContract, content_of, file_with, publish, skip_days


@pytest.fixture
def root(tmp_path):
    return tmp_path / "store"


class TestDirectoryStore(StoreContract):
    @pytest.fixture
    def open_store(self, root):
        return lambda: DirectoryStore(root)

    @pytest.fixture
    def damage(self, root):
        return lambda name: (root / "sessions" / f"{name}.json").write_text('{"id": ')

    def test_everything_is_private(self, store, root, tmp_path):
        publish(store, file_with(tmp_path, b"seed"), events=[{}], repository_keys=("k",))
        modes = {stat.S_IMODE(path.stat().st_mode) for path in [root, *root.rglob("*")]}
        assert modes == {0o600, 0o700}

    def test_an_altered_file_is_refused_and_mended_by_sending_again(self, store, root, tmp_path):
        path = file_with(tmp_path, b"seed")
        stored = store.upload(path)
        assert store.upload(path).uploaded_bytes == 0
        (root / "files" / stored.id).write_bytes(b"SEED")
        with pytest.raises(Failure, match="altered"):
            content_of(store, stored.id)
        store.upload(path)
        assert content_of(store, stored.id) == b"seed"

    def test_a_damaged_record_hides_no_other_and_can_be_deleted(self, store, root):
        good, bad = publish(store), publish(store)
        (root / "sessions" / f"{bad.id}.json").write_text("[" * 100_000)
        assert list(store.sessions()) == [good]
        with pytest.raises(Failure, match="nested too deeply"):
            store.session(bad.id)
        store.delete_session(bad.id)
        assert os.listdir(root / "sessions") == [f"{good.id}.json"]

    def test_a_crashed_upload_is_collected_after_a_day(self, store, root, tmp_path, monkeypatch):
        crashed = store.draft("aaaaaaaa")
        crashed.__enter__().put_file(file_with(tmp_path, b"seed"))
        assert store.collect().files == 0
        skip_days(monkeypatch, 2)
        assert store.collect() == (1, 4)

    def test_a_damaged_record_without_its_holds_stops_collecting(
        self, store, root, tmp_path, damage
    ):
        session = publish(store, file_with(tmp_path, b"seed"))
        shutil.rmtree(root / "holds")
        damage(session.id)
        with notices.listening((told := []).append):
            assert store.collect().files == 0
        assert session.id in told[0]
        store.delete_session(session.id)
        assert store.collect() == (1, 4)

    def test_a_record_that_synced_before_its_holds_keeps_its_files(self, store, root, tmp_path):
        session = publish(store, file_with(tmp_path, b"seed"))
        for hold in root.glob("holds/*/*"):
            hold.unlink()
        store.collect()
        assert content_of(store, session.file_ids[0]) == b"seed"


def test_a_newer_format_is_refused(root):
    root.mkdir()
    (root / "format").write_text("99\n")
    with pytest.raises(Failure, match="format"):
        DirectoryStore(root)


def test_a_full_disk_is_named(root, tmp_path, monkeypatch):
    def no_room(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", no_room)
    for paths in ([], [file_with(tmp_path, b"seed")]):
        with pytest.raises(OSError, match="No space") as raised:
            publish(DirectoryStore(root), *paths)
        assert raised.value.filename == str(root)
    assert not list(DirectoryStore(root).sessions())
