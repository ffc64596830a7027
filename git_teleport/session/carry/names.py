"""`teleport.carry`: which ignored files are carried. Light, since every send asks."""

import os
from collections.abc import Iterable

from git_teleport.errors import Failure
from git_teleport.repo.config import Config

SETTING = "teleport.carry"
NEGATION = "!"


def wishes_in(values: Iterable[str]) -> dict[str, bool]:
    """Whether each name is carried. A later value overrules an earlier, as in .gitignore."""
    return {value.removeprefix(NEGATION): value[0] != NEGATION for value in values if value}


def carried_names(config: Config) -> list[str]:
    wishes = wishes_in(config.get_all(SETTING))
    return [checked_name(name) for name, is_carried in wishes.items() if is_carried]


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
