"""What is typed at a job is for its worker alone."""

import json
import sqlite3

import pytest

from git_teleport.hub import backup
from git_teleport.model.events import Input, Resize, dump_event, parse_event
from tests.hub.steps import finish, submit
from tests.support.hub import HubProcess


def holds(directory, text):
    return any(text in path.read_bytes() for path in directory.glob("hub.sqlite*"))


@pytest.mark.slow
def test_input_is_never_shown_and_lasts_until_it_is_delivered(tmp_path):
    with HubProcess(data := tmp_path / "data") as hub:
        store, queue = (user := hub.user()).store(), user.queue()
        queue.register("gpu")
        job = submit(store, events=[dump_event(Input("typed-1"))], variables={"K": "v"})
        store.append_events(job.id, [dump_event(Resize(1, 2)), dump_event(Input("typed-2"))])
        backup.create(hub.place, tmp_path / "saved")
        assert "typed" not in str(list(store.events(job.id)))
        assert holds(data, b"typed") and not holds(tmp_path / "saved", b"typed")
        claim = queue.claim("gpu")
        for _ in range(2):  # an answer may be lost
            _, controls, cursor = claim.heartbeat(after=0)
            assert [*map(parse_event, controls)] == [
                Input("typed-1"),
                Resize(1, 2),
                Input("typed-2"),
            ]
        claim.heartbeat(after=cursor)
        assert not holds(data, b"typed")
        store.append_events(job.id, [dump_event(Input("typed in vain"))])
        finish(claim)
        store.append_events(job.id, [dump_event(Input("typed too late"))])
        assert not holds(data, b"typed")


@pytest.mark.slow
def test_an_upgrade_erases_old_input_but_what_is_yet_to_be_delivered(tmp_path):
    with HubProcess(data := tmp_path / "data") as hub:
        (user := hub.user()).queue().register("gpu")
        ended, _ = (submit(user.store(), events=[dump_event(Input(""))]) for _ in range(2))
        user.queue().cancel(ended.id)
    with sqlite3.connect(data / "hub.sqlite") as db:
        for table in ("inputs", "schedules", "labels", "points"):  # what format 2 lacked
            db.execute(f"DROP TABLE {table}")
        db.executescript(
            "DROP INDEX ix_sessions_status; UPDATE alembic_version SET version_num = '2'"
        )
        body = json.dumps(dump_event(Input("typed")), separators=(",", ":"))
        db.execute("UPDATE events SET body = ?", [body])
    db.close()
    with HubProcess(data) as hub:
        assert "typed" not in str(list(user.at(hub).store().events(ended.id)))
        claim = user.at(hub).queue().claim("gpu")
        assert [*map(parse_event, claim.heartbeat(after=0).controls)] == [Input("typed")]
