"""`python -m git_teleport.runner DIRECTORY`, for a worker."""

import sys
from pathlib import Path

from git_teleport import disk
from git_teleport.runner.folder import Folder
from git_teleport.runner.run import run

folder = Folder(Path(sys.argv[1]).absolute())
with disk.locked(folder.runner_lock):
    if not folder.result():  # a job that is started twice runs once
        run(folder, folder.take_variables())
