"""manifest.json: what a stash commit cannot say. docs/seed-format.md describes each field."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

from git_teleport import shapes
from git_teleport.errors import BadSeed, Failure
from git_teleport.model.counts import Counts
from git_teleport.model.requirements import require_supported
from git_teleport.repo import remotes, urls
from git_teleport.repo.refnames import is_valid_branch
from git_teleport.repo.remotes import Remote, RemoteBranch
from git_teleport.repo.trees import EXECUTABLE, FILE, GITLINK, SYMLINK
from git_teleport.seed import limits
from git_teleport.seed.operation import Operation

VERSION = 1
Scope = Literal["all", "head", "squashed"]

# ".git" as any file system may spell it: NTFS drops trailing dots and has short names, and HFS+
# skips some invisible characters.
_INVISIBLE = rb"(?:\xe2\x80[\x8c-\x8f\xaa-\xae]|\xe2\x81[\xaa-\xaf]|\xef\xbb\xbf)*"
_UNSAFE_PATH = re.compile(
    rb"(?:^|/)\.{0,2}(?:/|\Z)|(?:^|[/\\])(?:%s|git~1)[. ]*(?:[/\\:]|\Z)|\0"
    % _INVISIBLE.join([b"", rb"\.", b"g", b"i", b"t", b""]),
    re.I,
)


class IndexEntry(NamedTuple):
    path: bytes
    stage: int
    mode: int
    oid: str


class Snapshot(NamedTuple):
    """The working state of one checkout."""

    head: str | None  # None on an unborn branch
    branch: str | None  # a full ref name; None when detached
    head_tree: str
    index_tree: str  # with "ours" for a conflict, and without intent-to-add entries
    files_tree: str  # the work tree: tracked and untracked files together
    conflicts: tuple[IndexEntry, ...] = ()
    intent_to_add: tuple[bytes, ...] = ()
    # The bytes on disk, for files that checking out their blob would not reproduce.
    raw: dict[bytes, str] = {}  # noqa: RUF012 (never mutated)
    private: tuple[bytes, ...] = ()  # changed files that only their owner may read
    operation: Operation | None = None

    @property
    def has_wip(self) -> bool:
        trees = {self.head_tree, self.index_tree, self.files_tree}
        return len(trees) > 1 or bool(self.conflicts or self.intent_to_add)

    @property
    def working_branch(self) -> str | None:
        """The branch, also while a rebase has detached HEAD from it."""
        return self.branch or (self.operation.branch if self.operation else None)

    @property
    def commits(self) -> list[str]:
        """Every commit that this state names."""
        named = [self.head, *(self.operation.commits if self.operation else ())]
        return list(dict.fromkeys(filter(None, named)))

    @property
    def blobs(self) -> list[str]:
        """The blobs that it needs besides those in its trees."""
        stages = (entry.oid for entry in self.conflicts if entry.mode != GITLINK)
        return list(dict.fromkeys([*stages, *self.raw.values()]))


class LeftBehind(NamedTuple):
    path: bytes
    reason: str


class Sparse(NamedTuple):
    patterns: bytes
    cone: bool
    sparse_index: bool


class Submodule(NamedTuple):
    path: bytes
    name: bytes
    seed: str  # a blob


class Manifest(NamedTuple):
    version: int
    scope: Scope
    snapshot: Snapshot
    header_digest: str = ""  # the pack's checksum does not cover the bundle's header
    counts: Counts = Counts()
    left_behind: tuple[LeftBehind, ...] = ()
    notes: tuple[str, ...] = ()
    # Files that reached the sender, or one before it, and are not being passed on. Whoever
    # sent them first must keep them.
    withheld: tuple[bytes, ...] = ()
    # Where the seed's branches stood when the sender got them or sent them before.
    supersedes: dict[str, tuple[str, ...]] = {}  # noqa: RUF012 (never mutated)
    roots: tuple[str, ...] = ()
    remotes: tuple[Remote, ...] = ()
    upstream: RemoteBranch | None = None
    default_branch: RemoteBranch | None = None
    fetchable: bool = False  # the default branch holds what this seed leaves out
    shallow: tuple[str, ...] = ()
    squashed_commits: tuple[str, ...] = ()  # blobs that hold commits' own bytes
    partial: bool = False  # some objects are only promised by a remote
    sparse: Sparse | None = None
    submodules: tuple[Submodule, ...] = ()
    lfs: dict[str, str] = {}  # noqa: RUF012 (never mutated) from SHA-256 to blob
    requires: tuple[str, ...] = ()  # see model/requirements.py


class _Requirements(NamedTuple):
    requires: tuple[str, ...] = ()


def is_safe_path(path: bytes) -> bool:
    return len(path) <= limits.MAX_PATH_LENGTH and not _UNSAFE_PATH.search(path)


def dump_manifest(manifest: Manifest) -> bytes:
    """Refuses what `parse_manifest` would."""
    try:
        _validate(manifest, len(manifest.snapshot.head_tree))
    except ValueError as error:
        raise Failure(
            "bad_seed",
            f"a receiver would refuse this work's manifest: {error}",
            hint="rename or remove what is named, and try again",
        ) from None
    document = shapes.dumps(_respelled(manifest, _from_locale))
    if len(document) > limits.MAX_MANIFEST_SIZE:
        raise Failure(
            "too_large",
            "the work takes more than 16 MiB to describe, without its files' content",
            hint="commit some files, or finish a paused operation; or --exclude some",
        )
    return document


def parse_manifest(document: bytes, oid_length: int) -> Manifest:
    """Everything returned is safe to hand to git."""
    try:
        fields = json.loads(document)
        version = fields.get("version") if isinstance(fields, dict) else None
        if type(version) is int and version != VERSION:
            raise Failure(
                "unsupported_format",
                f"this seed has format {version}, which this version cannot read",
                hint="upgrade git-teleport",
            )
        # First, as a feature that we lack may give other fields a shape that we do not know.
        require_supported("this seed", shapes.from_json(_Requirements, fields).requires)
        manifest = _respelled(shapes.from_json(Manifest, fields), _to_locale)
        _validate(manifest, oid_length)
    except RecursionError:
        raise BadSeed("the seed's manifest is nested too deeply") from None
    except ValueError as error:
        raise BadSeed(f"the seed's manifest is malformed: {error}") from None
    return manifest


def _respelled(manifest: Manifest, respell: Callable[[str], str]) -> Manifest:
    """Git's names are bytes. We hold them as the locale reads them, and the manifest as UTF-8."""

    def convert(value: Any) -> Any:
        if isinstance(value, dict):
            return {convert(key): convert(item) for key, item in value.items()}
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(map(convert, value))
        return respell(value) if isinstance(value, str) else value

    if sys.getfilesystemencoding() == "utf-8":
        return manifest
    names: Manifest = convert(manifest._replace(notes=(), left_behind=()))
    return names._replace(notes=manifest.notes, left_behind=manifest.left_behind)


def _from_locale(name: str) -> str:
    return os.fsencode(name).decode(errors="surrogateescape")


def _to_locale(name: str) -> str:
    return os.fsdecode(name.encode(errors="surrogateescape"))


def _validate(manifest: Manifest, oid_length: int) -> None:
    snapshot = manifest.snapshot
    branches = [each for each in (manifest.upstream, manifest.default_branch) if each]
    oids = [
        *(snapshot.head_tree, snapshot.index_tree, snapshot.files_tree),
        *([] if snapshot.head is None else [snapshot.head]),
        *(entry.oid for entry in snapshot.conflicts),
        *snapshot.raw.values(),
        *(snapshot.operation.commits if snapshot.operation else ()),
        *(snapshot.operation.refs.values() if snapshot.operation else ()),
        *(each.oid for each in branches if each.oid is not None),
        *(submodule.seed for submodule in manifest.submodules),
        *(*manifest.roots, *manifest.shallow, *manifest.squashed_commits, *manifest.lfs.values()),
    ]
    _require("object id", (o for o in oids if not re.fullmatch(f"[0-9a-f]{{{oid_length}}}", o)))
    _require("LFS id", (oid for oid in manifest.lfs if not re.fullmatch("[0-9a-f]{64}", oid)))
    paths = [*(entry.path for entry in snapshot.conflicts), *snapshot.intent_to_add, *snapshot.raw]
    paths += snapshot.private
    paths += [
        part for submodule in manifest.submodules for part in (submodule.path, submodule.name)
    ]
    _require("path", (path for path in paths if not is_safe_path(path)))
    modes = (FILE, EXECUTABLE, SYMLINK, GITLINK)
    _require(
        "conflict",
        (e.path for e in snapshot.conflicts if not 1 <= e.stage <= 3 or e.mode not in modes),
    )
    refs = [each.branch for each in branches] + (
        [] if snapshot.branch is None else [snapshot.branch]
    )
    _require("branch", (ref for ref in refs if not is_valid_branch(ref)))
    if not (snapshot.head or snapshot.branch):
        raise ValueError("it has neither a commit nor a branch")
    names = {remote.name for remote in manifest.remotes}
    _require("remote", (name for name in names if not remotes.is_valid_name(name)))
    _require("remote", (each.remote for each in branches if each.remote not in {*names, "."}))
    _require("URL", (remote.url for remote in manifest.remotes if not urls.is_safe(remote.url)))
    filters = (remote.filter for remote in manifest.remotes if remote.filter is not None)
    _require("filter", (spec for spec in filters if not re.fullmatch(r"[\w:=+%]{1,99}", spec)))
    if len(manifest.remotes) > limits.MAX_REMOTES:
        raise ValueError(f"it has more than {limits.MAX_REMOTES} remotes")
    if len(manifest.submodules) > limits.MAX_SUBMODULES:
        raise ValueError(f"it has more than {limits.MAX_SUBMODULES} submodules")


def _require(what: str, offenders: Iterable[str | bytes]) -> None:
    for offender in offenders:
        text = (
            offender.decode(errors="surrogateescape") if isinstance(offender, bytes) else offender
        )
        raise ValueError(f"unacceptable {what} '{text[:200]}'")
