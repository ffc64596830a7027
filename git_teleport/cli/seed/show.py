import os

import click

from git_teleport.cli import options, seed_files, ui
from git_teleport.repo import seed_refs
from git_teleport.repo.refnames import short_name
from git_teleport.session.receipts import position, work_summary
from git_teleport.units import counted, format_size


@click.command("show")
@click.argument("file")
@options.reporting
def command(file: str) -> None:
    """Describe a seed from its first bytes. 'git seed verify' checks the rest."""
    from git_teleport.seed.bundle import Bundle, check_header

    bundle = Bundle(seed_files.read_seed(file))
    header, manifest = bundle.header, bundle.leading_manifest()
    if manifest:
        check_header(header, manifest)
    size = os.path.getsize(file) if os.path.isfile(file) else None
    if size is None:
        for _ in bundle.pack():
            pass
        size = bundle.size
    snapshot = manifest.snapshot if manifest else None
    ui.emit(
        {
            "scope": manifest.scope if manifest else None,
            "has_wip": seed_refs.STASH in header.refs,
            "bundle_size_bytes": size,
            "left_behind": manifest.left_behind if manifest else [],
            "counts": manifest.counts if manifest else None,
            "branch": short_name(snapshot.branch) if snapshot and snapshot.branch else None,
            "head": snapshot.head if snapshot else header.refs.get("HEAD"),
            "object_format": header.object_format,
            "prerequisites": header.prerequisites,
            "shallow": manifest.shallow if manifest else [],
            "refs": header.refs,
        }
    )
    with ui.paged():
        if manifest:
            ui.say(
                f"Seed of {position(manifest.snapshot)} ",
                f"({format_size(size)}, scope {manifest.scope})",
            )
            for line in (work_summary(manifest), *manifest.notes):
                ui.say(f"  {line}")
            for path, reason in manifest.left_behind:
                ui.say(f"  left behind: {os.fsdecode(path)} ({reason})")
        else:
            ui.say(f"Git bundle ({format_size(size)})")
        for oid in header.prerequisites:
            ui.say("  builds on ", ui.Styled(oid, "yellow"))
        if ui.output.verbose or not manifest:
            for name, oid in header.refs.items():
                ui.say("  ", ui.Styled(oid, "yellow"), f" {name}")
        else:
            ui.say(f"  {counted(len(header.refs), 'ref')}; -v lists them")
