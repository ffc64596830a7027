import os

import click

from git_teleport.cli import options, seed_files, ui
from git_teleport.model.session import FILE_ID
from git_teleport.session.seed_file import SeedFile
from git_teleport.session.surroundings import surroundings


@click.command("download")
@click.argument("name", metavar="ID")
@click.argument("file")
@seed_files.force
@options.store
@options.reporting
def command(name: str, file: str, force: bool, store_location: str | None) -> None:
    """Write a stored file, or a session's seed, to FILE ("-" for stdout)."""
    output = SeedFile(seed_files.destination(file))
    output.check_replaceable(force=force)
    store = surroundings(store_location).store
    file_id = name
    if not FILE_ID.fullmatch(name):
        session = store.session(name)
        session.check_supported()
        context = session.session_context
        file_id = context.seed_bundle_file_id or name
        if context.base_file_ids:
            ui.warn(f"this seed builds on {', '.join(context.base_file_ids)}")
    output.write(store.read_file(file_id, ui.progress))
    ui.emit({"file_id": file_id, "path": os.path.abspath(file)})
    ui.receipt("Downloaded ", ui.Styled(file_id, "yellow"), "" if file == "-" else f" to {file}")
