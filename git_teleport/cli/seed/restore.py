from pathlib import Path

import click

from git_teleport.cli import options, seed_files, ui
from git_teleport.cli.context import ask_way
from git_teleport.cli.render.receipts import print_arrival
from git_teleport.errors import Failure
from git_teleport.session.destination import arrive, chosen_way
from git_teleport.session.receipts import of_restored
from git_teleport.session.surroundings import checkout_if_any


@click.command("restore")
@click.argument("file")
@click.argument("directory", metavar="[DIR]", type=click.Path(path_type=Path), required=False)
@options.ways_forward
@options.dry_run
@options.reporting
def command(file: str, directory: Path | None, stash: bool, worktree: bool, dry_run: bool) -> None:
    """Recreate the work in FILE ("-" for stdin) in a new DIR, or in the current checkout."""
    from git_teleport.seed.bundle import Bundle
    from git_teleport.seed.restore.plan import Policy
    from git_teleport.seed.restore.restore import Restore

    checkout = None if directory else checkout_if_any()
    if not (directory or checkout or worktree):
        raise Failure(
            "not_a_repository",
            "this is not a git work tree",
            hint="name a new directory for the work: git seed restore FILE DIR",
        )
    restored = arrive(
        lambda when: Restore(
            Bundle(seed_files.read_seed(file)),
            (),
            Policy(when_dirty="stash" if when == "stash" else "refuse"),
            dry_run,
        ),
        checkout,
        directory.resolve() if directory else None,
        "restored",
        chosen_way(stash=stash, worktree=worktree),
        ask_way if Path(file).is_file() else None,  # a pipe cannot be read twice
    )
    ui.emit(receipt := of_restored(restored))
    print_arrival(receipt, "restore", "the seed" if file == "-" else file, dry_run=dry_run)
