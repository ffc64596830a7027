import shlex
from pathlib import Path

import click

from git_teleport.cli import options, ui
from git_teleport.cli.context import ask_passphrase, teleport
from git_teleport.cli.render.tables import age
from git_teleport.errors import NotFound
from git_teleport.jobs.details import JobDetails, details_of, record_named
from git_teleport.jobs.follow import settle
from git_teleport.model.result import Result
from git_teleport.model.sections import Handover
from git_teleport.model.session import Session
from git_teleport.session.find import ListedSession
from git_teleport.session.surroundings import surroundings
from git_teleport.stores.base import Store
from git_teleport.units import format_duration, format_size


@click.command("show")
@click.argument("session_id", metavar="[BRANCH|ID]", required=False)
@click.option("--transcript", is_flag=True, help="Print the conversation that came with it.")
@options.identity
@options.store
@options.reporting
def command(
    session_id: str | None,
    transcript: bool,
    identities: tuple[Path, ...],
    store_location: str | None,
) -> None:
    """Describe a session, by default this checkout's latest job."""
    session_id = teleport(store_location).job().id if session_id is None else session_id
    _, _, store = here = surroundings(store_location, session_id, identities, ask_passphrase)
    settle(store.location, ui.warn)
    session = record_named(here, session_id)
    details = details_of(here, session, ui.warn) if session.kind == "job" else None
    with ui.paged():
        if transcript:
            _print_conversation(store, session)
        elif ui.output.json:
            events = [] if session.is_notice else list(store.events(session.id))
            ui.emit(ListedSession.of(session, store)._asdict() | {"events": events, "job": details})
        else:
            _print_session(store, session, details)


def _print_session(store: Store, session: Session, details: JobDetails | None) -> None:
    work, context = session.work, session.session_context
    result, handover = session.section(Result), session.section(Handover)
    facts = {
        "Status": session.status,
        **(_facts_of_job(details) if details else {}),
        "Made": f"{age(session)} on {work.host or 'an unknown host'}",
        "Sent by": handover and handover.sender,
        "Sent for": handover and ", ".join(handover.recipients),
        "Repository": work.repository_name,
        "Branch": f"{work.branch or '(detached)'} at {(work.head or 'no commit')[:12]}",
        "Work": f"{work.counts}" + (f", a paused {work.operation}" if work.operation else ""),
        "Seed": f"{format_size(work.size)}, scope {work.scope}",
        "Builds on": ", ".join(source.url for source in context.sources),
        "Continues": session.parent_id,
        "Schedule": session.scheduled and session.scheduled.schedule,
        "Environment": session.environment_id,
        "Image": context.image and context.image + ", with no network" * context.no_network,
        "Result": result and result.summary,
        "Outcome": ", ".join(b for outcome in context.outcomes for b in outcome.git_info.branches),
        "Conversation": session.transcript and "yes; see --transcript",
        "Page": store.session_url(session.id),
    }
    if session.is_notice:  # it holds no work
        facts = {name: facts[name] for name in ("Schedule", "Environment", "Result")}
    ui.say(ui.Styled(session.id, "yellow"), " ", ui.Styled(session.title, "bold"))
    for name, value in facts.items():
        if value:
            ui.say(f"{name + ':':14}{value}")
    for commit in work.commits:
        ui.say("  ", ui.Styled(commit.oid[:12], "yellow"), f" {commit.subject}")
    for path, reason in work.left_behind:
        ui.say(f"  left behind: {path} ({reason})")


def _facts_of_job(job: JobDetails) -> dict[str, str | None]:
    code = f" with exit code {job.exit_code}" if job.exit_code and job.status == "failed" else ""
    return {
        "Status": job.status + code,
        "Waiting": job.waiting,
        "Command": shlex.join(job.command),
        "Duration": None if job.duration is None else format_duration(job.duration),
        "Checkout": job.checkout and f"{job.checkout} on {job.host}",
        "Slurm job": job.slurm_id,
        "Slot": None if job.slot is None else str(job.slot),
    }


def _print_conversation(store: Store, session: Session) -> None:
    from git_teleport.agents import conversation

    session.check_supported()
    if not (transcript := session.transcript):
        raise NotFound(
            f"session {session.id} has no conversation", hint="send it with 'send --transcript'"
        )
    turns = conversation.turns(store.read_file(transcript.file_id))
    if ui.output.json:
        ui.emit(list(turns))
    for turn in turns:
        ui.say(ui.Styled(f"{turn.role}:", "bold"))
        for line in turn.text.split("\n"):
            ui.say(f"  {line}")
