"""Putting schedules into words."""

import contextlib
import shlex
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from git_teleport.cli import ui
from git_teleport.jobs import matrix
from git_teleport.model.job import JobSpec
from git_teleport.model.schedule import Firing
from git_teleport.model.sections import Placement
from git_teleport.units import format_duration

if TYPE_CHECKING:
    from git_teleport.jobs.schedules.agenda import ListedSchedule


def next_of(schedule: "ListedSchedule") -> str:
    return _time(schedule.next_at, schedule) if schedule.next_at else "paused"


def input_of(schedule: "ListedSchedule") -> str:
    if schedule.line is not None:
        return f"the newest sent work on {schedule.line}"
    sources = [source for job in schedule.jobs[:1] for source in job.session_context.sources]
    return ", ".join(f"{each.revision or 'the default branch'} of {each.url}" for each in sources)


def print_schedules(schedules: Sequence["ListedSchedule"]) -> None:
    rows = [("NAME", "CRON", "ENV", "NEXT", "LAST")]
    for each in schedules:
        last = next(map(_in_short, each.history), "")
        rows.append((each.name, each.cron, each.environment, next_of(each), last))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        ui.say("  ".join(map(str.ljust, row, widths)).rstrip())
    for each in schedules:
        if each.paused and each.paused.reason != "requested":
            ui.say(ui.Styled(f"{each.name} is paused: ", "red"), each.paused.message)


def print_schedule(schedule: "ListedSchedule") -> None:
    specs = [job.as_job("", "") for job in schedule.jobs]
    pause, first = schedule.paused, specs[:1]
    facts = {
        "When": f"{schedule.cron} ({schedule.timezone})",
        "Next": "" if pause else next_of(schedule),
        "Paused": "; ".join(filter(None, pause[1:])) if pause else "",
        "Command": "".join(shlex.join(spec.context.command) for spec in first),
        "Agent": "".join(spec.context.agent or "" for spec in first),
        "Prompt": "".join(spec.prompt for spec in first),
        "Matrix": "; ".join(filter(None, (matrix.label(spec.context.matrix) for spec in specs))),
        "Input": input_of(schedule),
        "Environment": schedule.environment,
        **(_settings(specs) if specs else {}),
        "Variables": ", ".join(schedule.variable_names),
        "Fired by": schedule.hub or f"this machine's service, for {schedule.directory}",
    }
    ui.say(ui.Styled(schedule.name, "bold"))
    for label, value in facts.items():
        if value:
            ui.say(f"  {label + ':':13}", value)
    for at, status, job_ids, note in schedule.history:
        ids = ui.Styled(" ".join(job_ids), "yellow")
        ui.say(f"  {_time(at, schedule)}  {status:9}  ", ids, "  " * bool(ids and note), note)


def _in_short(firing: Firing) -> str:
    """A matrix's status need not be that of any one of its jobs."""
    ids = firing.job_ids
    return " ".join([firing.status, *([f"({len(ids)} jobs)"] if len(ids) > 1 else ids)])


def _settings(specs: Sequence[JobSpec]) -> dict[str, str]:
    context, placement = specs[0].context, specs[0].session.section(Placement)
    values = (f"{k}={v}" for k, v in context.variables.items() if k not in context.matrix)
    suffix = "" if context.reuse_outcome_branches else "-ID"
    branches = " ".join(f"{spec.branch}{suffix}" for spec in specs if spec.branch)
    return {
        "Settings": shlex.join(placement.options if placement else ()),
        "Image": (context.image or "") + ", with no network" * context.no_network,
        "Timeout": format_duration(context.timeout) if context.timeout else "",
        "Branch": (branches or "none") + ", pushed" * context.push_outcome,
        "Artifacts": shlex.join(context.artifacts),
        "Values": shlex.join(values),
    }


def _time(timestamp: str, schedule: "ListedSchedule") -> str:
    moment = datetime.fromisoformat(timestamp)
    with contextlib.suppress(KeyError, ValueError, OSError):  # a zone that only the hub knows
        moment = moment.astimezone(ZoneInfo(schedule.timezone))
    return moment.strftime("%a %Y-%m-%d %H:%M %Z")
