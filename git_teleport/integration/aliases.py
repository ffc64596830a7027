"""Short names for the everyday commands, as git aliases."""

import shutil

from git_teleport.integration.setup_changes import SetupChanges
from git_teleport.repo.config import Config

ALIASES = {"tp": "teleport", "send": "teleport send", "resume": "teleport resume"}


def install_aliases(changes: SetupChanges, config: Config) -> list[str]:
    """The names that are now ours. One that already means something is left alone."""
    free = [
        name
        for name, command in ALIASES.items()
        if config.get(f"alias.{name}") in (None, command) and not shutil.which(f"git-{name}")
    ]
    for name in free:
        changes.configure(None, f"alias.{name}", ALIASES[name])
    return free
