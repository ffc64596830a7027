"""The first thing that a host's Python runs. It fetches the package if need be, and starts `far`.

This file's text arrives on standard input, so it can import none of ours.
"""

import contextlib
import gc
import importlib
import json
import os
import sys
import time
from typing import BinaryIO

_UNUSED_FOR = 30 * 86400


def _install(reader: BinaryIO, writer: BinaryIO, copy: str) -> None:
    """It appears whole or not at all. Copies that no client has asked for in a month go."""
    import io
    import shutil
    import tarfile
    import tempfile

    writer.write(b'{"kind":"needs_code","size":0}\n')
    writer.flush()
    packed = reader.read(json.loads(reader.readline())["size"])
    os.makedirs(copies := os.path.dirname(copy), mode=0o700, exist_ok=True)
    for entry in os.scandir(copies):
        with contextlib.suppress(OSError):
            if time.time() - entry.stat().st_mtime > _UNUSED_FOR:
                os.rename(entry, old := f"{entry.path}.old")
                shutil.rmtree(old)
    new = tempfile.mkdtemp(dir=copies)
    try:
        with tarfile.open(fileobj=io.BytesIO(packed)) as tar:
            tar.extraction_filter = getattr(tarfile, "data_filter", None)
            tar.extractall(new)
        with contextlib.suppress(OSError):  # another connection was quicker
            os.rename(new, copy)
    finally:
        shutil.rmtree(new, ignore_errors=True)


def _load() -> None:
    gc.set_threshold(100_000)  # importing makes many objects, and no garbage
    reader, writer = sys.stdin.buffer, open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(2, 1)  # so that nothing which we start can talk to the client
    request = json.loads(reader.readline())
    writer.write(request["greeting"].encode())
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    copy = os.path.join(cache, "git-teleport", "code", request["code"])
    try:
        if not os.path.isfile(os.path.join(copy, "git_teleport", "__init__.py")):
            _install(reader, writer, copy)
    except OSError as error:
        sys.exit(f"git-teleport could not be unpacked in {cache}: {error}")
    with contextlib.suppress(OSError):
        os.utime(copy)
    sys.path.insert(0, copy)
    importlib.import_module("git_teleport.direct.far").main(reader, writer, request["errand"])


if __name__ == "__main__":
    _load()
