"""The rules that the hub and the service share, on a clock of our own."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from git_teleport import Failure, caller, shapes
from git_teleport.jobs.schedules import rules
from git_teleport.jobs.schedules.description import own_zone
from git_teleport.jobs.schedules.fired_jobs import NothingToRun
from git_teleport.jobs.schedules.timetable import time_after
from git_teleport.model.schedule import Schedule
from tests.schedules.steps import body

START = datetime(2027, 1, 4, 12, 30, tzinfo=UTC)


class Notebook(rules.Steward):
    def __init__(self, cron="0 * * * *", zone="UTC", now=START):
        wanted = shapes.from_json(Schedule, body() | {"cron": cron, "timezone": zone})
        self.schedule, self.now = rules.begun(wanted, now), now
        self.jobs, self.told, self.trouble = {}, [], None

    def statuses(self, job_ids):
        return [self.jobs[each] for each in job_ids if each in self.jobs]

    def start(self, schedule, specs):
        if self.trouble:
            raise self.trouble
        self.jobs |= {spec.id: "running" for spec in specs}
        return []

    def tell(self, record):
        self.told.append(record.result.reason)

    def save(self, schedule):
        self.schedule = schedule

    def after(self, ending=None, **time):
        if ending:
            self.jobs[list(self.jobs)[-1]] = ending
        self.now += timedelta(**time)
        rules.attend(self.schedule, self, self.now)
        return [firing.status for firing in self.schedule.history]


@pytest.mark.parametrize(
    ("cron", "day", "expected"),
    [
        ("30 2 * * *", "2027-03-27", ["27 02:30 CET", "28 03:00 CEST", "29 02:30 CEST"]),
        ("0,30 2 * * *", "2027-03-28", ["28 03:00 CEST", "29 02:00 CEST", "29 02:30 CEST"]),
        ("30 2 * * *", "2027-10-30", ["30 02:30 CEST", "31 02:30 CEST", "01 02:30 CET"]),
        ("@hourly", "2027-03-28", ["28 01:00 CET", "28 03:00 CEST", "28 04:00 CEST"]),
        ("0 * * * *", "2027-10-31", ["31 01:00 CEST", "31 02:00 CEST", "31 02:00 CET"]),
    ],
)
def test_daylight_saving_neither_loses_nor_doubles_a_time(cron, day, expected):
    zone = ZoneInfo("Europe/Berlin")
    moment, found = datetime.fromisoformat(day).replace(tzinfo=zone), []
    for _ in expected:
        moment = time_after(moment, cron, zone.key)
        found.append(moment.astimezone(zone).strftime("%d %H:%M %Z"))
    assert found == expected


def test_the_next_time_is_always_ahead_and_the_same_from_anywhere_before_it():
    chance = random.Random(17)
    changes = {
        "America/New_York": "2027-11-07T06:00Z",
        "Europe/Berlin": "2027-03-28T01:00Z",
        "America/Santiago": "2027-09-05T04:00Z",  # at midnight
        "Australia/Lord_Howe": "2027-04-03T15:00Z",  # by half an hour
    }
    for _ in range(400):
        zone, change = chance.choice(list(changes.items()))
        minute, hour = chance.choice(["0", "45", "*/20"]), chance.choice([*"012*", "1-3"])
        cron = f"{minute} {hour} * * *"
        now = datetime.fromisoformat(change) + timedelta(minutes=chance.uniform(-200, 200))
        due = time_after(now, cron, zone)
        assert now < due < now + timedelta(hours=49), (cron, zone, now)
        assert time_after(now + (due - now) * chance.random(), cron, zone) == due, (cron, zone, now)


@pytest.mark.parametrize(
    ("cron", "zone", "words"),
    [
        ("0 0 30 2 *", "UTC", "never fires"),
        ("0 0 */20 * 1L", "UTC", "never fires"),
        ("*/5 * * * * *", "UTC", "more than once a minute"),
        ("61 * * * *", "UTC", "bad minute"),
        ("@reboot", "UTC", "five fields"),
        ("1" + "/1" * 400 + " * * * *", "UTC", "longer than"),
        ("@daily", "berlin", "did you mean 'Europe/Berlin'"),
        ("@daily", "../../etc/passwd", "no time zone"),
        ("@daily", "localtime", "no time zone"),
    ],
)
def test_a_time_that_cannot_be_kept_is_refused(cron, zone, words):
    with pytest.raises(Failure) as raised:
        Notebook(cron, zone)
    assert words in f"{raised.value.message} {raised.value.hint}"


def test_the_default_zone_is_a_name(tmp_path):
    (tmp_path / "link").symlink_to("/var/db/timezone/zoneinfo/Asia/Tokyo")
    for given in ("Asia/Tokyo", ":Asia/Tokyo", f":{tmp_path}/link"):
        with caller.acting_in(None, {"TZ": given}):
            assert own_zone() == "Asia/Tokyo"


def test_it_fires_once_after_downtime_and_skips_while_the_last_runs():
    book = Notebook()
    assert book.after(minutes=29) == []
    assert book.after(days=3) == book.after() == ["running"]
    assert book.schedule.next_time == datetime(2027, 1, 7, 13, tzinfo=UTC)
    for _ in range(30):
        assert book.after(hours=1) == ["skipped", "running"]
    assert book.after("completed", hours=1) == ["running", "skipped", "completed"]
    assert book.after("completed", hours=-5)[0] == "completed"  # a clock that is set back
    assert (len(book.jobs), book.told) == (2, [])


def test_a_job_that_stays_queued_is_told_of_once():
    book = Notebook()
    book.after(hours=1)
    assert book.after("queued", hours=1) == book.after(days=9) == ["skipped", "queued"]
    assert book.after("running", hours=1) == ["skipped", "skipped", "running"]
    assert book.after("completed", hours=1)[0] == "running"
    assert (book.told, book.schedule.failures) == (["job_queued"], 0)


def test_a_matrix_that_stalls_half_way_is_queued():
    book = Notebook()
    book.schedule = book.schedule._replace(jobs=book.schedule.jobs * 2)
    book.after(hours=1)
    book.jobs = dict(zip(book.jobs, ("completed", "queued"), strict=True))
    assert (book.after(hours=1), book.told) == (["skipped", "queued"], ["job_queued"])


def test_three_failures_in_a_row_pause_it_and_resuming_makes_up_for_nothing():
    book = Notebook()
    book.after(hours=1)
    for ending in ("failed", "failed", "completed", "failed", "cancelled", "timed_out"):
        book.after(ending, hours=1)
    assert not book.schedule.paused
    assert book.after("failed")[:2] == book.after(days=1)[:2] == ["paused", "failed"]
    assert book.told == [book.schedule.paused.reason] == ["repeated_failures"]
    book.save(rules.resumed(book.schedule, book.now))
    assert (book.after()[0], book.after(hours=1)[0]) == ("paused", "running")


def test_what_keeps_a_job_from_starting_is_told():
    book = Notebook()
    book.trouble = NothingToRun("no_work", "the line is closed")
    assert [book.after(hours=1) for _ in range(5)] == [["skipped"]] * 5
    book.trouble = Failure("unreachable", "the host is down")
    book.after(hours=1)
    book.trouble = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        book.after(hours=1)
    book.trouble = None
    assert (book.after(), book.jobs) == (["failed", "failed", "skipped"], {})
    book.trouble = rules.Halt("variables_lost", "they have gone")
    assert book.after(hours=1)[0] == "paused"
    assert book.told == ["no_work", "unreachable", "interrupted", "variables_lost"]
