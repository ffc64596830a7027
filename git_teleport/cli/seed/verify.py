import click

from git_teleport.cli import options, seed_files, ui
from git_teleport.session.surroundings import checkout_if_any
from git_teleport.units import format_size


@click.command("verify")
@click.argument("file")
@options.reporting
def command(file: str) -> None:
    """Check every byte and object of a seed. A thin one needs a clone that has its base."""
    from git_teleport.seed.bundle import Bundle
    from git_teleport.seed.verify import verify

    bundle = Bundle(seed_files.read_seed(file))
    manifest = verify(bundle, checkout_if_any())
    has_wip = manifest.snapshot.has_wip
    ui.emit(
        {"ok": True, "scope": manifest.scope, "has_wip": has_wip, "bundle_size_bytes": bundle.size}
    )
    ui.receipt(
        "The seed" if file == "-" else file,
        f" is whole ({format_size(bundle.size)}, scope {manifest.scope})",
    )
