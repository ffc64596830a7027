"""Git's configuration, read through git so that includes and `git -c` count."""

import os
from collections.abc import Callable, Iterator
from typing import Self, TypeVar

from git_teleport import caller
from git_teleport.errors import Failure
from git_teleport.repo.git import Git, Process
from git_teleport.units import parse_duration, parse_size

T = TypeVar("T")
BOOLEANS = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0", ""), False),
}


class Config:
    def __init__(self, listing: bytes) -> None:
        self._values: dict[str, list[str]] = {}
        for entry in os.fsdecode(listing).split("\0")[:-1]:
            key, has_value, value = entry.partition("\n")
            self._values.setdefault(key, []).append(value if has_value else "true")

    @staticmethod
    def start_listing(git: Git) -> Process:
        return Git(git.cwd, git.environment, {}).start("config", "--list", "-z")

    @classmethod
    def read(cls, git: Git | None = None) -> Self:
        """The configuration as `git` sees it; by default, as the caller's own git would."""
        return cls(cls.start_listing(git or Git(None, caller.environ())).output())

    @classmethod
    def of_machine(cls) -> Self:
        """What a repository that sets nothing itself would see."""
        return cls.read(Git().with_environment(GIT_DIR=os.devnull))

    def with_value(self, key: str, value: str) -> Self:
        """`key` has no subsection."""
        changed = type(self)(b"")
        changed._values = self._values | {key.lower(): [value]}
        return changed

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def get_all(self, key: str) -> list[str]:
        section, _, rest = key.partition(".")
        subsection, dot, name = rest.rpartition(".")
        return self._values.get(f"{section.lower()}.{subsection}{dot}{name.lower()}", [])

    def get(self, key: str) -> str | None:
        values = self.get_all(key)
        return values[-1] if values else None

    def boolean(self, key: str, default: bool = False) -> bool:
        return self._parsed(key, _parse_boolean, default)

    def size(self, key: str, default: int) -> int:
        return self._parsed(key, parse_size, default)

    def duration(self, key: str, default: float) -> float:
        return self._parsed(key, parse_duration, default)

    def subsections(self, section: str) -> list[str]:
        """The names in `SECTION.NAME.key`, in the order they were defined."""
        prefix = f"{section.lower()}."
        names = (k[len(prefix) :].rpartition(".")[0] for k in self._values if k.startswith(prefix))
        return [name for name in dict.fromkeys(names) if name]

    def _parsed(self, key: str, parse: Callable[[str], T], default: T) -> T:
        value = self.get(key)
        try:
            return default if value is None else parse(value)
        except ValueError as error:
            raise Failure(
                "bad_config", f"bad value for {key}: {error}", hint="correct it with 'git config'"
            ) from None


def without_hooks(config: Config) -> dict[str, str]:
    """Settings under which git runs no hook, since one may be a file that has just arrived."""
    settings = {"core.hooksPath": os.devnull}
    if (config.get("core.fsmonitor") or "").lower() not in BOOLEANS:
        settings["core.fsmonitor"] = "false"
    # Hooks defined in config ignore core.hooksPath.
    for name in config.subsections("hook"):
        if config.get(f"hook.{name}.command") is not None:
            settings[f"hook.{name}.enabled"] = "false"
    return settings


def _parse_boolean(text: str) -> bool:
    if text.lower() not in BOOLEANS:
        raise ValueError(f"'{text}' is neither true nor false")
    return BOOLEANS[text.lower()]
