"""The runner on a compute node, where no lock that another node holds can be trusted."""

import contextlib
import os
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

from git_teleport import disk
from git_teleport.jobs.order import Order
from git_teleport.runner.folder import Folder
from git_teleport.runner.mirror import checkouts_home
from git_teleport.runner.run import run
from git_teleport.runner.warm_checkout import Workplace


def main(path: str) -> None:
    """Exits as the job did, so that Slurm's own records are right."""
    folder = Folder(Path(path))
    signal.signal(signal.SIGTERM, lambda *_: folder.cancel())
    try:
        (folder.path / "started").mkdir()
    except (FileExistsError, FileNotFoundError) as error:  # an operator can requeue any job
        sys.exit(f"the job has run already, or this node cannot see it: {error}")
    run(folder, folder.take_variables(), workplaces=lambda order: _claimed(folder, order))
    sys.exit(folder.ending().exit_status)


@contextlib.contextmanager
def _claimed(folder: Folder, order: Order) -> Iterator[Workplace]:
    """A runner that is killed never frees its checkout, so what it wrote there is kept."""
    home = checkouts_home() / order.repository
    for free in sorted(home.glob("slurm-*/free")):
        with contextlib.suppress(FileNotFoundError):
            free.rename(free.with_name("taken"))  # which only one node can do
            root = free.parent
            break
    else:
        root = disk.private_directory(home / f"slurm-{order.id}")
    workplace = Workplace(root.resolve(), order)
    disk.write_file(folder.path / "checkout", os.fsencode(workplace.top), durable=False)
    try:
        yield workplace
    finally:
        (root / "free").touch()
