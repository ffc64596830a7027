"""HOST[:DIR], and which directory is meant when none is named."""

import contextlib
import re
from pathlib import Path
from typing import NamedTuple

from git_teleport import caller, disk, shapes
from git_teleport.errors import Failure
from git_teleport.repo.checkout import Checkout

_URL = re.compile(r"(ssh://[^/]*)(?:/(?=~))?(.*)", re.S)
_LIKE_SCP = re.compile(r"((?:[^:]*@)?(?:\[[^]]*\]|[^:]*)):?(.*)", re.S)
_BARE_IPV6 = re.compile(r"([^:]*@)?((?=.*::|(?:.*:){7})[0-9a-fA-F:.]+(?:%[\w.-]+)?)")


class Peer(NamedTuple):
    host: str  # as ssh takes it, or the name of an environment
    directory: str  # from the home there, unless it is absolute

    @classmethod
    def named(cls, text: str, checkout: Checkout | None) -> "Peer":
        """With no DIR: the last that `checkout` used there, or else where it is here, from home."""
        if address := _BARE_IPV6.fullmatch(text):
            text = f"{address[1] or ''}[{address[2]}]"
        parts = _URL.fullmatch(text) or _LIKE_SCP.fullmatch(text)
        if not parts or not parts[1] or "\0" in text:
            raise Failure("bad_host", f"'{text}' does not name an ssh host", hint="give HOST[:DIR]")
        host, directory = parts.groups()
        if directory:
            return cls(host, directory)
        if not checkout:
            hint = "give HOST:DIR, or run this in a checkout"
            raise Failure(
                "usage", f"it is not known which checkout on '{host}' is meant", hint=hint
            )
        return cls(host, last_used(checkout).get(host) or _from_home(checkout.top))

    def __str__(self) -> str:
        if not self.host.startswith("ssh://"):
            return f"{self.host}:{self.directory}"
        start = {"/": "", "~": "/"}.get(self.directory[:1], "/~/")
        return f"{self.host}{start}{self.directory}"

    @property
    def as_typed(self) -> str:
        """For a shell. It may go between a hint's quotes, so it has none of its own."""
        return re.sub(r"[^\w@%+=:,./~-]", r"\\\g<0>", str(self))

    def remember(self, checkout: Checkout) -> None:
        known = last_used(checkout)
        with contextlib.suppress(OSError):
            if known.get(self.host) != self.directory:
                document = shapes.dumps(known | {self.host: self.directory})
                disk.write_file(checkout.state / "peers", document, durable=False)


def last_used(checkout: Checkout) -> dict[str, str]:
    with contextlib.suppress(OSError, ValueError):
        return shapes.loads(dict[str, str], (checkout.state / "peers").read_bytes())
    return {}


def _from_home(top: Path) -> str:
    home = caller.home().resolve()
    return f"~/{top.relative_to(home) if top.is_relative_to(home) else top.name}"
