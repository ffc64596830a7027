"""`python -m git_teleport.jobs.runner DIRECTORY`, for a worker or a scheduler."""

import os
import sys
import threading
import time
from pathlib import Path

from git_teleport import disk
from git_teleport.jobs.folder import Folder
from git_teleport.jobs.runner.run import run


def _stop_without(worker: int, folder: Folder) -> None:
    """The hub fails a job whose worker is lost, so it must not go on unseen."""
    while os.getppid() == worker:
        time.sleep(0.5)
    folder.cancel()


folder = Folder(Path(sys.argv[1]).absolute())
if worker := os.environ.pop("GIT_TELEPORT_WORKER_PID", ""):
    threading.Thread(target=_stop_without, args=(int(worker), folder), daemon=True).start()
with disk.locked(folder.runner_lock):
    if not folder.result():  # a job that is started twice runs once
        run(folder, folder.take_variables())
