"""Searches, filters and the front page each take under half a second with 100,000 sessions."""

import statistics
import time
from datetime import timedelta

import requests
from sqlalchemy import func, insert, select

from git_teleport import shapes
from git_teleport.hub import catalog
from git_teleport.hub.state import digest
from git_teleport.hub.storage import schema
from git_teleport.model.descent import Descent
from git_teleport.model.session import timestamp
from tests.proofs.hub_many_sessions import sent_from_laptop
from tests.proofs.hub_rig import conclude, parse_arguments, rig

PATHS = {
    "front page": "/",
    "all, page 1": "/?state=all",
    "all, far page": "/?state=all&page={far}",
    "common word": "/?q=save",
    "oldest one": "/?q=needle",
    "no match": "/?q=nothing+like+it",
    "rare state": "/?state=failed",
    "common state": "/?state=sent",
    "open lines": "/?state=open",
    "API, no match": "/v1/sessions?q=nothing",
}


def copy_of(session, number, count):
    """Half are one line's automatic saves. The rest are on 200 lines of 10 repositories, or jobs."""
    branch = "main" if number % 2 else f"topic-{number % 400}"
    name = "app" if number % 2 else f"project-{number % 20}"
    copy = session._replace(
        id=f"{number:08}",
        title=f"Automatic save {number}" if number else "A needle",
        created_at=timestamp(session.created - timedelta(minutes=count - number)),
        repository_keys=(f"url:host/{name}",),
    ).with_sections(
        session.work._replace(branch=branch, repository_name=name),
        Descent(f"refs/heads/{branch}", {branch: number + 1}, branch),
    )
    status = "completed" if number > 100 else "failed"
    return copy._replace(kind="job", status=status) if number % 10 == 4 else copy


def fill(hub, session, count):
    """As the last release would have left them, for the hub to index when it starts."""
    table = schema.sessions
    for start in range(0, count, 5000):
        with hub.database.writing() as db:
            row = db.execute(select(table).where(table.c.id == session.id)).one()._asdict()
            first, rows, entries = db.scalar(select(func.max(table.c.pk))) + 1, [], []
            for pk, number in enumerate(range(start, min(start + 5000, count)), first):
                copy = copy_of(session, number, count)
                own = {"id": copy.id, "record": shapes.dumps(copy).decode(), "status": copy.status}
                rows.append(row | own | {"pk": pk, "event_count": 0})
                created = int(copy.created.timestamp() * 1e6)
                entry = {"user_pk": row["owner_pk"], "created": created, "session_pk": pk}
                lists = (catalog.EVERY_SESSION, *map(digest, copy.repository_keys))
                entries += (entry | {"list": name} for name in lists)
            db.execute(insert(table), rows)
            db.execute(insert(schema.listings), entries)
    if not hub.database.is_sqlite:
        with hub.database.writing() as db:
            db.execute(select(func.setval(func.pg_get_serial_sequence("sessions", "pk"), pk)))


def median_ms(action, runs):
    seconds = []
    for _ in range(runs):
        started = time.monotonic()
        action()
        seconds.append(time.monotonic() - started)
    return 1000 * statistics.median(seconds)


def main():
    given = parse_arguments(__doc__, sessions=100_000, runs=5)
    with rig(given.cluster) as (folder, (hub, *_)):
        user, browser = hub.user(), requests.Session()
        laptop, session = sent_from_laptop(folder, user.store(), user.env)
        fill(hub, session, given.sessions)
        hub.process.terminate()
        hub.process.wait()
        print(f"{'indexing':20} {median_ms(hub.start, 1):6.0f} ms, once")
        browser.post(f"{hub.url}/login", {"token": user.token}, timeout=60)
        browser.headers["Authorization"] = f"Bearer {user.token}"
        far = f"{int(copy_of(session, 200, given.sessions).created.timestamp() * 1e6)}_0"
        assert "A needle" in browser.get(hub.url + PATHS["oldest one"]).text
        tips = browser.get(f"{hub.url}/v1/sessions?open=true&limit=1000").json()["data"]
        assert len(tips) == 162, len(tips)
        found = {}
        for name, path in PATHS.items():
            url = hub.url + path.format(far=far)
            found[name] = median_ms(lambda u=url: browser.get(u).raise_for_status(), given.runs)
        for options in ((), ("--search", "needle")):
            found[" ".join(["list", *options])] = median_ms(
                lambda o=options: laptop.teleport("list", "--all", *o), given.runs
            )
        gone = iter(range(given.sessions - 1, 0, -2))
        delete = user.store().delete_session
        found["deleting a tip"] = median_ms(lambda: delete(f"{next(gone):08}"), given.runs)
    for name, milliseconds in found.items():
        print(f"{name:20} {milliseconds:6.0f} ms")
    conclude(max(found.values()) < 500)


if __name__ == "__main__":
    main()
