"""Symbolic links that lead a job out of its checkout, to something else than the user sees."""

import os
import re

from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import Process
from git_teleport.text import printable

_MOST_NAMED = 5


def start_listing(checkout: Checkout) -> Process:
    return checkout.git.start("ls-files", "-zs", "--recurse-submodules")


def notes_on(checkout: Checkout, listing: Process, *, is_contained: bool) -> list[str]:
    """A job that `is_contained` never saw the host's files, and is not told which exist."""
    notes, top = [], os.fsencode(checkout.top)
    for path in dict.fromkeys(
        re.findall(rb"\x00120000 \w+ \d\t([^\0]+)", b"\0" + listing.output())
    ):
        link = checkout.path(path)
        if os.path.islink(link) and not (os.path.realpath(link) + b"/").startswith(top + b"/"):
            may_exist = is_contained or os.path.exists(link)
            fate = "no part of the snapshot" if may_exist else "not there"
            notes.append(
                f"the link {printable(path)} points outside the checkout, "
                f"to {printable(os.readlink(link))}, which is {fate}"
            )
    more = len(notes) - _MOST_NAMED
    return [*notes[:_MOST_NAMED], f"and so do {more} more links"] if more > 1 else notes
