"""Starting one of our modules in a new Python."""

import sys
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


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
