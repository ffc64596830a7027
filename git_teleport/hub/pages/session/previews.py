"""Finding a session's previews, and reading what earlier releases sent in their place."""

import base64
import functools
import re
from collections.abc import Iterator

from git_teleport.errors import Failure
from git_teleport.hub import files
from git_teleport.hub.accounts import Caller
from git_teleport.hub.state import Hub
from git_teleport.model.events import Diff, PreviewOfWork, bytes_of
from git_teleport.model.preview import (
    LARGEST_PATCH,
    LARGEST_PREVIEW,
    ChangedFile,
    Comparison,
    Preview,
    PreviewIndex,
    parse_preview,
)

_parsed = functools.lru_cache(2)(parse_preview)  # a reader opens one file after another
_LARGE = re.compile(rb"^Large file (.*) \(.*\) differs$", re.M)


def from_file(hub: Hub, caller: Caller, file_id: str) -> Preview:
    with hub.database.reading() as db:
        file = files.find(db, file_id, files.readable(caller))
    if file.size > LARGEST_PREVIEW:
        raise Failure("too_large", "the preview is too large")
    return _parsed(b"".join(files.content(hub, file)))


def from_event(event: PreviewOfWork | Diff) -> Preview:
    if isinstance(event, Diff):
        return _from_patch(event)
    try:
        return parse_preview(base64.b64decode(event.content))
    except ValueError:
        raise Failure("bad_record", "the preview is damaged") from None


def _from_patch(diff: Diff) -> Preview:
    diff = Diff(diff.patch[:LARGEST_PATCH], diff.truncated or len(diff.patch) > LARGEST_PATCH)
    patch = b"\n" + bytes_of(diff.patch)
    before = patch.partition(b"\ndiff --git ")[0]
    found = [ChangedFile(path, gap="large") for path in _LARGE.findall(before)]
    found += _files_in(patch, len(before))
    if diff.truncated and len(before) < len(patch):
        found[-1] = found[-1]._replace(added=None, removed=None, gap="cut")
    added, removed = sum(f.added or 0 for f in found), sum(f.removed or 0 for f in found)
    changes = Comparison(tuple(found), len(found), added, removed, diff.truncated)
    return Preview(PreviewIndex(changes), patch)


def _files_in(patch: bytes, position: int) -> Iterator[ChangedFile]:
    for part in patch[position:].split(b"\ndiff --git ")[1:]:
        position += len(b"\ndiff --git ") + len(part)
        header, found, rest = part.partition(b"\n@@ ")
        file = _described(header)._replace(
            start=position - len(rest) - len(found[1:]), end=position
        )
        if b"\nBinary files " not in header:
            file = file._replace(added=rest.count(b"\n+"), removed=rest.count(b"\n-"))
        yield file


def _described(header: bytes) -> ChangedFile:
    names = header.partition(b"\n")[0]
    facts = dict(re.findall(rb"\n(rename \w+|\w+ mode|\w+ file mode) (.*)", header))
    modes = (facts.get(key, b"") for key in (b"old mode", b"new mode"))
    old, new = (int(each, 8) if re.fullmatch(rb"[0-7]{6}", each) else 0 for each in modes)
    if renamed := facts.get(b"rename to"):
        return ChangedFile(renamed, "renamed", facts.get(b"rename from"), old, new)
    state = "added" if b"new file mode" in facts else "modified"
    state = "deleted" if b"deleted file mode" in facts else state
    # It names the file twice, whatever spaces are in the name.
    return ChangedFile(names[: len(names) // 2].replace(b"a/", b"", 1), state, None, old, new)
