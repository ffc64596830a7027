import shlex
from pathlib import Path

import click

from git_teleport.cli import options, seed_files, ui
from git_teleport.cli.render.receipts import print_contents
from git_teleport.errors import Failure
from git_teleport.repo.checkout import Checkout
from git_teleport.session.snapshot import CaptureOptions, take_snapshot
from git_teleport.units import format_size


@click.command("create")
@click.argument("file")
@options.sizing
@click.option("--since", multiple=True, metavar="REV", help="Leave out the history that REV has.")
@options.selecting
@seed_files.force
@options.dry_run
@options.reporting
def command(
    file: str,
    scope: str | None,
    max_size: int | None,
    since: tuple[str, ...],
    untracked: bool | None,
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    force: bool,
    dry_run: bool,
) -> None:
    """Write this checkout's history, index, edits and untracked files to FILE ("-" for stdout)."""
    checkout = Checkout.current()
    seed_files.check_destination(file, force=force)
    bases = tuple(_commit(checkout, revision) for revision in since)
    chosen = CaptureOptions(untracked, include, exclude)
    captured = take_snapshot(checkout, chosen, None, outputs=[Path(file)], warn=ui.warn)
    from git_teleport.seed.assemble import Thinness
    from git_teleport.seed.create import Ladder, build_seed
    from git_teleport.session.receipts import of_seed

    ladder = Ladder.chosen(checkout.config, scope, max_size, widest="head" if since else "all")
    with build_seed(captured, ladder, Thinness(bases)) as seed:
        if not dry_run:
            seed_files.write_seed_file(file, seed.chunks(ui.progress))
    ui.emit(written := of_seed(seed, captured))
    ui.receipt(
        f"{'Would write' if dry_run else 'Wrote'} {'a seed' if file == '-' else file} ",
        f"from {written.position} ({format_size(seed.size)}, scope {written.scope})",
    )
    print_contents(written)
    if file != "-" and not dry_run:
        place = "" if seed.header.prerequisites else " DIR"
        ui.receipt(f"Restore with: git seed restore {shlex.quote(file)}{place}")


def _commit(checkout: Checkout, revision: str) -> str:
    if commit := checkout.resolve(revision):
        return commit
    raise Failure(
        "bad_revision",
        f"'{revision}' is not a commit",
        hint="give --since one that the receiver has",
    )
