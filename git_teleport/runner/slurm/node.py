"""The runner on a compute node, where no lock that another node holds can be trusted."""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from git_teleport import disk
from git_teleport.model.course import Course
from git_teleport.model.job import JobSpec
from git_teleport.runner import chain
from git_teleport.runner.folder import Folder
from git_teleport.runner.mirror import checkouts_home
from git_teleport.runner.run import run
from git_teleport.runner.slurm import warning
from git_teleport.runner.warm_checkout import WarmCheckout

_LONGEST_HOLD = 600


def main() -> None:
    """Exits as the job did, so that Slurm's own records are right."""
    folder = Folder(Path(sys.argv[1]))
    signal.signal(signal.SIGTERM, lambda *_: folder.cancel())
    warning.pass_on(folder.controls)
    deadline = time.monotonic() + _LONGEST_HOLD
    while (folder.path / "held").exists() and not folder.is_cancelled:
        if time.monotonic() > deadline:
            sys.exit("the launch of this job was never completed")
        time.sleep(0.1)
    try:
        (folder.path / "started").mkdir()
    except (FileExistsError, FileNotFoundError) as error:  # an operator can requeue any job
        sys.exit(f"the job has run already, or this node cannot see it: {error}")
    folder.note_course(Course(slurm_id=os.environ.get("SLURM_JOB_ID")))
    run(folder, folder.take_variables(), claim_checkout=_claimed)
    sys.exit(folder.ending().exit_status)


@contextlib.contextmanager
def _claimed(folder: Folder, spec: JobSpec) -> Iterator[WarmCheckout]:
    """A runner that is killed never frees its checkout, so what it wrote there is kept."""
    home = checkouts_home() / spec.checkout_key
    inherited = chain.inherited_root(folder, spec, None)
    for free in [inherited / "free"] if inherited else sorted(home.glob("slurm-*/free")):
        with contextlib.suppress(FileNotFoundError):
            if inherited or not chain.is_reserved(free.parent):
                free.rename(free.with_name("taken"))  # which only one node can do
                root = free.parent
                break
    else:
        root = disk.private_directory(home / f"slurm-{spec.id}")
    warm = WarmCheckout(root.resolve(), spec)
    disk.write_file(folder.path / "checkout", os.fsencode(warm.top), durable=False)
    try:
        yield warm
    finally:
        (root / "free").touch()
