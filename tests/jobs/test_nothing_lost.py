"""Where jobs meet other features, and work or secrets could slip through."""

import re
import subprocess
from pathlib import Path

import pytest

from git_teleport.jobs import variables
from tests.jobs.contract import output, run, started
from tests.jobs.test_ssh import host, place  # noqa: F401
from tests.seed.states import ROT13
from tests.support.agents import ClaudeTranscript
from tests.support.repos import Repo
from tests.support.seeds import TOKEN

pytestmark = pytest.mark.slow


def agent(repo, script, *options):
    return repo.json("teleport", "run", "--agent=claude", "-p", f"run: {script}", *options)["id"]


def say(repo, job, script):
    return repo.json("teleport", "say", job, f"run: {script}")["id"]


def rescued(job):
    return Path(re.search(r"'(/[^']*rescued-\w+)(/earlier)?'", job["notes"][-1])[1])


@pytest.fixture
def lfs(laptop, origin):
    if laptop.run("git", "lfs", "version", check=False).returncode:
        pytest.skip("needs git-lfs")
    laptop.sh(
        "git lfs install; git lfs track '*.bin'; echo one >c.bin; git add -A; git commit -qm c"
    )
    laptop.git("remote", "set-url", "origin", origin.as_uri())


def test_watch_sends_work_that_only_a_job_holds(laptop, desktop):
    laptop.sh("echo old >a; git teleport watch --once; echo new >a; git teleport run true")
    laptop.teleport("watch", "--once")
    desktop.teleport("resume")
    assert desktop.read("a") == "new\n"


def test_watch_sends_a_conversation_that_went_on_and_masks_its_secrets(laptop):
    laptop.git("config", "teleport.transcript", "claude")
    transcript = ClaudeTranscript(laptop.path).exchange("question", "answer")
    laptop.sh("echo edit >a; git teleport watch --once; git teleport watch --once")
    transcript.exchange(f"use {TOKEN}", "later")
    laptop.teleport("watch", "--once")
    newest, _ = laptop.json("teleport", "list")
    shown = laptop.teleport("show", "--transcript", newest["id"]).stdout
    assert "later" in shown and TOKEN not in shown


def test_a_push_takes_lfs_objects_along(lfs, laptop, origin, tmp_path):
    branch = run(laptop, "echo two >j.bin", "--push")["branch"]
    clone = Repo.clone(origin.as_uri(), tmp_path / "clone", "--branch", branch)
    assert (clone.read("c.bin"), clone.read("j.bin")) == ("one\n", "two\n")


@pytest.mark.service
def test_a_host_needs_no_lfs_configuration(lfs, place, laptop):  # noqa: F811
    job = run(laptop, "cat c.bin; echo two >>c.bin")
    laptop.teleport("pull", "--apply", job["id"])
    assert (output(job), laptop.read("c.bin")) == ("one\n", "one\ntwo\n")


@pytest.mark.service
def test_a_host_without_another_filter_runs_nothing(place, laptop):  # noqa: F811
    laptop.sh(ROT13)
    assert run(laptop, "true")["status"] == "completed"
    laptop.sh("echo '*.s filter=r' >.gitattributes; echo secret >k.s")
    job = run(laptop, "echo ran", check=False)
    assert "the filter 'r'" in job["summary"] and output(job) == ""
    assert laptop.error("teleport", "pull", "--apply", job["id"])["code"] == "no_result"


@pytest.mark.parametrize("rules", [".gitignore", ".git/info/exclude"])
def test_an_earlier_jobs_ignored_files_are_not_the_next_ones_changes(laptop, rules):
    laptop.write(rules, "gen\n")
    run(laptop, "mkdir gen; echo weights >gen/x")
    laptop.run("rm", rules)
    job = run(laptop, "true")
    assert (job["branch"], (rescued(job) / "earlier/gen/x").read_text()) == (None, "weights\n")


@pytest.mark.parametrize(
    "spoiling",
    [
        "git update-index --assume-unchanged a; echo stamp >a",
        "git update-index --skip-worktree a; rm a",
        "git sparse-checkout set e",
        "echo 'a eol=crlf' >.git/info/attributes; rm a; git checkout a",
        "touch .git/index.lock",
    ],
)
def test_nothing_that_a_job_does_to_git_spoils_the_next(laptop, spoiling):
    laptop.write(".gitignore", "cache\n")
    run(laptop, f"echo warm >cache; {spoiling}")
    job = run(laptop, "cat a d/x cache; git ls-files -v a; echo edit >>a")
    assert Path(job["output_file"]).read_bytes() == b"a\nx\nwarm\nH a\n"
    assert laptop.git("show", f"{job['branch']}:a") == "a\nedit"


@pytest.mark.parametrize("options", [["--reuse-branch"], ["--reuse-branch", "--branch=shared"]])
def test_work_in_progress_is_pushed_only_under_teleport(laptop, origin, options):
    laptop.write("private", "notes\n")
    job = run(laptop, "echo formatted >>a", "--push", *options)
    pushed = laptop.git("ls-remote", "--heads", "origin").split()
    assert (pushed[0], len(pushed)) == (laptop.git("rev-parse", "HEAD"), 4)
    assert job["pushed"] and pushed[3].startswith("refs/heads/teleport/")


def test_a_later_turn_does_not_publish_the_first_ones_work_in_progress(laptop):
    laptop.write("private", "notes\n")
    first = agent(
        laptop,
        "echo 1 >one; git add one; git commit -qm one",
        "--push",
        "--reuse-branch",
        "--branch=shared",
    )
    say(laptop, first, "echo 2 >two")
    assert laptop.git("ls-remote", "origin", "refs/heads/shared") == ""


@pytest.mark.parametrize(
    "script",
    [
        "echo $PW >conf; git add conf; git commit -qm conf; git rm -q conf; git commit -qm gone",
        "git commit -q --allow-empty -m $PW",
        "echo $PW >conf; git commit -q --allow-empty -m own; git add conf; echo clean >conf",
        "echo $PW >report.log",
        "cat ../token >conf; git add conf; git commit -qm conf",
    ],
)
def test_no_secret_that_a_job_writes_reaches_the_repository(laptop, script):
    laptop.write(".gitignore", "*.log\n")
    script = f"printf %s%s {TOKEN[:9]} {TOKEN[9:]} >../token; {script}; echo fine >other"
    job = run(laptop, script, "-ePW=hunter2", "--artifact=*.log", "--push")
    everything = laptop.git("cat-file", "--batch", "--batch-all-objects")
    assert "hunter2" not in everything and TOKEN not in everything
    assert laptop.git("show", f"{job['branch']}:other") == "fine" and job["notes"]


def test_a_file_that_had_the_value_already_still_comes_back(laptop):
    laptop.write("a", "the staging-cluster\n")
    job = run(laptop, "echo more >>a", "-eWHERE=staging-cluster")
    assert laptop.git("show", f"{job['branch']}:a") == "the staging-cluster\nmore"


def test_a_committed_token_does_not_reach_the_store_with_a_jobs_record(laptop, desktop):
    laptop.write("conf", TOKEN)
    commit = laptop.commit()
    assert "none of your commits" in laptop.teleport("run", "true").stderr
    [job] = desktop.json("teleport", "list")
    assert desktop.error("teleport", "resume", job["id"])["details"] == [commit]


def test_what_a_result_cannot_carry_is_kept_aside(laptop):
    job = run(
        laptop,
        "git switch -qc side; git commit -q --allow-empty -m aside; git switch -q -;"
        "git init -q lib; echo work >lib/f; echo s >.env",
    )
    run(laptop, "true")
    assert (rescued(job) / "lib/f").read_text() + (rescued(job) / ".env").read_text() == "work\ns\n"
    laptop.git("fetch", rescued(job) / "refs.bundle", "side")
    assert laptop.git("log", "-1", "--format=%s", "FETCH_HEAD") == "aside"


def test_the_files_of_a_runner_that_died_are_not_wiped(laptop, home):
    died = laptop.teleport("run", "sh", "-c", "echo work >w; kill -9 $PPID", check=False)
    assert "failed" in died.stderr and "no changes" not in died.stderr
    run(laptop, "true")
    assert [path.read_text() for path in home.glob(".cache/**/rescued-*/w")] == ["work\n"]


def test_a_turn_that_was_applied_and_undone_is_applied_with_the_next(laptop):
    first = agent(laptop, "echo one >one")
    laptop.sh(f"git teleport pull --apply {first}; git teleport undo")
    laptop.teleport("pull", "--apply", say(laptop, first, "echo two >two"))
    assert (laptop.read("one"), laptop.read("two")) == ("one\n", "two\n")


def test_a_later_turn_resumes_as_unfinished_work_with_what_was_included(laptop):
    laptop.make_wip()
    laptop.write(".env", "given\n")
    before = laptop.state()
    first = agent(laptop, "echo one >one", "--include=.env")
    laptop.teleport("resume", say(laptop, first, "wc -c <.env >two"))
    after = laptop.state()
    assert (after["head"], after["index"]) == (before["head"], before["index"])
    assert after["files"] == before["files"] | {"one": (False, b"one\n"), "two": (False, b"6\n")}


def test_short_values_are_masked_in_a_conversation_that_stays_readable(laptop):
    job = agent(laptop, "echo $PW $PIN $WORD", "-ePW=hunter2", "-ePIN=73915", "-eWORD=user")
    shown = laptop.teleport("show", "--transcript", job).stdout
    assert "*** *** ***" in shown and "user:" in shown and not re.search("hunter2|73915", shown)


def test_a_value_does_not_stay_on_any_command_line(laptop):
    value = f"secret-of-{laptop.path.parent.name}"
    job = started(laptop, "echo up; sleep 60", "-e", f"TOKEN={value}")
    processes = subprocess.check_output(["ps", "-eww", "-o", "args"], text=True, errors="replace")
    laptop.teleport("cancel", job["id"])
    assert job["id"] in processes and value not in processes


def test_a_token_in_a_prompt_is_not_recorded(laptop):
    assert laptop.error("teleport", "run", "--agent=claude", "-p", TOKEN)["code"] == "secret_found"
    assert laptop.json("teleport", "list") == []


def test_a_check_that_passes_leaves_no_session(laptop):
    laptop.sh("git teleport hook install; git config teleport.prePush.command true")
    laptop.sh("git commit -q --allow-empty -m new; git push -q")
    assert laptop.json("teleport", "list") == []


def test_a_comment_after_an_empty_value_is_no_value(tmp_path):
    (tmp_path / "env").write_text("A= # none\nB=#hash\nC= c # see\n")
    assert variables.gather([], [tmp_path / "env"]) == {"A": "", "B": "#hash", "C": "c"}


def test_a_later_turn_keeps_its_place_in_a_matrix(laptop):
    first, _ = laptop.json("teleport", "run", "--agent=claude", "-p", "hello", "--matrix=K=a,b")
    laptop.teleport("pull", "--apply", say(laptop, first["id"], "echo $K >k"))
    assert laptop.read("k") == "a\n"
