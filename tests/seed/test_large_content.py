"""Many files go into one pack, and a large file's edit travels as a delta that is streamed."""

import io
import random
import tempfile
import zlib

import pytest

from git_teleport.errors import BadSeed, Failure
from git_teleport.repo.pack_format import REF_DELTA, entry_header, object_id, whole_entry
from git_teleport.seed.capture import folders
from git_teleport.seed.pack import walk
from git_teleport.seed.pack.delta import apply_delta, make_delta
from tests.support.repos import Repo
from tests.support.seeds import bundle_of_entries, create, restoring


def on_disk(content):
    file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
    file.write(content)
    return file


def delta_between(base, new):
    with on_disk(base) as old, on_disk(new) as edited:
        return b"".join(make_delta(old, edited))


def applied(base, delta):
    with on_disk(base) as old:
        return b"".join(apply_delta(old, io.BytesIO(delta)))


def delta_entry(base, delta):
    oid = bytes.fromhex(object_id("sha1", "blob", base))
    return entry_header(REF_DELTA, len(delta)) + oid + zlib.compress(delta)


@pytest.mark.parametrize("seed", range(12))
def test_git_and_we_read_a_delta_alike(seed, laptop):
    rng = random.Random(seed)
    pieces = [rng.randbytes(40_000), bytes(9_000), b"the same line\n" * 700, rng.randbytes(300)]
    base = new = b"".join(rng.choices(pieces, k=rng.randrange(9)))
    added = 0
    for _ in range(edits := rng.randrange(1, 9)):
        start, end = sorted(rng.choices([0, len(new), *rng.choices(range(len(new) + 1), k=6)], k=2))
        fresh = rng.randbytes(rng.choice([1, 130, 20_000]))
        moved = new[:start] + new[end:] + new[start:end]
        new = rng.choice([new[:start] + new[start + 99 :], new[:start] + new[end:], moved])
        new, added = new[:start] + fresh + new[start:], added + len(fresh)
    delta = delta_between(base, new)
    assert applied(base, delta) == new
    assert len(zlib.compress(delta)) < added * 1.02 + 2_000 * edits
    bundle = bundle_of_entries(whole_entry("blob", base), delta_entry(base, delta))
    laptop.write("pack", bundle[bundle.index(b"PACK") :])
    laptop.sh(f"git unpack-objects <pack; git cat-file -e {object_id('sha1', 'blob', new)}")


@pytest.mark.parametrize(
    "delta",
    [
        b"\4\3\x90\3",
        b"\3\3\x90\2",
        b"\3\3\x91\1\3",
        b"\3\1\x90\3",
        b"\3\3\0",
        b"\3\3\3a",
        b"\3\3\x91",
    ],
)
def test_a_malformed_delta_is_refused(delta, desktop, tmp_path):
    leading = [whole_entry("blob", each) for each in (b"{}", b"large deltas: 1\n")]
    entries = (*leading, delta_entry(b"abc", delta), whole_entry("blob", b"abc"))
    (tmp_path / "x.seed").write_bytes(bundle_of_entries(*entries))
    with pytest.raises(BadSeed, match="damaged"):
        restoring(tmp_path / "x.seed").into(desktop.path)


def test_each_version_of_a_large_file_costs_only_its_edit(laptop, tmp_path, monkeypatch):
    monkeypatch.setattr(walk, "LARGE_BLOB", 100_000)
    laptop.write("data", random.Random(0).randbytes(400_000))
    base = laptop.commit() or laptop.git("rev-parse", "HEAD")
    desktop, stock = (Repo.clone(laptop.path, tmp_path / name) for name in ("near", "stock"))
    laptop.sh("""
        echo one >>data; git commit -qam one; git mv data moved; echo two >>moved; git commit -qam two
        echo staged >>moved; git add moved; echo edited >>moved; git show HEAD~2:data >back""")
    thin, whole = tmp_path / "thin.seed", tmp_path / "whole.seed"
    create(laptop, thin, "head", since=[base])
    create(laptop, whole, "head")
    assert thin.stat().st_size < 5_000
    assert whole.stat().st_size < 410_000
    restoring(thin).into(desktop.path)
    restoring(whole).into(tmp_path / "new")
    assert desktop.state() == Repo(tmp_path / "new").state() == laptop.state()
    stock.git("fetch", thin, "refs/seed/stash")
    assert stock.git("rev-parse", "FETCH_HEAD:moved") == laptop.git("hash-object", "moved")
    bases = desktop.git("cat-file", "--batch-check=%(deltabase)", input="HEAD:moved\n:moved\n")
    assert set(bases) == set("0\n")  # stored whole, so that git can stream them


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_many_new_files_leave_few_loose_objects(tmp_path, object_format):
    laptop = Repo.init(tmp_path / "many", f"--object-format={object_format}")
    laptop.write(".gitattributes", "*.crlf text\n*.up filter=up\n")
    laptop.git("config", "filter.up.clean", "echo >>.git/cleaned; tr a-z A-Z")
    laptop.commit()
    common = random.Random(0).randbytes(2_000).hex()
    for number in range(150):
        laptop.write(f"folder{number}/file", f"{common} {number % 140}\n")
    laptop.sh(r"printf 'a\r\n' >a.crlf; echo low >a.up")
    for _ in range(2):
        snapshot = create(laptop, tmp_path / "x.seed").manifest.snapshot
    counts = dict(line.split(": ") for line in laptop.git("count-objects", "-v").splitlines())
    assert (int(counts["count"]) < 25, counts["packs"]) == (True, "2")
    assert laptop.read(".git/cleaned") == "\n\n"
    assert (tmp_path / "x.seed").stat().st_size < 30_000
    laptop.git("add", "-A")
    assert laptop.git("write-tree") == snapshot.files_tree
    assert laptop.git("fsck", "--no-dangling") == ""


def test_a_badly_encoded_file_is_refused_among_many_as_it_is_alone(laptop, tmp_path):
    laptop.write(".gitattributes", "odd working-tree-encoding=UTF-16LE\n")
    for name in ("odd", *map(str, range(100))):
        laptop.write(name, "abc")
    with pytest.raises(Failure) as raised:
        create(laptop, tmp_path / "x.seed")
    assert "failed to encode 'odd'" in "".join(raised.value.details)


def test_a_mark_does_not_repeat_the_paths_of_the_last(laptop, desktop):
    for number in range(400):
        laptop.write(f"generated/file-{number}", "x")
    laptop.teleport("send")
    laptop.sh("rm generated/file-7; echo new >new; git teleport send")
    marks = (laptop.path / ".git/teleport/marks").iterdir()
    assert [mark.stat().st_size < 1_000 for mark in marks] == [True, True]
    assert len([*(laptop.path / ".git/teleport/path-lists").iterdir()]) == 1
    desktop.sh("git teleport resume; rm new generated/file-9; git teleport send")
    laptop.teleport("resume")
    assert laptop.state() == desktop.state()


def test_a_pipe_in_a_folder_that_was_remembered_as_plain_is_named(laptop, tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "_WORTH_REMEMBERING", 1)
    monkeypatch.setattr(folders, "_SETTLED_AFTER", 0)
    laptop.sh("mkdir plain; touch plain/file")
    assert create(laptop, tmp_path / "x.seed").manifest.left_behind == ()
    assert b" plain\0" in (laptop.path / ".git/teleport/plain-folders").read_bytes()
    laptop.sh("mkfifo plain/pipe")
    left_behind = create(laptop, tmp_path / "x.seed").manifest.left_behind
    assert left_behind == ((b"plain/pipe", "not a regular file"),)
