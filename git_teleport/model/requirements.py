"""The `requires` list of seeds and records.

Unknown fields are ignored, so that a release can add some. Where ignoring one would lose work or
change a job, the writer names its feature in `requires`, and a reader that lacks it refuses.
"""

from collections.abc import Iterable

from git_teleport.errors import Failure

SUPPORTED: frozenset[str] = frozenset(
    {"after", "fresh", "grace", "image", "setup", "starts_on", "terminal", "view"}
)


def require_supported(subject: str, features: Iterable[str]) -> None:
    if unknown := sorted(set(features) - SUPPORTED):
        raise Failure(
            "unsupported_format",
            f"{subject} needs what this version of git-teleport lacks",
            hint="upgrade git-teleport",
            details=(name[:80] for name in unknown),
        )
