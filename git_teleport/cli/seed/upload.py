import tempfile
from pathlib import Path
from typing import Any

import click

from git_teleport import disk
from git_teleport.cli import options, seed_files, ui
from git_teleport.cli.render.receipts import print_contents, say_store_is_local
from git_teleport.repo import seed_refs
from git_teleport.repo.checkout import Checkout
from git_teleport.session.snapshot import CaptureOptions, take_snapshot
from git_teleport.session.surroundings import surroundings
from git_teleport.stores.choose import is_on_this_machine_only
from git_teleport.units import format_size


@click.command("upload")
@click.argument("file", required=False)
@options.sizing
@options.selecting
@options.store
@options.dry_run
@options.reporting
def command(
    file: str | None,
    scope: str | None,
    max_size: int | None,
    untracked: bool | None,
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    store_location: str | None,
    dry_run: bool,
) -> None:
    """Put a seed in the store: FILE, or else one made from this checkout."""
    if file and (scope or max_size or untracked is not None or exclude):
        raise click.UsageError("FILE is uploaded as it is; the other options are for making a seed")
    checkout, _, store = surroundings(store_location)
    made = None
    if file:
        parent = checkout.shared_state if checkout else Path(tempfile.gettempdir())
        with disk.scratch_directory(parent) as scratch:
            path, result = _given(file, scratch / "seed")
            if not store.encrypted:
                _search(path, checkout, include)
            stored = None if dry_run else store.upload(path, ui.progress)
    else:
        chosen = CaptureOptions(untracked, include, exclude)
        captured = take_snapshot(checkout or Checkout.current(), chosen, store, warn=ui.warn)
        from git_teleport.seed.create import Ladder
        from git_teleport.session.upload import upload_work

        ladder = Ladder.chosen(captured.checkout.config, scope, max_size)
        made, stored = upload_work(captured, ladder, store, ui.progress, dry_run=dry_run)
        result = made._asdict()
    ui.emit(
        result
        | {
            "file_id": stored and stored.id,
            "uploaded_bytes": stored.uploaded_bytes if stored else 0,
        }
    )
    opening = ["Uploaded ", ui.Styled(stored.id, "yellow")] if stored else ["Would upload a seed"]
    ui.receipt(*opening, f" ({format_size(result['bundle_size_bytes'])})")
    if made:
        print_contents(made)
    if stored:
        ui.receipt(f"Get it with: git seed download {stored.id} FILE")
        if is_on_this_machine_only(store):
            say_store_is_local()


def _given(file: str, spool: Path) -> tuple[Path, dict[str, Any]]:
    """A store should never acknowledge a seed that was already damaged."""
    from git_teleport.seed.bundle import Bundle
    from git_teleport.seed.verify import verify_bytes

    if not Path(file).is_file() or file == "-":
        with open(spool, "wb") as copy:
            copy.writelines(seed_files.read_seed(file))
        file = str(spool)
    bundle = Bundle(seed_files.read_seed(file))
    manifest = verify_bytes(bundle)
    return Path(file), {
        "scope": manifest.scope if manifest else None,
        "has_wip": seed_refs.STASH in bundle.header.refs,
        "bundle_size_bytes": bundle.size,
        "left_behind": manifest.left_behind if manifest else [],
    }


def _search(path: Path, checkout: Checkout | None, include: tuple[str, ...]) -> None:
    from git_teleport.seed.bundle import Bundle
    from git_teleport.seed.bundle_leaks import refuse_bundled_secrets
    from git_teleport.seed.capture.selection import Selection

    wishes = Selection(include=include)
    if checkout:
        wishes = Selection.typed_in_cwd(checkout, None, include, ())
    refuse_bundled_secrets(Bundle(seed_files.read_seed(str(path))), checkout, wishes)
