"""What a capture says of the work that it continues."""

from typing import TYPE_CHECKING

from git_teleport.repo.status import Status
from git_teleport.seed.capture import hashing, selection
from git_teleport.seed.marks import Marks, branch_tips

if TYPE_CHECKING:
    from git_teleport.seed.capture.capture import Capture


def continuing(captured: "Capture", status: Status) -> "Capture":
    """Add what a checkout that this work once came from must know to take it back safely."""
    marks = Marks(captured.checkout)
    if not (latest := marks.latest()):
        return captured
    left_behind, withheld = dict(captured.left_behind), set()
    for arrival in marks.among(latest.received[:1]):
        missing = set(arrival.carried) - captured.changes.keys()
        for path in filter(status.is_ignored, missing):
            if hashing.lstat(captured.checkout, path):
                left_behind.setdefault(path, selection.IGNORED)
        withheld = (missing & left_behind.keys()) | (
            set(arrival.withheld) - captured.changes.keys()
        )
    tips = {name: latest.tips.get(name, ()) for name in branch_tips(captured.snapshot)}
    return captured._replace(
        left_behind=left_behind, withheld=(*sorted(withheld),), supersedes=tips
    )
