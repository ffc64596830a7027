"""Choosing the widest scope that fits, and writing the seed."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.progress import Progress, silent
from git_teleport.repo import seed_refs
from git_teleport.repo.blobs import store_files
from git_teleport.repo.config import Config
from git_teleport.seed import limits
from git_teleport.seed.assemble import Assembly, Seed, Thinness
from git_teleport.seed.capture.capture import Capture
from git_teleport.seed.manifest import Scope, Submodule
from git_teleport.seed.pack.listing import TooLarge
from git_teleport.seed.pack.stored import packed_size
from git_teleport.units import MIB

LADDER: tuple[Scope, ...] = ("all", "head", "squashed")
DEFAULT_MAX_SIZE = 100 * MIB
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
    with contextlib.ExitStack() as stack:
        try:
            seed = stack.enter_context(_widest_that_fits(captured, ladder, thinness, also))
        except _NoneFits as error:
            from git_teleport.seed.oversize import too_large

            limit = ladder.max_size or 0
            raise too_large(captured, error.scope, thinness, error.at_least, limit) from None
        yield seed


class _NoneFits(TooLarge):
    """With the scope that came nearest."""

    def __init__(self, at_least: int, scope: Scope) -> None:
        super().__init__(at_least)
        self.scope = scope


@contextlib.contextmanager
def _widest_that_fits(
    captured: Capture, ladder: Ladder, thinness: Thinness, also: tuple[str, ...]
) -> Iterator[Seed]:
    limit, sizes = ladder.max_size, dict[Scope, int]()
    with seed_refs.building(captured.objects):
        for scope in _worth_trying(captured, ladder, thinness, also):
            with contextlib.ExitStack() as stack:
                try:
                    assembly = Assembly(captured, scope, thinness, also, limit, stack)
                    seed = assembly.finish(_submodule_seeds(captured, scope, thinness, limit))
                except TooLarge as error:
                    sizes[scope] = error.at_least
                    continue
                sizes[scope] = seed.size
                is_last = scope == ladder.scopes[-1]
                if (limit is None or seed.size <= limit) and _is_receivable(
                    captured, seed, thinness, or_refuse=is_last
                ):
                    yield seed.anchored(captured.objects)
                    return
    over = [scope for scope in sizes if sizes[scope] > (limit or 0)]
    # What `all` takes is known only to be at least as much.
    nearest = min(over, key=lambda scope: (scope == "all", sizes[scope]))
    raise _NoneFits(sizes[nearest], nearest)


def _is_receivable(captured: Capture, seed: Seed, thinness: Thinness, *, or_refuse: bool) -> bool:
    """Our own seed.maxUnpackedSize stands in for the receiver's."""
    allowed = limits.unpacked_size_limit(captured.checkout.config) + limits.EXPANSION * seed.size
    is_header_short = len(seed.header.to_bytes()) <= limits.MAX_HEADER_SIZE
    if or_refuse and not is_header_short:
        raise Failure(
            "too_large",
            "the seed names more refs than a receiver accepts",
            hint="delete some tags; or leave them out with --scope squashed",
        )
    if or_refuse and seed.unpacked_size > allowed:
        from git_teleport.seed.oversize import expands_too_far

        raise expands_too_far(captured, seed.manifest.scope, thinness, seed.unpacked_size)
    return is_header_short and seed.unpacked_size <= allowed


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


def _submodule_seeds(
    captured: Capture, scope: Scope, thinness: Thinness, limit: int | None
) -> list[Submodule]:
    found = []
    ladder = Ladder(("squashed" if scope == "squashed" else "head",), limit)
    for path, name, inner, gitlinks in captured.submodules:
        also = tuple(oid for oid in gitlinks if inner.objects.describe(oid))
        file = disk.temporary_name(captured.checkout.shared_state)
        had = thinness.submodules.get(path, Thinness(remote=thinness.remote))
        try:
            with _widest_that_fits(inner, ladder, had, also) as seed:
                write_seed(seed, file)
            [blob] = store_files(captured.objects, [bytes(file)], filters=False).values()
        finally:
            file.unlink(missing_ok=True)
        found.append(Submodule(path, name, blob))
    return found
