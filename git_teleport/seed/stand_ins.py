"""What a disk cannot hold is carried through it unchanged.

Without executable bits or symlinks, a plain file stands in for one. On a disk that ignores case,
a file stands in for its twins. And a filter or line-end rule that the sender lacks alters a file
as it is read back. Git takes each for a change, and the trip back would make it one.
"""

import contextlib
import functools
import os
import re
import stat
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from git_teleport import disk, shapes
from git_teleport.repo.blobs import hash_files
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.status import Change, GitStatus
from git_teleport.repo.trees import EXECUTABLE, FILE, SYMLINK, Difference, Entry, parents_of
from git_teleport.seed.capture.hashing import Hashed, lstat
from git_teleport.seed.twins import Blindness

_FILE = "stand-ins"


class _Written(NamedTuple):
    """Of the unfinished work that last arrived."""

    unseen: dict[bytes, Difference] = {}  # noqa: RUF012 (never mutated) unstaged, but git is blind
    blobs: dict[bytes, str] = {}  # noqa: RUF012
    private: tuple[bytes, ...] = ()  # as in Snapshot, where the disk has no permissions


def remember(
    checkout: Checkout,
    staged: Sequence[Difference],
    unstaged: Collection[Difference],
    private: Collection[bytes],
    kept: Collection[bytes],
) -> None:
    """These changes were just written, and the files in `kept` were left alone."""
    blindness, earlier = Blindness.of(checkout), _written(checkout)
    fold = blindness.fold
    removed = {fold(path) for path, _, new in unstaged if not new}
    unseen = {path: each for path, each in earlier.unseen.items() if path in kept} | {
        each.path: each
        for each in unstaged
        if each.new
        if _hides(checkout, each.old.mode if each.old else FILE, each.new.mode)
        or fold(each.path) in removed
        or (blindness.to_form and not (each.old or each.path.isascii()))
    }
    blobs = {path: oid for path, oid in earlier.blobs.items() if path in kept}
    blobs |= {path: new.oid for path, _, new in (*staged, *unstaged) if new}
    private = [*private, *(path for path in earlier.private if path in kept)]
    unheld = () if checkout.config.boolean("core.fileMode", True) else tuple(private)
    if (written := _Written(unseen, blobs, unheld)) != earlier:
        disk.write_file(checkout.state / _FILE, shapes.dumps(written), durable=False)


def as_arrived(checkout: Checkout, hashed: Hashed) -> Hashed:
    """A file that still has the bytes of the blob that arrived is that blob."""
    _, blobs, private = _written(checkout)
    altered = {
        path: entry
        for path in hashed.converted
        if (entry := hashed.entries[path]) and entry.oid != blobs.get(path, entry.oid)
    }
    exact = hash_files(checkout.git, list(altered), filters=False, write=False)
    untouched = [path for path, oid in exact.items() if oid == blobs[path]]
    stored = hash_files(checkout.git, untouched, filters=False)  # git gc may have pruned them
    return hashed._replace(
        entries=hashed.entries | {p: altered[p]._replace(oid=oid) for p, oid in stored.items()},
        converted=[path for path in hashed.converted if path not in stored],
        private=[*{*hashed.private, *filter(hashed.entries.get, private)}],
    )


def seen_through(checkout: Checkout, status: GitStatus) -> GitStatus:
    """`status`, as it would be on a disk that holds everything."""
    remembered, blindness = _written(checkout).unseen, Blindness.of(checkout)
    edited = [path for path, c in status.changes.items() if c.work_mode or c.untracked]
    if not (remembered or (edited and any(blindness))):
        return status
    listing = checkout.git.run("ls-files", "-z", "--stage", "--sparse")
    index = {
        path: Entry(int(mode, 8), oid.decode())
        for mode, oid, path in re.findall(rb"(?:^|\0)(\d+) (\w+) 0\t([^\0]+)", listing)
    }
    changes, is_spelled = dict(status.changes), _spelling(checkout)
    present = {*edited, *(path for path in remembered if is_spelled(path))}
    for twins in blindness.groups(index.keys() | present, present):
        changes |= _among_twins(checkout, twins, index, changes, is_spelled)
    unhidden = [each for path, each in remembered.items() if path not in status.hidden]
    changes |= _with_modes(checkout, unhidden, index, changes)
    return status._replace(
        changes={path: c for path, c in changes.items() if c != Change(c.head, c.head)}
    )


def _among_twins(
    checkout: Checkout,
    twins: list[bytes],
    index: Mapping[bytes, Entry],
    changes: Mapping[bytes, Change],
    is_spelled: Callable[[bytes], bool],
) -> dict[bytes, Change]:
    """The one file belongs to the name that it has on disk."""
    [name, *rivals] = [path for path in twins if is_spelled(path)] or [b""]
    if rivals:  # the disk does tell them apart
        return {}
    found = {path: changes.get(path, Change(index.get(path), index.get(path))) for path in twins}
    tracked = [path for path in twins if path in index]
    # Git may also report the file as untracked, in the Unicode form that it prefers.
    others = (path for path in twins if name and path != name and found[path].untracked)
    aliases = {path: found[path]._replace(untracked=False) for path in others}
    if name and name not in index:  # renamed without git
        if found[name].stages or found[name].intent_to_add:
            return {}
        deleted = {path: found[path]._replace(work_mode=0) for path in tracked}
        return aliases | deleted | {name: found[name]._replace(untracked=True)}
    oids = hash_files(checkout.git, [name or twins[0]], write=False)
    is_edited = {index[path].oid for path in tracked}.isdisjoint(oids.values())
    shadowed = [path for path in tracked if not is_edited or (name and path != name)]
    return aliases | {
        path: found[path]._replace(work_mode=None) for path in shadowed if tracked[1:]
    }


def _with_modes(
    checkout: Checkout,
    remembered: Iterable[Difference],
    index: Mapping[bytes, Entry],
    changes: Mapping[bytes, Change],
) -> dict[bytes, Change]:
    found = {}
    links: dict[bytes, str] = {}
    for path, old, new in remembered:
        change = changes.get(path, Change(staged := index.get(path), staged))
        info = lstat(checkout, path)
        if not (new and info and stat.S_ISREG(info.st_mode)) or change.work_mode == 0:
            continue
        is_edited = change.untracked or change.work_mode
        if not (is_edited or change.staged):  # it is ignored
            continue
        if not is_edited and old and change.staged == old and old.oid != new.oid:  # discarded
            continue
        seen = change.work_mode or (change.staged.mode if change.staged else FILE)
        if _hides(checkout, seen, new.mode):
            found[path] = change._replace(work_mode=new.mode)
            links |= {path: new.oid} if new.mode == SYMLINK else {}
    now = hash_files(checkout.git, list(links), filters=False, write=False)
    return {path: change for path, change in found.items() if now.get(path) == links.get(path)}


def _hides(checkout: Checkout, seen: int, real: int) -> bool:
    """Whether git would take a file of the `real` mode for one of the mode that it has `seen`."""
    if seen == real or not {seen, real} <= {FILE, EXECUTABLE, SYMLINK}:
        return False
    setting = "core.symlinks" if SYMLINK in (seen, real) else "core.fileMode"
    return not checkout.config.boolean(setting, True)


def _spelling(checkout: Checkout) -> Callable[[bytes], bool]:
    """Tells whether the disk has a path in just that spelling."""

    @functools.cache
    def names_in(folder: bytes) -> set[bytes]:
        with contextlib.suppress(OSError):
            return set(os.listdir(checkout.path(folder)))
        return set()

    def is_spelled(path: bytes) -> bool:
        steps = map(os.path.split, (path, *parents_of(path)))
        return all(name in names_in(folder) for folder, name in steps)

    return is_spelled


def _written(checkout: Checkout) -> _Written:
    with contextlib.suppress(OSError, ValueError):
        return shapes.loads(_Written, (checkout.state / _FILE).read_bytes())
    return _Written()
