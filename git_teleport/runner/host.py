"""The far end of a connection. It prepares jobs' folders, starts their runners, and relays them."""

import contextlib
import functools
import importlib
import os
import select
import time
from collections.abc import Mapping
from pathlib import Path

from git_teleport import __version__, disk, shapes
from git_teleport.errors import Failure
from git_teleport.model.job import CHECKOUT_KEY
from git_teleport.model.result import Result
from git_teleport.model.sections import FileRequest
from git_teleport.model.session import FILE_ID, SESSION_ID
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import Git
from git_teleport.runner import chain, frames, interpreter
from git_teleport.runner.daemon import detach
from git_teleport.runner.folder import Folder, parse_spec, share
from git_teleport.runner.mirror import HOME_VARIABLE, Mirror
from git_teleport.runner.provisions import host_path
from git_teleport.runner.relay import Relay
from git_teleport.runner.slurm.controller import Controller
from git_teleport.runner.slurm.submission import Submission
from git_teleport.shapes import Json

_LOGS_LAST = 14 * 86400  # after a result is collected, for the user's other machines


def main(kind: type[Folder] = Folder) -> None:
    """Answer on standard input and output until the client goes.

    A client does not wait for each answer, so nothing that follows a failure is obeyed.
    The runners of any other `kind` of folder are not ours to start.
    """
    line = frames.Frames(open(os.dup(0), "rb"), open(os.dup(1), "wb"))  # noqa: SIM115
    with contextlib.suppress(frames.Hangup), disk.scratch_directory(_usual_home()) as staging:
        line.write(frames.GREETING)
        try:
            with contextlib.closing(_Host(line, staging, kind)) as host:
                while True:
                    host.handle(line.receive())
        except frames.Hangup:
            raise
        except OSError as error:
            line.send("failure", code="os_error", message=f"on the host: {error}")
        except Failure as failure:
            line.send("failure", **vars(failure))
        line.drain()
    os._exit(0)  # a thread may still be reading


def _usual_home() -> Path:
    return disk.data_home() / "hosted"


class _Host:
    def __init__(self, line: frames.Frames, staging: Path, kind: type[Folder]) -> None:
        self._line, self._staging, self._kind = line, staging, kind
        self._greeting = frames.Greeting()
        self._mirror = Mirror("none")
        self._lender: Checkout | None = None
        self._home = _usual_home()
        self._held: list[tuple[Folder, Mapping[str, str]]] = []

    def handle(self, frame: Json) -> None:
        match frame["kind"]:
            case "hello":
                self._greet(shapes.from_json(frames.Greeting, frame))
                return
            case "file" if frame["name"] in ("seed", "history", "outline", "conversation"):
                with disk.replacing(self._staging / frame["name"], durable=False) as file:
                    file.writelines(self._line.payload(frame))
                return
            case "file" if FILE_ID.fullmatch(frame["name"]):
                self._mirror.kept.add(frame["name"], self._line.payload(frame))
                return
            case "history":
                try:
                    self._mirror.take(self._staging / "history")
                except Failure as failure:  # the client may have a thicker one
                    self._line.send("done", problem=vars(failure))
                    return
            case "keep":
                self._mirror.take(self._staging / "seed", with_files=True)
            case "after" if SESSION_ID.fullmatch(frame["id"]):
                chain.check(self._folder(frame["id"]))
            case "sbatch":
                self._greeting = self._greeting._replace(sbatch=tuple(frame["options"]))
                for problem in self._slurm_problems():
                    raise problem
            case "submit":
                self._submit(frame["spec"], frame["variables"], frame.get("bases"))
            case "release":
                self._release()
            case "enter" if SESSION_ID.fullmatch(frame["id"]):
                self._line.send("done")
                self._enter(self._folder(frame["id"]))
                raise frames.Hangup
            case "follow" if SESSION_ID.fullmatch(frame["id"]):
                offer = frame.get("history") and frames.parsed(
                    frames.HistoryOffer, frame["history"]
                )
                Relay(self._line, self._folder(frame["id"]), offer).run(frame["offset"])
                self._prune()
                raise frames.Hangup
            case _:
                raise Failure("version_mismatch", "the runner was asked something it cannot do")
        self._line.send("done")

    def close(self) -> None:
        """Take back a launch that was never released."""
        while self._held:
            self._held.pop()[0].withdraw()

    def _greet(self, greeting: frames.Greeting) -> None:
        provisions = greeting.provisions.on_this_host()
        self._greeting, version, problems = greeting._replace(provisions=provisions), "", []
        if greeting.directory:
            shared = host_path(greeting.directory)
            self._home = shared / "jobs"
            os.environ[HOME_VARIABLE] = str(shared / "checkouts")
        if greeting.beside and greeting.purpose == "follow":
            self._home = Path(greeting.beside.jobs)
        if greeting.purpose != "follow":
            if greeting.directory:
                disk.private_directory(self._home)
            # A cluster's data may be on its nodes alone.
            problems = provisions.problems() if greeting.sbatch is None else self._slurm_problems()
            with contextlib.suppress(Failure):
                version = Git().text("version")
        if greeting.purpose == "check" and greeting.needs_engine:
            from git_teleport.runner.container.engine import Engine

            problems += Engine.problems()
        has_job = bool(SESSION_ID.fullmatch(job := greeting.job) and (self._home / job).exists())
        if CHECKOUT_KEY.fullmatch(greeting.checkout_key):
            self._mirror = Mirror(greeting.checkout_key)
        self._line.send(
            "hello",
            protocol=frames.PROTOCOL,
            version=__version__,
            git=version,
            tips=self._mirror.tips(),
            shallow=sorted(self._mirror.shallow_commits()),
            kept=self._mirror.kept.names(),
            has_job=has_job,
            problems=[vars(problem) for problem in problems],
        )
        if has_job and greeting.files:
            from git_teleport.runner import job_files

            job_files.send(self._line, self._folder(job), FileRequest(job, *greeting.files))
        if greeting.purpose == "launch" and greeting.sbatch is None:
            # While the client is packing, and once for all of its runners.
            importlib.import_module("git_teleport.runner.run")
            from git_teleport.repo.engine import has_libgit2

            if has_libgit2():
                importlib.import_module("git_teleport.repo.libgit2")
        if beside := greeting.beside:
            self._home = Path(beside.jobs)
        if beside and greeting.purpose == "launch":
            self._lender = Checkout.located(Path(beside.top), Path(beside.git_dir))

    def _slurm_problems(self) -> list[Failure]:
        rehearse = self._greeting.purpose == "check"
        return Controller.here().problems(self._greeting.sbatch or (), rehearse=rehearse)

    def _folder(self, job_id: str) -> Folder:
        return (self._kind if self._greeting.sbatch is None else Submission)(self._home / job_id)

    def _submit(self, document: object, variables: Mapping[str, str], bases: object) -> None:
        spec = parse_spec(document)
        spec.check(has_seed=True)
        folder = self._folder(spec.id)
        self._held.append((folder, variables))
        folder.prepare(spec)
        folder.provide(self._greeting.provisions)
        if bases:
            folder.note_submodule_bases(frames.parsed(dict[str, str], bases))
        if after := spec.context.after:
            chain.reserve(folder.sibling(after), folder)
        for target in (folder.seed, folder.outline, folder.conversation):
            if (self._staging / target.name).exists():
                share(self._staging / target.name, target)
        if isinstance(folder, Submission):
            folder.submit(self._greeting.sbatch or (), variables)

    def _release(self) -> None:
        held, self._held = self._held, []
        for folder, variables in held:
            # From here on a job fails by itself, and says so to whoever follows it.
            try:
                if isinstance(folder, Submission):
                    folder.release()
                elif self._kind is Folder:
                    from git_teleport.runner.run import run

                    detach(folder, functools.partial(run, folder, variables, self._lender))
            except OSError as error:
                folder.finish(Result.of_failure(Failure.of(error)))

    def _enter(self, folder: Folder) -> None:
        from git_teleport.runner import guest

        disk.remove(self._staging)  # a client may end a guest by killing us
        while folder.waiting() is not None and folder.has_runner():
            if select.select([0], [], [], 0.2)[0]:  # its client has gone
                return
        if isinstance(folder, Submission) and not folder.result() and folder.has_runner():
            folder.run_on_node(interpreter.command("runner.guest", isolated=True))
        else:
            guest.serve(self._line, folder)

    def _prune(self) -> None:
        """A result that nobody has collected may be the only copy, and stays."""
        for collected in self._home.glob("*/collected"):
            with contextlib.suppress(OSError):
                if time.time() - collected.stat().st_mtime > _LOGS_LAST:
                    disk.remove(collected.parent)
