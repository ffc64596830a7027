"""Running a job's `setup`, if its checkout needs that."""

import os
import shlex
import time
from collections.abc import Callable, Mapping

from git_teleport.model.events import Input
from git_teleport.model.result import SETUP_FAILED, Result
from git_teleport.model.session import SessionContext
from git_teleport.model.status import Status
from git_teleport.runner import process
from git_teleport.runner.folder import Folder
from git_teleport.runner.mailbox import Mailbox
from git_teleport.runner.output import Stderr
from git_teleport.runner.setup_stamp import SetupStamp, fingerprint_of
from git_teleport.runner.task import Task
from git_teleport.runner.warm_checkout import Started


def set_up(
    folder: Folder,
    context: SessionContext,
    started: Started,
    stamp: SetupStamp,
    secrets: Mapping[str, str],
    environment: Callable[[], Mapping[str, str]],
    launch: process.Launch,
) -> Result | None:
    """Returns the job's ending, if it is to go no further."""
    checkout, snapshot = started.checkout, started.snapshot
    if not (setup := context.setup):
        stamp.expire_unless_for(checkout, snapshot.files_tree)
        return None
    fingerprint = fingerprint_of(setup, context, checkout, snapshot)
    if stamp.is_current(checkout, fingerprint):
        return None
    task = Task(SessionContext(command=setup.command), secrets, folder.streams)
    deadline = time.monotonic() + (setup.timeout or float("inf"))

    def write(chunk: bytes) -> None:
        if context.terminal:  # which is in raw mode, and would only move down a line
            chunk = chunk.replace(b"\n", b"\r\n")
        task.write(Stderr(chunk))  # so that a pipe gets only the command's output

    def say(text: str) -> None:
        write(os.fsencode(f"{text}\n"))

    def should_stop() -> str | None:
        if context.terminal and _has_ctrl_c(folder.controls):
            folder.cancel()
        if folder.is_cancelled:
            return Status.CANCELLED
        return Status.TIMED_OUT if time.monotonic() > deadline else None

    is_script = setup.command[:2] == ("sh", "-ec") and len(setup.command) > 2
    say(f"Setting up: {setup.command[2].strip() if is_script else shlex.join(setup.command)}")
    variables = {**environment(), "PWD": str(checkout.top)}
    invocation = process.Invocation(setup.command, checkout.top, variables, takes_input=False)
    no_controls = Mailbox(folder.path / "no-controls")  # the job's wait for its command
    with stamp.running(checkout, snapshot, say):
        try:
            ended = launch(invocation, write, no_controls, should_stop)
        except OSError as error:
            say(f"cannot run '{setup.command[0]}': {error.strerror}")
            ended = process.Exit(127 if isinstance(error, FileNotFoundError) else 126)
        last_words = task.conclude(Result()).summary
    task.conclude(Result())
    code, stopped_as, _ = ended
    if failed := ended.as_failed:
        return failed
    if stopped_as == Status.CANCELLED:
        return Result(Status.CANCELLED, code, "cancelled while it was being set up")
    if stopped_as:
        return Result(stopped_as, code, f"setup timed out after {setup.timeout:g} s", SETUP_FAILED)
    if code:
        summary = f"setup failed, so the command did not run: {last_words}"
        return Result(Status.FAILED, code, summary, SETUP_FAILED)
    stamp.succeeded(fingerprint, setup, checkout, snapshot.files_tree)
    return None


def _has_ctrl_c(controls: Mailbox) -> bool:
    """Among the keys that wait for the command."""
    waiting = map(controls.read, controls.names())
    return any(isinstance(each, Input) and "\x03" in each.text for each in waiting)
