"""The far end of an ssh connection. It prepares jobs' folders, starts runners, and relays them."""

import contextlib
import importlib
import os
import threading
from collections.abc import Mapping
from pathlib import Path

from git_teleport import __version__, disk
from git_teleport.errors import Failure
from git_teleport.jobs.detaching import detach
from git_teleport.jobs.order import REPOSITORY, parse_order
from git_teleport.model.result import LOST, Result
from git_teleport.model.session import SESSION_ID
from git_teleport.repo.git import Git
from git_teleport.runner import frames
from git_teleport.runner.folder import Folder, share
from git_teleport.runner.mirror import HOME_VARIABLE, Mirror
from git_teleport.runner.slurm.controller import Controller
from git_teleport.runner.slurm.submission import Submission
from git_teleport.shapes import Json


def serve() -> None:
    """Answer on standard input and output until the client goes."""
    line = frames.Frames(open(os.dup(0), "rb"), open(os.dup(1), "wb"))  # noqa: SIM115
    with contextlib.suppress(frames.Hangup), disk.scratch_directory(_home()) as staging:
        line.write(frames.GREETING)
        host = _Host(line, staging)
        with host.unconfirmed:
            while True:
                frame = line.receive()
                try:
                    host.handle(frame)
                except frames.Hangup:
                    break
                except OSError as error:
                    host.unconfirmed.close()
                    line.send("failure", code="os_error", message=f"on the host: {error}")
                except Failure as failure:
                    host.unconfirmed.close()
                    line.send("failure", **vars(failure))
    os._exit(0)  # a thread may still be reading


def _home() -> Path:
    return disk.data_home() / "hosted"


class _Host:
    def __init__(self, line: frames.Frames, staging: Path) -> None:
        self._line, self._staging = line, staging
        self._mirror = Mirror("none")
        self._home = _home()
        self._sbatch: list[str] | None = None  # its options, if this is a login node
        self.unconfirmed = contextlib.ExitStack()  # takes back a launch that fails half way

    def handle(self, frame: Json) -> None:
        match frame["kind"]:
            case "hello":
                self._greet(frame)
                if frame.get("repository") and self._sbatch is None:
                    # A job is coming, and the client is still packing it.
                    importlib.import_module("git_teleport.runner.run")
            case "file" if frame["name"] in ("seed", "history", "conversation"):
                with disk.replacing(self._staging / frame["name"], durable=False) as file:
                    self._line.copy(frame, file)
            case "history":
                self._mirror.take(self._staging / "history")
                self._line.send("done")
            case "keep":
                self._mirror.take(self._staging / "seed", with_files=True)
                self._line.send("done")
            case "start":
                self._start(self._prepare(frame["order"]), frame["variables"])
                self._line.send("done")
            case "launched":
                self.unconfirmed.pop_all()
                self._line.send("done")
            case "follow" if SESSION_ID.fullmatch(frame["id"]):
                self._relay(self._folder(frame["id"]), frame["offset"])
                raise frames.Hangup
            case _:
                raise Failure("version_mismatch", "the runner was asked something it cannot do")

    def _greet(self, frame: Json) -> None:
        version, problems, repository = "", [], frame.get("repository") or ""
        if slurm := frame.get("slurm"):
            self._sbatch = slurm["options"]
            if slurm["directory"]:
                shared = Path.home() / os.path.expandvars(os.path.expanduser(slurm["directory"]))
                self._home = shared / "jobs"
                os.environ[HOME_VARIABLE] = str(shared / "checkouts")
            if frame.get("checking"):
                disk.private_directory(self._home)
                problems = Controller.here().problems(slurm["options"], rehearse=not repository)
        with contextlib.suppress(Failure):
            version = Git().text("version")
        if REPOSITORY.fullmatch(repository):
            self._mirror = Mirror(repository)
        self._line.send(
            "hello",
            protocol=frames.PROTOCOL,
            version=__version__,
            git=version,
            tips=self._mirror.tips(),
            problems=[vars(problem) for problem in problems],
        )

    def _folder(self, job_id: str) -> Folder:
        return (Folder if self._sbatch is None else Submission)(self._home / job_id)

    def _prepare(self, document: object) -> Folder:
        order = parse_order(document)
        folder = self._folder(order.id)
        folder.prepare(order)
        for target in (folder.seed, folder.conversation):
            if (self._staging / target.name).exists():
                share(self._staging / target.name, target)
        return folder

    def _start(self, folder: Folder, variables: Mapping[str, str]) -> None:
        if isinstance(folder, Submission):
            self.unconfirmed.callback(folder.withdraw)
            folder.submit(self._sbatch or (), variables)
            return
        self.unconfirmed.callback(folder.forget)

        def work() -> None:
            from git_teleport.runner.run import run

            run(folder, variables)

        with disk.locked(folder.runner_lock):
            detach(work, folder.log)

    def _relay(self, folder: Folder, offset: int) -> None:
        if not folder.path.exists():
            self._line.send("result", result=Result(summary="the host has lost it", reason=LOST))
            return
        gone = threading.Event()
        listener = threading.Thread(target=self._listen, args=(folder, gone), daemon=True)
        listener.start()
        told: str | None = ""
        # Opened afresh, a file on NFS shows the last that another machine wrote.
        for goes_on in (folder.has_runner, lambda: False):
            for chunk in folder.tail(goes_on, offset):
                if gone.is_set():
                    return
                if (waiting := folder.waiting()) != told:
                    self._line.send("waiting", reason=(told := waiting))
                if chunk:
                    self._line.send("output", chunk)
                    offset += len(chunk)
        result = folder.ending()
        for name in frames.RESULT_FILES:
            if (folder.path / name).exists():
                self._line.send_file(name, folder.path / name)
        self._line.send("result", result=result)
        listener.join()

    def _listen(self, folder: Folder, gone: threading.Event) -> None:
        with contextlib.suppress(Failure):
            while (kind := self._line.receive()["kind"]) == "cancel":
                folder.cancel()
            if kind == "forget":  # the client has the result on its disk
                folder.forget()
        gone.set()
