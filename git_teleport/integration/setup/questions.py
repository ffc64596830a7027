"""What `setup` may be told, and what it asks if it is not."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol


class SetupOptions(NamedTuple):
    """As the flags of the same names. None leaves it to a question, or as it is."""

    line: str | None = None  # from another machine: its pairing line, or only its key
    everywhere: bool | None = None
    encrypt: bool | None = None
    key_file: str | None = None
    new_key: bool = False
    plaintext: bool = False
    carry: Sequence[str] = ()
    no_carry: bool = False
    service: bool | None = None
    man: bool = True
    completion: bool = True
    shells: Sequence[str] = ()
    aliases: bool | None = None
    yes: bool = False
    dry_run: bool = False


class Questions(Protocol):
    """Someone to ask. Nothing has been changed until the last has been answered."""

    def line(self, keys: Collection[str]) -> str | None:
        """Another machine's line, if there is one. The store has sessions under `keys`."""

    def store(self, offer: str) -> str: ...

    def folder(self, elsewhere: str) -> str:
        """Where this machine has the folder that the other has at `elsewhere`."""

    def token(self, url: str) -> str: ...

    def encrypt(self, plain_sessions: int) -> bool: ...

    def new_key(self) -> bool:
        """Whether the sessions under other keys are other people's."""

    def plaintext(self, reason: str, folder: Path) -> bool: ...

    def carry(self) -> Sequence[str]: ...

    def service(self) -> bool: ...

    def aliases(self) -> bool: ...
