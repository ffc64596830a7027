"""git teleport key"""

import sys
from pathlib import Path

import click

from git_teleport.cli import options, ui
from git_teleport.cli.context import teleport
from git_teleport.repo.config import Config
from git_teleport.stores.encryption import key_storage
from git_teleport.stores.encryption.key import Key

_file = click.option(
    "--file",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="PATH",
    help="Use this file, not the OS keyring.",
)
_force = click.option("-f", "--force", is_flag=True, help="Replace a different key.")


@click.group("key")
def command() -> None:
    """Manage the key that encrypts sessions. Every machine of yours needs the same one."""


@command.command()
@_file
@_force
@options.reporting
def create(file: Path | None, force: bool) -> None:
    """Make a key."""
    _save(Key.generate(), file, force, "Created")
    ui.receipt("Copy it to another machine with: git teleport key export")


@command.command("import")
@_file
@_force
@options.reporting
def import_(file: Path | None, force: bool) -> None:
    """Keep the line that 'key export' or 'setup --invite' printed, pasted or from stdin."""
    _save(_read_key(), file, force, "Imported")


@command.command()
@_file
@options.reporting
def export(file: Path | None) -> None:
    """Print the secret key as one line."""
    key = key_storage.load_key(_place(file))
    ui.say(key.line)
    ui.emit({"fingerprint": key.fingerprint, "key": key.line})
    if sys.stdout.isatty() and not ui.output.quiet:
        ui.hint("paste this into 'git teleport key import' on the other machine; keep it secret")


@command.command()
@_file
@options.reporting
def show(file: Path | None) -> None:
    """Print the key's fingerprint, which is no secret, and where it is kept."""
    file = _place(file)
    key = key_storage.load_key(file)
    ui.say(f"{key.fingerprint} in {key_storage.describe(file)}")
    _emit(key, file)


@command.command()
@options.reporting
def public() -> None:
    """Print your public keys, which a colleague gives to 'send --for'."""
    keys = teleport().public_keys()
    for each in keys:
        ui.say(each.key)
    ui.emit({"keys": keys})


def _read_key() -> Key:
    from git_teleport.cli.interview import read_line
    from git_teleport.integration.setup.pairing import key_in

    return key_in(read_line())


def _place(file: Path | None) -> Path | None:
    return file.expanduser().absolute() if file else key_storage.key_file(Config.read())


def _save(key: Key, file: Path | None, force: bool, done: str) -> None:
    file = _place(file)
    key_storage.save_key(key, file, replace=force)
    ui.receipt(f"{done} the key {key.fingerprint} in {key_storage.describe(file)}")
    _emit(key, file)
    if file != _place(None):
        ui.hint("to use it, name that file in teleport.keyFile or GIT_TELEPORT_KEY_FILE")


def _emit(key: Key, file: Path | None) -> None:
    ui.emit({"fingerprint": key.fingerprint, "file": file and str(file)})
