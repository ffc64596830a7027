"""Keeping a job away from the user's work trees, where it runs on a machine that has them.

Variables that name a place in one name the job's own instead. Any Python is redirected through
PYTHONPATH. A command may drop that, so a virtual or conda environment on PATH gets a stand-in.
"""

import contextlib
import hashlib
import os
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from git_teleport import disk

_MODULE = "git_teleport_redirect"
_SITECUSTOMIZE = f"""\
import os, sys
if sys.version_info >= (3, 7):
    import {_MODULE}
    {_MODULE}.run_next_sitecustomize(os.path.dirname(__file__))
"""


def kept_from(
    environment: Mapping[str, str],
    asked: Collection[str],
    paths: Sequence[str],
    top: Path,
    state: Path,
    *,
    installs: bool,
) -> dict[str, str]:
    """`top` is the job's checkout, and `state` a folder that lasts as long.

    The variables that the user `asked` for may well name data in a work tree, and stay as they are.
    `installs` is for a job that may install packages, which must not go to the user's own.
    """
    if not (live := sorted(filter(os.path.isdir, paths), key=len, reverse=True)):
        return dict(environment)
    # A work tree that is also the home directory holds much that is not the project's.
    ours = (top, Path(environment.get("HOME") or top).resolve())
    homes = [tree for tree in live if any(each.is_relative_to(tree) for each in ours)]
    moved = dict(environment)
    for name in (name for name in moved.keys() - asked if not name.startswith("GIT_")):
        trees = [tree for tree in live if name.endswith("PATH") or tree not in homes]
        moved[name] = _moved(moved[name], trees, top)
    source = Path(__file__).with_name("import_redirect.py").read_text()
    redirect = f"{source}\n\nRedirect({live!a}, {homes!a}, {str(top)!a}).install()\n"
    startup = state / "startup"
    _write(startup / f"{_MODULE}.py", redirect)
    _write(startup / "sitecustomize.py", _SITECUSTOMIZE)
    moved["PYTHONPATH"] = os.pathsep.join(filter(None, (str(startup), moved.get("PYTHONPATH"))))
    folders = moved.get("PATH", os.defpath).split(os.pathsep)
    venv = _first_venv(folders)
    if venv and not venv.is_relative_to(top) and (installs or _leads_to(venv, live)):
        stand_in = _stand_in(venv, state, redirect)
        folders.insert(folders.index(str(venv / "bin")), str(stand_in / "bin"))
        moved["PATH"] = os.pathsep.join(folders)
        moved |= {"VIRTUAL_ENV": str(stand_in)} if moved.get("VIRTUAL_ENV") == str(venv) else {}
    return moved


def _moved(value: str, live: Sequence[str], top: Path) -> str:
    """What the job has no counterpart of, such as node_modules/.bin, is still the user's."""

    def counterpart(path: str) -> str:
        real = Path(os.path.realpath(path)) if path.startswith("/") else None
        if real and (tree := next(filter(real.is_relative_to, live), None)):
            return str(own) if os.path.exists(own := top / real.relative_to(tree)) else path
        return path

    return os.pathsep.join(map(counterpart, value.split(os.pathsep))) if "/" in value else value


def _first_venv(folders: Sequence[str]) -> Path | None:
    """If `python` is one's."""
    for folder in map(Path, folders):
        if os.path.exists(folder / "python") or os.path.exists(folder / "python3"):
            is_venv = any((folder.parent / mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))
            is_plain = folder.name == "bin" and folder.is_absolute() and str(folder) in folders
            return folder.parent if is_venv and is_plain else None
    return None


def _leads_to(venv: Path, live: Sequence[str]) -> bool:
    """Whether anything is installed from one of those."""
    for packages in venv.glob("lib/*/site-packages"):
        for entry in os.scandir(packages):
            said = [os.path.realpath(entry)] if entry.is_symlink() else []
            if entry.name.endswith((".pth", ".egg-link")) or "editable" in entry.name:
                with contextlib.suppress(OSError):
                    text = os.fsdecode(Path(entry).read_bytes()).replace("\0", "")
                    said += (text, *map(os.path.realpath, re.findall(r"/[^'\"\n]+", text)))
            if any(tree in each for tree in live for each in said):
                return True
    return False


def _stand_in(venv: Path, state: Path, redirect: str) -> Path:
    """A virtual environment that has all that `venv` has, and keeps what is installed in it."""
    try:
        settings = (venv / "pyvenv.cfg").read_bytes()
    except FileNotFoundError:  # conda's has an interpreter of its own
        settings = b"home = %s/bin\ninclude-system-site-packages = true\n" % bytes(venv)
    own = state / f"venv-{hashlib.sha256(bytes(venv) + settings).hexdigest()[:12]}"
    _write(own / "pyvenv.cfg", os.fsdecode(settings))
    for packages in venv.glob("lib/*/site-packages"):
        there = own / packages.relative_to(venv)
        _write(there / f"{_MODULE}.py", redirect)
        line = f"import site; site.addsitedir({str(packages)!a}); import {_MODULE}\n"
        _write(there / f"~{_MODULE}.pth", line)  # after those of what the job has installed
    disk.private_directory(own / "bin")
    with contextlib.suppress(FileExistsError):
        (own / "lib64").symlink_to("lib")
    for entry in venv.iterdir():
        if entry.name in ("share", "etc", "include") and not os.path.lexists(own / entry.name):
            import shutil

            shutil.copytree(entry, own / entry.name, symlinks=True, copy_function=os.symlink)
    for program in (venv / "bin").iterdir():
        target = own / "bin" / program.name
        if target.is_symlink() and not target.exists():
            target.unlink()
        if not os.path.lexists(target) and program.is_file():
            _lend(program, target)
    return own


def _lend(program: Path, target: Path) -> None:
    """A script names its interpreter in full, so it is handed to the stand-in's."""
    with open(program, "rb") as file:
        start = file.read(1024)
    if start.startswith(b"#!") and b"/bin/python" in b"".join(start.split(b"\n")[:2]):
        words = shlex.join([str(target.with_name("python")), str(program)])
        _write(target, f'#!/bin/sh\nexec {words} "$@"\n')
        target.chmod(0o700)
    elif not program.name.lower().startswith("activate"):
        target.symlink_to(program)


def _write(path: Path, text: str) -> None:
    """Only if it differs, so that Python need not compile it again."""
    content = os.fsencode(text)
    if not path.is_file() or path.read_bytes() != content:
        disk.write_file(path, content, durable=False)
