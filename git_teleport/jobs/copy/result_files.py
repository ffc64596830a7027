"""The files that git has of a job that has ended. Its checkout was cleaned of the new ones."""

import contextlib
import os
from collections.abc import Container, Iterable, Iterator

from git_teleport.jobs.outcome.land import origin_of, take_objects
from git_teleport.jobs.state import JobState
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import nul_terminated
from git_teleport.repo.reader import ObjectReader, stream_filtered
from git_teleport.runner.job_files import FileEntry
from git_teleport.seed.tree_checks import refuse_tree_bombs
from git_teleport.text import printable

_LINK, _EXECUTABLE = b"120000", b"100755"


def result_pieces(
    job: JobState, here: Checkout | None, path: bytes, had: Container[bytes]
) -> Iterator[FileEntry | bytes]:
    """As a checkout would give them, but for those that the caller has `had`."""
    result, launch = job.ending(), job.launch()
    if not result.start and (result.exit_code is None or result.notes):
        return  # it may have changed files that never came back
    checkout = (
        here if here and (launch.adopted or not os.path.isdir(launch.checkout)) else origin_of(job)
    )
    take_objects(job, checkout)
    own = result.tip or result.start or _input_tree(job, checkout)
    with ObjectReader(checkout.online) as reader:
        for tree in filter(None, (result.artifacts, own)):
            refuse_tree_bombs(checkout, [checkout.resolve(tree, "tree") or tree])
            only = [b":(literal)" + path] if path else []
            listing = checkout.git.run("ls-tree", "-rz", "--full-tree", tree, "--", *only)
            rows = (row.partition(b"\t") for row in listing.split(b"\0")[:-1])
            files = {name: about.split() for about, _, name in rows if b" blob " in about}
            converted = _converted(checkout, files) if tree == own else set()
            for name, (mode, _, oid) in files.items():
                inner, held_back = (
                    name[len(path) :].lstrip(b"/"),
                    f"left behind: {printable(name)} (",
                )
                if inner in had or any(note.startswith(held_back) for note in result.notes):
                    continue
                if inner:
                    yield FileEntry(b"", "folder")
                if mode == _LINK:
                    yield FileEntry(inner, "link", text=reader.read(oid.decode(), 4096) or b"")
                    continue
                yield FileEntry(inner, "file", 0o777 if mode == _EXECUTABLE else 0o666)
                if name in converted:
                    yield from stream_filtered(checkout.online, tree, name)
                else:
                    yield from reader.stream(oid.decode())


def _converted(checkout: Checkout, names: Iterable[bytes]) -> set[bytes]:
    """Those whose blob is not the file, as under LFS."""
    asked = ("-z", "--stdin", "filter", "eol", "ident", "working-tree-encoding")
    fields = checkout.git.run("check-attr", *asked, stdin=nul_terminated(names)).split(b"\0")
    values = zip(fields[0::3], fields[2::3], strict=False)
    return {name for name, value in values if value not in (b"unspecified", b"unset", b"lf")}


def _input_tree(job: JobState, checkout: Checkout) -> str:
    from git_teleport.jobs.job_input import input_of
    from git_teleport.jobs.reconcile import store_of

    if (tree := job.spec().session.work.tree or "").isalnum() and checkout.resolve(tree, "tree"):
        return tree
    with job.launch().acting():
        store = store_of(job)
    with contextlib.ExitStack() as stack:
        return input_of(store.session(job.id), store, checkout, stack).snapshot.files_tree
