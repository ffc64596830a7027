"""Sending a job the git-annex content that its user has. Each key crosses once."""

import contextlib
import json
from collections.abc import Callable
from pathlib import Path

from git_teleport import disk
from git_teleport.environments.batch import Batch
from git_teleport.seed import annex
from git_teleport.seed.secrets import has_credential_name
from git_teleport.seed.secrets.files import leaks_in
from git_teleport.text import printable
from git_teleport.units import counted, format_size

_MOST_FILES = 1000  # the record names each


class Annexed:
    """Making one sends nothing, and warns of what will stay. `memory` has what was sent."""

    def __init__(self, batch: Batch, memory: Path, has: Callable[[str], bool]) -> None:
        captured, limit = batch.captured, batch.ladder.max_size
        self._memory = memory
        self._new: dict[str, Path] = {}
        self._file_ids: dict[str, str] = {}  # by key
        if not annex.is_used(captured.checkout):
            return
        here, sent = annex.contents(captured.checkout), dict[str, str]()
        pointers = annex.keys_in(captured.objects, captured.snapshot.files_tree)
        paths = {key: path for path, key in pointers.items() if key in here}
        with contextlib.suppress(OSError, ValueError):
            sent = json.loads(self._memory.read_bytes())
        self._file_ids = {key: sent[key] for key in paths if key in sent and has(sent[key])}
        new = sorted(paths.keys() - self._file_ids.keys())
        size = sum(here[key].stat().st_size for key in new)
        if new and ((is_large := limit is not None and size > limit) or len(paths) > _MOST_FILES):
            why = "more than --max-size allows" if is_large else f"of more than {_MOST_FILES}"
            batch.warn(
                f"git-annex content stays here, and the job sees only pointers to it: "
                f"{counted(len(new), 'file')} ({format_size(size)}), {why}"
            )
            return
        for key in new:
            if has_credential_name(paths[key]) or any(leaks_in(disk.chunks_of(here[key]))):
                batch.warn(f"the annexed '{printable(paths[key])}' stays here: it looks secret")
            else:
                self._new[key] = here[key]

    def send(self, put: Callable[[Path], str]) -> dict[str, str]:
        if self._new:
            self._file_ids |= {key: put(path) for key, path in self._new.items()}
            with contextlib.suppress(OSError):
                disk.write_file(self._memory, json.dumps(self._file_ids).encode(), durable=False)
        return self._file_ids
