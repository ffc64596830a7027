"""Choosing the widest scope that fits, and writing the seed."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.progress import Progress, silent
from git_teleport.repo import seed_refs
from git_teleport.repo.config import Config
from git_teleport.repo.trees import GITLINK, changed_files
from git_teleport.seed.assemble import Assembly, Seed, Thinness
from git_teleport.seed.capture.capture import Capture
from git_teleport.seed.capture.hashing import hash_files
from git_teleport.seed.manifest import Scope, Submodule
from git_teleport.seed.pack.listing import TooLarge
from git_teleport.seed.pack.stored import packed_size
from git_teleport.text import printable
from git_teleport.units import MIB, format_size

LADDER: tuple[Scope, ...] = ("all", "head", "squashed")
DEFAULT_MAX_SIZE = 100 * MIB
_BIGGEST_NAMED = 5
_WHOLE = Thinness()


class Ladder(NamedTuple):
    """The scopes to try in turn, and the size to stay under."""

    scopes: tuple[Scope, ...] = LADDER
    max_size: int | None = DEFAULT_MAX_SIZE

    @classmethod
    def chosen(
        cls, config: Config, scope: str | None, max_size: int | None, widest: Scope = "all"
    ) -> "Ladder":
        """A scope that was asked for by name is held only to a limit that was asked for too."""
        named = tuple(each for each in LADDER if each == scope)
        if max_size is None and (not named or config.get("seed.maxSize") is not None):
            max_size = config.size("seed.maxSize", DEFAULT_MAX_SIZE)
        return cls(named or LADDER[LADDER.index(widest) :], max_size)


@contextlib.contextmanager
def build_seed(
    captured: Capture, ladder: Ladder, thinness: Thinness = _WHOLE, also: tuple[str, ...] = ()
) -> Iterator[Seed]:
    """A seed that is measured but not yet written. refs/seed/* exist until the block ends.

    `also` names commits to carry besides those of the snapshot.
    """
    with seed_refs.building(captured.objects):
        size = 0
        for scope in _worth_trying(captured, ladder, thinness, also):
            with contextlib.ExitStack() as stack:
                try:
                    assembly = Assembly(captured, scope, thinness, also, ladder.max_size, stack)
                    seed = assembly.finish(_submodule_seeds(captured, scope, thinness))
                except TooLarge as error:
                    size = error.at_least
                    continue
                if ladder.max_size is None or (size := seed.size) <= ladder.max_size:
                    yield seed
                    return
        raise _too_large(captured, ladder, size)


def _worth_trying(
    captured: Capture, ladder: Ladder, thinness: Thinness, also: tuple[str, ...]
) -> tuple[Scope, ...]:
    """With more stored than the limit allows, one walk of `head` may rule out `all` as well."""
    limit = ladder.max_size
    if ladder.scopes == LADDER and limit is not None and packed_size(captured.checkout) > limit:
        try:
            with contextlib.ExitStack() as stack:
                Assembly(captured, "head", thinness, also, limit, stack)
        except TooLarge:
            return ("squashed",)
    return ladder.scopes


def write_seed(seed: Seed, path: Path, progress: Progress = silent) -> None:
    with disk.replacing(path, durable=False) as file:
        file.writelines(seed.chunks(progress))


def _submodule_seeds(captured: Capture, scope: Scope, thinness: Thinness) -> list[Submodule]:
    found = []
    ladder = Ladder(("squashed" if scope == "squashed" else "head",), None)
    for path, name, inner, gitlinks in captured.submodules:
        also = tuple(oid for oid in gitlinks if inner.objects.describe(oid))
        file = disk.temporary_name(captured.checkout.shared_state)
        try:
            with build_seed(inner, ladder, Thinness(remote=thinness.remote), also) as seed:
                write_seed(seed, file)
            [blob] = hash_files(captured.checkout.git, [bytes(file)], "--no-filters")
        finally:
            file.unlink(missing_ok=True)
        found.append(Submodule(path, name, blob))
    return found


def _too_large(captured: Capture, ladder: Ladder, size: int) -> Failure:
    biggest = sorted(_file_sizes(captured, b""), reverse=True)[:_BIGGEST_NAMED]
    narrower = "; or choose a narrower --scope" if ladder.scopes[-1] != "squashed" else ""
    return Failure(
        "too_large",
        f"with scope {ladder.scopes[-1]}, the seed takes at least {format_size(size)}, over the "
        f"limit of {format_size(ladder.max_size or 0)}; its biggest files are",
        hint=f"raise seed.maxSize; or raise --max-size; or --exclude new files{narrower}",
        details=(f"{printable(path)} ({format_size(size)})" for size, path in biggest),
    )


def _file_sizes(captured: Capture, prefix: bytes) -> Iterator[tuple[int, bytes]]:
    checkout = captured.checkout
    for path, _, entry in changed_files(
        checkout.git, checkout.empty_tree, captured.snapshot.files_tree
    ):
        if entry and entry.mode != GITLINK and (described := captured.objects.describe(entry.oid)):
            yield described[1], prefix + path
    for submodule in captured.submodules:
        yield from _file_sizes(submodule.capture, prefix + submodule.path + b"/")
