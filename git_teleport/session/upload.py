"""Putting a seed in a store by itself, with no session."""

from git_teleport import disk
from git_teleport.model.session import StoredFile
from git_teleport.progress import Progress, silent
from git_teleport.seed.capture.capture import Capture
from git_teleport.seed.capture.commit_leaks import refuse_committed_secrets
from git_teleport.seed.create import Ladder, build_seed, write_seed
from git_teleport.session import receipts
from git_teleport.stores.base import Store


def upload_work(
    captured: Capture, ladder: Ladder, store: Store, progress: Progress = silent, *, dry_run: bool
) -> tuple[receipts.SeedReceipt, StoredFile | None]:
    with disk.scratch_directory(captured.checkout.shared_state) as scratch:
        with build_seed(captured, ladder) as seed:
            if not store.encrypted:
                refuse_committed_secrets(captured, seed.manifest.scope)
            write_seed(seed, scratch / "seed", progress)
        stored = None if dry_run else store.upload(scratch / "seed", progress)
    return receipts.of_seed(seed, captured), stored
