"""A host's folders in a job's checkout.

They are there only while the command runs, so nothing that captures, cleans or rescues meets one.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from git_teleport.errors import Failure
from git_teleport.repo.checkout import Checkout
from git_teleport.runner import rules
from git_teleport.runner.provisions import Provisions
from git_teleport.runner.rescue import Rescue


def name_taken(name: str) -> Failure:
    return Failure(
        "bad_link",
        f"'{name}' cannot be linked, as the work has files there",
        hint=f"link a name that git does not track, such as '{name}/shared'",
    )


@contextlib.contextmanager
def placed(checkout: Checkout, provisions: Provisions, rescue: Rescue) -> Iterator[None]:
    """An earlier job's files that are in the way go to `rescue`."""
    for problem in provisions.problems():
        raise problem
    with contextlib.ExitStack() as stack:
        for name, target in provisions.links.items():
            link, is_tracked = checkout.top / name, ("ls-files", "-z", "--", f":(literal){name}")
            if not _is_reached_directly(link) or checkout.git.run(*is_tracked):
                raise name_taken(name)
            rescue.files(checkout, [os.fsencode(name)])
            with open(checkout.git_dir / "info/exclude", "ab") as excluded:
                excluded.write(rules.ignoring(os.fsencode(name)) + b"\n")
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(target)
            stack.callback(_take_away, link)
        yield


def replaced(checkout: Checkout, provisions: Provisions) -> list[str]:
    """Afterwards, the links in whose place the job has put something of its own."""
    return [name for name in provisions.links if os.path.lexists(checkout.top / name)]


def _is_reached_directly(link: Path) -> bool:
    return link.parent.resolve() == link.parent


def _take_away(link: Path) -> None:
    """Unless the job has put something of its own there."""
    if link.is_symlink() and _is_reached_directly(link):
        with contextlib.suppress(OSError):  # it is ignored, and a link is never followed
            link.unlink()
