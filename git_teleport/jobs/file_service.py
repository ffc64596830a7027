"""A worker's answers to `cp`. See environments/hub_files.py."""

import contextlib
import hashlib
import os
import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

from git_teleport import disk, shapes
from git_teleport.errors import Failure, NotFound
from git_teleport.jobs.leased_job import LeasedJob
from git_teleport.model.result import Result
from git_teleport.model.sections import FileRequest, metadata_of
from git_teleport.model.session import SESSION_ID
from git_teleport.model.status import Status
from git_teleport.runner.folder import Folder
from git_teleport.runner.mirror import checkouts_home
from git_teleport.stores.hub.queue import Claim, JobQueue


class FileService(NamedTuple):
    queue: JobQueue
    environment: str
    users: Sequence[str]
    wrapper: str | None

    @property
    def name(self) -> str:
        """Of its queue, which the workers that share its checkouts share too."""
        place = f"{self.environment}\0{os.uname().nodename}\0{checkouts_home()}"
        return f"files.{hashlib.sha256(os.fsencode(place)).hexdigest()[:24]}"

    def serve(self) -> None:
        while True:
            try:
                self.queue.register(self.name, self.users)
                while True:
                    if claim := self.queue.claim(self.name, self.users):
                        threading.Thread(target=self._answer, args=(claim,), daemon=True).start()
            except Failure as failure:
                time.sleep(1 if isinstance(failure, NotFound) else 5)

    def withdraw(self) -> None:
        """So that nobody waits for it. Another worker here would register it again."""
        with contextlib.suppress(Failure):
            self.queue.remove(self.name, patient=False)

    def _answer(self, claim: Claim) -> None:
        store, session = claim.store, claim.session
        with (
            contextlib.suppress(Failure, OSError),  # its lease then runs out, and the asker is told
            disk.scratch_directory(disk.data_home() / "claimed") as scratch,
            store.draft(session.id) as draft,
        ):
            folder = Folder(disk.private_directory(scratch / "job"))
            with (job := LeasedJob(claim, store, folder, threading.Event())).leased():
                try:
                    request = session.section(FileRequest)
                    if not (request and SESSION_ID.fullmatch(request.job)):
                        raise Failure("bad_job", "this queue takes only requests for files")
                    disk.write_file(folder.path / "request", shapes.dumps(request), durable=False)
                    # Read as confined as the job was, which chose where its links lead.
                    with open(scratch / "frames", "xb") as frames:
                        job.runner(self.wrapper, frames).wait()
                    result = Result(Status.COMPLETED, file_id=draft.put_file(scratch / "frames").id)
                except (Failure, OSError) as error:
                    result = Result.of_failure(Failure.of(error))
                draft.amend(status=result.status, metadata=metadata_of(result))
