"""Backups, and the database's format."""

import sqlite3
import tarfile
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from git_teleport.hub import backup
from git_teleport.hub.settings import Storage
from git_teleport.hub.state import open_database
from git_teleport.hub.storage import schema
from tests.hub.steps import code_of, submit
from tests.stores.contract import content_of, event, file_with, publish
from tests.support.hub import HubProcess, User

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    with HubProcess(tmp_path_factory.mktemp("source") / "data") as hub:
        yield hub


def test_the_migrations_make_the_schema(hubs):
    with hubs[0].database.reading() as db:
        assert compare_metadata(MigrationContext.configure(db), schema.metadata) == []


def test_a_database_of_the_first_format_opens(start_hub, tmp_path):
    """Never regenerate this fixture: add one for each new format."""
    with tarfile.open(FIXTURES / "format-1.tar.gz") as archive:
        archive.extractall(tmp_path / "old", filter="data")
    hub = start_hub(data=tmp_path / "old")
    first, second = (User(name, f"fixture-{name}", hub.url) for name in ("first", "second"))
    session = first.store().session("sent0001")
    assert (session.title, session.metadata) == ("naïve", {"work": {"branch": "main"}})
    assert list(first.store().sessions(["root:1"])) == [session]
    assert list(first.store().events(session.id)) == [event(0), event(1)]
    assert content_of(second.store(), session.file_ids[0]) == b"in two parts"
    claim = first.queue().claim("gpu", wait=0)
    assert (claim.session.id, claim.environment_variables) == ("job00001", {"K": "v"})
    assert first.store().session(publish(first.store()).id)


def test_a_newer_or_broken_database_is_refused(tmp_path):
    with open_database(Storage(tmp_path)):
        pass
    with sqlite3.connect(tmp_path / "hub.sqlite") as db:
        db.execute("UPDATE alembic_version SET version_num = 'later'")
    db.close()
    assert code_of(open_database(Storage(tmp_path)).__enter__) == "unsupported_format"
    (tmp_path / "hub.sqlite").write_bytes(b"not a database" * 100)
    assert code_of(open_database(Storage(tmp_path)).__enter__) == "database_unavailable"


@pytest.mark.slow
def test_a_running_hub_is_backed_up_and_restored(source, start_hub, shell, tmp_path):
    user = source.user()
    session = publish(user.store(), file_with(tmp_path, b"seed"), events=[event(0)])
    job = submit(user.store(), variables={"K": "write-only"})
    shell.teleport("backup", "create", "saved", *source.place_options)
    assert b"write-only" not in (tmp_path / "saved/hub.sqlite").read_bytes()
    saved = shell.sh("find saved -type f | sort | xargs cksum")
    backup.restore(tmp_path / "saved", Storage(tmp_path / "new"))
    assert shell.sh("find saved -type f | sort | xargs cksum") == saved
    store = user.at(start_hub(data=tmp_path / "new")).store()
    assert (store.session(session.id), list(store.events(session.id))) == (session, [event(0)])
    assert content_of(store, session.file_ids[0]) == b"seed"
    assert store.session(job.id).status == "failed"
    assert code_of(backup.restore, tmp_path / "saved", source.place) == "exists"
    assert code_of(backup.create, source.place, tmp_path / "saved") == "exists"
    assert code_of(backup.create, Storage(tmp_path / "typo"), tmp_path / "other") == "no_hub"


def test_another_blob_store_is_refused(source, tmp_path):
    publish(source.user().store(), file_with(tmp_path, b"seed"))
    mistaken = source.place._replace(blob_url=f"file://{tmp_path}/empty")
    assert code_of(backup.create, mistaken, tmp_path / "saved") == "wrong_blob_store"


def test_what_is_deleted_during_a_backup_is_still_in_it(source, tmp_path):
    store = source.user().store()
    sent = [publish(store, file_with(tmp_path, b"seed %d" % number)) for number in range(3)]

    def delete_all(*_):
        while sent:
            store.delete_session(sent.pop().id)

    copied = backup.create(source.place, tmp_path / "saved", delete_all)
    assert (sent, copied.damaged_files) == ([], ())
    assert copied.files >= 3


def test_a_damaged_file_is_named_and_the_rest_is_saved(source, tmp_path):
    store, before = source.user().store(), source.blob_files()
    stored = store.upload(file_with(tmp_path, b"seed"))
    (source.blob_files() - before).pop().write_bytes(b"SEED")
    assert backup.create(source.place, tmp_path / "saved").damaged_files == (stored.id,)
    store.delete_file(stored.id)


@pytest.mark.service
def test_a_hub_moves_to_postgres_and_s3_and_back(source, start_hub, postgres, s3, shell, tmp_path):
    user = source.user()
    first = publish(user.store(), file_with(tmp_path, b"first"))
    backup.create(source.place, tmp_path / "small")
    large = start_hub(database_url=postgres.new_database(), blob_url=s3.new_bucket(), env=s3.env)
    shell.teleport("backup", "restore", "small", *large.place_options, env=s3.env)
    second = publish(user.at(large).store(), file_with(tmp_path, b"second"))
    shell.teleport("backup", "create", "again", *large.place_options, env=s3.env)
    store = user.at(start_hub(data=tmp_path / "again")).store()
    assert list(store.sessions()) == [second, first]
    assert [content_of(store, s.file_ids[0]) for s in (first, second)] == [b"first", b"second"]
