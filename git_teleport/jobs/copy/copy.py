"""Finding what a path held for one job, and saying what cannot be had."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple

from git_teleport import disk
from git_teleport.environments.kinds import KINDS, open_environment
from git_teleport.errors import Failure, NotFound, Refusal
from git_teleport.jobs.copy.delivery import Delivery
from git_teleport.jobs.follow import Follower, catch_up
from git_teleport.jobs.state import JobState
from git_teleport.model.work import StayedBehind
from git_teleport.progress import Progress
from git_teleport.repo.blobs import hash_files
from git_teleport.repo.checkout import Checkout
from git_teleport.runner.job_files import FileEntry, Listed, Piece
from git_teleport.seed.manifest import is_safe_path
from git_teleport.session.surroundings import checkout_if_any
from git_teleport.text import printable


class CopyReceipt(NamedTuple):
    id: str
    destination: str
    files: int
    size: int
    is_complete: bool  # nothing of the job's can be missing
    left_behind: list[StayedBehind]
    notes: list[str]


class JobCopy:
    def __init__(self, job: JobState, typed: str, progress: Progress) -> None:
        self._job, self._typed, self._progress = job, typed, progress
        self._path = _from_top(typed, job.spec().context.directory)
        self._refused: dict[bytes, FileEntry] = {}
        self._listed, self._size = Listed(), 0
        self._trouble: Failure | None = None  # why the checkout could not be read

    def to(self, destination: Path, *, is_folder: bool, earlier: bool, force: bool) -> CopyReceipt:
        """As with cp, into `destination` if that is a folder, and else under that name."""
        destination, name = destination.resolve(), os.path.basename(os.path.normpath(self._typed))
        is_into = is_folder or destination.is_dir()
        target = destination / name if is_into and name not in ("", ".", "..") else destination
        if is_folder:
            destination.mkdir(parents=True, exist_ok=True)
        if not target.parent.is_dir():
            raise NotFound(f"there is no folder '{target.parent}'", hint="make it first")
        with (
            disk.scratch_directory(destination if is_into else target.parent) as staging,
            contextlib.closing(Delivery(staging)) as delivery,
        ):
            left = self._fill(delivery, earlier)
            # A file that is named is meant to be replaced. Those inside a folder were not named.
            is_guarded = delivery.is_folder or self._holds_unsaved_work(target)
            delivery.move_to(target, force=force or not is_guarded)
        return self._receipt(target, delivery, left)

    def to_stream(self, stream: BinaryIO, *, earlier: bool) -> CopyReceipt:
        """Only once all of it has come, since it may yet turn out to be another job's."""
        with (
            disk.scratch_directory(self._job.path.parent) as staging,
            contextlib.closing(Delivery(staging, takes_folder=False)) as delivery,
        ):
            left = self._fill(delivery, earlier)
            delivery.move_to(file := staging / "file", force=True)
            stream.writelines(disk.chunks_of(file))
        return self._receipt(Path("-"), delivery, left)

    def _fill(self, delivery: Delivery, earlier: bool) -> dict[bytes, FileEntry]:
        """Returns what is left behind."""
        self._gather(delivery, earlier)
        for path in delivery.make_links():
            self._refused[path] = FileEntry(path, "link")
        left = {path: each for path, each in self._refused.items() if path not in delivery.sizes}
        if not (delivery.sizes or (delivery.is_folder and not left)):
            raise self._nothing(left)
        return left

    def _holds_unsaved_work(self, target: Path) -> bool:
        """Whether it is tracked or went with the job, and has edits that git has never seen."""
        if not target.is_file():
            return False
        try:
            here = Checkout.at(target.parent)
        except Failure:
            return False
        path = os.path.relpath(target, here.top)
        sent = f"{self._job.spec().session.work.tree or here.empty_tree}:{path}"
        if not (here.git.run("ls-files", "--", f":(literal){path}") or here.lookup([sent])):
            return False
        return not here.lookup(hash_files(here.git, [os.fsencode(path)], write=False).values())

    def _gather(self, delivery: Delivery, earlier: bool) -> None:
        job = self._job
        try:
            with job.launch().acting():
                self._take(self._from_checkout(earlier), delivery)
        except Failure as failure:
            catch_up([job])
            if delivery.sizes or delivery.is_folder or not job.has_ended:
                raise
            self._trouble = failure
        if b"" in delivery.sizes or not (self._trouble or self._listed.has_ended):
            return
        Follower(job).wait()  # its changes are being gathered
        is_found = delivery.is_folder and not self._listed.successor
        if job.ending().tip or not is_found:
            from git_teleport.jobs.copy.result_files import result_pieces

            here = checkout_if_any()
            self._take(result_pieces(job, here, self._path, delivery.sizes), delivery)

    def _from_checkout(self, earlier: bool) -> Iterable[Piece]:
        job = self._job
        if (definition := job.launch().environment).kind not in KINDS:
            from git_teleport.jobs.adopt import way_to_files

            definition = way_to_files(job)
        return open_environment(definition).files(job.id, self._path, earlier=earlier)

    def _take(self, pieces: Iterable[Piece], delivery: Delivery) -> None:
        for piece in pieces:
            if isinstance(piece, bytes):
                delivery.write(piece)
                self._size += len(piece)
                self._progress("Copying", self._size, None)
            elif isinstance(piece, Listed):
                self._listed = piece
            else:
                delivery.add(piece)
                if piece.kind in ("earlier", "later", "odd"):
                    self._refused[piece.path] = piece

    def _why(self, entry: FileEntry) -> str:
        return {
            "earlier": "an earlier job left it there",
            "later": f"written since job {self._listed.successor} reused the checkout",
            "link": "it is a link that leads out of what was copied",
        }.get(entry.kind) or printable(entry.text)

    def _nothing(self, left: dict[bytes, FileEntry]) -> Failure:
        job_id, typed, kinds = self._job.id, self._typed, {each.kind for each in left.values()}
        if trouble := self._trouble:
            message = f"'{typed}' is not in the result of job {job_id}, and {trouble.message}"
            return Failure(trouble.code, message, hint=trouble.hint, details=trouble.details)
        if "later" in kinds or (self._listed.successor and not left):
            fate = "has changed since" if left else "is not there now"
            return Refusal(
                "checkout_reused",
                f"the checkout of job {job_id} was reused by job {self._listed.successor}, "
                f"and '{typed}' {fate}",
                hint=f"make it again with 'git teleport rerun {job_id}'",
            )
        if "earlier" in kinds:
            message = f"job {job_id} has not written '{typed}': an earlier job left it there"
            return Refusal(
                "not_written", message, hint="'git teleport cp --earlier' gives it all the same"
            )
        if left:
            message = f"'{typed}' cannot be copied: {self._why(next(iter(left.values())))}"
            return Failure("bad_path", message, hint="name a file or a folder")
        hint = "a path starts where the command ran, or with '/' at the top of the checkout"
        return NotFound(f"job {job_id} has no '{typed}'", hint=hint)

    def _receipt(
        self, target: Path, delivery: Delivery, left: dict[bytes, FileEntry]
    ) -> CopyReceipt:
        listed, doubts = self._listed, []
        if self._trouble and delivery.is_folder:
            doubts.append(f"ignored files may be missing, as {self._trouble.message}")
        if listed.is_thinned:
            doubts.append(
                f"job {listed.successor} has used the checkout since, and files may be missing"
            )
        changing = (printable(path) or self._typed for path in listed.changing)
        return CopyReceipt(
            self._job.id,
            str(target),
            len(delivery.sizes),
            sum(delivery.sizes.values()),
            not (doubts or any(each.kind in ("later", "odd") for each in left.values())),
            [StayedBehind(printable(path), self._why(each)) for path, each in left.items()],
            [*doubts, *(f"{path} was being written as it was copied" for path in changing)],
        )


def _from_top(typed: str, directory: str) -> bytes:
    path = os.path.normpath(os.path.join("" if typed[:1] == "/" else directory, typed.lstrip("/")))
    if path != "." and not is_safe_path(os.fsencode(path)):
        hint = "name a path in the job's checkout"
        raise Failure("bad_path", f"'{typed}' is outside the job's files", hint=hint)
    return b"" if path == "." else os.fsencode(path)
