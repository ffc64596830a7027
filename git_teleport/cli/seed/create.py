import shlex
from pathlib import Path

import click

from git_teleport.cli import capturing, options, seed_files, ui
from git_teleport.cli.describing import position
from git_teleport.errors import Failure
from git_teleport.repo.checkout import Checkout
from git_teleport.units import format_size


@click.command("create")
@click.argument("file")
@capturing.sizing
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
    captured = capturing.take_snapshot(checkout, untracked, include, exclude, outputs=[Path(file)])
    from git_teleport.seed.assemble import Thinness
    from git_teleport.seed.create import Ladder, build_seed

    ladder = Ladder.chosen(checkout.config, scope, max_size, widest="head" if since else "all")
    with build_seed(captured, ladder, Thinness(bases)) as seed:
        if not dry_run:
            seed_files.write_seed_file(file, seed.chunks(ui.progress))
    manifest = seed.manifest
    ui.emit(capturing.seed_json(seed, captured))
    ui.receipt(
        f"{'Would write' if dry_run else 'Wrote'} {'a seed' if file == '-' else file} ",
        f"from {position(manifest.snapshot)} ({format_size(seed.size)}, scope {manifest.scope})",
    )
    for line in capturing.summary_lines(seed, captured, manifest.scope, manifest.notes):
        ui.receipt(line)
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
