"""Storing any number of small objects with one git, and many of them in one file."""

import hashlib
import itertools
import subprocess
import tempfile
from collections.abc import Iterable

from git_teleport import disk
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import Git
from git_teleport.repo.pack_format import pack_header, whole_entry

WORTH_A_PACK = 100  # objects, as in transfer.unpackLimit


def write_objects(checkout: Checkout, git: Git, kind: str, contents: Iterable[bytes]) -> None:
    """`git` says where they go."""
    with tempfile.SpooledTemporaryFile(disk.CHUNK_SIZE, dir=str(checkout.objects_dir)) as entries:
        count = 0
        for content in contents:
            entries.write(whole_entry(kind, content, level=1))
            count += 1
        if not count:
            return
        entries.seek(0)
        command = ("index-pack", "--stdin") if count >= WORTH_A_PACK else ("unpack-objects", "-q")
        checksum = hashlib.new(checkout.object_format)
        with git.start(*command, stdin=subprocess.PIPE) as writer:
            for chunk in itertools.chain([pack_header(count)], disk.read_chunks(entries)):
                checksum.update(chunk)
                writer.feed([chunk])
            writer.feed([checksum.digest()])
            writer.output()
