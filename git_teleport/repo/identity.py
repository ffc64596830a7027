"""What tells one repository from another: its first commits, and as a second witness its URLs."""

import contextlib
import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from git_teleport import caller, disk, shapes
from git_teleport.repo import urls
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import Process, lines
from git_teleport.repo.remotes import Remote

MOST_ROOTS = 8


class _Walked(NamedTuple):
    tips: tuple[str, ...] = ()
    roots: tuple[str, ...] = ()


def root_commits(checkout: Checkout, *tips: str | None) -> tuple[str, ...]:
    """Where these tips' first-parent lines start, and earlier ones'. None in a shallow clone."""
    wanted = tuple(filter(None, tips))
    if not wanted or checkout.shallow_commits():
        return ()
    walked = _remembered(checkout)
    if set(wanted) <= set(walked.tips):
        return walked.roots
    return _remember(checkout, wanted, _start_walk(checkout, wanted, walked), walked)


@contextlib.contextmanager
def finding_roots(checkout: Checkout) -> Iterator[None]:
    """The first time, all history has to be walked. Git does that while the block runs."""
    is_due = not (_cache(checkout).exists() or checkout.shallow_commits())
    if not (is_due and (head := checkout.resolve("HEAD"))):
        yield
        return
    with _start_walk(checkout, (head,), _Walked()) as walk:
        yield
        _remember(checkout, (head,), walk, _Walked())


def _start_walk(checkout: Checkout, tips: tuple[str, ...], earlier: _Walked) -> Process:
    options = ("--max-parents=0", "--first-parent", "--ignore-missing", "--stdin")
    revisions = lines([*tips, *(f"^{oid}" for oid in earlier.tips)])
    return checkout.git.start("rev-list", *options, stdin=revisions)


def _remember(
    checkout: Checkout, tips: tuple[str, ...], walk: Process, earlier: _Walked
) -> tuple[str, ...]:
    roots = tuple(dict.fromkeys([*walk.output().decode().split(), *earlier.roots]))[:MOST_ROOTS]
    with contextlib.suppress(OSError):
        disk.write_file(_cache(checkout), shapes.dumps(_Walked(tips, roots)), durable=False)
    return roots


def _cache(checkout: Checkout) -> Path:
    return checkout.shared_state / "cache" / "roots"


def _remembered(checkout: Checkout) -> _Walked:
    cache, oid_length = _cache(checkout), len(checkout.empty_tree)
    with contextlib.suppress(OSError, ValueError):
        walked = shapes.loads(_Walked, cache.read_bytes())
        oids = (*walked.tips, *walked.roots)
        if walked.roots and all(len(bytes.fromhex(oid)) * 2 == oid_length for oid in oids):
            return walked
    return _Walked()


def share_a_url(ours: Iterable[Remote], theirs: Iterable[Remote]) -> bool:
    return not {urls.address(remote.url) for remote in ours}.isdisjoint(
        urls.address(remote.url) for remote in theirs
    )


def repository_name(checkout: Checkout, remotes: Sequence[Remote]) -> str:
    """What `git clone` would call the directory."""
    origin = next((remote for remote in remotes if remote.name == "origin"), None)
    if origin is None:
        return checkout.top.name
    return origin.url.rstrip("/").removesuffix(".git").rstrip("/").replace(":", "/").split("/")[-1]


def checkout_id(checkout: Checkout) -> str:
    """Differs between work trees, machines, and copies of one repository."""
    place = f"{os.uname().nodename}\0{caller.home()}\0{checkout.git_dir}"
    return hashlib.sha256(os.fsencode(place)).hexdigest()[:16]
