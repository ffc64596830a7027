"""Storing one small object as git does by default, for less than it costs to start git."""

import contextlib
import os
import zlib
from pathlib import Path

from git_teleport.repo.checkout import Checkout
from git_teleport.repo.pack_format import object_header, object_id

# With any of these, git does more.
_SETTINGS = (
    "core.sharedRepository",
    "core.fsync",
    "core.fsyncObjectFiles",
    "core.createObject",
    "extensions.compatObjectFormat",
)


def write_loose(checkout: Checkout, kind: str, content: bytes) -> str | None:
    """Returns its id, or None if it is left to git, which can also say what is wrong."""
    if any(checkout.config.get(key) is not None for key in _SETTINGS):
        return None
    oid = object_id(checkout.object_format, kind, content)
    objects = Path(checkout.git.environment.get("GIT_OBJECT_DIRECTORY") or checkout.objects_dir)
    path = objects / oid[:2] / oid[2:]
    temporary = path.with_name(f"tmp_obj_{os.urandom(8).hex()}")  # a name that gc clears
    with contextlib.suppress(OSError):
        os.utime(path, follow_symlinks=False)  # so that gc does not take it now
        return oid
    try:
        path.parent.mkdir(exist_ok=True)
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o444)) as file:
            file.write(zlib.compress(object_header(kind, content) + content, 1))
        os.link(temporary, path)  # which never replaces one that is there
    except OSError:
        return None
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()
    return oid
