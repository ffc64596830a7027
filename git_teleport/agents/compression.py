"""zstd where Python has it. The far end of a job may have only the standard library's gzip."""

import contextlib
import gzip
import io
import sys
import zlib
from typing import IO

from git_teleport.errors import Failure

Errors = tuple[type[Exception], ...]

HAS_ZSTD = False
DAMAGE: Errors = (EOFError, zlib.error, gzip.BadGzipFile)
with contextlib.suppress(ImportError):
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    HAS_ZSTD, DAMAGE = True, (*DAMAGE, zstd.ZstdError)

_GZIP_START = b"\x1f"


def writer(output: IO[bytes], *, for_any_python: bool = False) -> io.BufferedIOBase:
    if HAS_ZSTD and not for_any_python:
        options: dict[int, int] = {zstd.CompressionParameter.checksum_flag: 1}
        return zstd.ZstdFile(output, "w", options=options)
    return gzip.GzipFile("", "wb", compresslevel=1, fileobj=output, mtime=0)


def reader(file: io.BufferedReader) -> io.BufferedIOBase:
    """Reading it raises one of `DAMAGE` unless it is whole."""
    if file.peek(1).startswith(_GZIP_START):
        return gzip.GzipFile(fileobj=file, mode="rb")
    if not HAS_ZSTD:
        raise Failure(
            "no_zstd",
            "the conversation is compressed with zstd, which this Python lacks",
            hint="install backports.zstd, or use Python 3.14 or later",
        )
    return zstd.ZstdFile(file)
