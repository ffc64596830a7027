"""New objects that are kept out of the repository until it is known that they are wanted."""

import os
import shutil
import tempfile
import weakref
from pathlib import Path

from git_teleport import disk
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config

PREFIX = "tmp_objdir-held-"  # git gc deletes tmp_*, should a kill leave one behind


class HeldObjects:
    """What was not admitted is deleted with this object."""

    def __init__(self, checkout: Checkout) -> None:
        self._objects_dir = checkout.objects_dir
        self.directory = Path(tempfile.mkdtemp(prefix=PREFIX, dir=checkout.objects_dir))
        weakref.finalize(self, shutil.rmtree, self.directory, ignore_errors=True)
        (self.directory / "pack").mkdir()
        disk.write_file(self.directory / "info/alternates", b"..\n", durable=False)
        git = checkout.git.with_settings(_filters_kept_out(checkout.config))
        self.writer = git.with_environment(GIT_OBJECT_DIRECTORY=str(self.directory))
        quoted = str(self.directory).replace("\\", "\\\\").replace('"', '\\"')  # it may hold ":"
        self.view = checkout.with_environment(GIT_ALTERNATE_OBJECT_DIRECTORIES=f'"{quoted}"')

    def admit(self) -> None:
        move_objects(self.directory, self._objects_dir)


def _filters_kept_out(config: Config) -> dict[str, str]:
    """A filter may store objects of its own, as git-annex does, and those must not be held."""
    names = config.subsections("filter")
    keys = (f"filter.{name}.{kind}" for name in names for kind in ("clean", "process"))
    return {key: f"unset GIT_OBJECT_DIRECTORY; {cmd}" for key in keys if (cmd := config.get(key))}


def move_objects(source: Path, objects_dir: Path) -> None:
    files = [path for path in source.glob("*/*") if path.parent.name != "info"]
    for path in sorted(files, key=lambda path: path.suffix == ".idx"):  # it announces a pack
        target = objects_dir / path.relative_to(source)
        if not target.parent.is_dir():
            target.parent.mkdir(exist_ok=True)
            shutil.copymode(path.parent, target.parent)  # as core.sharedRepository had it made
        os.replace(path, target)
