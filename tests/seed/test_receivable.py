"""What was sent can be resumed, and a refusal says why and leaves nothing."""

import os

import pytest

from git_teleport import Teleport
from git_teleport.errors import Failure
from git_teleport.seed import limits
from git_teleport.seed.capture.receivable import TOO_DEEP, UNSAFE_NAME
from tests.support.keys import use_new_key
from tests.support.programs import need
from tests.support.repos import Repo
from tests.support.seeds import TOKEN, Forger

pytestmark = pytest.mark.slow

DEEPEST = "d/" * limits.MAX_FOLDER_DEPTH + "f"


def left(sent):
    return {each["path"]: each["reason"] for each in sent["left_behind"]}


def stored_size(repo):
    return sum(path.stat().st_size for path in (repo.path / ".git").rglob("*") if path.is_file())


@pytest.mark.parametrize("staging", ["true", "git add d"])
def test_paths_that_no_receiver_writes_stay_behind(laptop, desktop, staging):
    laptop.write(DEEPEST, "fits")
    laptop.write(f"d/{DEEPEST}", "does not")
    laptop.sh(f"{staging}; ln -s a e/.GitModules")
    sent = laptop.json("teleport", "send")
    assert left(sent) == {f"d/{DEEPEST}": TOO_DEEP, "e/.GitModules": UNSAFE_NAME}
    desktop.teleport("resume")
    assert desktop.read(DEEPEST) == "fits"


@pytest.mark.parametrize("path", [f"d/{DEEPEST}", ".g\u200cit/config"], ids=["deep", "unsafe"])
def test_such_a_path_in_a_commit_is_refused_until_it_is_removed(laptop, desktop, path):
    laptop.teleport("send")
    laptop.write(path, "x")
    laptop.commit()
    error = laptop.error("teleport", "send")
    assert (error["code"], [each["path"] for each in error["findings"]]) == ("bad_path", [path])
    laptop.git("rm", path)
    laptop.commit()
    laptop.teleport("send")
    desktop.teleport("resume")
    assert desktop.state() == laptop.state()


def test_trees_that_repeat_each_other_are_refused(laptop):
    laptop.sh(
        """tree=$(git rev-parse HEAD:d); name=$(printf %0200d 0)
        for level in 1 2; do
            tree=$(for n in $(seq 300); do printf '040000 tree %s\t%s\n' $tree $n$name; done | git mktree)
        done
        tree=$( (git ls-tree HEAD; printf '040000 tree %s\tmany\n' $tree) | git mktree)
        git sparse-checkout set --sparse-index d; git reset -q --hard $(git commit-tree -p HEAD -m many $tree)"""
    )
    assert "receiver would refuse" in laptop.error("teleport", "send")["message"]


def test_remotes_past_the_limit_stay_but_not_the_one_in_use(laptop, tmp_path):
    extra = "".join(f'[remote "r{n}"]\nurl = /r{n}\n' for n in range(limits.MAX_REMOTES))
    laptop.write(".git/config", extra + laptop.read(".git/config"))
    assert "of 257 remotes" in laptop.seed("create", tmp_path / "x.seed").stdout
    Repo(tmp_path).seed("restore", "x.seed", "new")
    names = Repo(tmp_path / "new").git("remote").split()
    assert (len(names), "origin" in names) == (limits.MAX_REMOTES, True)


def test_a_record_that_could_not_be_read_back_is_not_written(laptop):
    with pytest.raises(Failure, match="record would be too large"):
        Teleport(laptop.path).send(message="é" * 200_000)
    assert Teleport(laptop.path).sessions() == []


def test_what_expands_past_the_limit_is_refused_by_the_same_setting(laptop, desktop):
    laptop.write("zeros", bytes(8 << 20))
    small = ("git", "-c", "seed.maxUnpackedSize=1m", "teleport")
    refused = laptop.run(*small, "send", check=False)
    assert refused.returncode and "zeros (8.0 MiB)" in refused.stderr
    laptop.teleport("send")
    assert "expands" in desktop.run(*small, "resume", check=False).stderr


@pytest.mark.parametrize(
    "command",
    [
        ("teleport", "send", "--max-size", "1M"),
        ("seed", "create", "--max-size", "1M", "../x.seed"),
    ],
)
@pytest.mark.parametrize("sizes", [[17 << 20], [300_000] * 10], ids=["one", "many"])
def test_a_refusal_for_size_leaves_no_copy(laptop, command, sizes):
    for number, size in enumerate(sizes):
        laptop.write(f"dump{number}", os.urandom(size))
    assert laptop.error(*command)["code"] == "too_large"
    assert stored_size(laptop) < 200_000
    laptop.sh("git gc -q; git fsck; git add -A; git commit -qm kept; git fsck")


def test_nor_does_a_refusal_for_a_secret_or_in_a_submodule(laptop, origin):
    laptop.sh(f"git submodule -q add {origin} sub; git commit -qm sub")
    laptop.write("sub/dump", os.urandom(2 << 20))
    error = laptop.error("teleport", "send", "--max-size", "1M")
    assert error["details"][0] == "sub/dump (2.0 MiB)"
    laptop.write("token", TOKEN)
    assert laptop.error("teleport", "send")["code"] == "secret_found"
    assert stored_size(laptop) < 400_000


def test_nor_does_a_rehearsal_or_a_store_that_refuses(laptop, tmp_path, monkeypatch):
    use_new_key(tmp_path, monkeypatch)
    laptop.write("dump", os.urandom(2 << 20))
    laptop.teleport("send", "--dry-run")
    remote = Repo.init(tmp_path / "full.git", "--bare")
    remote.git("config", "receive.maxInputSize", "1m")
    laptop.git("remote", "add", "full", remote.path)
    error = laptop.error("teleport", "send", "--store", "remote:full")
    assert "maximum allowed size" in str(error)
    assert stored_size(laptop) < 200_000


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_an_accepted_file_is_kept(tmp_path, object_format):
    repo = Repo.init(tmp_path / 'a:"b', f"--object-format={object_format}").with_history()
    repo.write("dump", os.urandom(2 << 20))
    repo.teleport("send")
    assert repo.git("cat-file", "-s", repo.git("hash-object", "dump")) == str(2 << 20)
    assert not list(repo.path.glob(".git/objects/tmp*"))
    Repo(tmp_path).teleport("resume", "--into", "there")
    assert Repo(tmp_path / "there").state() == repo.state()


def test_the_hint_works_as_typed_and_names_nothing_that_is_pushed(laptop):
    laptop.write("pushed", os.urandom(300_000))
    laptop.sh("git add pushed; git commit -qm big; git push -q")
    laptop.write("e/new one", os.urandom(200_000))
    error = laptop.error("teleport", "send", "--max-size", "100k", cwd="d")
    assert error["details"] == ["e/new one (195.3 KiB)"]
    laptop.sh(f"git teleport send --max-size 100k {error['hint'].rpartition(' with ')[2]}", cwd="d")


def test_a_file_that_is_only_in_the_history_is_named(laptop):
    laptop.write("old", os.urandom(200_000))
    laptop.sh("git add old; git commit -qm old; git rm -q old; git commit -qm gone")
    error = laptop.error("teleport", "send", "--scope", "head", "--max-size", "100k")
    assert error["details"][0] == "old (195.3 KiB, committed)"
    assert "--scope squashed" in error["hint"]


def test_an_lfs_file_is_named_by_its_real_size(laptop):
    need("git-lfs")
    laptop.sh("git lfs install --local; git lfs track model")
    laptop.write("model", os.urandom(200_000))
    error = laptop.error("teleport", "send", "--max-size", "100k")
    assert error["details"][0] == "model (195.3 KiB)"


@pytest.mark.parametrize("verb", ["show", "verify", "restore"])
def test_a_seed_that_requires_an_unknown_feature_is_refused(laptop, desktop, tmp_path, verb):
    laptop.make_wip()
    laptop.seed("create", path := tmp_path / "x.seed")
    forger = Forger(path)
    forger.manifest |= {"requires": ["time-travel"], "lfs": ["in a new shape"]}
    forger.save()
    before = desktop.private_state()
    error = desktop.error("seed", verb, path)
    assert (error["code"], error["details"]) == ("unsupported_format", ["time-travel"])
    assert desktop.private_state() == before
