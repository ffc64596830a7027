"""What a host gives every job. Its owner configures that, so it is in no record."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from git_teleport.errors import Failure


class Provisions(NamedTuple):
    links: dict[str, str] = {}  # noqa: RUF012 (never mutated) from a checkout's path to the host's
    slots: int | None = None
    # From another user's job in a container. See container/anonymity.py.
    hides_disk: bool = False
    hides_credentials: bool = False

    def on_this_host(self) -> "Provisions":
        return self._replace(links={k: str(host_path(v)) for k, v in self.links.items()})

    def problems(self) -> list[Failure]:
        return [
            Failure(
                "bad_link",
                f"{os.uname().nodename} has no '{target}' to link as '{name}'",
                hint=f"make it, or name another with 'git teleport env add ENV --link {name}=PATH'",
            )
            for name, target in self.links.items()
            if not os.path.exists(target)
        ]


def host_path(given: str) -> Path:
    """With the host's own `~` and variables. A relative one starts at its home."""
    return Path.home() / os.path.expandvars(os.path.expanduser(given))


def parse_links(assignments: Iterable[str]) -> dict[str, str]:
    """Of `NAME=PATH`. A later one replaces an earlier, and one with no path removes it."""
    links = {}
    for assignment in assignments:
        from git_teleport.seed.manifest import is_safe_path

        name, has_path, target = assignment.partition("=")
        if not (has_path and is_safe_path(os.fsencode(name := os.path.normpath(name)))):
            hint = "give a path inside the checkout and one on the host, as in data=/datasets/x"
            raise Failure("bad_link", f"'{assignment}' is not a link", hint=hint)
        links[name] = target
    links = {name: target for name, target in links.items() if target}
    for outer in links:
        if inner := next((name for name in links if name.startswith(f"{outer}/")), None):
            message = f"the link '{inner}' would be inside the link '{outer}'"
            raise Failure("bad_link", message, hint="give it another name")
    return links
