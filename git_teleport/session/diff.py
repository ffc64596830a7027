"""A session's work as one patch."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from git_teleport.progress import Progress
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.capture.selection import Selection
from git_teleport.seed.patch import patch_lines
from git_teleport.seed.verify import looking_into
from git_teleport.session.lines.choice import session_named
from git_teleport.session.seeds import seeds_of
from git_teleport.session.surroundings import Surroundings

ReadPatch = Callable[[Iterator[bytes]], None]


class DiffOptions(NamedTuple):
    paths: Sequence[str]
    stat: bool
    uncommitted: bool
    here: bool
    binary: bool


class DiffReceipt(NamedTuple):
    id: str
    patch: bytes  # empty if it was read as it came


def diff(
    around: Surroundings,
    name: str,
    options: DiffOptions,
    read: ReadPatch | None,
    progress: Progress,
) -> DiffReceipt:
    (checkout, _, store), paths = around, options.paths
    session = session_named(store, checkout, name)
    if checkout:
        paths = Selection.typed_in_cwd(checkout, None, paths, ()).include
    bundle, bases = seeds_of(store, session, progress)
    since = None if options.uncommitted else session.work.fork_point or session.work.head
    if options.here:
        from git_teleport.seed.restore.present_work import PresentWork

        since = PresentWork(checkout or Checkout.current()).snapshot.files_tree
    form = ["--stat"] if options.stat else ["--patch", *(["--binary"] if options.binary else [])]
    with looking_into(bundle, checkout, bases) as unpacked:
        lines = patch_lines(unpacked, since, form, paths)
        if read:
            read(lines)
        return DiffReceipt(session.id, b"" if read else b"".join(lines))
