"""`list` and `resume ID` are at most twice as slow with 100,000 sessions as with 100."""

import statistics
import time
from datetime import timedelta

from sqlalchemy import insert, select

from git_teleport import shapes
from git_teleport.hub import catalog
from git_teleport.hub.storage import schema
from git_teleport.model.session import timestamp
from tests.proofs.hub_rig import conclude, parse_arguments, rig
from tests.support.repos import Repo


def add_older_copies(hub, session, numbers):
    """The worst case: one user, one repository. Written directly, which is much faster than sending."""
    table = schema.sessions
    with hub.database.writing() as db:
        row = db.execute(select(table).where(table.c.id == session.id)).one()._asdict()
        row |= {"event_count": 0, "event_bytes": 0}
        file_pks = db.scalars(select(schema.files.c.pk)).all()
        del row["pk"]
        for number in numbers:
            created = timestamp(session.created - timedelta(minutes=number))
            copy = session._replace(id=f"{number:08}", created_at=created)
            own = {"id": copy.id, "record": shapes.dumps(copy).decode()}
            pk = db.scalar(insert(table).returning(table.c.pk), row | own)
            catalog.enter(db, row["owner_pk"], pk, copy)
            links = [{"session_pk": pk, "file_pk": file_pk} for file_pk in file_pks]
            db.execute(insert(schema.session_files), links)


def timings(folder, laptop, session, runs):
    commands = (["list"], ["list", "--all"], ["resume", session.id])
    found = {}
    for name, command in zip(("list", "list --all", "resume ID"), commands, strict=True):
        seconds = []
        for _ in range(runs):
            desktop = Repo.clone(folder / "origin", folder / f"desktop-{time.monotonic_ns()}")
            started = time.monotonic()
            said = desktop.teleport(*command, env=laptop.env).stdout
            seconds.append(time.monotonic() - started)
            assert session.id in said
            assert "list" in command or desktop.state() == laptop.state()
        found[name] = 1000 * statistics.median(seconds)
    return found


def sent_from_laptop(folder, store, env):
    Repo.init(folder / "origin").with_history()
    laptop = Repo.clone(folder / "origin", folder / "laptop")
    laptop.env = env
    laptop.make_wip()
    return laptop, store.session(laptop.json("teleport", "send")["id"])


def compare(few, many, sessions):
    for name in few:
        print(f"{name:14} {few[name]:4.0f} ms with 100, {many[name]:4.0f} ms with {sessions}")
    conclude(all(many[name] <= 2 * few[name] for name in few))


def main():
    given = parse_arguments(__doc__, sessions=100_000, runs=7)
    with rig(given.cluster) as (folder, (hub, *_)):
        user = hub.user()
        laptop, session = sent_from_laptop(folder, user.store(), user.env)
        add_older_copies(hub, session, range(1, 100))
        few = timings(folder, laptop, session, given.runs)
        for start in range(100, given.sessions, 5000):
            add_older_copies(hub, session, range(start, min(start + 5000, given.sessions)))
        many = timings(folder, laptop, session, given.runs)
    compare(few, many, given.sessions)


if __name__ == "__main__":
    main()
