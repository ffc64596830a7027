"""A session's work as one patch."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from git_teleport.errors import Failure
from git_teleport.model.result import Result
from git_teleport.model.session import Session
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
    job: bool  # only what a job changed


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
    since = None if options.uncommitted else session.work.fork_point or session.work.head
    began: Mapping[bytes, str] | None = None
    if options.job:
        result = _result_of(session, options)
        since, began = result.start, result.submodules
        if not (result.tip or began):
            return DiffReceipt(session.id, b"")
    bundle, bases = seeds_of(store, session, progress)
    if options.here:
        from git_teleport.seed.restore.present_work import PresentWork

        since = PresentWork(checkout or Checkout.current()).snapshot.files_tree
    form = ["--stat"] if options.stat else ["--patch", *(["--binary"] if options.binary else [])]
    with looking_into(bundle, checkout, bases) as unpacked:
        if options.job:  # its files may hold what it was given and no commit may
            snapshot = unpacked.manifest.snapshot._replace(files_tree=result.tip or since or "")
            unpacked = unpacked._replace(manifest=unpacked.manifest._replace(snapshot=snapshot))
        lines = patch_lines(unpacked, since, form, paths, began=began)
        if read:
            read(lines)
        return DiffReceipt(session.id, b"" if read else b"".join(lines))


def _result_of(session: Session, options: DiffOptions) -> Result:
    if options.here or options.uncommitted:
        raise Failure("usage", "--job excludes --here and --uncommitted")
    if session.kind != "job":
        raise Failure("not_a_job", f"session {session.id} is not a job", hint="leave out --job")
    if not (result := session.result):
        hint = f"wait for it with 'git teleport wait {session.id}'"
        raise Failure("job_running", f"job {session.id} is still {session.status}", hint=hint)
    return result
