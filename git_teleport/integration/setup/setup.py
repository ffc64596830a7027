"""Carrying out what was decided: secrets first, so that no setting names one that is missing."""

import os
import shlex
from pathlib import Path
from typing import NamedTuple

from git_teleport.integration.aliases import ALIASES, install_aliases
from git_teleport.integration.manuals import found_manual, install_manuals, manual_folder
from git_teleport.integration.service import ServiceReceipt
from git_teleport.integration.setup import location as locations
from git_teleport.integration.setup.decisions import Decisions
from git_teleport.integration.setup.questions import Questions, SetupOptions
from git_teleport.integration.setup_changes import SetupChanges
from git_teleport.integration.shell_completion import install_completion, shells_in_use
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.repo.git import Git
from git_teleport.session.carry import names
from git_teleport.session.surroundings import checkout_if_any
from git_teleport.stores import choose
from git_teleport.stores.directory import DirectoryStore
from git_teleport.stores.directory.replica import is_store
from git_teleport.stores.encryption import conversion, key_storage
from git_teleport.stores.hub import token_storage
from git_teleport.stores.remote.ownership import note_as_own
from git_teleport.stores.remote.route import route_to


class SetupReceipt(NamedTuple):
    store: str
    scope: str | None  # "global" or "local", if that is where it is now set
    encrypted: bool
    key: str | None  # the fingerprint
    key_file: str | None
    joined: bool
    is_first: bool  # the store is new to this machine, so that others have yet to be told
    is_local: bool  # this repository's store is not the machine's
    carry: list[str]
    notes: list[str]
    converted: int = 0  # plain sessions that are now encrypted
    manuals: str | None = None  # the folder, unless the installer has seen to them
    completion: list[str] = []  # noqa: RUF012 (never mutated)
    completion_files: dict[str, str | None] = {}  # noqa: RUF012 (never mutated)
    aliases: list[str] = []  # noqa: RUF012 (never mutated)
    service: ServiceReceipt | None = None


def set_up(store: str | None, options: SetupOptions, questions: Questions | None) -> SetupReceipt:
    changes, machine = SetupChanges(), Config.of_machine()
    checkout = Checkout.current() if options.everywhere is False else checkout_if_any()
    decided = Decisions(checkout, machine, store, options, questions)
    receipt = _receipt(decided, options)
    if options.dry_run:
        return receipt
    _keep_secrets(decided)
    converted = _set_store(decided, changes, options)
    if decided.carry is not None:
        _set_carried(decided, machine, changes, options)
    config = Config.read()
    receipt.notes.extend(_notes_on_store(decided, config))
    receipt = receipt._replace(converted=converted, carry=names.carried_names(config))
    receipt = _with_conveniences(receipt, decided, changes, options)
    return receipt._replace(service=changes.watch(Checkout.current()) if decided.service else None)


def _receipt(decided: Decisions, options: SetupOptions) -> SetupReceipt:
    key, config = decided.key, decided.config
    is_new = decided.location != config.get("teleport.store")
    return SetupReceipt(
        store=decided.location,
        scope=min(decided.scopes, default=None),
        encrypted=decided.encrypts,
        key=key.key.fingerprint if key else None,
        key_file=str(key.file) if key and key.file else None,
        joined=bool(decided.pairing or (key and key.was_pasted)),
        is_first=bool(decided.scopes and is_new) or decided.encrypts != decided.was_encrypted,
        is_local=decided.is_local,
        carry=_to_carry(decided, config, options),
        notes=decided.notes,
    )


def _keep_secrets(decided: Decisions) -> None:
    if key := decided.key:
        if key.replaced:
            key_storage.retire_key(key.replaced, key.file)
            decided.notes.append(
                f"it replaces the unused key {key.replaced.fingerprint}, which is kept beside it"
            )
        key_storage.save_key(key.key, key.file, replace=bool(key.replaced))
        (key_storage.note_untried if key.is_untried else key_storage.note_tried)(key.key)
        if key.names_file:  # not in the changes: without it the key could not be found
            Git().run("config", "--global", "teleport.keyFile", str(key.file))
    if token := decided.token:
        keep = token_storage.keep_in_file if token.in_file else token_storage.keep_in_keyring
        keep(decided.location, token.token)


def _set_store(decided: Decisions, changes: SetupChanges, options: SetupOptions) -> int:
    """Returns how many plain sessions were encrypted."""
    location, checkout, config = decided.location, decided.checkout, decided.config
    if decided.creates_folder:
        DirectoryStore(Path(location)).create()
    if decided.encrypts and not location.startswith("remote:"):
        _turn_on_encryption(decided)
    if "global" in decided.scopes:
        changes.configure(None, "teleport.store", location)
    if checkout and "local" in decided.scopes:
        changes.configure(checkout.common_dir / "config", "teleport.store", location)
    is_here = locations.is_remote_name(location) and not locations.lacks_remote(location, config)
    if decided.is_named and is_here:
        note_as_own(route_to(location.removeprefix("remote:"), config))
    if decided.converts and decided.key:
        return conversion.encrypt_sessions(DirectoryStore(Path(location)), decided.key.key)
    return 0


def _turn_on_encryption(decided: Decisions) -> None:
    """Not in the changes either: no undo may lead to a plain send."""
    setting, folder = choose.encryption_setting(decided.location), Path(decided.location)
    if not decided.config.boolean(setting):
        Git().run("config", "--global", setting, "true")
    if decided.is_folder and is_store(folder) and (decided.converts or not decided.was_encrypted):
        (folder / choose.ENCRYPTION_MARK).touch()


def _to_carry(decided: Decisions, config: Config, options: SetupOptions) -> list[str]:
    present = [] if options.no_carry else names.carried_names(config)
    return list(dict.fromkeys([*present, *(decided.carry or ())]))


def _set_carried(
    decided: Decisions, machine: Config, changes: SetupChanges, options: SetupOptions
) -> None:
    """This repository may have values of its own, which must not overrule what was just asked."""
    inherited = machine.get_all(names.SETTING)
    if options.everywhere is not False:
        changes.configure(None, names.SETTING, *(inherited := _to_carry(decided, machine, options)))
    if decided.checkout and not options.everywhere:
        values = names.values_for(_to_carry(decided, decided.config, options), inherited)
        changes.configure(decided.checkout.common_dir / "config", names.SETTING, *values)


def _notes_on_store(decided: Decisions, config: Config) -> list[str]:
    location, notes = decided.location, []
    effective = choose.chosen_location(None, config)
    if decided.scopes and effective != location:
        notes.append(f"GIT_TELEPORT_STORE or other configuration still chooses '{effective}' here")
    elif decided.checkout and locations.lacks_remote(location, config):
        name = location.removeprefix("remote:")
        notes.append(f"this repository has no remote '{name}' yet: git remote add {name} URL")
    former = choose.location_of(choose.chosen_location(None, decided.config))
    if os.path.isabs(former) and former != choose.location_of(effective) and _has_sessions(former):
        notes.append(
            f"earlier sessions stay where they are; add --store {shlex.quote(former)} for those"
        )
    if decided.encrypts and decided.is_folder and decided.plain_sessions():
        notes.append("it has plain sessions too; 'git teleport setup --encrypt' takes them in")
    if decided.lacks_token:
        notes.append(f"the hub needs a token: git teleport login {location}")
    return notes


def _has_sessions(folder: str) -> bool:
    return is_store(Path(folder)) and bool(DirectoryStore(Path(folder)).session_ids())


def _with_conveniences(
    receipt: SetupReceipt, decided: Decisions, changes: SetupChanges, options: SetupOptions
) -> SetupReceipt:
    manuals = str(manual_folder()) if options.man and install_manuals(changes) else None
    if manuals and not found_manual():
        receipt.notes.append(f"add {manuals} to MANPATH for 'git teleport --help'")
    shells = (options.shells or shells_in_use()) if options.completion else ()
    files = {shell: install_completion(changes, shell) for shell in shells}
    added = install_aliases(changes, decided.config) if decided.aliases else []
    taken = [name for name in ALIASES if decided.aliases and name not in added]
    receipt.notes.extend(f"git {name} is taken, so is unchanged" for name in taken)
    return receipt._replace(
        manuals=manuals,
        completion=[shell for shell, file in files.items() if file],
        completion_files={shell: str(file) if file else None for shell, file in files.items()},
        aliases=added,
    )
