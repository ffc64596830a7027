"""The blobs of changed files, as `git add` would store them."""

import os
import re
import stat
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from git_teleport import disk
from git_teleport.repo.blobs import UNSET, attributes, hash_files, store_files
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import GitFailed, nul_terminated
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.status import Change
from git_teleport.repo.trees import EXECUTABLE, FILE, GITLINK, SYMLINK, Entry
from git_teleport.seed.limits import MAX_RAW_SIZE
from git_teleport.units import MIB

_LARGEST_SEARCHED = 4 * MIB


class Hashed(NamedTuple):
    entries: dict[bytes, Entry | None]  # None for a file that is gone
    converted: list[bytes]  # those whose blob is not the size of the file
    private: list[bytes]


def hash_changes(objects: ObjectStore, changes: Mapping[bytes, Change]) -> Hashed:
    checkout = objects.checkout
    trusts_modes = checkout.config.boolean("core.fileMode", True)
    entries: dict[bytes, Entry | None] = {}
    modes, sizes, private = {}, {}, []
    for path, change in changes.items():
        info = lstat(checkout, path) if change.untracked or change.work_mode else None
        if not change.untracked and change.work_mode is None:
            entries[path] = change.staged
        elif not info or stat.S_ISDIR(info.st_mode):
            is_submodule = info and change.staged and change.staged.mode == GITLINK
            entries[path] = change.staged if is_submodule else None
        elif stat.S_ISLNK(info.st_mode):
            target = link_target(checkout, path)
            entries[path] = Entry(SYMLINK, objects.write("blob", target)) if target else None
        else:
            executable = trusts_modes and info.st_mode & stat.S_IXUSR
            modes[path] = change.work_mode or (EXECUTABLE if executable else FILE)
            sizes[path] = info.st_size
            if not info.st_mode & (stat.S_IRWXG | stat.S_IRWXO):
                private.append(path)
    oids = store_files(objects, list(modes))
    converted = [path for path, oid in oids.items() if objects.size(oid) != sizes[path]]
    staged = {path: old for path in converted if (old := changes[path].staged)}
    if spared := {path: old for path, old in staged.items() if _may_have_crlf(objects, old)}:
        oids |= _hash_as_git_add(objects.checkout, spared)
    entries |= {path: Entry(modes[path], oids[path]) if path in oids else None for path in modes}
    return Hashed(entries, converted, private)


def exact_bytes(checkout: Checkout, paths: Sequence[bytes]) -> dict[bytes, str]:
    """Blobs of the files as they are on disk, past every filter."""
    return hash_files(checkout.git, paths, filters=False)


def with_line_ends(objects: ObjectStore, hashed: Hashed) -> tuple[Hashed, dict[bytes, str]]:
    """The exact bytes of files whose CRLFs an attribute removes, and no checkout would put back.

    This reads a file again, so if it has changed meanwhile, its entry is made from these bytes.
    """
    paths = _only_normalised(objects.checkout, hashed.converted)
    entries, raw = dict(hashed.entries), {}
    for path, exact in store_files(objects, paths, filters=False).items():
        entry = entries[path]
        if entry and entry.oid != exact and objects.size(exact) <= MAX_RAW_SIZE:
            normalised = objects.read(exact).replace(b"\r\n", b"\n")
            if objects.size(entry.oid) > MAX_RAW_SIZE or normalised != objects.read(entry.oid):
                entries[path] = entry._replace(oid=objects.write("blob", normalised))
            raw[path] = exact
    return hashed._replace(entries=entries), raw


def _only_normalised(checkout: Checkout, converted: Sequence[bytes]) -> list[bytes]:
    if (checkout.config.get("core.autocrlf") or "").lower() == "true":
        return []
    names = ("text", "eol", "filter", "working-tree-encoding", "ident")
    return [
        path
        for path, (text, eol, *others) in attributes(checkout.git, converted, *names).items()
        if eol == b"lf" or (eol != b"crlf" and text in (b"set", b"auto"))
        if all(value in UNSET for value in others) and b"\n" not in path
        if (info := lstat(checkout, path)) and info.st_size <= MAX_RAW_SIZE
    ]


def link_target(checkout: Checkout, path: bytes) -> bytes | None:
    """None if it is no symlink, or no longer."""
    try:
        return os.readlink(checkout.path(path))
    except OSError:
        return None


def lstat(checkout: Checkout, path: bytes) -> os.stat_result | None:
    try:
        return os.lstat(checkout.path(path))
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return None


def index_info(entries: Mapping[bytes, Entry]) -> bytes:
    """Input for `update-index -z --index-info`."""
    return nul_terminated(b"%o %s\t%s" % (e.mode, e.oid.encode(), p) for p, e in entries.items())


def _may_have_crlf(objects: ObjectStore, entry: Entry) -> bool:
    if entry.mode == GITLINK or not (described := objects.describe(entry.oid)):
        return entry.mode != GITLINK
    return described[1] > _LARGEST_SEARCHED or b"\r\n" in objects.read(entry.oid)


def _hash_as_git_add(checkout: Checkout, staged: Mapping[bytes, Entry]) -> dict[bytes, str]:
    """`git add` spares CRLFs that the index already has, which `hash-object` cannot see."""
    index = disk.temporary_name(disk.private_directory(checkout.state))
    git = checkout.git.with_environment(GIT_INDEX_FILE=str(index)).with_settings(
        {"core.safecrlf": "false", "core.splitIndex": "false", "core.sparseCheckout": "false"}
        | {"core.ignoreStat": "false"}
    )
    try:
        git.run("update-index", "-z", "--index-info", stdin=index_info(staged))
        git.run("update-index", "-z", "--remove", "--stdin", stdin=nul_terminated(staged))
        listing = git.run("ls-files", "-z", "--stage")
    except GitFailed as error:
        if error.code == "disk_full":
            raise
        return {}  # a file changed under it, and the first reading stands
    finally:
        index.unlink(missing_ok=True)
    return {path: oid.decode() for oid, path in re.findall(rb"\d+ (\w+) 0\t([^\0]+)\0", listing)}
