"""Whether untracked files are part of the work. Light to import, so that git can start early."""

from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import BOOLEANS, Config
from git_teleport.repo.status import PendingStatus


def wants_untracked(config: Config, asked: bool | None = None) -> bool:
    """A flag beats seed.untracked, which beats status.showUntrackedFiles."""
    return config.boolean("seed.untracked", not _are_hidden(config)) if asked is None else asked


def start_status(checkout: Checkout, asked: bool | None = None) -> PendingStatus:
    """A work tree that hides untracked files may be a home folder, so it is not searched."""
    config = checkout.config
    is_searched = not _are_hidden(config) or wants_untracked(config, asked)
    return PendingStatus(checkout, untracked=is_searched)


def _are_hidden(config: Config) -> bool:
    return not BOOLEANS.get((config.get("status.showUntrackedFiles") or "normal").lower(), True)
