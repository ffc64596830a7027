"""Looking inside seeds with stock git, and making hostile ones."""

import hashlib
import json
import subprocess
import tempfile
from pathlib import Path

from git_teleport import disk
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.assemble import Thinness
from git_teleport.seed.bundle import Bundle, Header
from git_teleport.seed.capture.capture import capture
from git_teleport.seed.create import Ladder, build_seed, write_seed
from git_teleport.seed.restore.policy import Policy
from git_teleport.seed.restore.restore import Restore
from tests.support.repos import Repo

# Split, so that this file holds nothing that looks like a live token.
TOKEN = "gh" + "p_" + "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1dE3fG5"


def create(repo, path, scope="all", since=(), trees=()):
    """`git seed create`, without starting Python again."""
    captured = capture(Checkout.at(repo.path))
    with build_seed(captured, Ladder((scope,), None), Thinness(tuple(since), trees=trees)) as seed:
        write_seed(seed, path)
    assert path.stat().st_size == seed.size
    return seed


def restoring(path, **policy):
    with open(path, "rb") as file:
        return Restore(Bundle(list(disk.read_chunks(file))), (), Policy(**policy))


def header_of(path):
    return Bundle([Path(path).read_bytes()]).header


def unbundled(path, borrow_from=None):
    """A repository that holds the seed's pack, and the ids of the objects in it."""
    header = header_of(path)
    scratch = tempfile.mkdtemp(dir=Path(path).parent)
    repo = Repo.init(scratch, f"--object-format={header.object_format}")
    if borrow_from:
        repo.write(".git/objects/info/alternates", f"{borrow_from.path}/.git/objects\n")
    pack = Path(path).read_bytes().partition(b"\n\n")[2]
    subprocess.run(
        ["git", "index-pack", "--stdin", "--fix-thin"],
        cwd=scratch,
        input=pack,
        check=True,
        stdout=subprocess.DEVNULL,
    )
    [index] = repo.path.glob(".git/objects/pack/*.idx")
    entries = [line.split() for line in repo.sh(f"git show-index <{index}").splitlines()]
    end = len(pack) - header.oid_length // 2  # the bases of a thin pack are appended after it
    return repo, [oid for offset, oid, _ in entries if int(offset) < end]


def everything_in(path):
    """The seed's own bytes, and every object in it inflated."""
    repo, _ = unbundled(path)
    objects = repo.git("cat-file", "--batch-all-objects", "--batch")
    return Path(path).read_bytes().decode(errors="replace") + objects


class Forger:
    """Rebuilds a real seed with a changed manifest, as someone who knows the format could."""

    def __init__(self, path):
        self.path = path
        self.repo, _ = unbundled(path)
        self.header = header_of(path)
        meta = self.header.refs["refs/seed/meta"]
        self.manifest = json.loads(self.repo.git("show", f"{meta}:manifest.json"))
        self.snapshot = self.manifest["snapshot"]

    def write(self, kind, content):
        command = ["git", "hash-object", "-w", "--literally", "-t", kind, "--stdin"]
        done = subprocess.run(command, cwd=self.repo.path, input=content, capture_output=True)
        return done.stdout.decode().strip()

    def tree(self, *entries):
        raw = (b"%s %s\0%s" % (mode, name, bytes.fromhex(oid)) for mode, name, oid in entries)
        return self.write("tree", b"".join(raw))

    def save(self, document=None):
        refs = dict(self.header.refs)
        self.manifest["header_digest"] = Header("sha1", (), refs).digest()
        blob = self.write("blob", document or json.dumps(self.manifest).encode())
        tree = self.tree((b"100644", b"manifest.json", blob))
        refs["refs/seed/meta"] = self.repo.git("commit-tree", "-m", "forged", tree)
        oids = self.repo.git("cat-file", "--batch-all-objects", "--batch-check=%(objectname)")
        pack = subprocess.run(
            ["git", "pack-objects", "--stdout", "-q", "--window=0"],
            cwd=self.repo.path,
            input=f"{blob}\n{oids}\n".encode(),
            capture_output=True,
            check=True,
        ).stdout
        self.path.write_bytes(Header("sha1", (), refs).to_bytes() + pack)


def bundle_of_entries(*entries):
    """A bundle around raw pack entries."""
    pack = b"PACK\0\0\0\2" + len(entries).to_bytes(4) + b"".join(entries)
    header = Header("sha1", (), {"HEAD": "1" * 40})
    return header.to_bytes() + pack + hashlib.sha1(pack).digest()
