"""Putting a sync into words: a row for each line, and then those that need a person."""

import shlex
from typing import TYPE_CHECKING

from git_teleport.cli import ui
from git_teleport.cli.render.receipts import left_behind_lines, say_store_is_local
from git_teleport.errors import Failure
from git_teleport.model.counts import Counts
from git_teleport.units import counted

if TYPE_CHECKING:
    from git_teleport.session.sync.report import SyncedLine, SyncReceipt, Trouble

_WORDS = {
    "took": ("took", "would take"),
    "merged": ("merged", "would merge"),
    "deleted": ("deleted", "would delete"),
    "sent": ("sent", "would send"),
    "sent_deletion": ("sent its deletion", "would send its deletion"),
}


def print_synced(receipt: "SyncReceipt", *, dry_run: bool, is_one_of_many: bool = False) -> None:
    if ui.output.json:
        return
    if is_one_of_many:
        (ui.say if receipt.needs_a_person else ui.receipt)(ui.Styled(receipt.directory, "bold"))
    shown = [line for line in receipt.lines if line.done or line.notes]
    table = [(_name(line), _deeds(line, dry_run=dry_run)) for line in shown]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for line, (name, deeds) in zip(shown, table, strict=True):
        color = "red" if "deleted" in line.done else "green"
        styled = ui.Styled(f"{deeds:{widths[1]}}", color)
        ui.receipt(f"{name:{widths[0]}}  ", styled, f"  {_contents(line)}".rstrip())
        _print_notes(line, line.work_tree or receipt.directory)
    if receipt.undoable and not dry_run:
        place = f" -C {shlex.quote(receipt.directory)}" if is_one_of_many else ""
        ui.receipt(f"Take back what arrived with: git{place} teleport undo")
    if not (receipt.needs_a_person or any(line.done for line in shown)):
        ui.receipt("Everything is in sync")
    if receipt.this_machine_only and not receipt.undoable:
        say_store_is_local()
    _print_troubles(receipt)


def _name(line: "SyncedLine") -> str:
    return line.branch or "stash"


def _deeds(line: "SyncedLine", *, dry_run: bool) -> str:
    return ", ".join(_WORDS[deed][dry_run] for deed in line.done) or "as it was"


def _contents(line: "SyncedLine") -> str:
    # To say "took no changes" would hide that edits or commits have gone.
    holds = "a clean state" if line.holds == str(Counts()) else line.holds
    remarks = [
        f'"{line.title}"' if line.stash and line.title else holds,
        line.host and f"{'as on' if 'deleted' in line.done else 'from'} {line.host}",
        line.work_tree and f"at {line.work_tree}",
    ]
    return "; ".join(filter(None, remarks))


def _print_notes(line: "SyncedLine", top: str) -> None:
    notes = [*line.notes[: ui.MOST_DETAILS], *left_behind_lines(top, line.left_behind)]
    if line.parked and not line.error:
        notes.append(f"its edits are parked; '{line.next}' brings them here")
    if talk := line.transcript:
        notes.append(f"continue the {talk.agent} conversation with: {shlex.join(talk.command)}")
    for note in notes:
        ui.receipt(f"  {note}")


def _print_troubles(receipt: "SyncReceipt") -> None:
    """Those that are alike, as after a lost connection, are told once."""
    alike: dict[tuple[object, ...], list[SyncedLine]] = {}
    for line in receipt.lines:
        if line.error:
            alike.setdefault((*line.error[:3], *line.error.details, line.next), []).append(line)
    for first, *others in alike.values():
        assert first.error
        subject = f'stash "{first.title}"' if first.stash else f"'{first.branch}'"
        subject += f" at {first.work_tree}" if first.work_tree else ""
        subject += f" and {counted(len(others), 'other line')}" if others else ""
        _print_trouble(first.error, f"{subject}: ")
        if first.next:
            ui.hint(f"{'or go' if first.error.hint else 'go'} on with: {first.next}")
    if receipt.error:
        _print_trouble(receipt.error, "")
    if receipt.unreadable:
        count = counted(len(receipt.unreadable), "session")
        hint = "let the store finish syncing, or delete them with 'git teleport rm'"
        message = f"there may be newer work, in {count} that cannot be read"
        ui.report(Failure("store_incomplete", message, hint=hint), "error")


def _print_trouble(trouble: "Trouble", subject: str) -> None:
    code, message, hint, details = trouble
    ui.report(Failure(code, subject + message, hint=hint, details=details), "error")
