"""This machine. A job runs in its own folder here, and borrows the caller's history."""

import contextlib
import fcntl
import os
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from git_teleport.environments.base import Abilities
from git_teleport.environments.channel import Channel, Report, Waiting
from git_teleport.environments.definition import IMAGE
from git_teleport.environments.hosted import LINK, SLOTS, HostedEnvironment
from git_teleport.environments.link import HostLink
from git_teleport.environments.shell import Here
from git_teleport.model.events import Control
from git_teleport.model.sections import Placement
from git_teleport.repo.checkout import Checkout
from git_teleport.runner.folder import Folder, jobs_home, share
from git_teleport.runner.frames import Beside

if TYPE_CHECKING:
    from git_teleport.environments.batch import Batch, Cargo
    from git_teleport.runner.job_files import Piece


class LocalEnvironment(HostedEnvironment):
    abilities = Abilities(is_configured=False, is_remote=False)
    settings = (LINK, SLOTS, IMAGE)
    shell = Here()

    @property
    def placement(self) -> Placement:
        return super().placement._replace(host=os.uname().nodename)

    def begin(self, checkout: Checkout, *, dry_run: bool) -> None:
        beside = Beside(str(jobs_home()), str(checkout.top), str(checkout.git_dir))
        self.greeting = self.greeting._replace(beside=beside)
        super().begin(checkout, dry_run=dry_run)

    def pack(self, batch: "Batch") -> "Cargo":
        from git_teleport.environments.batch import Cargo
        from git_teleport.seed.assemble import Thinness
        from git_teleport.seed.create import Ladder

        batch = batch._replace(ladder=Ladder(("head",), None))
        commits, submodules = batch.captured.snapshot.commits, self._thin_submodules(batch)
        work = batch.work(Thinness(since=tuple(commits), submodules=submodules))
        return Cargo(work, leans_on_host=bool(submodules))

    def submit(self, batch: "Batch", cargo: "Cargo") -> int:
        sent = super().submit(batch, cargo)
        self._connected.last_answer()  # the launch is about to write to the same folders
        return sent

    def connect(self, job_id: str, *, interactive: bool, inherited: Sequence[int] = ()) -> Channel:
        return _FolderChannel(Folder(jobs_home() / job_id))

    def files(self, job_id: str, path: bytes, *, earlier: bool) -> Iterator["Piece"]:
        from git_teleport.runner.job_files import pieces

        return pieces(Folder(jobs_home() / job_id), path, earlier=earlier)

    def enter(self, job_id: str, *, interactive: bool) -> HostLink:
        self.greeting = self.greeting._replace(beside=Beside(str(jobs_home()), "", ""))
        return super().enter(job_id, interactive=interactive)

    def _send_files(self, batch: "Batch", cargo: "Cargo") -> int:
        for folder in (Folder(jobs_home() / spec.id) for spec in batch.specs):
            share(cargo.work.path, folder.seed)
            if batch.conversation:
                share(batch.conversation, folder.conversation)
        return 0


class _FolderChannel(Channel):
    """The runner writes the very files that a follower would."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def receive(self, offset: int) -> Iterator[Report]:
        with contextlib.suppress(FileNotFoundError), open(self._folder.runner_lock, "rb") as lock:
            told = None
            while (why := self._folder.waiting()) is not None and self._folder.has_runner():
                if why != told:
                    yield Waiting(told := why)
                time.sleep(0.1)
            if self._folder.has_runner():
                yield Waiting(None)
            fcntl.flock(lock, fcntl.LOCK_SH)
        yield self._folder.ending()

    def send(self, control: Control, name: str, delivered: Callable[[str], None]) -> None:
        self._folder.deliver(self._folder.controls, control, name)
        delivered(name)

    def cancel(self) -> None:
        self._folder.cancel()
