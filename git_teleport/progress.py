"""How long work reports its progress without printing."""

from collections.abc import Callable

# Called with what is being done ("Uploading"), the bytes done, and the total if it is known.
Progress = Callable[[str, int, int | None], None]


def silent(activity: str, done: int, total: int | None) -> None:
    """Report nothing."""
