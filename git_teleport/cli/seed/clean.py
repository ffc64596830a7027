import click

from git_teleport import disk
from git_teleport.cli import options, ui
from git_teleport.repo import seed_refs
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.engine import open_objects
from git_teleport.units import counted, format_size


@click.command("clean")
@options.dry_run
@options.reporting
def command(dry_run: bool) -> None:
    """Delete stale refs/seed/* and this repository's caches. What undo needs is kept."""
    from git_teleport.seed.restore.undo import clear_leftovers

    checkout = Checkout.current()
    cache = checkout.shared_state / "cache"
    size = sum(path.stat().st_size for path in cache.rglob("*") if path.is_file())
    with open_objects(checkout) as objects:
        if dry_run:
            stale = list(objects.refs(seed_refs.PREFIX))
        else:
            with seed_refs.building(objects) as stale:
                disk.remove(cache)
            clear_leftovers(checkout)
    ui.emit({"refs": stale, "freed_bytes": size})
    ui.receipt(
        "Would delete" if dry_run else "Deleted",
        f" {counted(len(stale), 'stale ref')} and {format_size(size)} of caches",
    )
