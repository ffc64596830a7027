"""Where boot.py leads: to one of a Pod's containers, or to a client's `kubectl exec`."""

import fcntl
import gc
import os
import sys
from pathlib import Path

from git_teleport import disk
from git_teleport.runner.folder import Folder
from git_teleport.runner.mirror import HOME_VARIABLE
from git_teleport.runner.pod import layout
from git_teleport.runner.pod.folders import DeskFolder, PodFolder, RunnersFolder


def main() -> None:
    gc.set_threshold(100_000)
    image = os.environ.pop(layout.IMAGE_VARIABLE)
    jobs = _settle_in(Path(os.environ.pop(layout.DIRECTORY_VARIABLE)), image)
    match sys.argv[1:]:
        case ["job", patience, job_id]:
            from git_teleport.runner.pod import job

            sys.exit(job.main(RunnersFolder(_made(jobs / job_id)), image, float(patience)))
        case ["keeper", job_id, *seconds]:
            from git_teleport.runner.pod import keeper

            sys.exit(keeper.keep(PodFolder(_made(jobs / job_id)), *map(float, seconds)))
        case ["desk", seconds]:
            from git_teleport.runner.pod import keeper

            keeper.attend(float(seconds))
        case ["receive", job_id, size]:
            from git_teleport.runner.pod import parcel

            parcel.receive(Folder(_made(jobs / job_id)), int(size))
        case ["explain", job_id, status, reason, summary]:
            folder = Folder(jobs / job_id)
            ending = folder.ending()._replace(status=status, reason=reason or None, summary=summary)
            folder.finish(ending)
        case ["host", *beside]:
            from git_teleport.runner import host

            for job_id in beside:
                _made(jobs / job_id)
            with open(layout.CLIENTS, "ab") as presence:
                fcntl.flock(presence, fcntl.LOCK_SH)
                layout.CLIENTS.touch()
                host.main(PodFolder if beside else DeskFolder)


def _settle_in(directory: Path, image: str) -> Path:
    """The Pod's user is seldom one that the image knows. Returns where jobs' folders are."""
    if not os.access(os.environ.get("HOME", ""), os.W_OK):
        os.environ["HOME"] = str(disk.private_directory(directory / f"home-{image}"))
    os.environ.setdefault("SHELL", "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh")
    os.environ[HOME_VARIABLE] = str(directory / "checkouts")
    return directory / "jobs"


def _made(path: Path) -> Path:
    """Without a volume claim, by whichever of the Pod's processes comes first."""
    Folder(disk.private_directory(path)).streams.create()
    return path
