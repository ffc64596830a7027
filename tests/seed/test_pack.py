"""The pack writer is the likeliest place for a leak, so its objects are held equal to git's."""

import os
import random
import struct

import pytest

from git_teleport.errors import Failure
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.pack import copying, history, listing
from git_teleport.seed.pack.stored import StoredPacks
from tests.support.repos import Repo
from tests.support.seeds import create, restoring, unbundled


def assert_exact(repo, path, scope):
    seed = create(repo, path, scope)
    copy, oids = unbundled(path)
    tips = "\n".join(seed.header.refs.values())
    expected = repo.git("rev-list", "--objects", "--no-object-names", "--stdin", input=tips + "\n")
    assert sorted(oids) == sorted(expected.split())
    copy.git("fsck", "--strict", "--no-dangling", *set(seed.header.refs.values()))


def assert_thin_is_whole(repo, path, base):
    seed = create(repo, path, "head", since=[base])
    _, oids = unbundled(path, borrow_from=repo)
    tips = list(seed.header.refs.values())
    listed = ("rev-list", "--objects", "--no-object-names", *tips)
    reachable = set(repo.git(*listed).split())
    had = set(repo.git(*listed[:3], *seed.header.prerequisites or ["--max-count=0", base]).split())
    assert reachable - had <= set(oids) <= reachable
    assert len(oids) == len(set(oids))


def random_step(rng, number):
    name = f"{rng.choice(['.', 'd', 'd/deep', 'e'])}/f{rng.randrange(4)}"
    edit = f"mkdir -p d/deep e; (seq {rng.randrange(300, 310)}; echo {rng.randrange(9)}) >{name};"
    commit = f"git add -A; git commit -q --allow-empty -m {number}"
    return rng.choice(
        [
            *[f"{edit} {commit}"] * 5,
            f"{edit} {commit} --amend",
            f"{edit} git stash -qu; git stash drop -q || :",
            f"{edit} git stash -qu",
            f"git reset -q --hard HEAD~{rng.randrange(1, 3)} || :",
            f"git switch -qC b{rng.randrange(3)} HEAD~{rng.randrange(2)} || :",
            f"git merge -q -s ours b{rng.randrange(3)} || :",
            f"git branch -D b{rng.randrange(3)} || :",
            f"git tag -fa -m {number} t{rng.randrange(2)}",
            f"git tag -f blob $(echo {number} | git hash-object -w --stdin)",
            f"git notes add -f -m {number}",
            f"test ! -d d || git mv -k d moved{number}; {commit}",
            "git repack -qd",
            "git repack -qad",
            "git repack -qa",
            "git repack -qadb",
            "git repack -qdbm",
            "git -c repack.useDeltaBaseOffset=false repack -qadf",
            "git reflog expire --expire=now --all; git gc -q --prune=now",
        ]
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_a_seed_of_a_random_history_holds_just_what_git_would_send(
    repo, tmp_path, monkeypatch, seed
):
    rng = random.Random(seed)
    monkeypatch.setattr(history, "MOST_RECENT_COMMITS", rng.choice([0, 2, 256]))
    monkeypatch.setattr(copying, "BLOCK_SIZE", rng.choice([200, 1 << 20]))
    monkeypatch.setattr(listing, "_PARALLEL_FROM", rng.choice([0, 1 << 20]))
    for _ in range(5):
        repo.sh("\n".join(random_step(rng, rng.randrange(10**9)) for _ in range(9)))
        repo.sh(rng.choice(["true", "seq 305 >d-new; git add d-new; seq 304 >a"]))
        for scope in ("all", rng.choice(["head", "squashed"])):
            assert_exact(repo, tmp_path / "x.seed", scope)
        base = rng.choice(repo.git("rev-list", "--branches", "HEAD").split())
        assert_thin_is_whole(repo, tmp_path / "x.seed", base)


@pytest.fixture
def packed(repo):
    repo.sh("for n in 1 2 3 4; do seq ${n}000 >f; git add f; git commit -qm $n; done; git gc -q")
    return repo


def test_settled_history_is_listed_once_even_after_an_amend(packed, tmp_path, monkeypatch):
    packed.sh("echo 1 >>f; git commit -qam loose")
    create(packed, tmp_path / "x.seed")
    monkeypatch.setattr(history, "list_objects", None)
    packed.sh("echo 2 >>f; git commit -qa --amend -m amended")
    assert_exact(packed, tmp_path / "x.seed", "all")


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_cache_is_rebuilt(packed, tmp_path, seed):
    rng = random.Random(seed)
    create(packed, tmp_path / "x.seed")
    [cache] = (packed.path / ".git/seed/cache").glob("all-*")
    content = bytearray(cache.read_bytes())
    content[rng.randrange(len(content))] ^= 0x40
    cache.write_bytes(content[: rng.choice([0, 20, len(content), len(content)])])
    assert_exact(packed, tmp_path / "x.seed", "all")


@pytest.mark.parametrize("remembered", [False, True])
def test_a_damaged_pack_is_not_copied(packed, tmp_path, remembered):
    if remembered:
        create(packed, tmp_path / "x.seed")
    [pack] = packed.path.glob(".git/objects/pack/*.pack")
    offsets = packed.sh(f"git show-index <{pack.with_suffix('.idx')}").splitlines()
    oid = packed.git("rev-parse", "HEAD:f")
    [offset] = [int(line.split()[0]) for line in offsets if oid in line]
    pack.chmod(0o600)
    with open(pack, "r+b") as file:
        file.seek(offset + 50)
        file.write(b"damage")
    with pytest.raises(Failure, match="damaged"):
        create(packed, tmp_path / "y.seed")
    assert not (tmp_path / "y.seed").exists()
    assert not packed.git("for-each-ref", "refs/seed")


def test_offsets_past_two_gibibytes_are_read_from_the_wide_table(packed, tmp_path):
    # Git can be told to use the table of 64-bit offsets from any offset on.
    [pack] = packed.path.glob(".git/objects/pack/*.pack")
    pack.with_suffix(".idx").unlink()
    packed.git("index-pack", "--index-version=2,100", pack)
    index = pack.with_suffix(".idx").read_bytes()
    assert len(index) > 1072 + 28 * struct.unpack(">L", index[1028:1032])[0]
    assert_exact(packed, tmp_path / "x.seed", "all")


def test_a_pack_with_an_old_index_is_left_to_git(packed, tmp_path):
    packed.git("-c", "pack.indexVersion=1", "repack", "-qadf")
    with StoredPacks(Checkout.at(packed.path)) as packs:
        assert not list(packs)
    assert_exact(packed, tmp_path / "x.seed", "all")


def test_entries_are_copied_from_alternates(packed, tmp_path):
    borrower = Repo.clone(packed.path, tmp_path / "borrower", "--shared")
    assert_exact(borrower, tmp_path / "x.seed", "all")
    assert list((borrower.path / ".git/seed/cache").glob("all-*"))


@pytest.mark.parametrize("committed", [False, True])
def test_a_small_edit_to_a_large_file_travels_as_a_delta(repo, tmp_path, committed):
    content = os.urandom(3_000_000)
    repo.write("d/large", content)
    base = repo.commit()
    repo.git("gc", "-q")
    repo.write("d/large", content[:1_000_000] + b"edit" + content[1_000_000:])
    if committed:
        repo.commit()
    assert create(repo, tmp_path / "x.seed", since=[base]).size < 5_000
    assert create(repo, tmp_path / "x.seed").size < 3_020_000


def test_moving_a_large_file_does_not_send_it(repo, tmp_path):
    repo.write("d/large", os.urandom(300_000))
    base = repo.commit()
    repo.sh("git mv d moved; echo edit >>moved/x")
    assert create(repo, tmp_path / "x.seed", since=[base]).size < 5_000


def test_what_the_reader_had_before_a_rebase_is_left_out(repo, tmp_path):
    base = repo.git("rev-parse", "HEAD")
    repo.write("d/large", os.urandom(300_000))
    repo.commit()
    had = repo.git("rev-parse", "HEAD^{tree}")
    repo.sh("echo edit >>d/x; git commit -qa --amend -m amended; echo edit >>d/large")
    assert create(repo, tmp_path / "x.seed", since=[base], trees=("1" * 40, had)).size < 5_000


def test_files_that_git_streams_arrive_whole_and_still_make_deltas(repo, tmp_path):
    repo.write("dense", random.Random(0).randbytes(17 << 20))
    repo.write("sparse", bytes(17 << 20))
    assert create(repo, tmp_path / "x.seed").size < 17.2 * (1 << 20)
    restoring(tmp_path / "x.seed").into(tmp_path / "new")
    assert Repo(tmp_path / "new").files() == repo.files()
    base = repo.commit()
    repo.sh("echo edit >>dense")
    assert create(repo, tmp_path / "x.seed", since=[base]).size < 5_000
