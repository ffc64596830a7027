import sys
from collections.abc import Iterable

import click

from git_teleport import disk
from git_teleport.cli import options, ui
from git_teleport.cli.context import surroundings
from git_teleport.session.work import work_of

_STYLES = {"+++": "bold", "---": "bold", "dif": "bold", "@@ ": "cyan", "+": "green", "-": "red"}


@click.command("diff")
@click.argument("session_id", metavar="ID")
@click.argument("paths", metavar="[-- PATH...]", nargs=-1)
@click.option("--stat", is_flag=True, help="Show only how much each file changed.")
@click.option("--uncommitted", is_flag=True, help="Leave out what the unpushed commits changed.")
@click.option("--binary", is_flag=True, help="Write an exact patch for 'git apply'.")
@options.store
@options.reporting
def command(
    session_id: str,
    paths: tuple[str, ...],
    stat: bool,
    uncommitted: bool,
    binary: bool,
    store_location: str | None,
) -> None:
    """Show a session's unpushed commits, edits and untracked files as one patch."""
    from git_teleport.seed.arrival.tree_checks import refuse_tree_bombs
    from git_teleport.seed.selection import Selection
    from git_teleport.seed.verify import looking_into
    from git_teleport.session.resume import seeds_of

    is_exact = binary and not sys.stdout.isatty()
    checkout, _, store = surroundings(store_location)
    session = store.session(session_id)
    if checkout:
        paths = Selection.typed_in_cwd(checkout, None, paths, ()).include
    bundle, bases = seeds_of(store, session, ui.progress)
    with looking_into(bundle, checkout, bases) as unpacked:
        view, snapshot = unpacked.view, unpacked.manifest.snapshot
        fork_point = None if uncommitted else work_of(session).fork_point
        trees = (
            (fork_point and view.resolve(fork_point, "tree")) or snapshot.head_tree,
            snapshot.files_tree,
        )
        refuse_tree_bombs(view, trees[:1])
        form = ["--stat"] if stat else ["--patch", *(["--binary"] if binary else [])]
        git = view.online.with_settings({"core.quotePath": "false"})
        with (
            git.start("diff-tree", "-r", "--find-renames", *form, *trees, "--", *paths) as diff,
            ui.paged(),
        ):
            if ui.output.json:
                ui.emit({"id": session.id, "patch": diff.stdout.read()})
            elif is_exact:
                sys.stdout.buffer.writelines(disk.read_chunks(diff.stdout))
            else:
                _print_patch(diff.stdout)
            diff.output()


def _print_patch(lines: Iterable[bytes]) -> None:
    for raw in lines:
        line = raw.decode(errors="surrogateescape").removesuffix("\n").removesuffix("\r")
        style = _STYLES.get(line[:3]) or _STYLES.get(line[:1])
        ui.say(ui.Styled(line, style) if style else line)
