"""Making the repositories and work trees that work arrives in."""

import contextlib
import os
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from git_teleport import disk
from git_teleport.errors import BadSeed, Refusal
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import Git, unlocated_environment
from git_teleport.repo.work_trees import listed_work_trees
from git_teleport.seed.manifest import Manifest, Sparse
from git_teleport.seed.restore.scratch import dead_folders, scratch_folder

_UNFINISHED = "git-teleport is making it"
_WHOLE = ".git/teleport/whole"


def is_vacant(path: Path) -> bool:
    return not os.path.lexists(path) or (path.is_dir() and not any(path.iterdir()))


@contextlib.contextmanager
def new_checkout(
    path: Path, object_format: str, manifest: Manifest | None, *, keep: bool = True
) -> Iterator[Checkout]:
    """A repository that appears at `path` only if the block succeeds."""
    if not is_vacant(path):
        raise Refusal(
            "dirty",
            f"'{path}' exists, and is neither empty nor a checkout",
            hint="name a new directory",
        )
    # An empty directory may be someone's current one, or a mount point, so it must stay itself.
    existed = path.is_dir()
    nearest = next(folder for folder in (path, *path.parents) if folder.is_dir())
    with scratch_folder(nearest, mode=0o777) as staging:
        Git(staging).run("init", "--quiet", f"--object-format={object_format}")
        if manifest:
            configure(Git(staging), staging / ".git", manifest)
        yield Checkout.at(staging)
        if keep and existed:
            disk.write_file(staging / _WHOLE, b"", durable=False)
            _move_up(staging)
        elif keep:
            path.parent.mkdir(parents=True, exist_ok=True)
            staging.rename(path)


def recover(path: Path) -> None:
    """Finish or clear away a new checkout that a kill left inside `path`."""
    for staging in dead_folders(path):
        if (staging / _WHOLE).exists():
            _move_up(staging)
        shutil.rmtree(staging, ignore_errors=True)


def _move_up(staging: Path) -> None:
    for entry in sorted(staging.iterdir(), key=lambda entry: entry.name == ".git"):
        if not os.path.lexists(target := staging.parent / entry.name):
            entry.rename(target)
    (staging.parent / _WHOLE).unlink(missing_ok=True)


def configure(git: Git, git_dir: Path, manifest: Manifest) -> None:
    """Give a new repository the sender's remotes and sparse patterns."""
    for name, url, partial_filter in manifest.remotes:
        git.run("remote", "add", "--", name, url)
        if partial_filter and (manifest.partial or manifest.fetchable):
            git.run("config", "core.repositoryFormatVersion", "1")
            git.run("config", f"remote.{name}.promisor", "true")
            git.run("config", "--", f"remote.{name}.partialCloneFilter", partial_filter)
    if manifest.sparse:
        _make_sparse(git, git_dir, manifest.sparse)


def _make_sparse(git: Git, git_dir: Path, sparse: Sparse) -> None:
    disk.write_file(git_dir / "info/sparse-checkout", sparse.patterns, durable=False)
    settings = {"core.sparseCheckoutCone": sparse.cone, "index.sparse": sparse.sparse_index}
    for key, value in {"core.sparseCheckout": True, **settings}.items():
        git.run("config", key, str(value).lower())


@contextlib.contextmanager
def room_for_worktree(checkout: Checkout, path: Path) -> Iterator[None]:
    """One is made at a time, so one that is still unfinished was left by a kill."""
    with disk.locked(checkout.shared_state / "worktree-lock"):
        hint = "name a new directory"
        if any(t.top == path and t.lock_reason == _UNFINISHED for t in listed_work_trees(checkout)):
            if not path.exists() or os.listdir(path) == [".git"]:
                checkout.git.run("worktree", "remove", "--force", "--force", "--", path)
            command = f"git worktree remove -ff {shlex.quote(str(path))}"
            hint = f"a killed run left it half made; if you have not worked there, run: {command}"
        if not is_vacant(path):
            raise Refusal("dirty", f"'{path}' already exists", hint=hint)
        yield


@contextlib.contextmanager
def new_worktree(checkout: Checkout, path: Path, commit: str) -> Iterator[Checkout]:
    """A linked work tree with no files yet, which is removed again unless the block succeeds."""
    options = ("--quiet", "--detach", "--no-checkout", "--lock", f"--reason={_UNFINISHED}")
    checkout.git.run("worktree", "add", *options, "--", path, commit)
    try:
        yield Checkout.at(path)
        checkout.git.run("worktree", "unlock", "--", path)
    except BaseException:
        checkout.git.succeeds("worktree", "remove", "--force", "--force", "--", path)
        raise


class Module:
    """A submodule's repository, which lives in its superproject's git directory."""

    def __init__(self, parent: Checkout, path: bytes, name: bytes) -> None:
        self._parent, self._path, self.name = parent, path, name
        self.top = parent.top / os.fsdecode(path)
        self.git_dir = parent.git_dir / "modules" / os.fsdecode(name)
        if any(
            (folder / "HEAD").is_file()
            for folder in self.git_dir.parents
            if parent.git_dir in folder.parents
        ):
            raise BadSeed(f"the submodule name '{os.fsdecode(name)}' lies inside another's")

    def checked_out(self) -> Checkout | None:
        return Checkout.rooted_at(self.top) if self.top.resolve() == self.top else None

    def unless_in_use(self) -> "Module":
        """After a move, the repository still serves the old path, so the new one gets its own."""
        work_tree = self._configure("core.worktree") if self.git_dir.is_dir() else ""
        if work_tree and (self.git_dir / work_tree / ".git").exists():
            return Module(self._parent, self._path, self.name + b"-moved").unless_in_use()
        return self

    def detached(
        self, object_format: str, manifest: Manifest | None, stack: contextlib.ExitStack
    ) -> Checkout:
        """The repository, made if need be, over an empty stand-in for its work tree."""
        stand_in = stack.enter_context(scratch_folder(disk.private_directory(self.git_dir.parent)))
        located = {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(stand_in)}
        git = Git(stand_in, unlocated_environment() | located)
        if not self.git_dir.exists():
            stack.callback(self._remove_unless_attached)
            git.run("init", "--quiet", f"--object-format={object_format}")
            git.run("config", "--unset", "core.worktree", ok=(0, 5))
            if manifest:
                configure(git, self.git_dir, manifest)
        return Checkout(git)

    def attach(self) -> Checkout:
        if self.top.resolve() != self.top:
            raise BadSeed(f"the submodule '{self.top}' lies behind a symlink")
        self.top.mkdir(parents=True, exist_ok=True)
        (self.git_dir / "index").unlink(missing_ok=True)
        self._configure("core.worktree", os.path.relpath(self.top, self.git_dir))
        with disk.replacing(self.top / ".git", mode=0o666, durable=False) as file:
            file.write(os.fsencode(f"gitdir: {os.path.relpath(self.git_dir, self.top)}\n"))
        return Checkout.at(self.top)

    def detach(self) -> None:
        """As `git submodule deinit` leaves it, once the files are gone."""
        (self.top / ".git").unlink()
        self._configure("--unset", "core.worktree")

    def _configure(self, *arguments: str) -> str:
        file = self.git_dir / "config"
        return Git(Path("/")).text("config", "--file", file, *arguments, ok=(0, 1, 5))

    def _remove_unless_attached(self) -> None:
        if not (self.top / ".git").is_file():
            shutil.rmtree(self.git_dir, ignore_errors=True)
