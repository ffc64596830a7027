"""The state that an agent's next turn starts from."""

from git_teleport import disk
from git_teleport.errors import BadSeed
from git_teleport.jobs.state import Job
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.bundle import Bundle
from git_teleport.seed.capture.capture import Capture, capture_commit
from git_teleport.seed.capture.stash import WorkingState
from git_teleport.seed.manifest import Snapshot


def ended_with(job: Job) -> Snapshot:
    with open(job.result_seed, "rb") as file:
        if manifest := Bundle(disk.read_chunks(file)).leading_manifest():
            return manifest.snapshot
    raise BadSeed(f"the result of job {job.id} has no manifest", hint="run it again")


def next_turn(job: Job, checkout: Checkout, previous: Snapshot) -> Capture:
    """On the outcome, so as to extend it, but with the index and withheld files to give back."""
    result = job.ending()
    captured = capture_commit(checkout, result.tip or result.start or "", previous.branch)
    snapshot = captured.snapshot._replace(
        index_tree=previous.index_tree,
        files_tree=previous.files_tree,
        intent_to_add=previous.intent_to_add,
    )
    return captured._replace(state=WorkingState(snapshot, snapshot.files_tree))
