"""Has a job's Python load from the job's checkout what it would load from the user's.

This file is copied to where that Python starts it, so it imports nothing of ours and runs on 3.7.
Editable installs come as paths, import hooks and symbolic links, so it judges what any finder
has found, and not how.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import BuiltinImporter, FrozenImporter, ModuleSpec, PathFinder
from importlib.util import spec_from_file_location

TYPE_CHECKING = False  # importing `typing` would slow every start
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

_INSTALLED = ("site-packages", "dist-packages", "__editable__")


class Redirect:
    """`live` are the user's work trees, and `top` is the job's.

    In those that are `homes`, what the job has no counterpart of is not taken for the project's.
    """

    def __init__(self, live: list[str], homes: list[str], top: str) -> None:
        self._live, self._top = sorted(live, key=len, reverse=True), top
        self._homes = homes
        prefixes = map(os.path.realpath, (sys.prefix, sys.base_prefix))
        # An interpreter or a virtual environment inside a work tree is not the user's work.
        self._spared = [top, *(p for p in prefixes if any(_is_in(p, t) and p != t for t in live))]
        self._folders: dict[str, str] = {}

    def install(self) -> None:
        moved = self._all_moved(sys.path)
        # An install by `setup.py develop` keeps its metadata there. No module is taken from it.
        sys.path[:] = moved + [each for each in sys.path if each not in moved and _has_eggs(each)]
        for name, module in list(sys.modules.items()):
            for table in ("MAPPING", "NAMESPACES") if name.startswith("__editable__") else ():
                places = getattr(module, table, {})
                for key, old in places.items():  # the user may have deleted what the job still has
                    places[key] = self._moved(old) if isinstance(old, str) else self._all_moved(old)
        for finder in sys.meta_path:
            if finder not in (BuiltinImporter, FrozenImporter) and hasattr(finder, "find_spec"):
                self._wrap(finder)

    def _wrap(self, finder: Any) -> None:
        find = finder.find_spec

        def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
            if finder is PathFinder:
                path = self._all_moved(sys.path if path is None else path)
            spec = find(name, path, target)
            return spec and self._moved_spec(spec)

        try:
            finder.find_spec = staticmethod(find_spec) if isinstance(finder, type) else find_spec
        except (AttributeError, TypeError):  # it is built in, and so no editable install's
            return

    def _moved_spec(self, spec: ModuleSpec) -> ModuleSpec | None:
        if not (spec.has_location and spec.origin):
            return spec
        origin = self._moved_file(spec.origin)
        if origin == spec.origin:
            return spec
        return spec_from_file_location(spec.name, origin) if os.path.isfile(origin) else None

    def _all_moved(self, paths: Iterable[str]) -> list[str]:
        return [self._moved(path) if isinstance(path, str) else path for path in paths]

    def _moved_file(self, path: str) -> str:
        if os.path.islink(path):
            return self._moved(path)
        folder, name = os.path.split(path)
        return path if self._moved(folder) == folder else os.path.join(self._moved(folder), name)

    def _moved(self, path: str) -> str:
        if not os.path.isabs(path):
            return path
        if path not in self._folders:
            self._folders[path] = self._counterpart(os.path.realpath(path)) or path
        return self._folders[path]

    def _counterpart(self, path: str) -> str | None:
        live = next((each for each in self._live if _is_in(path, each)), None)
        if not live or any(_is_in(path, each) for each in self._spared):
            return None
        here, there = live, self._top
        for part in filter(None, path[len(live) :].split("/")):
            here, there = f"{here}/{part}", f"{there}/{part}"
            is_another_project = live in self._homes or os.path.exists(f"{here}/.git")
            if (is_another_project and not os.path.exists(there)) or part.startswith(_INSTALLED):
                return None
        return there


def run_next_sitecustomize(ours: str) -> None:
    """Ours, in the folder `ours`, hides one that the system or the user may have."""
    sys.path[:] = [each for each in sys.path if each != ours]
    spec = PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules[spec.name] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


def _is_in(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


def _has_eggs(folder: str) -> bool:
    return os.path.isdir(folder) and any(name.endswith(".egg-info") for name in os.listdir(folder))
