"""Putting work that has left or arrived into words."""

import os
import shlex
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from git_teleport.cli import ui
from git_teleport.units import counted, format_age, format_size

if TYPE_CHECKING:
    from git_teleport.model.memo import PlacedMemo
    from git_teleport.session.receipts import (
        DeliveryReceipt,
        Receipt,
        RestoreReceipt,
        ResumeReceipt,
        SendReceipt,
        UndoReceipt,
    )

_CONVERSATION = {
    "new": "is here",
    "extended": "now has the turns from the other side",
    "kept": "here already had all of it",
    "both": "went on in both places, so the arriving one has a new id",
}


def print_sent(sent: "SendReceipt", *, name_store: bool) -> None:
    if sent.already_sent and sent.id:
        ui.receipt("Already sent as ", ui.Styled(sent.id, "yellow"), f' "{sent.title}"')
        print_contents(sent)
        return
    opening = ["Sent ", ui.Styled(sent.id, "yellow")] if sent.id else ["Would send"]
    ui.receipt(*opening, f' "{sent.title}" from {sent.position} ({format_size(sent.size_bytes)})')
    print_contents(sent)
    for label in sent.recipients:
        ui.receipt(f"  for {label}")
    if not sent.id:
        return
    if sent.command:
        ui.receipt(f"They resume it with: {shlex.join(sent.command)}")
        return
    if sent.session_url:
        ui.receipt(f"  {sent.session_url}")
    flag = f" --store {shlex.quote(sent.store)}" if name_store else ""
    ui.receipt(f"Resume with: git teleport resume {sent.id}{flag}")
    if sent.this_machine_only:
        say_store_is_local()


def print_delivered(sent: "DeliveryReceipt") -> None:
    place, subject = shlex.quote(sent.to), f'"{sent.title}" on {sent.position}'
    if sent.state == "unsent":
        ui.receipt(f"Nothing newer to send; the work in {sent.to} continues this")
        for note in sent.notes:
            ui.receipt(f"  {note}")
        ui.receipt(f"Bring it here with: git teleport resume --from {place}")
    elif not sent.changed:
        ui.receipt(f"Already up to date with {subject} in {sent.to}")
    else:
        done, rehearsed = ("Merged", "Would merge") if sent.merged else ("Sent", "Would send")
        size = format_size(sent.uploaded_bytes)
        ui.receipt(f"{done if sent.id else rehearsed} {subject} into {sent.to} ({size})")
        print_contents(sent)
        for path in sent.conflicts:
            ui.receipt(f"  conflict: {path}")
        if sent.id and sent.merged:
            ui.receipt(f"Bring the result here with: git teleport resume --from {place}")
        if sent.id and sent.undoable:
            ui.receipt(f"Take it back with: git teleport undo --on {place}")
    if talk := sent.transcript:
        ui.receipt(f"Sent the {talk.agent} conversation too")
        ui.receipt(f"Continue it in that checkout with: {shlex.join(talk.command)}")


def say_store_is_local() -> None:
    if not (ui.output.quiet or ui.output.json):
        ui.hint("this store is on this machine only; 'git teleport setup' chooses a shared one")


def print_contents(receipt: "Receipt") -> None:
    """Of work that is leaving."""
    lines = [receipt.summary, *receipt.notes]
    if receipt.scope == "squashed":
        lines.append("history is squashed: older commits stay behind")
    for line in [*lines, *left_behind_lines(receipt.directory, receipt.left_behind)]:
        ui.receipt(f"  {line}")


def left_behind_lines(top: str | Path, left_behind: Iterable[tuple[str | bytes, str]]) -> list[str]:
    from git_teleport.seed.capture import selection

    lines = []
    # Those that the user asked to leave come last, so that they cannot crowd out a surprise.
    asked = (selection.EXCLUDED, selection.UNTRACKED)
    left = sorted(left_behind, key=lambda each: each[1] in asked)
    for path, reason in left if ui.output.verbose else left[: ui.MOST_DETAILS]:
        shown = os.path.relpath(os.path.join(top, os.fsdecode(path)))
        if reason in (
            selection.CREDENTIAL,
            selection.HIDDEN_EDIT,
            selection.IGNORED,
            selection.PRIVATE,
        ):
            reason += f"; add --include {shlex.quote(shown)} to send it"
        lines.append(f"left behind: {shown} ({reason})")
    if len(lines) < len(left):
        lines.append(f"and {len(left) - len(lines)} more left behind; -v lists them")
    return lines


def print_resumed(resumed: "ResumeReceipt", *, dry_run: bool, is_direct: bool = False) -> None:
    subject = f'{resumed.id} "{resumed.title}"'
    if resumed.state == "unsent" and is_direct:
        ui.receipt(f"Nothing newer to resume; the work on {resumed.position} here continues it")
    elif resumed.state and resumed.notes:
        ui.receipt(f"There is no newer work for {resumed.position}, but for ignored files:")
    elif resumed.state == "unsent":
        ui.receipt(f"Nothing newer to resume; the work on {resumed.position} has yet to be sent")
    elif resumed.state == "closed":
        ui.receipt(f"Nothing newer to resume; the work on {resumed.position} was merged or deleted")
    elif resumed.state and not resumed.id:
        ui.receipt("Nothing newer to resume")
    else:
        notes = [f"conflict: {path}" for path in resumed.conflicts]
        if resumed.created_at and not is_direct:
            seconds = time.time() - datetime.fromisoformat(resumed.created_at).timestamp()
            origin = f"from {resumed.host or 'an unknown machine'}"
            origin += f', in the name of "{resumed.sender}"' if resumed.sender else ""
            notes.insert(0, f"sent {format_age(seconds)} {origin}")
        if branch := resumed.parked:
            back = f"git teleport resume {shlex.quote(branch)}"
            notes.append(f"parked the edits on {branch}; '{back}' brings them back")
        print_arrival(
            resumed, "merge" if resumed.merged else "resume", subject, notes, dry_run=dry_run
        )
    if resumed.sender is not None and not dry_run:
        ui.receipt(f"Send work back with: git teleport send --for {resumed.id}")
    if not resumed.changed:  # carried files may be news all the same
        for note in resumed.notes:
            ui.receipt(f"  {note}")
    for command in resumed.news[: ui.MOST_DETAILS]:
        ui.receipt(f"There is other new work: {command}")
    if more := len(resumed.news[ui.MOST_DETAILS :]):
        ui.receipt(f"There is new work on {counted(more, 'more line')}: git teleport status")
    if conversation := resumed.transcript:
        ui.receipt(f"The {conversation.agent} conversation {_CONVERSATION[conversation.outcome]}")
        print_memos(conversation.memory)
        ui.receipt(f"Continue it with: {shlex.join(conversation.command)}")


def print_memos(placed: Sequence["PlacedMemo"]) -> None:
    written = [each for each in placed if each.outcome in ("new", "updated", "merged")]
    for folder, count in Counter(os.path.dirname(each.path) for each in written).items():
        ui.receipt(f"  wrote {counted(count, 'file')} in {folder}")
    for each in placed:
        if each.outcome == "conflict":
            ui.receipt(f"  kept {each.name}, which changed here too; the other is {each.path}")
    aside = Counter(os.path.dirname(each.path) for each in placed if each.outcome == "aside")
    for folder, count in aside.items():
        ui.receipt(f"  set {counted(count, 'file')} aside in {folder}; the agent loads none there")


def print_arrival(
    arrived: "RestoreReceipt", verb: str, subject: str, notes: Iterable[str] = (), *, dry_run: bool
) -> None:
    """`verb` is in the present tense, and ends in "e"."""
    directory = _way_to(arrived.directory)
    place = f"on {arrived.position}" + (f" in {directory}" if directory else "")
    if not arrived.changed:
        ui.receipt(f"Already up to date with {subject} {place}")
        return
    ui.receipt(f"Would {verb}" if dry_run else f"{verb.capitalize()}d", f" {subject} {place}")
    ui.receipt(f"  {arrived.summary}")
    if arrived.squashed:
        ui.receipt("  history is squashed: older commits stayed behind")
    for note in [*notes, *arrived.notes]:
        ui.receipt(f"  {note}")
    for path, reason in arrived.left_behind[: ui.MOST_DETAILS]:
        ui.receipt(f"  stayed on the sender: {path} ({reason})")
    if dry_run:
        return
    if directory:
        ui.receipt(f"Go there with: cd {shlex.quote(directory)}")
    elif arrived.undoable:
        ui.receipt("Take it back with: git teleport undo")


def print_undone(undone: "UndoReceipt", *, on: str | None = None, dry_run: bool) -> None:
    *others, last = undone.lines or [undone.branch]
    subject = f"{', '.join(others)} and {last} as they were" if others else f"{last} as it was"
    ui.receipt(
        f"{'Would put' if dry_run else 'Put'} back {subject} ",
        f"before the {undone.undone}",
        f" ({counted(undone.files, 'file')})" if undone.files or not undone.lines else "",
    )
    for note in undone.notes:
        ui.receipt(f"  {note}")
    if not dry_run:
        there = f" --on {shlex.quote(on)}" if on else ""
        ui.receipt(f"Take this back with: git teleport undo{there}")


def _way_to(directory: str) -> str:
    """Empty if we are in it."""
    try:
        return "" if Path.cwd().is_relative_to(directory) else os.path.relpath(directory)
    except FileNotFoundError:  # the arrival removed the folder that we were run in
        return ""
