"""Files under git-annex, of which git holds only pointers."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from git_teleport.repo.blobs import store_files
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.status import Change
from git_teleport.repo.trees import GITLINK, SYMLINK, Entry
from git_teleport.seed.capture.hashing import Hashed

# An unlocked file's pointer, or a locked one's symlink.
_POINTER = re.compile(rb"(/|(\.\./)*\.git/)annex/objects/")
LONGEST_POINTER = 32 << 10


def is_used(checkout: Checkout) -> bool:
    return bool(checkout.config.get("annex.uuid"))


def is_pointer(objects: ObjectStore, entry: Entry) -> bool:
    described = objects.describe(entry.oid) if entry.mode != GITLINK else None
    is_small = described is not None and described[1] <= LONGEST_POINTER
    return is_small and bool(_POINTER.match(objects.read(entry.oid)))


def keys_in(objects: ObjectStore, tree: str) -> dict[bytes, str]:
    """The key of each annexed file, by its path."""
    listing = objects.checkout.git.run("ls-tree", "-rz", tree)
    found = {}
    for mode, oid, path in re.findall(rb"(\d+) blob (\w+)\t([^\0]+)\0", listing):
        if is_pointer(objects, entry := Entry(int(mode, 8), oid.decode())):
            found[path] = os.fsdecode(os.path.basename(objects.read(entry.oid).split(b"\n")[0]))
    return found


def contents(checkout: Checkout) -> dict[str, Path]:
    """The files that this clone has, by their keys."""
    return {path.name: path for path in checkout.common_dir.glob("annex/objects/*/*/*/*")}


def with_content(objects: ObjectStore, changes: Mapping[bytes, Change], hashed: Hashed) -> Hashed:
    """An edit that is not staged is its bytes: `git annex copy` knows only what the index has."""
    if not is_used(objects.checkout):
        return hashed
    edited = {
        path: entry
        for path, entry in hashed.entries.items()
        if entry and entry.mode != SYMLINK and is_pointer(objects, entry)
        if not (staged := changes[path].staged) or staged.oid != entry.oid
    }
    oids = store_files(objects, list(edited), filters=False)
    return hashed._replace(
        entries=hashed.entries | {p: edited[p]._replace(oid=oid) for p, oid in oids.items()},
        converted=[path for path in hashed.converted if path not in oids],
    )
