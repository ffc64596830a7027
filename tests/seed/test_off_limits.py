"""Home folders as work trees; git directories and our own data inside one."""

import sqlite3
from pathlib import Path

import pytest

from git_teleport.seed.capture.off_limits import BLOB_STORE_MARK, GIT_DIRECTORY, OWN_DATA
from tests.seed.test_selection import left_behind, restored
from tests.support.repos import Repo


@pytest.fixture
def dotfiles(home):
    located = Repo(home, {"GIT_DIR": str(home / ".cfg"), "GIT_WORK_TREE": str(home)})
    Repo.init(home / ".cfg", "--bare")
    located.sh(
        "git config status.showUntrackedFiles no; echo base >.vimrc; git add .vimrc; git commit -qm one;"
        "echo edit >>.vimrc; mkdir letters; echo private >letters/resignation; echo alias >.aliases"
    )
    return located


def arrived(tmp_path, name="there"):
    Repo(tmp_path).teleport("resume", "--into", name)
    return Repo(tmp_path / name)


@pytest.mark.parametrize("value", ["no", "false"])
def test_hidden_untracked_files_neither_travel_nor_are_named(dotfiles, home, tmp_path, value):
    dotfiles.git("config", "status.showUntrackedFiles", value)
    if dotfiles.run("git", "status", check=False).returncode:
        pytest.skip("a boolean here needs git 2.45")
    assert "status.showUntrackedFiles" in dotfiles.teleport("send").stdout
    assert arrived(tmp_path).files() == {".vimrc": (False, b"base\nedit\n")}
    records = (home / ".local/share/git-teleport/store/sessions").glob("*.json")
    assert ["resignation" in record.read_text() for record in records] == [False]


@pytest.mark.parametrize(
    ("options", "extra"),
    [
        (("--include", ".aliases"), {".aliases"}),
        (("--include", "."), {".aliases", ".gitconfig", "letters/resignation"}),
        (("--untracked",), {".aliases", ".gitconfig", "letters/resignation"}),
    ],
)
def test_asking_takes_them_but_never_the_repository_or_the_store(
    dotfiles, tmp_path, options, extra
):
    dotfiles.teleport("send")
    dotfiles.teleport("send", *options)
    assert arrived(tmp_path).files().keys() == {".vimrc", *extra}


def test_the_trip_back_leaves_the_rest_of_the_home_folder_alone(dotfiles, tmp_path):
    dotfiles.teleport("send", "--include", ".aliases")
    there = arrived(tmp_path)
    there.sh("echo there >>.vimrc; echo there >>.aliases")
    there.teleport("send")
    dotfiles.write("letters/new", "since")
    dotfiles.teleport("resume")
    assert (dotfiles.read(".vimrc"), dotfiles.read(".aliases")) == (
        "base\nedit\nthere\n",
        "alias\nthere\n",
    )
    assert (dotfiles.read("letters/new"), dotfiles.read("letters/resignation")) == (
        "since",
        "private\n",
    )


def test_a_hidden_file_is_not_overwritten(dotfiles, tmp_path):
    dotfiles.teleport("send")
    there = arrived(tmp_path)
    there.write(".aliases", "theirs")
    there.teleport("send")
    assert dotfiles.error("teleport", "resume")["code"] == "dirty"
    assert dotfiles.read(".aliases") == "alias\n"


def test_a_job_gets_no_hidden_file(dotfiles):
    assert "letters" not in dotfiles.teleport("run", "--", "ls", "-A").stdout


def test_a_submodule_may_hide_its_own(repo, origin, tmp_path):
    repo.sh(f"git submodule -q add {origin} sub; git commit -qm sub; echo x >sub/new; echo x >new")
    repo.git("-C", "sub", "config", "status.showUntrackedFiles", "no")
    repo.seed("create", tmp_path / "x.seed")
    assert {"new", "sub/new"} & restored(tmp_path).files().keys() == {"new"}


@pytest.mark.parametrize("options", [(), ("--include", "*")])
def test_git_directories_stores_hubs_and_keys_stay(repo, tmp_path, options):
    repo.sh("git clone -q --bare . backups/it.git; echo new >backups/list; echo k >mine")
    repo.git("config", "teleport.keyFile", repo.path / "mine")
    repo.teleport("send", "--store", "shared")
    repo.write("state/git-teleport/jobs/log", "a job's")
    repo.write("hub/blobs/ab/cd", "someone's")
    sqlite3.connect(repo.path / "hub/hub.sqlite").close()
    repo.write(f"elsewhere/00/{'0' * 30}", BLOB_STORE_MARK)
    repo.env["XDG_DATA_HOME"] = str(repo.path / "state")
    assert left_behind(repo, tmp_path, *options) == {
        "backups/it.git": GIT_DIRECTORY,
        **dict.fromkeys(["shared", "hub", "elsewhere", "mine", "state/git-teleport"], OWN_DATA),
    }
    assert restored(tmp_path).git("status", "--short", "-uall") == "?? backups/list"


def test_a_store_at_the_top_takes_only_its_own_entries_out(repo, tmp_path):
    repo.write("new", "work")
    repo.teleport("send", "--store", ".")
    assert set(left_behind(repo, tmp_path).values()) == {OWN_DATA}
    assert restored(tmp_path).git("status", "--short") == "?? new"


def test_a_tracked_fixture_and_look_alikes_are_work(repo, tmp_path):
    repo.sh(
        "git clone -q --bare . fixture.git; git add -A; git commit -qm fixture; echo >fixture.git/new;"
        "mkdir -p book/objects book/refs; echo chapter >book/HEAD; echo 1 >book/format"
    )
    assert left_behind(repo, tmp_path) == {}
    assert restored(tmp_path).state() == repo.state()


def test_a_resume_does_not_set_a_store_aside(laptop, desktop):
    store = Path(desktop.path, "store")
    laptop.make_wip()
    laptop.teleport("send", "--store", store)
    desktop.write("own", "work")
    desktop.teleport("resume", "--store", store, "--stash")
    assert len(list(store.glob("sessions/*.json"))) == 1
    assert desktop.git("ls-tree", "-r", "--name-only", "stash^3") == "own"
