"""Which key and which token a machine is to have, and where. Nothing here keeps them."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from git_teleport import caller, disk, keychain
from git_teleport.errors import Failure, Refusal
from git_teleport.integration.setup.location import lacks_remote
from git_teleport.integration.setup.pairing import parse_pairing
from git_teleport.integration.setup.questions import Questions, SetupOptions
from git_teleport.repo.config import Config
from git_teleport.stores import choose
from git_teleport.stores.directory import DirectoryStore
from git_teleport.stores.directory.replica import is_store
from git_teleport.stores.encryption import envelope, key_storage
from git_teleport.stores.encryption.key import Key
from git_teleport.stores.hub import token_storage
from git_teleport.stores.hub.store import open_hub_store
from git_teleport.stores.remote.store import keys_in_remote


class KeyDecision(NamedTuple):
    key: Key
    file: Path | None
    names_file: bool  # in teleport.keyFile
    was_pasted: bool
    replaced: Key | None  # which was untried
    is_untried: bool


class TokenDecision(NamedTuple):
    token: str
    in_file: bool


class Secrets:
    def __init__(
        self, location: str, config: Config, options: SetupOptions, questions: Questions | None
    ) -> None:
        self._location, self._config = location, config
        self._options, self._questions = options, questions
        self._allows_files = options.plaintext or bool(options.key_file)
        self._token: str | None = None
        self.lacks_token = False

    def token(self, pasted: str | None) -> TokenDecision | None:
        """One that the hub has accepted. None if there is none to keep."""
        token, url = pasted, self._location
        with contextlib.suppress(Failure):
            present = token_storage.find_token(url)
            is_kept = not caller.environ().get(token_storage.TOKEN_VARIABLE)
            if not token or (is_kept and token == present):
                return None
        if not token and self._questions:
            token = token_storage.clean_token(self._questions.token(url), "what you typed")
        if not token:
            self.lacks_token = True
            return None
        open_hub_store(url, self._config, token).identity()
        self._token, in_file = token, token_storage.token_file(url).exists()
        try:
            if not in_file:
                keychain.get(url)
        except keychain.NoKeyring as error:
            self._allow_files(error)
            in_file = True
        return TokenDecision(token, in_file)

    def key(self, pasted: Key | None, machine: Config | None) -> KeyDecision:
        """With the `machine`'s configuration, it must serve every repository."""
        named, usual = self._options.key_file, key_storage.key_file(self._config)
        file = caller.path(named) if named else usual
        try:
            present = key_storage.find_key(file)
        except keychain.NoKeyring as error:
            if error.may_be_locked and not (pasted or self._options.new_key):
                error.hint = "unlock it, as it may hold your key; or add --join, or --new-key"
                raise
            self._allow_files(error)
            present = key_storage.find_key(file := disk.data_home() / "key")
        is_open = not present or key_storage.is_untried(present)
        if not (present or pasted):
            _refuse_to_hide(usual, file, None)
        is_in_doubt = is_open and not (pasted or self._options.new_key)
        if is_in_doubt:
            pasted = self._key_in_use(present)
        key = pasted or present or Key.generate()
        if not is_open:
            key_storage.refuse_to_replace(present, key, file)
        in_use = {usual, key_storage.key_file(machine) if machine else usual}
        for other in in_use:
            _refuse_to_hide(other, file, key)
        return KeyDecision(
            key,
            file,
            names_file=bool(file and (named or in_use != {file})),
            was_pasted=bool(pasted),
            replaced=present if present and present.line != key.line else None,
            is_untried=is_in_doubt and lacks_remote(self._location, self._config),
        )

    def keys_in_store(self) -> set[str]:
        """The fingerprints that it has sessions under, as far as can be seen from here."""
        location, config = self._location, self._config
        if lacks_remote(location, config):
            return set()
        if location.startswith("remote:"):
            return keys_in_remote(location.removeprefix("remote:"), config)
        if choose.is_hub(location):
            sessions = open_hub_store(location, config, self._token).sessions()
        elif is_store(Path(location)):
            sessions = DirectoryStore(Path(location)).sessions()
        else:
            return set()
        return set(filter(None, map(envelope.fingerprint_of, sessions)))

    def _key_in_use(self, untried: Key | None) -> Key | None:
        """A second key would part the user's machines. But a team's remote has many."""
        try:
            keys = self.keys_in_store()
        except Failure as failure:
            failure.hint = f"{failure.hint}; or add --new-key if none of your machines has a key"
            raise
        if not keys or (untried and untried.fingerprint in keys):
            return None
        if self._questions:
            if (line := self._questions.line(keys)) and (key := parse_pairing(line).key):
                return key
            if self._questions.new_key():
                return None
        raise envelope.key_needed(
            self._location,
            keys,
            "if one is yours, run 'git teleport setup --invite' where it is, and add "
            "--join here; if they are other people's, add --new-key",
        )

    def _allow_files(self, error: keychain.NoKeyring) -> None:
        if not self._allows_files and self._questions:
            self._allows_files = self._questions.plaintext(error.message, disk.data_home())
        if not self._allows_files:
            error.hint = "add --plaintext to use a file that only you can read, or --key-file PATH"
            raise error


def _refuse_to_hide(in_use: Path | None, file: Path | None, key: Key | None) -> None:
    """Naming a new file would put a second key in front of the one in use."""
    with contextlib.suppress(keychain.NoKeyring):
        present = None if in_use == file else key_storage.find_key(in_use)
        if present and not (key and key.line == present.line):
            where = key_storage.describe(in_use)
            raise Refusal(
                "key_exists",
                f"you have the key {present.fingerprint} already, in {where}",
                hint="to move it, pipe 'git teleport key export' to this command with --import-key",
            )
