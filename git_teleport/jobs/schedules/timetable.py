"""The times that a cron expression names in a zone. They are Debian's, daylight saving included."""

import difflib
import functools
import zoneinfo
from datetime import UTC, datetime

from git_teleport.errors import Failure

_LONGEST_EXPRESSION = 500
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FORM = "write MINUTE HOUR DAY MONTH WEEKDAY in quotes, as in '30 2 * * mon-fri'"


def time_after(moment: datetime, cron: str, zone: str) -> datetime:
    """The first one, in UTC."""
    from cronsim import CronSim, CronSimError

    fields = _fields(cron)
    try:
        times = CronSim(" ".join(fields), moment.astimezone(_zone(zone)))
    except CronSimError as error:
        if "day-of-month" in str(error) and fields[2] in ("30", "31", "30,31", "30-31"):
            raise _never(cron) from None
        raise _bad(cron, f"it has a {str(error).lower()}") from None
    except RecursionError:
        raise _bad(cron, "it has too many steps") from None
    for time in times:
        # In an hour that the clocks repeat, it offers a time of the first round again.
        if time.astimezone(UTC) > moment:
            return time.astimezone(UTC)
    raise _never(cron)


def check_zone(name: str) -> None:
    """Only a name that means the same on every machine will do."""
    if name not in (known := _zone_names()):
        by_word = {w.lower(): z for z in sorted(known) for w in (z.rpartition("/")[2], z)}
        near = difflib.get_close_matches(name[:80].lower(), by_word, 1, 0.8)
        raise _unknown_zone(name, by_word[near[0]] if near else None)


@functools.cache
def _zone_names() -> set[str]:
    return zoneinfo.available_timezones() - {"localtime", "Factory"}


def _fields(cron: str) -> list[str]:
    if len(cron) > _LONGEST_EXPRESSION:
        raise _bad(cron, f"it is longer than {_LONGEST_EXPRESSION} characters")
    fields = _NICKNAMES.get(cron.strip().lower(), cron).split()
    if len(fields) == 6:
        raise _bad(cron, "it has six fields, and no schedule fires more than once a minute")
    if len(fields) != 5:
        raise _bad(cron, "it does not have five fields")
    return fields


def _zone(name: str) -> zoneinfo.ZoneInfo:
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise _unknown_zone(name, None) from None


def _unknown_zone(name: str, near: str | None) -> Failure:
    hint = f"did you mean '{near}'?" if near else "name one such as Europe/Berlin, or UTC"
    return Failure("bad_timezone", f"there is no time zone '{name[:80]}'", hint=hint)


def _bad(cron: str, why: str) -> Failure:
    return Failure("bad_cron", f"'{cron[:80]}' cannot be a schedule's time: {why}", hint=_FORM)


def _never(cron: str) -> Failure:
    hint = "check the day and the month; 'L' is a month's last day"
    return Failure("bad_cron", f"'{cron[:80]}' never fires: no such date comes", hint=hint)
