"""Which repositories a sync is for: the caller's, or each that is watched."""

from pathlib import Path

from git_teleport import caller
from git_teleport.errors import Failure, NotFound
from git_teleport.progress import Progress, Warn
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import LOCATING_VARIABLES
from git_teleport.seed.capture import pathspecs
from git_teleport.session import watched
from git_teleport.session.snapshot import CaptureOptions
from git_teleport.session.surroundings import surroundings
from git_teleport.session.sync.report import SyncReceipt, Trouble


def sync_here(
    store: str | None, options: CaptureOptions, progress: Progress, warn: Warn, *, dry_run: bool
) -> SyncReceipt:
    here = surroundings(store, purpose="take")
    from git_teleport.session.sync.sync import sync  # while the store is being reached

    checkout = here.checkout or Checkout.current_or_bare()
    include, exclude = (
        [pathspecs.from_top(checkout, typed) for typed in given]
        for given in (options.include, options.exclude)
    )
    options = options._replace(include=include, exclude=exclude)
    receipt = sync(checkout, here.store, options, progress, warn, dry_run=dry_run)
    if not dry_run:
        from git_teleport.session.lines.scheduled import report_merges

        report_merges(here._replace(checkout=checkout))
    return receipt


def to_sync() -> list[watched.Watched]:
    if not (entries := watched.entries()):
        hint = "run 'git teleport watch --install' in each one"
        raise NotFound("no repository is being watched", hint=hint)
    return entries


def sync_watched(
    entry: watched.Watched, store: str | None, progress: Progress, warn: Warn, dry_run: bool
) -> SyncReceipt:
    """With the store and the files that it was added with."""
    top, terms = Path(entry.path), entry.terms
    environment = {k: v for k, v in entry.environment().items() if k not in LOCATING_VARIABLES}
    try:
        if not ((top / ".git").exists() or (top / "objects").is_dir()):
            hint = "if it has moved, run 'git teleport watch --install' there"
            raise NotFound("the repository is no longer there", hint=hint)
        with caller.acting_in(top, environment):
            options = CaptureOptions(terms.untracked, terms.include, terms.exclude)
            return sync_here(store, options, progress, warn, dry_run=dry_run)
    except BrokenPipeError:
        raise
    except (Failure, OSError) as error:
        return SyncReceipt(entry.path, None, [], {}, error=Trouble.of(error))
