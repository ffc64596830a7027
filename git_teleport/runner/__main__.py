"""`python -m git_teleport.runner DIRECTORY`, for a worker: a job, or a request for one's files."""

import sys
from pathlib import Path

from git_teleport import disk, shapes
from git_teleport.errors import Failure
from git_teleport.model.sections import FileRequest
from git_teleport.runner import frames, job_files, tenancy
from git_teleport.runner.folder import Folder

folder = Folder(Path(sys.argv[1]).absolute())
if (asked := folder.path / "request").exists():
    request = shapes.loads(FileRequest, asked.read_bytes())
    (line := frames.Frames(sys.stdin.buffer, sys.stdout.buffer)).write(frames.GREETING)
    try:
        job_files.send(line, tenancy.lasting_folder(request.job), request)
    except (Failure, OSError) as error:
        line.send_failure(Failure.of(error))
else:
    from git_teleport.runner.run import run

    with disk.locked(folder.runner_lock):
        if not folder.result():  # a job that is started twice runs once
            run(folder, folder.take_variables())
