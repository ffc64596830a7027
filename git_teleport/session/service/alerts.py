"""Telling `teleport.notifyCommand` what has stopped the service."""

import contextlib
import contextvars
import os
import threading
from pathlib import Path

from git_teleport.errors import Failure
from git_teleport.notification import notify
from git_teleport.repo.config import Config
from git_teleport.repo.git import Git
from git_teleport.session.service.problems import Hindrance


def alert(hindrance: Hindrance, config: Config | None) -> None:
    """It has the fields that a command for jobs expects, too. Nobody waits for it."""
    with contextlib.suppress(Failure):  # without the repository, there is still the user's own
        config = config or Config.read(Git(Path("/")))
    if config and (command := config.get("teleport.notifyCommand")):
        told = hindrance._asdict() | {
            "title": f"{os.path.basename(hindrance.path)}: {hindrance.message}",
            "status": "stopped",
            "summary": hindrance.headline,
            "reason": hindrance.code,
        }
        arguments = (notify, command, told, hindrance.path)
        threading.Thread(target=contextvars.copy_context().run, args=arguments, daemon=True).start()
