"""What a Pod's manifest and its programs agree on."""

from pathlib import Path

from git_teleport import shapes

CODE_VARIABLE, DIRECTORY_VARIABLE = "TELEPORT_POD_CODE", "TELEPORT_POD_DIRECTORY"
IMAGE_VARIABLE = "TELEPORT_POD_IMAGE"  # a digest of its name
GIVEN = Path("/.teleport/given")  # the Secrets
SHARED = Path("/.teleport/shared")  # in memory, among the containers of one Pod

ALIVE = SHARED / "alive.lock"  # which the job's container holds, from before `BEGAN` exists
BEGAN = SHARED / "began"
ASIDE = SHARED / "aside"
OUTSET = SHARED / "outset"  # from which the keeper can gather a dead runner's changes
CLIENTS = SHARED / "clients.lock"  # each holds it shared

# Exit statuses.
STEPPED_ASIDE = 75  # the job has yet to start, and is to have another Pod later
EXPIRED = 76
NO_PYTHON = 94

SIGNALLED = "signalled"  # a reason, until the cluster has given a better one
OUT_OF_MEMORY = "out_of_memory"


def variables() -> dict[str, str]:
    """The write-only ones."""
    path = GIVEN / "variables"
    return shapes.loads(dict[str, str], path.read_bytes()) if path.exists() else {}
