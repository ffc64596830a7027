"""libgit2 does the work wherever it can, and git's plumbing gives the same seed elsewhere."""

import os
import subprocess
import sys

import pytest

from git_teleport.repo import engine, seed_refs
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.libgit2 import Libgit2Objects
from git_teleport.repo.plumbing import PlumbingObjects
from tests.seed.test_states import KINDS, repository_of_kind
from tests.support.seeds import create, header_of


@pytest.fixture
def calls(monkeypatch):
    """What libgit2 was asked, and its answers."""
    made = {name: [] for name in ("commits", "entries", "write_commit", "refs")}

    def spying(method, log):
        def spy(self, first, *others):
            log.append((first, answer := method(self, first, *others)))
            return answer

        return spy

    for name, log in made.items():
        monkeypatch.setattr(Libgit2Objects, name, spying(getattr(Libgit2Objects, name), log))
    return made


@pytest.mark.parametrize("kind", [k for k in KINDS if k not in ("reftable", "SHA-256")])
def test_an_ordinary_repository_never_falls_back_to_git(origin, tmp_path, monkeypatch, kind):
    source = repository_of_kind(kind, origin, tmp_path)
    monkeypatch.setattr(PlumbingObjects, "__init__", lambda *_: pytest.fail("fell back to git"))
    assert seed_refs.STASH in create(source, tmp_path / "x.seed").header.refs


@pytest.mark.parametrize("packing", ["true", "git gc -q"])
def test_libgit2_walks_what_is_new_and_its_refs_give_the_header(laptop, tmp_path, calls, packing):
    laptop.sh(f"echo c >d/c; git add d; git commit -qm new; {packing}; echo wip >e/y")
    head, folder = laptop.git("rev-parse", "HEAD", "HEAD:d").split()
    create(laptop, tmp_path / "x.seed")
    assert [head] in [answer for _, answer in calls["commits"]]
    assert folder in dict(calls["entries"])
    ours = {n: o for n, o in header_of(tmp_path / "x.seed").refs.items() if "/seed/" in n}
    assert (seed_refs.PREFIX, ours) in calls["refs"]
    assert set(ours.values()) <= {answer for _, answer in calls["write_commit"]}


@pytest.mark.parametrize("error", ["ModuleNotFoundError", "Exception('no certificates')"])
def test_without_pygit2_the_seed_is_the_same(laptop, tmp_path, monkeypatch, error):
    laptop.make_wip()
    create(laptop, tmp_path / "with.seed")
    (tmp_path / "pygit2.py").write_text(f"raise {error}")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "pygit2")
    monkeypatch.setitem(sys.modules, "git_teleport.repo.libgit2", None)
    monkeypatch.setattr(engine, "has_libgit2", engine.has_libgit2.__wrapped__)
    create(laptop, tmp_path / "without.seed")
    assert (tmp_path / "with.seed").read_bytes() == (tmp_path / "without.seed").read_bytes()


def test_no_option_of_libgit2_is_changed():
    script = (
        "import pygit2; before = pygit2.settings.mwindow_size;"
        "import git_teleport.repo.libgit2; assert pygit2.settings.mwindow_size == before"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_plumbing_stores_an_object_as_git_would(laptop, tmp_path, object_format):
    top = tmp_path / "new"
    laptop.git("init", "-q", f"--object-format={object_format}", str(top))

    def stored(content):
        with PlumbingObjects(checkout := Checkout.at(top)) as objects:
            oid = objects.write("blob", content)
            assert objects.read(oid) == content
        assert oid == checkout.git.text("hash-object", "--stdin", stdin=content)
        return checkout.objects_dir / oid[:2] / oid[2:]

    umask = os.umask(0o077)
    try:
        private = stored(b"one")
        os.utime(private, (1, 1))
        inode = private.stat().st_ino
        assert stored(b"one").stat().st_mtime > 1 and private.stat().st_ino == inode
        laptop.git("-C", str(top), "config", "core.sharedRepository", "group")
        shared = stored(b"two")
    finally:
        os.umask(umask)
    assert [path.stat().st_mode & 0o777 for path in (private, shared)] == [0o400, 0o440]
    assert "garbage: 0" in laptop.git("-C", str(top), "count-objects", "-v")
    laptop.git("-C", str(top), "fsck", "--strict")
