"""Files of the work tree that take this process's output, as in `run --watch ... | tee log`."""

import contextlib
import glob
import os
import stat
from collections.abc import Iterator

from git_teleport.repo.checkout import Checkout

_Identity = tuple[int, int]


def own_output(checkout: Checkout) -> list[str]:
    """As pathspecs."""
    if not (files := set(_destinations())):
        return []
    paths = checkout.git.run("ls-files", "-zco", "--exclude-standard").split(b"\0")[:-1]
    found = (path for path in paths if _identity(checkout.path(path)) in files)
    return [f":(top,literal){os.fsdecode(path)}" for path in found]


def _destinations() -> Iterator[_Identity]:
    pending: list[int | str] = [1, 2]
    seen = set()
    while pending:
        with contextlib.suppress(OSError):
            status = os.stat(pending.pop())
            if (identity := (status.st_dev, status.st_ino)) not in seen:
                seen.add(identity)
                if stat.S_ISREG(status.st_mode):
                    yield identity
                elif stat.S_ISFIFO(status.st_mode):
                    pending += _written_by_readers(identity)


def _written_by_readers(pipe: _Identity) -> Iterator[str]:
    """By the programs whose standard input it is. Only Linux tells."""
    for stdin in glob.glob("/proc/[0-9]*/fd/0"):
        if _identity(stdin) == pipe:
            for descriptor in glob.glob(f"{os.path.dirname(stdin)}/*"):
                with contextlib.suppress(OSError):
                    if os.lstat(descriptor).st_mode & stat.S_IWUSR:  # as it was opened
                        yield descriptor


def _identity(path: str | bytes | os.PathLike[str]) -> _Identity | None:
    with contextlib.suppress(OSError):
        status = os.stat(path)
        return status.st_dev, status.st_ino
    return None
