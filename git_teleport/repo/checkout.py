"""One work tree and the repository behind it."""

import contextlib
import copy
import hashlib
import os
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, Self

from git_teleport import caller
from git_teleport.errors import Failure
from git_teleport.repo.config import Config, without_hooks
from git_teleport.repo.git import (
    Git,
    GitFailed,
    Process,
    lines,
    nul_terminated,
    unlocated_environment,
)
from git_teleport.repo.reader import Described, ObjectReader, describe_all

_LOCATE = (
    "--path-format=absolute",
    "--git-dir",
    "--git-common-dir",
    "--show-toplevel",
    "--show-object-format",
)
_FEW_NAMES = 100  # which are asked for in turn more quickly than git starts


class Ref(NamedTuple):
    oid: str
    commit: str | None  # what it peels to, if that is a commit
    points_to: str | None  # the target of a symbolic ref


class _Kept(threading.local):
    reader: ObjectReader | None = None


class Checkout:
    """`git` runs at the top of the work tree and never reaches the network; `online` may."""

    def __init__(self, locator: Git) -> None:
        with Config.start_listing(locator) as listing:
            try:
                answers = locator.text("rev-parse", *_LOCATE).split("\n")
            except GitFailed as error:
                raise _not_a_checkout(locator, error) from None
            self.config = Config(listing.output())
        if len(answers) != len(_LOCATE) - 1:
            raise Failure(
                "bad_path", "the path of this checkout has a line break", hint="rename the folder"
            )
        self.git_dir, self.common_dir, self.top = map(Path, answers[:3])
        self.object_format = answers[3]
        environment = unlocated_environment() | {
            "GIT_DIR": str(self.git_dir),
            "GIT_WORK_TREE": str(self.top),
        }
        self.online = Git(self.top, environment, without_hooks(self.config))
        # Grafts would make git walk a history other than the one that is stored.
        self.git = self.online.with_environment(
            GIT_NO_LAZY_FETCH="1",
            GIT_ALLOW_PROTOCOL="none",
            GIT_GRAFT_FILE=str(self.shared_state / "no-grafts"),
        )
        self._kept = _Kept()

    @classmethod
    def current(cls) -> Self:
        """The checkout that the caller's own git would use."""
        return cls(Git(None, caller.environ()))

    @classmethod
    def at(cls, path: Path) -> Self:
        """The checkout that holds `path`, whatever the caller's environment says."""
        return cls(Git(path))

    @classmethod
    def located(cls, top: Path, git_dir: Path) -> Self:
        """Also where no `.git` leads from the one to the other."""
        located = {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(top)}
        return cls(Git(top, unlocated_environment() | located))

    @classmethod
    def rooted_at(cls, path: Path) -> Self | None:
        return cls.at(path) if (path / ".git").exists() else None

    @classmethod
    def current_or_bare(cls) -> Self:
        try:
            return cls.current()
        except Failure:
            if not (bare := cls.bare()):
                raise
            return bare

    @classmethod
    def bare(cls) -> Self | None:
        """The caller's repository, if it is bare. Its git directory stands in for a work tree."""
        git = Git(None, caller.environ())
        answer = git.text("rev-parse", "--is-bare-repository", "--absolute-git-dir", ok=(0, 128))
        is_bare, _, git_dir = answer.partition("\n")
        if is_bare != "true":
            return None
        return cls(git.with_environment(GIT_DIR=git_dir, GIT_WORK_TREE=git_dir))

    def with_environment(self, **variables: str) -> Self:
        other = copy.copy(self)
        other.git = self.git.with_environment(**variables)
        other.online = self.online.with_environment(**variables)
        other._kept = _Kept()
        return other

    @contextlib.contextmanager
    def reading(self) -> Iterator[ObjectReader]:
        """In the block, one git answers this thread's lookups. It reads each ref afresh."""
        if self._kept.reader:
            yield self._kept.reader
            return
        with ObjectReader(self.git) as self._kept.reader:
            try:
                self._kept.reader.start()
                yield self._kept.reader
            finally:
                self._kept.reader = None

    @property
    def kept_reader(self) -> ObjectReader | None:
        return self._kept.reader

    @property
    def state(self) -> Path:
        """Our records about this work tree."""
        return self.git_dir / "teleport"

    @property
    def shared_state(self) -> Path:
        """Our locks and caches, shared by all work trees."""
        return self.common_dir / "seed"

    @property
    def objects_dir(self) -> Path:
        return self.common_dir / "objects"

    @property
    def empty_tree(self) -> str:
        return hashlib.new(self.object_format, b"tree 0\0").hexdigest()

    @property
    def null_oid(self) -> str:
        return "0" * len(self.empty_tree)

    @property
    def is_bare(self) -> bool:
        return self.top == self.git_dir

    @property
    def is_partial(self) -> bool:
        remotes = self.config.subsections("remote")
        promised = any(self.config.boolean(f"remote.{name}.promisor") for name in remotes)
        return promised or self.config.get("extensions.partialClone") is not None

    @property
    def is_sparse(self) -> bool:
        return self.config.boolean("core.sparseCheckout")

    @property
    def has_ref_files(self) -> bool:
        """As opposed to a reftable."""
        return (self.config.get("extensions.refStorage") or "files") == "files"

    @property
    def is_rebasing(self) -> bool:
        return any(self.git_dir.glob("rebase-*/head-name"))

    def current_branch(self) -> str | None:
        """A full ref name; None when HEAD is detached."""
        return self.git.text("symbolic-ref", "-q", "HEAD", ok=(0, 1)) or None

    def configure(self, settings: Mapping[str, str | None]) -> None:
        """In the repository's own file. None unsets. `config` stays as it was read."""
        for key, value in settings.items():
            change = ["--unset-all", key] if value is None else ["--replace-all", "--", key, value]
            self.git.run("config", "--local", *change, ok=(0, 5))

    def ignored_among(self, paths: Iterable[bytes]) -> set[bytes]:
        listing = nul_terminated(b"./" + path for path in paths)  # or ":x" would be magic
        if not listing:
            return set()
        ignored = self.git.run("check-ignore", "-z", "--stdin", stdin=listing, ok=(0, 1))
        return {path.removeprefix(b"./") for path in ignored.split(b"\0")[:-1]}

    def path(self, relative: bytes) -> bytes:
        return os.fsencode(self.top) + b"/" + relative

    def holds(self, relative: bytes) -> bool:
        """Whether the way to it leads through no symlink, and so not out of the work tree."""
        folder = os.path.dirname(self.path(relative.rstrip(b"/")))
        return os.path.realpath(folder) == folder and os.path.basename(relative) != b".."

    def shallow_commits(self) -> frozenset[str]:
        return shallow_in(self.common_dir)

    def refs(self, *patterns: str) -> dict[str, Ref]:
        return self.listed_refs(self.start_listing_refs(*patterns))

    def start_listing_refs(self, *patterns: str) -> Process:
        """By default, of the kinds that may travel."""
        fields = "%(refname) %(objectname) %(objecttype) %(*objectname) %(*objecttype) %(symref)"
        patterns = patterns or ("refs/heads/", "refs/tags/", "refs/remotes/")
        return self.git.start("for-each-ref", f"--format={fields}", *patterns)

    def listed_refs(self, listing: Process) -> dict[str, Ref]:
        found = {}
        for line in os.fsdecode(listing.output()).split("\n"):
            if line:
                name, oid, kind, peeled, peeled_kind, target = line.split(" ")
                commit = oid if kind == "commit" else peeled if peeled_kind == "commit" else None
                if peeled_kind == "tag":  # older gits peel only once
                    commit = self.resolve(oid)
                found[name] = Ref(oid, commit, target or None)
        return found

    def resolve(self, revision: str, kind: str = "commit") -> str | None:
        name = f"{revision}^{{{kind}}}"
        if reader := self._kept.reader:
            return found.oid if (found := reader.describe(name)) else None
        arguments = ("--verify", "--quiet", "--end-of-options", name)
        return self.git.text("rev-parse", *arguments, ok=(0, 1, 128)) or None

    def lookup(self, names: Iterable[str]) -> dict[str, str]:
        """The object that each name stands for, leaving out those that are not here."""
        return {name: found.oid for name, found in self.describe(names).items()}

    def describe(self, names: Iterable[str]) -> dict[str, Described]:
        """As `lookup`, with kinds and sizes."""
        names = list(names)
        if (reader := self._kept.reader) and len(names) <= _FEW_NAMES:
            found = reader.describe_each(names)
            if not reader.has_died:
                return found
        try:
            return describe_all(self.git, names)
        except GitFailed:
            if not self.is_partial:
                raise
        # Older gits die at the first object that they are forbidden to fetch.
        with self.reading() as reader:
            return reader.describe_each(names)

    def commits_only_on(self, tip: str, others: Collection[str | None]) -> list[str]:
        """A line for each of the first few that none of `others` reaches."""
        if tip in others:
            return []
        revisions = lines([tip, *(f"^{oid}" for oid in others if oid)])
        options = ("--ignore-missing", "--oneline", "--max-count=10", "--stdin")
        return self.git.text("rev-list", *options, stdin=revisions).splitlines()

    def is_ancestor(self, ancestor: str, descendant: str) -> bool:
        if ancestor == descendant:
            return True
        is_absent = self._kept.reader and not self.resolve(ancestor)
        return not is_absent and self.git.succeeds(
            "merge-base", "--is-ancestor", ancestor, descendant
        )


def shallow_in(git_dir: Path) -> frozenset[str]:
    try:
        return frozenset((git_dir / "shallow").read_text().split())
    except (FileNotFoundError, NotADirectoryError):
        return frozenset()


def _not_a_checkout(locator: Git, error: GitFailed) -> Failure:
    if "dubious ownership" in error.stderr or "config" in error.stderr:
        return error
    return Failure(
        "not_a_repository",
        f"'{locator.cwd or caller.directory()}' is not in a git work tree",
        hint="run this inside a checkout, or name one with 'git -C DIR'",
    )
