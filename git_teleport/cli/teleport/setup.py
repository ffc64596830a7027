import os
from pathlib import Path

import click

from git_teleport import disk, keychain
from git_teleport.cli import options, ui
from git_teleport.cli.teleport.key import read_key
from git_teleport.errors import Refusal
from git_teleport.integration.aliases import ALIASES, install_aliases
from git_teleport.integration.manuals import found_manual, install_manuals, manual_folder
from git_teleport.integration.setup_changes import SetupChanges
from git_teleport.integration.shell_completion import SHELLS, install_completion, shells_in_use
from git_teleport.repo import urls
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.repo.git import Git
from git_teleport.session.surroundings import checkout_if_any
from git_teleport.stores.choose import chosen_location, default_location, is_hub
from git_teleport.stores.directory import DirectoryStore
from git_teleport.stores.encryption import key_storage
from git_teleport.stores.encryption.key import Key
from git_teleport.stores.remote.route import route_to


@click.command("setup")
@options.store
@click.option(
    "--global/--local", "everywhere", default=None, help="Use the store everywhere, or only here."
)
@click.option(
    "--key-file",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="PATH",
    help="Keep the key in this file, not the OS keyring.",
)
@click.option("--import-key", is_flag=True, help="Read another machine's key, not make one.")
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
@click.option("-y", "--yes", is_flag=True, help="Ask nothing; take what would be offered.")
@click.option("--undo", is_flag=True, help="Take back what setup did. Keys and sessions stay.")
@options.reporting
def command(
    store_location: str | None,
    everywhere: bool | None,
    key_file: Path | None,
    import_key: bool,
    man: bool,
    completion: bool,
    shells: tuple[str, ...],
    aliases: bool | None,
    yes: bool,
    undo: bool,
) -> None:
    """Choose a store, make its key, and install manuals, completion and aliases.

    It is safe to run again.
    """
    changes = SetupChanges()
    if undo:
        _undo(changes)
        return
    checkout = Checkout.current() if everywhere is False else checkout_if_any()
    config = checkout.config if checkout else Config.read()
    asking = ui.can_prompt() and not yes
    is_named = bool(store_location)
    if not store_location and (asking or yes):
        offer = _offer(config)
        store_location = _ask_for_store(offer) if asking else offer
    location = _lasting(store_location, config) if store_location else chosen_location(None, config)

    key = None
    encrypted = location.startswith("remote:") or config.boolean("teleport.encrypt")
    if encrypted or key_file or import_key:  # first, since it is the likeliest to fail
        key = _provide_key(config, key_file, import_key, asking)
    is_chosen = is_named or (store_location and store_location != chosen_location(None, config))
    if is_chosen and os.path.isabs(location):  # a mere rerun must not replace an unmounted one
        DirectoryStore(Path(location)).create()
    if store_location and (location != default_location() or config.get("teleport.store")):
        _remember_store(changes, checkout, location, everywhere)
    else:
        ui.receipt(f"Store: {location}")
    if man:
        _install_manuals(changes)
    completed = _install_completion(changes, shells) if completion else []
    if aliases is None and asking and not config.get("alias.tp"):
        aliases = click.confirm("Add the aliases git tp, git send and git resume?", err=True)
    added = install_aliases(changes, config) if aliases else []
    for name in ALIASES if aliases else ():
        ui.receipt(f"Alias: git {name}" + ("" if name in added else " is taken, so is unchanged"))
    fingerprint = key and key.fingerprint
    ui.emit({"store": location, "key": fingerprint, "completion": completed, "aliases": added})
    _next_steps(location)


def _undo(changes: SetupChanges) -> None:
    undone = list(changes.undo())
    for change in undone:
        ui.receipt(f"Took back {change}")
    ui.receipt("Keys and sessions are still there" if undone else "There is nothing to take back")
    ui.emit({"undone": undone})


def _offer(config: Config) -> str:
    remotes = [name for name in config.subsections("remote") if config.get(f"remote.{name}.url")]
    remotes.sort(key=lambda name: (name != config.get("remote.pushDefault"), name != "origin"))
    if (present := chosen_location(None, config)) != default_location() or not remotes:
        return present
    return f"remote:{remotes[0]}"


def _ask_for_store(offer: str) -> str:
    ui.status("Where should sent work wait for your other machines?")
    ui.status("  remote:NAME-OR-URL  a git remote, encrypted, under hidden refs")
    ui.status("  https://...         a hub")
    ui.status("  PATH                a directory, such as a synced folder")
    answer: str = click.prompt("Store", default=offer, err=True)
    return answer.strip()


def _lasting(location: str, config: Config) -> str:
    """A form that means the same from any directory, and is fit for a configuration file."""
    if is_hub(location):
        return urls.without_credentials(location)
    if location.startswith("remote:"):
        return f"remote:{route_to(location.removeprefix('remote:'), config).name}"
    return os.path.abspath(os.path.expanduser(location))


def _remember_store(
    changes: SetupChanges, checkout: Checkout | None, location: str, everywhere: bool | None
) -> None:
    file = None
    if checkout and not everywhere:
        # Another repository's "origin" may be one that the user cannot push to.
        is_name = checkout.config.get(f"remote.{location.removeprefix('remote:')}.url")
        is_set_here = checkout.git.succeeds("config", "--local", "teleport.store")
        is_new = location != checkout.config.get("teleport.store")
        if everywhere is False or is_set_here or (is_name and is_new):
            file = checkout.common_dir / "config"
    changes.configure(file, "teleport.store", location)
    ui.receipt(f"Store: {location}, for {'this repository' if file else 'every repository'}")
    if (effective := chosen_location(None, Config.read())) != location:
        ui.warn(f"GIT_TELEPORT_STORE or other configuration still chooses '{effective}' here")


def _provide_key(config: Config, named: Path | None, importing: bool, asking: bool) -> Key:
    file = named.expanduser().absolute() if named else key_storage.key_file(config)
    try:
        key = key_storage.find_key(file)
    except keychain.NoKeyring as error:
        file = named = disk.data_home() / "key"
        question = f"There is no usable keyring. Keep the key in {file}?"
        if not (asking and click.confirm(question, default=True, err=True)):
            error.hint = "add --key-file PATH to keep the key in a file"
            raise
        key = key_storage.find_key(file)
    if asking and not (key or importing):
        importing = click.confirm("Do you have a key on another machine already?", err=True)
    is_new = not (key or importing)
    if importing:
        key = read_key()
    elif not key:
        _refuse_to_strand(config, file)
        key = Key.generate()
    key_storage.save_key(key, file)
    if named:  # not in the changes: without it the key could not be found
        Git().run("config", "--global", "teleport.keyFile", str(file))
    ui.receipt(f"Key: {key.fingerprint} in {key_storage.describe(file)}")
    if is_new:
        ui.receipt("  'git teleport key export' prints it for 'setup --import-key' elsewhere")
    return key


def _refuse_to_strand(config: Config, file: Path | None) -> None:
    """Naming a new file would put a second key in front of the one in use."""
    present = key_storage.key_file(config)
    try:
        key = None if present == file else key_storage.find_key(present)
    except keychain.NoKeyring:
        return
    if key:
        raise Refusal(
            "key_exists",
            f"you have the key {key.fingerprint} already, in {key_storage.describe(present)}",
            hint="to move it, pipe 'git teleport key export' to this command with --import-key",
        )


def _install_manuals(changes: SetupChanges) -> None:
    if not install_manuals(changes):
        ui.receipt("Manuals: installed already")
        return
    unseen = "" if found_manual() else "; add that to MANPATH for 'git teleport --help'"
    ui.receipt(f"Manuals: {manual_folder()}{unseen}")


def _install_completion(changes: SetupChanges, shells: tuple[str, ...]) -> list[str]:
    completed = []
    for shell in shells or shells_in_use():
        if path := install_completion(changes, shell):
            completed.append(shell)
        ui.receipt(f"Completion for {shell}: {path or 'you have your own, which is unchanged'}")
    return completed


def _next_steps(location: str) -> None:
    if location == default_location():
        ui.receipt("That store is on this machine only; --store remote:origin is one to share")
    elif is_hub(location):
        ui.receipt(f"Next: git teleport login {location}")
    else:
        ui.receipt("Next: git teleport send, or git teleport doctor to check it all")
