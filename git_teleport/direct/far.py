"""The host's side of one command. It has git and Python's standard library, and nothing else."""

import contextlib
import os
from pathlib import Path
from typing import IO

from git_teleport import caller, shapes
from git_teleport.direct.errand import Errand, Holdings, Remarks
from git_teleport.errors import Failure, NotFound
from git_teleport.progress import silent
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import Git, unlocated_environment
from git_teleport.runner.frames import Frames, Hangup
from git_teleport.runner.git_version import git_problems


def main(reader: IO[bytes], writer: IO[bytes], request: object) -> None:
    line = Frames(reader, writer)
    with contextlib.suppress(Hangup):
        try:
            _carry_out(line, shapes.from_json(Errand, request))
        except Hangup:
            raise
        except (Failure, OSError) as error:
            line.send_failure(Failure.of(error))
        except Exception as error:
            message = f"unexpected {type(error).__name__}: {error}"
            line.send_failure(
                Failure("internal", message, hint="this is a bug, so please report it")
            )
    os._exit(0)  # the client is waiting, and there is nothing left to write


def _carry_out(line: Frames, errand: Errand) -> None:
    for problem in git_problems(Git().text("version"), "it"):
        raise problem
    directory = (caller.home() / caller.expand_user(errand.directory)).resolve()
    checkout = Checkout.rooted_at(directory)
    if errand.verb == "take":
        return _take(line, errand, directory, checkout)
    if not checkout:
        hint = "name the top of its work tree, as HOST:DIR"
        raise NotFound(f"there is no checkout at '{directory}'", hint=hint)
    with caller.acting_in(checkout.top, unlocated_environment()):
        return (_give if errand.verb == "give" else _undo)(line, errand, checkout)


def _take(line: Frames, errand: Errand, directory: Path, checkout: Checkout | None) -> None:
    from git_teleport.direct.holdings import holdings_of

    holdings = holdings_of(checkout) if checkout else Holdings()
    line.send("holdings", content=holdings)
    # Only now, while the client is packing.
    from git_teleport.direct.taker import reply_of, take_offer
    from git_teleport.session.resume import ResumeOptions

    way, allow_conflicts, force, dry_run = errand.take
    options = ResumeOptions(None, way, allow_conflicts, dry_run=dry_run)
    if not checkout:
        options = ResumeOptions(directory, dry_run=dry_run)
    receipt = take_offer(line, line.receive, checkout, holdings, options, force=force)
    line.send("taken", content=reply_of(receipt))


def _give(line: Frames, errand: Errand, checkout: Checkout) -> None:
    from git_teleport.session.snapshot import CaptureOptions, take_snapshot

    options, warnings = errand.give, list[str]()
    wishes = CaptureOptions(options.untracked, options.include, options.exclude)
    captured = take_snapshot(checkout, wishes, None, warn=warnings.append)
    from git_teleport.direct.giver import give

    given = give(line, captured, errand.holdings, options, silent)
    line.send("noted", content=Remarks(warnings, given.notes))


def _undo(line: Frames, errand: Errand, checkout: Checkout) -> None:
    from git_teleport.session.undo import drop_undo_point, undo_arrival, undo_points

    if errand.verb == "list":
        return line.send("list", content=undo_points(checkout))
    act = undo_arrival if errand.verb == "undo" else drop_undo_point
    return line.send(errand.verb, content=act(checkout, errand.number, dry_run=errand.take.dry_run))
