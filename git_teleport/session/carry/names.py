"""`teleport.carry`: which ignored files are carried. Light, since every send asks."""

import contextlib
import fnmatch
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from git_teleport import disk, shapes
from git_teleport.errors import Failure
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config

SETTING = "teleport.carry"
NEGATION = "!"


def wishes_in(values: Iterable[str]) -> dict[str, bool]:
    """Whether each name is carried. A later value overrules an earlier, as in .gitignore."""
    return {value.removeprefix(NEGATION): value[0] != NEGATION for value in values if value}


def carried_names(config: Config) -> list[str]:
    wishes = wishes_in(config.get_all(SETTING))
    return [checked_name(name) for name, is_wanted in wishes.items() if is_wanted]


def values_for(wanted: Iterable[str], inherited: Iterable[str]) -> list[str]:
    """What a repository must set to carry just the `wanted`, given the values of wider scopes."""
    wanted, wider = list(wanted), [name for name, on in wishes_in(inherited).items() if on]
    own = [name for name in wanted if name not in wider]
    return [*own, *(NEGATION + name for name in wider if name not in wanted)]


def is_name(name: str) -> bool:
    parts = set(os.path.normpath(name).split("/"))
    return name.isprintable() and name[:1] != NEGATION and parts.isdisjoint(("", ".", "..", ".git"))


def checked_name(name: str) -> str:
    if not is_name(name):
        raise Failure(
            "bad_carry",
            f"'{name}' does not name files to carry",
            hint=f"{SETTING} takes paths from the top of the work tree, such as .env or '*/.env'",
        )
    return name


def is_carried(path: str, names: Iterable[str]) -> bool:
    """Loosely: a wildcard here also matches a slash."""
    patterns = (os.path.normpath(name).replace("**/", "*") for name in names)
    return any(fnmatch.fnmatchcase(f"{path}/", f"{pattern}/*") for pattern in patterns)


def is_in_use(checkout: Checkout) -> bool:
    """Whether this repository carries anything, or ever has."""
    return bool(checkout.config.get(SETTING)) or _counts_file(checkout).exists()


class Choices:
    """The setting, with the counts by which machines agree on it. See `Carried.names`."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self.counts: dict[str, int] = {}
        with contextlib.suppress(OSError, ValueError):
            self.counts = shapes.loads(dict[str, int], _counts_file(checkout).read_bytes())
        wishes = wishes_in(checkout.config.get_all(SETTING))
        if any(count % 2 != wishes.get(name, False) for name, count in self.counts.items()):
            # It may be no change of the user's: another work tree may have just adopted a choice.
            checkout.config = Config.read(checkout.git)
            wishes = wishes_in(checkout.config.get_all(SETTING))
        for name in {*wishes, *self.counts}:
            count = self.counts.get(name, 1)  # a refusal must outrank the first wish elsewhere
            self.counts[name] = count + (count % 2 != wishes.get(name, False))

    @property
    def names(self) -> list[str]:
        return sorted(name for name, count in self.counts.items() if count % 2)

    def save(self) -> None:
        disk.write_file(_counts_file(self._checkout), shapes.dumps(self.counts))

    def adopt(self, theirs: Mapping[str, int]) -> list[str]:
        """Returns notes on what has changed."""
        before, git = self.names, self._checkout.git
        for name in filter(is_name, theirs):
            self.counts[name] = max(theirs[name], self.counts.get(name, 0))
        if self.names != before:
            git.run("config", "--local", "--unset-all", SETTING, ok=(0, 5))
            for value in values_for(self.names, Config.read(git).get_all(SETTING)):
                git.run("config", "--local", "--add", "--", SETTING, value)
            self._checkout.config = Config.read(git)
        self.save()
        added = (f"this repository now carries {name}" for name in self.names if name not in before)
        removed = (f"{name} is no longer carried" for name in before if name not in self.names)
        return [*added, *removed]


def _counts_file(checkout: Checkout) -> Path:
    return checkout.common_dir / checkout.state.name / "carried-names"
