"""How long work reports its progress and its warnings without printing."""

from collections.abc import Callable

# Called with what is being done ("Uploading"), the bytes done, and the total if it is known.
Progress = Callable[[str, int, int | None], None]


def silent(activity: str, done: int, total: int | None) -> None:
    """Report nothing."""


# Called with something that the user should know, and that does not stop the work.
Warn = Callable[[str], None]


def unheard(message: str) -> None:
    """Warn nobody."""
