"""Everything that `setup` will do, asked and checked before any of it is done."""

import os
from pathlib import Path

from git_teleport.errors import Failure, Refusal
from git_teleport.integration.setup import location as locations
from git_teleport.integration.setup.pairing import Pairing, is_secret, parse_pairing
from git_teleport.integration.setup.questions import Questions, SetupOptions
from git_teleport.integration.setup.secrets import Secrets
from git_teleport.model.session import Session
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.session import watched
from git_teleport.session.carry import names
from git_teleport.stores import choose
from git_teleport.stores.directory import DirectoryStore
from git_teleport.stores.directory.replica import is_store
from git_teleport.stores.encryption import conversion


class Decisions:
    """Making one changes nothing. `machine` is the configuration outside any repository."""

    def __init__(
        self,
        checkout: Checkout | None,
        machine: Config,
        named_store: str | None,
        options: SetupOptions,
        questions: Questions | None,
    ) -> None:
        self.checkout, self._machine, self._options = checkout, machine, options
        self.config = checkout.config if checkout else machine
        self._questions = None if options.yes else questions
        # To be told what to carry is no reason to ask about the rest.
        is_errand = bool((options.carry or options.no_carry) and self.config.get("teleport.store"))
        self._offers = None if is_errand else self._questions
        self.notes: list[str] = []
        if named_store and is_secret(named_store):
            raise exposed_line()
        self.pairing = None if options.line is None else parse_pairing(options.line)

        given = self._given_store(named_store)
        self.is_named = bool(named_store)
        self.is_joining = bool(self.pairing and self.pairing.store)
        present = choose.chosen_location(None, self.config)
        may_lack_remote = options.everywhere is not False and (
            not checkout or self.is_joining or given in (None, locations.USUAL)
        )
        self.location = locations.lasting(
            given or present, self.config, may_lack_remote=may_lack_remote
        )
        self.is_folder = os.path.isabs(self.location)
        # A mere rerun must not replace one that is not mounted.
        self.creates_folder = self.is_folder and (self.is_named or given not in (None, present))
        self.scopes = self._scopes() if given else set()
        usual = choose.location_of(machine.get("teleport.store") or self.location)
        self.is_local = "global" not in self.scopes and usual != self.location
        self._secrets = Secrets(self.location, self.config, options, self._questions)
        pasted = self.pairing or Pairing(None)
        self.token = self._secrets.token(pasted.token) if choose.is_hub(self.location) else None
        self.was_encrypted = choose.is_encrypted(self.location, self.config)
        self.converts = False
        self.encrypts = self._encrypts()
        self.key = None
        if self.encrypts or options.key_file or pasted.key:
            self.key = self._secrets.key(pasted.key, machine if "global" in self.scopes else None)
        self.lacks_token = self._secrets.lacks_token
        self.carry = self._carry()
        offers = None if options.everywhere is False else self._offers
        self.service = self._service(offers)
        self.aliases = options.aliases
        if self.aliases is None and offers and not self.config.get("alias.tp"):
            self.aliases = offers.aliases()

    def _given_store(self, named: str | None) -> str | None:
        """None leaves the store as it is."""
        options, questions = self._options, self._offers
        is_open = options.everywhere is False or not self._machine.get("teleport.store")
        if questions and is_open and not (named or self.pairing or options.new_key):
            self.pairing = parse_pairing(line) if (line := questions.line(())) else None
        if self.pairing and (theirs := self.pairing.store):
            if theirs.startswith(("/", "~")):
                return locations.joined_folder(theirs, named, self._questions)
            return named or theirs
        if named:
            return named
        offer = locations.offer(self.config)
        if questions and is_open:
            if is_secret(answer := questions.store(offer)):
                raise exposed_line()
            return answer
        if options.everywhere is not None and self.config.get("teleport.store"):
            return None if options.carry or options.no_carry else offer
        has_no_remote = self.checkout and locations.lacks_remote(offer, self.config)
        return offer if options.yes and is_open and not has_no_remote else None

    def _scopes(self) -> set[str]:
        if self.location == choose.default_location() and not self.config.get("teleport.store"):
            return set()
        if self._options.everywhere is not None:
            return {"global" if self._options.everywhere else "local"}
        if self.is_joining:
            return {"global"}
        is_new = self.location != self.config.get("teleport.store")
        return locations.scopes(self.location, self.checkout, self._machine, is_new=is_new)

    def _encrypts(self) -> bool:
        wanted = self._options.encrypt
        if self.is_joining and self.pairing and self.pairing.key and wanted is None:
            wanted = True
        if self.is_folder and wanted is None and not self.was_encrypted:
            is_offered = self.scopes and self.location != choose.default_location()
            if is_offered and self._secrets.keys_in_store():
                wanted = True
            elif is_offered and self._offers and not self.is_joining:
                wanted = self.converts = self._offers.encrypt(len(self.plain_sessions()))
        self.converts |= self.is_folder and bool(self._options.encrypt)
        self.converts |= conversion.interrupted_in() == Path(self.location)
        if self.converts:
            conversion.refuse_while_in_use(self.plain_sessions())
        if wanted is False and self.was_encrypted:
            raise Refusal(
                "encrypted",
                f"the store '{self.location}' is encrypted, and stays so",
                hint="for plain sessions, choose another folder or a hub",
            )
        if wanted and not self.was_encrypted and self.config.get("teleport.encrypt"):
            hint = "unset it with 'git config', and run this again"
            raise Refusal("not_encrypted", "teleport.encrypt is set to false", hint=hint)
        return self.was_encrypted or bool(wanted)

    def plain_sessions(self) -> list[Session]:
        folder = Path(self.location)
        return conversion.plain_sessions(DirectoryStore(folder)) if is_store(folder) else []

    def _carry(self) -> list[str] | None:
        """The names to add. None leaves the setting as it is."""
        options = self._options
        config = self.config if options.everywhere is False else self._machine
        added = options.carry
        if not (added or options.no_carry) and self.encrypts and not config.get(names.SETTING):
            if self.is_joining and self.pairing:
                added = self.pairing.carry
            elif self._offers:
                added = self._offers.carry()
        if added and not self.encrypts:
            raise Refusal(
                "not_encrypted",
                f"ignored files are carried only encrypted, and '{self.location}' is not",
                hint="add --encrypt; or choose a git remote, with --store remote:origin",
            )
        wanted = [os.path.normpath(names.checked_name(name)) for name in added]
        return wanted if added or options.no_carry else None

    def _service(self, offers: Questions | None) -> bool:
        checkout, wanted = self.checkout, self._options.service
        is_usable = checkout and not locations.lacks_remote(self.location, self.config)
        if wanted and not is_usable:
            self.notes.append("in each repository to be watched: git teleport watch --install")
        if not (checkout and is_usable) or self.location == choose.default_location():
            return bool(wanted and is_usable)
        if wanted is None and offers and not watched.entry_of(checkout):
            return offers.service()
        return bool(wanted)


def exposed_line() -> Failure:
    return Failure(
        "usage",
        "that line is secret, so it is read only from a hidden prompt or standard input",
        hint="take it out of your shell's history, and run 'git teleport setup --join'",
    )
