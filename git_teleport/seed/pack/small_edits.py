"""Pack entries for a change so small that starting git would cost more than it could save."""

import zlib
from collections.abc import Collection, Mapping

from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.pack_format import REF_DELTA, entry_header, whole_entry
from git_teleport.seed.pack.delta import delta_of_ends
from git_teleport.seed.pack.encoding import Segment, held_segment
from git_teleport.units import KIB

_MOST_OBJECTS, _MOST_READ, _MOST_WRITTEN = 64, 512 * KIB, 8 * KIB


def small_segment(
    objects: ObjectStore, oids: Collection[str], forerunners: Mapping[str, str]
) -> Segment | None:
    """None if it is not that small. The reader must have each forerunner, or get it first."""
    if len(oids) > _MOST_OBJECTS:
        return None
    found = {oid: each for oid in oids if (each := objects.describe(oid))}
    if len(found) < len(oids) or sum(size for _, size in found.values()) > _MOST_READ:
        return None
    entries, room = [], _MOST_WRITTEN
    for oid, (kind, _) in found.items():
        content, base = objects.read(oid), forerunners.get(oid)
        older = base and objects.describe(base)
        is_usable = older and older[0] == kind and older[1] <= _MOST_READ
        delta = delta_of_ends(objects.read(base), content) if base and is_usable else content
        if (room := room - min(len(delta), len(content))) < 0:
            return None
        if base and len(delta) < len(content):
            header = entry_header(REF_DELTA, len(delta)) + bytes.fromhex(base)
            entries.append(header + zlib.compress(delta))
        else:
            entries.append(whole_entry(kind, content))
    return held_segment(len(entries), b"".join(entries))
