"""The changes that `setup` makes outside its own folder, written down so that it can undo them."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk, shapes
from git_teleport.errors import Failure, NotFound
from git_teleport.integration import service
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import Git
from git_teleport.session import watched

VERSION = 1


class Setting(NamedTuple):
    file: str | None  # None is git's --global
    key: str
    value: str | None  # several are joined by NULs
    before: str | None


class _Entries(NamedTuple):
    version: int
    settings: list[Setting]
    links: dict[str, str]  # by path, the target
    lines: dict[str, str]  # by path, the line that was appended
    watched: tuple[str, ...] = ()  # repositories


class SetupChanges:
    """Each change is noted before it is made. Undoing spares what the user has changed since."""

    def __init__(self) -> None:
        self._path = disk.data_home() / "setup.json"
        self._entries = _Entries(VERSION, [], {}, {})
        try:
            self._entries = shapes.loads(_Entries, self._path.read_bytes())
            if self._entries.version != VERSION:
                raise ValueError("a newer git-teleport wrote it")
        except FileNotFoundError:
            pass
        except ValueError as error:
            raise Failure(
                "bad_journal",
                f"cannot read '{self._path}': {error}",
                hint="upgrade git-teleport, or delete it to forget what setup did before",
            ) from None

    def configure(self, file: Path | None, key: str, *values: str) -> None:
        """With no `values`, it is unset."""
        value = "\0".join(values) if values else None
        setting = Setting(str(file) if file else None, key, value, None)
        if (present := _value(setting)) == value:
            return
        settings = self._entries.settings
        earlier = next((other for other in settings if other[:2] == setting[:2]), None)
        if earlier:
            settings.remove(earlier)
        before = earlier.before if earlier and earlier.value == present else present
        settings.append(setting._replace(before=before))
        self._save()
        _set(setting, value)

    def link(self, path: Path, target: Path) -> bool:
        """A link keeps up with upgrades. False if something of the user's is in the way."""
        if os.path.lexists(path) and _target(path) != self._entries.links.get(str(path), ""):
            return _target(path) == str(target)  # pipx makes such links, and they stay its own
        self._entries.links[str(path)] = str(target)
        self._save()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.symlink_to(target)
        return True

    def append_line(self, path: Path, line: str) -> None:
        content = path.read_bytes() if path.exists() else b""
        if os.fsencode(line) not in content.splitlines():
            self._entries.lines[str(path)] = line
            self._save()
            with open(path, "ab") as file:
                file.write(b"\n" * (content[-1:] not in (b"", b"\n")) + os.fsencode(f"{line}\n"))

    def watch(self, checkout: Checkout) -> service.ServiceReceipt:
        if not watched.entry_of(checkout):
            paths = (*self._entries.watched, str(checkout.top))
            self._entries = self._entries._replace(watched=paths)
            self._save()
        return service.install(checkout)

    def undo(self) -> Iterator[str]:
        """Yields what was taken back."""
        for name in self._entries.watched:
            with contextlib.suppress(NotFound):
                service.uninstall(Checkout.rooted_at(Path(name)), every=False)
                yield f"the watching of {name}"
        for setting in self._entries.settings:
            if _value(setting) == setting.value:
                _set(setting, setting.before)
                yield f"{setting.key} in {setting.file or 'the global configuration'}"
        for name, target in self._entries.links.items():
            if _target(Path(name)) == target:
                os.unlink(name)
                yield name
        for name, line in self._entries.lines.items():
            if _remove_line(Path(name).resolve(), os.fsencode(line)):
                yield f"a line in {name}"
        self._path.unlink(missing_ok=True)

    def _save(self) -> None:
        disk.write_file(self._path, shapes.dumps(self._entries), durable=False)


def _config(setting: Setting, *arguments: str, ok: tuple[int, ...] = (0,)) -> str:
    scope = f"--file={setting.file}" if setting.file else "--global"
    return Git().text("config", scope, *arguments, ok=ok)


def _set(setting: Setting, value: str | None) -> None:
    if value is None:
        _config(setting, "--unset-all", setting.key, ok=(0, 5))
        return
    for number, each in enumerate(value.split("\0")):
        _config(setting, "--add" if number else "--replace-all", "--", setting.key, each)


def _value(setting: Setting) -> str | None:
    answer = _config(setting, "-z", "--get-all", setting.key, ok=(0, 1))
    return answer[:-1] if answer else None


def _target(path: Path) -> str | None:
    return os.readlink(path) if path.is_symlink() else None


def _remove_line(path: Path, line: bytes) -> bool:
    before = path.read_bytes().splitlines(keepends=True) if path.exists() else []
    after = [other for other in before if other.rstrip(b"\r\n") != line]
    if after != before:
        with disk.replacing(path, mode=path.stat().st_mode & 0o777) as file:
            file.writelines(after)
    return after != before
