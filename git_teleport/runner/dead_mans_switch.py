"""Tidying up after a process that is killed outright."""

import contextlib
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path


@contextlib.contextmanager
def if_we_die(
    script: str, *arguments: str, cwd: Path, environment: Mapping[str, str]
) -> Iterator[None]:
    """A shell waits beside the block. Its input ends without a line only if this process dies."""
    with subprocess.Popen(
        ["/bin/sh", "-c", f"read _ || {{ {script}; }}", *arguments],
        cwd=cwd,
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as switch:
        try:
            yield
        finally:
            switch.communicate(b"\n")
