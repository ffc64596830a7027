"""Move unfinished git work to another machine, or run a job on it there. See docs/api.md."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from git_teleport.api import Teleport
    from git_teleport.errors import BadSeed, Failure, NotFound, Refusal
    from git_teleport.integration.setup.questions import SetupOptions
    from git_teleport.jobs.options import RunOptions
    from git_teleport.model.session import Screen
    from git_teleport.runner.output import Stderr
    from git_teleport.session.watched import WatchTerms

__version__ = "0.4.0"
__all__ = [
    "BadSeed",
    "Failure",
    "NotFound",
    "Refusal",
    "RunOptions",
    "Screen",
    "SetupOptions",
    "Stderr",
    "Teleport",
    "WatchTerms",
]
_MODULES = {
    "Teleport": "api",
    "WatchTerms": "session.watched",
    "Screen": "model.session",
    "Stderr": "runner.output",
    "RunOptions": "jobs.options",
    "SetupOptions": "integration.setup.questions",
}


def __getattr__(name: str) -> object:
    """Loaded on use, since every command and the far end of a job import this package."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = _MODULES.get(name, "errors")
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)
