import os
import pty
import random
import signal
import subprocess

import pytest

from git_teleport.errors import Failure
from git_teleport.jobs import variables
from git_teleport.jobs.state import all_jobs
from git_teleport.runner.masker import Masker
from tests.jobs.contract import Contract, output, run, started, switched_off
from tests.jobs.contract_long import Slots
from tests.support.agents import TRANSCRIPTS
from tests.support.hub import eventually


@pytest.mark.slow
class TestLocal(Contract, Slots):
    launched = "async_launched"

    @pytest.fixture
    def place(self):
        return "local"


@pytest.mark.parametrize(
    ("key", "status"), [(b"\x03", "cancelled"), (b"\x1a", "completed"), (None, "completed")]
)
def test_keys_at_a_terminal(laptop, tmp_path, key, status):
    terminal, side = pty.openpty()
    shell = ["setsid", "--ctty", "bash", "--norc", "-i"]
    with subprocess.Popen(shell, stdin=side, stdout=side, stderr=side, cwd=laptop.path) as bash:
        os.close(side)
        script = f"echo $((6*7))x; until [ -e {tmp_path}/go ]; do sleep .05; done"
        os.write(terminal, f"git teleport run -- sh -c '{script}'\n".encode())
        for typed, awaited in ((b"", b"42x"), (key, b"cancelled" if key == b"\x03" else b"attach")):
            seen = b""
            while typed is not None and awaited not in seen:
                os.write(terminal, typed)
                typed, seen = b"", seen + os.read(terminal, 4096)
        os.close(terminal)
        bash.send_signal(signal.SIGHUP)
    (tmp_path / "go").touch()
    [job] = all_jobs()
    eventually(lambda: job.has_ended)
    assert (job.status, job.output.read_text()) == (status, "42x\n")


def test_conflict_changes_nothing_unless_asked(laptop):
    job = run(laptop, "echo theirs >a")
    laptop.write("a", "ours\n")
    before = laptop.state()
    assert laptop.error("teleport", "pull", "--apply", job["id"])["code"] == "conflict"
    assert laptop.state() == before
    laptop.teleport("pull", "--apply", "--allow-conflicts", job["id"], check=False)
    assert laptop.read("a").split("\n")[1:4] == ["ours", "=======", "theirs"]


def test_reuse_branch_moves_only_a_clean_checkout(laptop):
    job = run(laptop, "echo 1 >a", "--reuse-branch", "--push")
    assert (job["branch"], laptop.read("a"), laptop.git("status", "-s")) == ("main", "1\n", "")
    assert laptop.git("ls-remote", "origin", "main").startswith(laptop.git("rev-parse", "HEAD"))
    laptop.make_wip()
    before = laptop.state()
    assert run(laptop, "echo 2 >b", "--reuse-branch")["branch"].startswith("teleport/")
    assert laptop.state() == before


def test_push_is_confined(laptop):
    error = laptop.error("teleport", "run", "--push", "--branch", "release", "--", "true")
    assert error["code"] == "push_restricted"


def test_included_credentials_reach_no_commit_and_no_later_job(laptop):
    laptop.write(".env", "KEY=1\n")
    job = run(laptop, "cat .env; echo x >new; git add -A; git commit -qm all", "--include", ".env")
    assert output(job) == "KEY=1\n"
    assert laptop.git("log", "--format=%h", job["branch"], "--", ".env") == ""
    assert output(run(laptop, "ls -A")).split() == [".git", "a", "b", "d", "e"]


def test_the_repositorys_filters_apply(laptop):
    for direction in ("clean", "smudge"):
        laptop.git("config", f"filter.rot.{direction}", "tr a-z n-za-m")
    laptop.sh("echo 'coded filter=rot' >.gitattributes; echo plain >coded")
    job = run(laptop, "cat coded")
    assert (output(job), job["branch"]) == ("plain\n", None)


def test_apply_reaches_into_submodules(laptop, origin):
    laptop.git("submodule", "add", "-q", origin, "sub")
    laptop.sh("git commit -qm sub; seq 9 >sub/a")
    job = run(laptop, "sed -i s/1/one/ sub/a")
    laptop.sh("sed -i s/9/nine/ sub/a")
    before = laptop.state()
    assert laptop.json("teleport", "pull", "--apply", job["id"])["applied"] == ["sub/a"]
    assert laptop.read("sub/a").split()[::8] == ["one", "nine"]
    laptop.teleport("undo")
    assert laptop.state() == before


def test_revision(laptop):
    laptop.make_wip()
    assert output(run(laptop, "cat a b", "--revision", "HEAD~")) == "a\nb\n"


def test_paused_merge_can_be_finished(laptop):
    laptop.sh(
        "git checkout -qb side; echo 1 >a; git commit -qam 1; git checkout -q main;"
        "echo 2 >a; git commit -qam 2; git merge side || :"
    )
    job = run(laptop, "echo 3 >a; git commit -qam merged")
    assert laptop.git("rev-parse", f"{job['branch']}^2") == laptop.git("rev-parse", "side")


def test_job_lost_with_its_supervisor_is_listed_as_failed(laptop):
    job = started(laptop, "echo $PPID; sleep 300")
    with switched_off(job):
        os.kill(int(output(job)), signal.SIGKILL)
    eventually(lambda: laptop.json("teleport", "list")[0]["status"] == "failed")
    told = laptop.teleport("inbox", "--format", "agent").stdout
    assert job["id"] in told and laptop.teleport("inbox", "--format", "agent").stdout == ""


@pytest.mark.parametrize("agent", TRANSCRIPTS)
def test_agent_job_leaves_the_users_conversation_alone(laptop, agent):
    own = TRANSCRIPTS[agent](laptop.path).exchange("question", "answer")
    before = own.path.read_bytes()
    job = laptop.json("teleport", "run", "--agent", agent, "-p", "go", "--transcript", "auto")
    assert (job["summary"], own.path.read_bytes()) == ("Turn 2: go", before)


def test_masking_does_not_depend_on_chunks():
    chance = random.Random(1)
    for _ in range(300):
        secrets = ["".join(chance.choices("ab", k=chance.randint(4, 6))) for _ in range(2)]
        text, masker = "".join(chance.choices("abc", [4, 4, 1], k=60)), Masker(secrets)
        size = chance.randint(1, 7)
        shown = b"".join(masker.feed(text[n : n + size].encode()) for n in range(0, 60, size))
        assert (shown + masker.flush()).decode() == masker.text(text)


def test_env_file(tmp_path):
    path = tmp_path / "env"
    path.write_bytes(b"\xef\xbb\xbfA=1 # one\r\n\r\n# c\r\nexport B='x y'\r\nC=\"l\\n2\"\r\nD=a#b")
    assert variables.gather([], [path]) == {"A": "1", "B": "x y", "C": "l\n2", "D": "a#b"}
    path.write_text("A=1\n-secret\n")
    with pytest.raises(Failure, match="line 2"):
        variables.gather([], [path])
