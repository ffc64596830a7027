"""The one place that runs `git cat-file`."""

import subprocess
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple, Self

from git_teleport.disk import CHUNK_SIZE, read_chunks
from git_teleport.errors import Failure
from git_teleport.repo.git import LOW_MEMORY, Git, Process, lines


class Described(NamedTuple):
    oid: str
    kind: str
    size: int


class MissingObject(Failure):
    def __init__(self, name: str) -> None:
        super().__init__(
            "damaged_repository",
            f"object {name} is missing or unreadable",
            hint="run 'git fsck' to see what is damaged",
        )


class ObjectReader:
    """Answers one question at a time. A name is an id, or a revision such as `COMMIT:PATH`."""

    def __init__(self, git: Git) -> None:
        self._git = git.with_settings(LOW_MEMORY)
        self._process: Process | None = None
        self._is_midway = False
        self.has_died = False  # so what it has called missing may be there

    def start(self) -> Process:
        """The first question does, if nothing has."""
        if not self._process:
            self._process = self._git.start("cat-file", "--batch-command", stdin=subprocess.PIPE)
        return self._process

    def describe(self, name: str) -> Described | None:
        return self._ask("info", name)

    def describe_each(self, names: Iterable[str]) -> dict[str, Described]:
        return {name: found for name in names if (found := self.describe(name))}

    def read(self, name: str, limit: int | None = None) -> bytes | None:
        """None if it is not here, or is larger than `limit`."""
        if limit is not None and not ((found := self.describe(name)) and found.size <= limit):
            return None
        found = self._ask("contents", name)
        return b"".join(self._content(found)) if found else None

    def stream(self, name: str) -> Iterator[bytes]:
        """Finish or abandon one stream before the next question."""
        if not (found := self._ask("contents", name)):
            raise MissingObject(name)
        yield from self._content(found)

    def close(self) -> None:
        if self._process:
            self._process.stop()
        self._process, self._is_midway = None, False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ask(self, request: str, name: str) -> Described | None:
        if self._is_midway:
            self.close()
        if "\n" in name:
            return None
        process = self.start()
        process.feed([lines([f"{request} {name}"])])
        if not (answer := process.stdout.readline()):
            self.close()  # older gits die at an object that they are forbidden to fetch
            self.has_died = True
        return _parse(answer)

    def _content(self, found: Described) -> Iterator[bytes]:
        assert self._process
        self._is_midway, source, remaining = True, self._process.stdout, found.size
        while remaining:
            if not (chunk := source.read(min(remaining, CHUNK_SIZE))):
                raise MissingObject(found.oid)
            remaining -= len(chunk)
            yield chunk
        if not source.read(1):  # git ends it with a line break, unless it found damage
            raise MissingObject(found.oid)
        self._is_midway = False


def describe_all(git: Git, names: Iterable[str]) -> dict[str, Described]:
    """Those that are here. For many names, this is quicker than a reader."""
    asked = [name for name in dict.fromkeys(names) if "\n" not in name]
    if not asked:
        return {}
    answers = git.run("cat-file", "--batch-check", "--buffer", stdin=lines(asked)).split(b"\n")
    pairs = zip(asked, map(_parse, answers[:-1]), strict=True)
    return {name: found for name, found in pairs if found}


def stream_blob(git: Git, oid: str) -> Iterator[bytes]:
    with ObjectReader(git) as reader:
        yield from reader.stream(oid)


def start_copy(git: Git, oid: str, file: IO[bytes]) -> Process:
    """Of a blob into a file."""
    return git.with_settings(LOW_MEMORY).start("cat-file", "blob", oid, stdout=file)


def stream_filtered(git: Git, tree: str, path: bytes) -> Iterator[bytes]:
    """A file as a checkout would write it."""
    with git.start("cat-file", "--filters", tree.encode() + b":" + path) as process:
        yield from read_chunks(process.stdout)
        process.output()


def _parse(answer: bytes) -> Described | None:
    """Any other answer is the name and a word, such as "missing"."""
    words = answer.split()
    if len(words) != 3 or not words[2].isdigit():
        return None
    return Described(words[0].decode(), words[1].decode(), int(words[2]))
