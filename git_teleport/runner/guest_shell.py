"""A shell in a job's checkout, from the far end."""

import contextlib
import os
import pwd
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from git_teleport import disk, shapes
from git_teleport.errors import Failure
from git_teleport.model.events import Control, parse_event
from git_teleport.model.session import Screen
from git_teleport.repo.checkout import Checkout, shallow_in
from git_teleport.runner import links, process, tenancy
from git_teleport.runner.container import container, occupation
from git_teleport.runner.container.wariness import wary
from git_teleport.runner.folder import Folder
from git_teleport.runner.frames import Frames
from git_teleport.runner.history_gate import NO_HISTORY, as_it_will_be
from git_teleport.runner.mailbox import Mailbox
from git_teleport.runner.mirror import Mirror
from git_teleport.runner.output import Stderr
from git_teleport.runner.rescue import Rescue
from git_teleport.runner.run import job_environment
from git_teleport.runner.warm_checkout import WarmCheckout
from git_teleport.shapes import Json

_IN_ANY_IMAGE = ["/bin/sh", "-c", "command -v bash >/dev/null && exec bash; exec /bin/sh"]


def run_shell(line: Frames, folder: Folder, request: Json) -> None:
    spec, screen = folder.spec(), None
    if request["terminal"]:
        screen = shapes.from_json(Screen, request["terminal"])
    usual = [os.environ.get("SHELL") or pwd.getpwuid(os.getuid()).pw_shell]
    command = request["command"] or (_IN_ANY_IMAGE if spec.context.image else usual)
    gone = threading.Event()

    def write(chunk: bytes) -> None:
        if chunk and not gone.is_set():
            with contextlib.suppress(Failure):
                line.send("output", chunk, is_stderr=isinstance(chunk, Stderr))

    with _Lodging(folder) as lodging, disk.scratch_directory(folder.path) as scratch:
        if not (directory := lodging.top / spec.context.directory).is_dir():
            directory = lodging.top
        warm = WarmCheckout(lodging.root, spec)
        environment = job_environment(folder, spec, spec.session.work.head, warm, {})
        line.send("opened", host=os.uname().nodename, directory=str(directory))
        controls = Mailbox(scratch / "controls")
        threading.Thread(target=_listen, args=(line, controls, gone), daemon=True).start()
        invocation = process.Invocation(
            command, directory, environment | {"PWD": str(directory)}, True, screen, grace=1
        )
        ended = lodging.launch(
            invocation, write, controls, lambda: "gone" if gone.is_set() else lodging.keep()
        )
        if ended.failure:
            raise ended.failure
        lodging.note_missing_history()
    line.send("exit", code=ended.code, notes=lodging.notes)


def _listen(line: Frames, controls: Mailbox, gone: threading.Event) -> None:
    with contextlib.suppress(Failure, OSError):
        while True:
            if isinstance(control := parse_event(line.receive()["event"]), Control):
                controls.put(control)
    gone.set()


class _Lodging(contextlib.ExitStack):
    """Once the job has ended, this keeps its checkout from the next, which would wipe it."""

    def __init__(self, folder: Folder) -> None:
        super().__init__()
        while not (found := tenancy.tenancy_of(folder)) and folder.has_runner():
            time.sleep(0.05)
        if not found:
            message = f"no checkout of job {folder.id} is on record"
            raise Failure("no_checkout", message, hint=_other_ways(folder))
        self._folder, self.root, self._is_held = folder, Path(found.root), False
        self.notes: list[str] = []
        self.launch: process.Launch = process.execute
        if (image := folder.spec().context.image) and self._joins_container():
            return
        self.top = self._present_top()
        if image:
            self.enter_context(wary(self.root))
            if not (ready := container.pulled(image, folder, lambda _: None)):
                raise Failure("image_missing", f"the image '{image}' is gone", hint="pull it again")
            targets = filter(os.path.exists, folder.provisions().links.values())
            inside = container.Container(ready, folder.spec(), self.root, self.top, [*targets])
            self.launch = inside.execute
        if self.top != Path(found.top):  # it was rescued, and no job will touch it
            self._is_held = True
            self.enter_context(self._with_late_history())
        elif folder.result() or image:
            self._hold()

    def _joins_container(self) -> bool:
        """While the job runs, a shell goes into its container, and ends with that."""
        while self._folder.has_runner() and not self._folder.result():
            if running := container.running_for(self.root, self._folder.id):
                self.top, self._is_held = self._present_top(), True
                self.launch = lambda invocation, *rest: process.execute(
                    container.beside(self.root, running, invocation), *rest
                )
                return True
            time.sleep(0.05)
        return False

    def keep(self) -> str | None:
        """Why the shell must end, if it must."""
        try:
            if not self._is_held and self._folder.result():
                self._hold()
        except Failure as failure:
            self.notes.append(failure.message)
            return failure.code
        return None

    def note_missing_history(self) -> None:
        """Git waits for it only at the gate, which does not outlast the job's command."""
        spec, is_late = self._folder.spec(), self._folder.late_refs() is not None
        is_missing = is_late and spec.session.work.head not in Mirror(spec.checkout_key).tips()
        if is_missing and NO_HISTORY not in self.notes:
            self.notes.append(NO_HISTORY)

    def _present_top(self) -> Path:
        found = tenancy.tenancy_of(folder := self._folder)
        top = found and found.present_top(folder.id)
        if not (found and top) or (found.ended and top == Path(found.top)):
            raise tenancy.reused(folder.id, found, _other_ways(folder))
        return top

    def _hold(self) -> None:
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(_claimed(self.root))
            except (BlockingIOError, FileNotFoundError):
                self._present_top()
                # After a fault its runner may never have freed it. Two containers cannot share it.
                if not self._folder.ending().reason or self._folder.spec().context.image:
                    message = f"the checkout of job {self._folder.id} is in use"
                    raise Failure("checkout_busy", message, hint="leave its other shell") from None
            self._present_top()
            occupation.end(self.root)
            stack.enter_context(self._as_the_job_left_it())
            stack.enter_context(self._with_late_history())
            with contextlib.suppress(Failure):  # a cluster's data may be on its nodes alone
                rescue = Rescue.of_job(self.root.parent, self._folder.id)
                stack.enter_context(
                    links.placed(Checkout.at(self.top), self._folder.provisions(), rescue)
                )
            self.push(stack.pop_all())
        self._is_held = True

    def _with_late_history(self) -> contextlib.ExitStack:
        """For a job that ended before that came. There is no gate, since it may never come."""
        spec, git_dir = self._folder.spec(), self.top / ".git"
        if self._folder.late_refs() is None or spec.session.work.head not in shallow_in(git_dir):
            return contextlib.ExitStack()
        self.note_missing_history()
        return as_it_will_be(self._folder, git_dir)

    @contextlib.contextmanager
    def _as_the_job_left_it(self) -> Iterator[None]:
        """A checkout that is marked busy is rescued whole by the next job."""
        if (busy := self.root / "busy").exists():
            yield
            return
        checkout, tip = Checkout.at(self.top), self._folder.ending().tip
        busy.write_text(self._folder.id)
        if tip:
            _restore_new_files(checkout, tip)
        before = _stamp(checkout)
        try:
            yield
        finally:
            is_readable = self.top.exists() and not occupation.Occupation.of(self.root)
            if is_readable and _stamp(checkout) == before:
                checkout.git.run("clean", "-ffdq")
                busy.unlink()
            else:
                self.notes.append(
                    f"what you changed is on no branch; 'git teleport shell {self._folder.id}' "
                    "returns to it"
                )


@contextlib.contextmanager
def _claimed(root: Path) -> Iterator[None]:
    """As a runner would, on a cluster or off one."""
    if not root.name.startswith("slurm-"):
        with disk.locked(root / "lock", wait=False):
            yield
        return
    (root / "free").rename(root / "taken")
    try:
        yield
    finally:
        (root / "free").touch()


def _restore_new_files(checkout: Checkout, tip: str) -> None:
    """Those that the job left untracked were cleared away when it ended."""
    with contextlib.suppress(Failure):
        listing = checkout.git.run("ls-tree", "-rz", "--name-only", tip).split(b"\0")[:-1]
        tracked = set(checkout.git.run("ls-files", "-z").split(b"\0"))
        gone = (p for p in listing if p not in tracked and not os.path.lexists(checkout.path(p)))
        if paths := b"".join(b":(literal)%s\0" % path for path in gone):
            from_input = ("--pathspec-from-file=-", "--pathspec-file-nul")
            checkout.git.run("restore", f"--source={tip}", *from_input, stdin=paths)


def _stamp(checkout: Checkout) -> object:
    """It changes with whatever the next job would undo."""
    git = checkout.git
    paths = git.run("ls-files", "-zmo", "--exclude-standard").split(b"\0")[:-1]
    times = [os.path.lexists(p) and os.lstat(p).st_ctime_ns for p in map(checkout.path, paths)]
    status = git.run("status", "--porcelain=v2", "--branch")
    return paths, times, status, git.run("for-each-ref")


def _other_ways(folder: Folder) -> str:
    return f"use 'git teleport resume {folder.id}' for its files, or run it again"
