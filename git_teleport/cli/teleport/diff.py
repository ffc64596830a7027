import sys
from collections.abc import Iterable
from pathlib import Path

import click

from git_teleport.cli import options, ui
from git_teleport.cli.context import ask_passphrase
from git_teleport.session.surroundings import surroundings

_STYLES = {"+++": "bold", "---": "bold", "dif": "bold", "@@ ": "cyan", "+": "green", "-": "red"}


@click.command("diff")
@click.argument("session_id", metavar="BRANCH|ID")
@click.argument("paths", metavar="[-- PATH...]", nargs=-1)
@click.option("--stat", is_flag=True, help="Show only how much each file changed.")
@click.option("--uncommitted", is_flag=True, help="Leave out what the unpushed commits changed.")
@click.option("--here", is_flag=True, help="Show how its files differ from the work here.")
@click.option("--binary", is_flag=True, help="Write an exact patch for 'git apply'.")
@options.identity
@options.store
@options.reporting
def command(
    session_id: str,
    paths: tuple[str, ...],
    stat: bool,
    uncommitted: bool,
    here: bool,
    binary: bool,
    identities: tuple[Path, ...],
    store_location: str | None,
) -> None:
    """Show a session's unpushed commits, edits and untracked files as one patch."""
    from git_teleport.seed.capture.selection import Selection
    from git_teleport.seed.patch import patch_lines
    from git_teleport.seed.verify import looking_into
    from git_teleport.session.lines.choice import session_named
    from git_teleport.session.seeds import seeds_of

    is_exact = binary and not sys.stdout.isatty()
    checkout, _, store = surroundings(store_location, session_id, identities, ask_passphrase)
    session = session_named(store, checkout, session_id)
    if checkout:
        paths = Selection.typed_in_cwd(checkout, None, paths, ()).include
    bundle, bases = seeds_of(store, session, ui.progress)
    work = session.work
    since = None if uncommitted else work.fork_point or work.head
    if here:
        from git_teleport.repo.checkout import Checkout
        from git_teleport.seed.restore.present_work import PresentWork

        since = PresentWork(checkout or Checkout.current()).snapshot.files_tree
    form = ["--stat"] if stat else ["--patch", *(["--binary"] if binary else [])]
    with looking_into(bundle, checkout, bases) as unpacked, ui.paged():
        lines = patch_lines(unpacked, since, form, paths)
        if ui.output.json:
            ui.emit({"id": session.id, "patch": b"".join(lines)})
        elif is_exact:
            sys.stdout.buffer.writelines(lines)
        else:
            _print_patch(lines)


def _print_patch(lines: Iterable[bytes]) -> None:
    for raw in lines:
        line = raw.decode(errors="surrogateescape").removesuffix("\n").removesuffix("\r")
        style = _STYLES.get(line[:3]) or _STYLES.get(line[:1])
        ui.say(ui.Styled(line, style) if style else line)
