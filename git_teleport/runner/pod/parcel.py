"""The files of a launch, for Pods that share no volume with anything.

It is a zip archive. `specs/ID` is one job's spec, and the rest go into every job's folder.
"""

import os
import sys
import zipfile
from collections.abc import Mapping
from pathlib import Path

from git_teleport import disk
from git_teleport.runner.folder import Folder
from git_teleport.runner.pod.layout import GIVEN


def write(path: Path, contents: Mapping[str, Path | bytes]) -> None:
    with disk.replacing(path, durable=False) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in contents.items():
            if isinstance(content, Path):
                archive.write(content, name)
            else:
                archive.writestr(name, content, zipfile.ZIP_DEFLATED)


def receive(folder: Folder, size: int) -> None:
    """From a client, on standard input. It was too large for Secrets."""
    # Even one that has come before is read to its end, or `kubectl exec` would never return.
    with disk.replacing(folder.path / "parcel", durable=False) as file:
        file.writelines(disk.read_chunks(sys.stdin.buffer))
        if file.tell() != size:
            sys.exit("the job's work was cut off")


def unpack(folder: Folder) -> bool:
    """False if it has yet to come."""
    path = folder.path / "parcel"
    if parts := sorted(GIVEN.glob("parcel-*")):
        with open(path, "wb") as file:
            file.writelines(part.read_bytes() for part in parts)
    if not path.exists():
        return False
    with zipfile.ZipFile(path) as archive:
        archive.extractall(folder.path, [n for n in archive.namelist() if n[:6] != "specs/"])
        for arrival in folder.arrivals.glob("*"):
            os.chmod(arrival, 0o444)
        disk.write_file(folder.path / "spec", archive.read(f"specs/{folder.id}"), durable=False)
    path.unlink()
    return True
