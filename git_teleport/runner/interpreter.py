"""Starting one of our modules in a new Python, which may be on another machine."""

import io
import os
import sys
import time
from collections.abc import Mapping
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
_NEAR_ONLY = ("cli", "hub", "integration", "jobs")


def program(module: str) -> str:
    """For `python -c`, whose first argument is then the directory that holds the package.

    Importing makes many objects and no garbage, so collections would only slow it.
    """
    return (
        "import gc, sys; gc.set_threshold(100_000); sys.path.insert(0, sys.argv.pop(1)); "
        f"from git_teleport.{module} import main; main()"
    )


def command(module: str, *, isolated: bool = False) -> list[str]:
    """Runs `main` of this very copy of the package, wherever it was imported from."""
    return [sys.executable, "-I" if isolated else "-P", "-c", program(module), str(PACKAGE.parent)]


def sources() -> dict[str, bytes]:
    """The modules that a host may need, by their paths from the directory that holds them."""
    found = {}
    for folder, inner, names in os.walk(PACKAGE):
        unwanted = _NEAR_ONLY if folder == str(PACKAGE) else ()
        inner[:] = sorted(set(inner) - {*unwanted, "__pycache__"})
        prefix = os.path.relpath(folder, PACKAGE.parent)
        for name in sorted(name for name in names if name.endswith(".py")):
            with open(f"{folder}/{name}", "rb") as file:
                found[f"{prefix}/{name}"] = file.read()
    return found


def archive(files: Mapping[str, bytes]) -> bytes:
    import tarfile

    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz", compresslevel=3) as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mtime = len(content), int(time.time())
            tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()
