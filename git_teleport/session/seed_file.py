"""Work that travels as one file or through a pipe, with no store: `git seed create`, `restore`."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from git_teleport import caller, disk
from git_teleport.errors import Failure, Refusal
from git_teleport.progress import Progress, Warn
from git_teleport.repo.checkout import Checkout
from git_teleport.session.snapshot import CaptureOptions, take_snapshot
from git_teleport.stores.base import reported

if TYPE_CHECKING:
    from git_teleport.session.destination import Ask, Way
    from git_teleport.session.receipts import RestoreReceipt, SeedReceipt


class SeedFile:
    """A file by its name, or a stream that is already open."""

    def __init__(self, given: str | os.PathLike[str] | BinaryIO) -> None:
        self._given = given
        self._place = caller.path(given) if isinstance(given, str | os.PathLike) else given
        self.path = self._place if isinstance(self._place, Path) else None

    def chunks(self, progress: Progress) -> Iterator[bytes]:
        if not isinstance(self._place, Path):
            yield from reported(disk.read_chunks(self._place), progress, "Reading", None)
            return
        try:
            size = self._place.stat().st_size or None
            yield from reported(disk.chunks_of(self._place), progress, "Reading", size)
        except (FileNotFoundError, IsADirectoryError):
            hint = "name a file that 'git seed create' wrote"
            raise Failure("not_found", f"there is no file '{self._given}'", hint=hint) from None

    def check_replaceable(self, *, force: bool) -> None:
        if self.path and self.path.is_dir():
            raise Failure("usage", f"'{self._given}' is a directory", hint="name a file in it")
        if self.path and self.path.is_file() and not force:
            with open(self.path, "rb") as file:
                start = file.read(16)
            if start and not start.endswith(b" git bundle\n"):
                message = f"'{self._given}' exists and is not a bundle"
                raise Refusal("exists", message, hint="choose another name, or add --force")

    def write(self, chunks: Iterable[bytes]) -> None:
        if not isinstance(place := self._place, Path):
            place.writelines(chunks)
        elif place.exists() and not place.is_file():  # a pipe or a device
            with open(place, "wb") as file:
                file.writelines(chunks)
        else:
            with disk.replacing(place.resolve(), durable=False) as replacement:
                replacement.writelines(chunks)


class SeedOptions(NamedTuple):
    capture: CaptureOptions
    scope: str | None
    max_size: int | None
    since: Sequence[str]  # revisions that the receiver has
    force: bool
    dry_run: bool


def create(file: SeedFile, options: SeedOptions, progress: Progress, warn: Warn) -> "SeedReceipt":
    checkout = Checkout.current()
    file.check_replaceable(force=options.force)
    bases = tuple(_commit(checkout, revision) for revision in options.since)
    outputs = [file.path] if file.path else []
    captured = take_snapshot(checkout, options.capture, None, outputs=outputs, warn=warn)
    from git_teleport.seed.assemble import Thinness
    from git_teleport.seed.create import Ladder, build_seed
    from git_teleport.session.receipts import of_seed

    ladder = Ladder.chosen(
        checkout.config, options.scope, options.max_size, widest="head" if bases else "all"
    )
    with build_seed(captured, ladder, Thinness(bases)) as seed:
        if not options.dry_run:
            file.write(seed.chunks(progress))
    return of_seed(seed, captured)


def restore(
    file: SeedFile,
    directory: Path | None,
    way: "Way | None",
    ask: "Ask | None",
    progress: Progress,
    *,
    dry_run: bool,
) -> "RestoreReceipt":
    from git_teleport.seed.bundle import Bundle
    from git_teleport.seed.restore.policy import Policy
    from git_teleport.seed.restore.restore import Restore
    from git_teleport.session.destination import Attempt, arrive
    from git_teleport.session.receipts import of_restored
    from git_teleport.session.surroundings import checkout_if_any

    checkout = None if directory else checkout_if_any()
    if not (directory or checkout or way == "worktree"):
        hint = "name a new directory for the work: git seed restore FILE DIR"
        raise Failure("not_a_repository", "this is not a git work tree", hint=hint)

    def start(attempt: Attempt) -> Restore:
        policy = Policy(when_dirty="stash" if attempt == "stash" else "refuse")
        return Restore(Bundle(file.chunks(progress)), (), policy, dry_run)

    can_be_read_twice = file.path and file.path.is_file()
    asking = ask if can_be_read_twice else None
    return of_restored(arrive(start, checkout, directory, "restored", way, asking))


def _commit(checkout: Checkout, revision: str) -> str:
    if commit := checkout.resolve(revision):
        return commit
    hint = "give --since one that the receiver has"
    raise Failure("bad_revision", f"'{revision}' is not a commit", hint=hint)
