"""git teleport setup"""

import contextlib
import shlex
import sys
from typing import Any

import click

from git_teleport.cli import interview, options, ui
from git_teleport.cli.context import teleport
from git_teleport.cli.render.service import print_installed
from git_teleport.errors import Failure
from git_teleport.integration.setup.decisions import exposed_line
from git_teleport.integration.setup.pairing import is_secret
from git_teleport.integration.setup.questions import SetupOptions
from git_teleport.integration.setup.setup import SetupReceipt
from git_teleport.integration.shell_completion import SHELLS
from git_teleport.stores.choose import default_location
from git_teleport.units import counted

_SCOPES = {"global": ", for every repository", "local": ", for this repository", None: ""}


@click.command("setup", context_settings={"allow_extra_args": True})
@options.store
@click.option("--invite", is_flag=True, help="Print the secret line that another machine joins by.")
@click.option("--join", is_flag=True, help="Read that line, and set this machine up alike.")
@click.option(
    "--global/--local", "everywhere", default=None, help="Set up every repository, or only this."
)
@click.option("--encrypt/--no-encrypt", default=None, help="Encrypt a folder or a hub too.")
@click.option("--carry", multiple=True, metavar="PATH", help="Carry this ignored file, encrypted.")
@click.option("--no-carry", is_flag=True, help="Stop carrying ignored files.")
@click.option("--service/--no-service", default=None, help="Send this repository's work unasked.")
@click.option("--new-key", is_flag=True, help="Make a key, though the store has others.")
@click.option("--import-key", is_flag=True, help="Read another machine's key, not make one.")
@click.option("--plaintext", is_flag=True, help="With no keyring, keep secrets in private files.")
@click.option(
    "--key-file",
    type=click.Path(dir_okay=False),
    metavar="PATH",
    help="Keep the key in this file, not the OS keyring.",
)
@click.option("--man/--no-man", default=True, help="Install the manuals if need be (default).")
@click.option("--completion/--no-completion", default=True, help="Install completion (default).")
@click.option(
    "--shell",
    "shells",
    type=click.Choice(SHELLS),
    multiple=True,
    help="Complete in this shell, not in those that you seem to use.",
)
@click.option("--aliases/--no-aliases", default=None, help="Add git tp, git send and git resume.")
@click.option("-y", "--yes", is_flag=True, help="Ask nothing; take the store that is offered.")
@click.option("--undo", is_flag=True, help="Take back what setup did. Keys and sessions stay.")
@options.dry_run
@options.reporting
def command(
    store_location: str | None,
    invite: bool,
    join: bool,
    import_key: bool,
    undo: bool,
    **chosen: Any,
) -> None:
    """Set this machine up for every repository, or join it to another.

    It is safe to run again.
    """
    if extra := click.get_current_context().args:  # click's own complaint would repeat a secret
        if any(map(is_secret, extra)):
            raise exposed_line()
        raise click.UsageError("it takes no arguments; name a store with --store")
    if invite + undo + (join or import_key or chosen["new_key"]) > 1:
        raise click.UsageError("--invite, --join and --undo do not go together")
    if undo and chosen["dry_run"]:
        raise click.UsageError("--undo has no dry run")
    if undo:
        _undo()
    elif invite:
        _invite(store_location)
    else:
        line = interview.read_line() if join or import_key else None
        questions = interview.Interview() if ui.can_prompt() else None
        wanted = SetupOptions(line, **chosen)
        done = teleport(store_location).setup(wanted, questions)
        ui.emit(done)
        _print(done, wanted)


def _undo() -> None:
    undone = teleport().undo_setup()
    for change in undone:
        ui.receipt(f"Took back {change}")
    ui.receipt("Keys and sessions are still there" if undone else "There is nothing to take back")
    ui.emit({"undone": undone})


def _invite(store_location: str | None) -> None:
    line = teleport(store_location).pairing_line()
    if sys.stdout.isatty():
        ui.status("On your other machine, run 'git teleport setup --join' and paste this secret:")
    ui.say(line)
    ui.emit({"line": line})


def _print(done: SetupReceipt, wanted: SetupOptions) -> None:
    if wanted.dry_run:
        ui.receipt("Nothing was changed. It would be:")
    ui.receipt(f"Store: {done.store}{_SCOPES[done.scope]}{', encrypted' * done.encrypted}")
    if done.converted:
        ui.receipt(f"  encrypted the {counted(done.converted, 'session')} that it had")
    if done.key:
        ui.receipt(f"Key: {done.key} in {done.key_file or 'the OS keyring'}")
    if done.carry or wanted.no_carry:
        ui.receipt(f"Carried: {', '.join(done.carry) or 'no ignored files'}")
    if done.manuals:
        ui.receipt(f"Manuals: {done.manuals}")
    for shell, file in done.completion_files.items():
        ui.receipt(f"Completion for {shell}: {file or 'you have your own, which is unchanged'}")
    if done.aliases:
        ui.receipt(f"Aliases: {', '.join(f'git {name}' for name in done.aliases)}")
    if done.service:
        print_installed(done.service, dry_run=False)
    for note in done.notes:
        ui.receipt(f"Note: {note}")
    if done.store == default_location():
        ui.receipt("That store is on this machine only; --store remote:origin is one to share")
    elif not wanted.dry_run:
        _next_steps(done)


def _next_steps(done: SetupReceipt) -> None:
    """The line is shown only to a person: a script's output ends up in logs."""
    is_watched = ui.can_prompt() and sys.stdout.isatty() and not ui.output.quiet
    if done.is_first and done.scope == "global" and is_watched and not done.joined:
        with contextlib.suppress(Failure):  # a hub that has yet to be logged in to
            _invite(done.store)
    elif done.is_local and not done.joined:  # a bare --invite names the machine's store
        ui.receipt(
            f"To add a machine: git teleport setup --invite --store {shlex.quote(done.store)}"
        )
        ui.receipt("Then in this repository there: git teleport setup --join --local")
    elif not done.joined:
        ui.receipt("To add a machine: git teleport setup --invite")
    ui.receipt("Next: git teleport sync")
