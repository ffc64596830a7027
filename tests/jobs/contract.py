"""What every environment promises. Subclass `Contract`, and give it a `place` fixture.

That fixture makes the environment `laptop`'s default, and returns its name.
"""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

from git_teleport import Teleport, disk
from tests.jobs.contract_interactive import Interactive
from tests.jobs.contract_long import LongJobs, LongJobsFromAfar
from tests.jobs.contract_view import OnlyWhatMayLeave, SameView
from tests.support.hub import eventually
from tests.support.repos import Repo
from tests.support.seeds import TOKEN


def run(repo, script, *options, check=True):
    return repo.json("teleport", "run", *options, "--", "sh", "-ec", script, check=check)


def started(repo, script, *options):
    """A background job, once it has printed something."""
    job = run(repo, script, "--background", *options)
    eventually(lambda: output(job))
    return job


def output(job):
    return Path(job["output_file"]).read_text()


def is_alive(pid):
    try:
        os.kill(int(pid), 0)
        return Path(f"/proc/{int(pid)}/stat").read_text().split()[2] != "Z"
    except ProcessLookupError:
        return False
    except FileNotFoundError:
        return not os.path.isdir("/proc/self")


class Contract(LongJobs, SameView, Interactive):
    launched = "remote_launched"

    def pid_here(self, job, pid):
        """Of a process that knows itself by `pid`. Ask while it lives."""
        return int(pid)

    def test_runs_on_the_work_and_disturbs_nothing(self, place, laptop):
        laptop.make_wip()
        before = laptop.private_state()
        script = r"cat ../a ../untracked; printf '\377'; exit 3"
        ran = laptop.teleport("run", "--", "sh", "-c", script, check=False, cwd="d")
        assert (ran.returncode, ran.stdout) == (3, "a\nstaged\nunstaged\nnew\n\udcff")
        assert laptop.private_state() == before
        assert laptop.json("teleport", "inbox") == []
        [listed] = laptop.json("teleport", "list")
        assert (listed["status"], listed["environment_id"]) == ("failed", place)

    def test_outcome_is_work_then_commits_then_leftovers(self, place, laptop):
        laptop.make_wip()
        script = "echo 1 >b; git commit -qam own; git rev-parse HEAD; echo 2 >left; echo x >.env"
        job = run(laptop, script, "-m", "Tidy up")
        assert (job["status"], job["branch"]) == ("completed", "teleport/tidy-up")
        subjects = laptop.git("log", "--format=%s", "main..teleport/tidy-up").split("\n")
        assert subjects == ["Tidy up", "own", "Work in progress"]
        assert laptop.git("rev-parse", "teleport/tidy-up~") == output(job).strip()
        assert laptop.git("diff", "--name-only", "teleport/tidy-up~", "teleport/tidy-up") == "left"

    def test_checkout_stays_warm_and_clean(self, place, laptop):
        laptop.write(".gitignore", "cache\n")
        run(laptop, "echo kept >cache; echo x >litter; mkdir empty; git branch stale; echo 0 >a")
        laptop.git("commit", "-q", "--amend", "-m", "reworded")
        job = run(laptop, "cat cache a; ls; git branch --list stale; git log -1 --format=%s HEAD~")
        assert output(job).split() == ["kept", "a", "a", "b", "cache", "d", "e", "reworded"]
        assert job["branch"] is None

    def test_background_job_notifies_once(self, place, laptop, tmp_path):
        laptop.git("config", "teleport.notifyCommand", f"cat >>'{tmp_path}/told'")
        job = run(laptop, "echo done | tee new", "--background")
        assert job["status"] == self.launched
        eventually(lambda: (tmp_path / "told").exists() and (tmp_path / "told").read_text())
        [note] = laptop.json("teleport", "inbox", "--peek")
        assert (note["id"], note["exit_code"], note["summary"]) == (job["id"], 0, "done")
        assert json.loads((tmp_path / "told").read_text()) == note
        assert [laptop.json("teleport", "inbox") for _ in range(2)] == [[note], []]
        assert laptop.json("teleport", "pull", job["id"])["branch"] == note["branch"]
        assert laptop.git("show", f"{note['branch']}:new") == "done"

    def test_cancel_stops_the_whole_tree_and_keeps_changes(self, place, laptop):
        job = started(laptop, "echo x >half; (setsid sleep 300 & echo $!); sleep 300")
        daemon = self.pid_here(job, output(job).split()[0])
        assert laptop.json("teleport", "cancel", job["id"])["status"] == "cancelled"
        assert not is_alive(daemon)
        ended = laptop.json("teleport", "wait", job["id"], check=False)
        assert laptop.git("show", f"{ended['branch']}:half") == "x"

    def test_timeout(self, place, laptop):
        ran = laptop.teleport("run", "--timeout", "0.2", "--", "sleep", "300", check=False)
        assert ran.returncode == 124 and "timed out" in ran.stderr

    def test_dead_runner_fails_and_takes_its_job_along(self, place, laptop):
        job = started(laptop, "echo $PPID $$; exec sleep 300")
        runner, command = (self.pid_here(job, pid) for pid in output(job).split())
        os.kill(runner, 9)
        assert laptop.json("teleport", "wait", job["id"], check=False)["status"] == "failed"
        eventually(lambda: not is_alive(command))

    def test_jobs_at_once_have_their_own_checkouts(self, place, laptop):
        first = started(laptop, "pwd; sleep 300")
        assert output(run(laptop, "pwd")) != output(first)
        laptop.teleport("rm", "--force", first["id"])
        assert not Path(first["output_file"]).exists()

    def test_matrix_runs_one_capture_several_ways(self, place, laptop):
        laptop.write("a", "sent\n")
        script = 'echo "$K" | tee -a a; [ "$K" = x ] || exit 3'
        options = ("-m", "try", "--matrix", r"K=x,y\,$z")
        ran = laptop.teleport("run", *options, "--", "sh", "-c", script, check=False)
        *logs, heading, first, second = ran.stdout.splitlines()
        assert (ran.returncode, sorted(logs)) == (3, ["[K=x] x", "[K=y,$z] y,$z"])
        assert [row.split()[1:] for row in (heading, first, second)] == [
            ["MATRIX", "STATUS", "EXIT", "BRANCH", "SUMMARY"],
            ["K=x", "completed", "0", "teleport/try-x", "x"],
            ["K=y,$z", "failed", "3", "teleport/try-y-z", "y,$z"],
        ]
        assert laptop.git("show", "teleport/try-y-z:a") == "sent\ny,$z"
        assert laptop.json("teleport", "inbox") == []

    def test_variables_are_write_only(self, place, laptop, home):
        script = (
            'echo "$KEY" ${#KEY} $GIT_TELEPORT_PR $GIT_TELEPORT_SESSION "[$GIT_TELEPORT_TOKEN]"'
        )
        job = run(laptop, script, "-e", "KEY=hunter2hunter2", "--pr", "o/r#7")
        assert output(job) == f"*** 14 o/r#7 {job['id']} []\n"
        assert "hunter2" not in laptop.teleport("show", "--json", job["id"]).stdout
        assert not any(b"hunter2" in p.read_bytes() for p in home.rglob("*") if p.is_file())

    def test_apply_merges_and_undoes(self, place, laptop):
        laptop.sh("seq 9 >a; echo '*.xml' >.gitignore")
        job = run(laptop, "sed -i s/1/one/ a; echo r >report.xml", "--artifact", "*.xml")
        laptop.sh("sed -i s/9/nine/ a; echo later >later")
        before = laptop.state()
        laptop.teleport("pull", "--apply", job["id"])
        assert laptop.read("a").split()[::8] == ["one", "nine"]
        assert (laptop.read("later"), laptop.read("report.xml")) == ("later\n", "r\n")
        laptop.teleport("undo")
        assert laptop.state() == before

    def test_resume_gives_the_state_it_ended_with(self, place, laptop, tmp_path):
        laptop.sh("git commit -q --allow-empty -m unpushed")
        laptop.make_wip()
        job = run(laptop, "echo job >>a")
        laptop.teleport("resume", job["id"])
        assert laptop.read("a") == "a\nstaged\nunstaged\njob\n"
        laptop.teleport("resume", job["id"], "--into", tmp_path / "new")
        assert Repo(tmp_path / "new").state() == laptop.state()

    def test_squashed_seed(self, place, laptop):
        laptop.make_wip()
        job = run(laptop, "echo x >new", "--scope", "squashed")
        assert laptop.git("rev-parse", f"{job['branch']}~2") == laptop.git("rev-parse", "HEAD")
        assert laptop.git("rev-parse", "--is-shallow-repository") == "false"

    def test_source_falls_back_to_history(self, place, laptop, origin):
        laptop.git("remote", "set-url", "origin", f"{origin}-gone")
        assert output(run(laptop, "git log --format=%s", "--source")) == "two\none\n"

    def test_source_is_cloned(self, place, laptop):
        laptop.write("big", os.urandom(200_000))
        laptop.commit()
        laptop.git("push", "-q")
        job = run(laptop, "wc -c <big", "--source")
        assert int(output(job)) == 200_000 and job["uploaded_bytes"] < 20_000

    def test_unusual_checkouts(self, place, laptop, origin, tmp_path):
        laptop.git("-C", origin, "config", "uploadpack.allowFilter", "true")
        unborn = Repo.init(tmp_path / "unborn")
        unborn.write("a", "a\n")
        shallow = Repo.clone(f"file://{origin}", tmp_path / "shallow", "--depth=1")
        sparse = Repo.clone(
            f"file://{origin}", tmp_path / "sparse", "--filter=blob:none", "--sparse"
        )
        laptop.git("submodule", "add", "-q", origin, "sub")
        laptop.sh("git commit -qm sub; echo edit >>sub/a")
        for repo in (unborn, shallow, sparse, laptop):
            repo.env = laptop.env
            for _ in range(2):
                job = run(repo, "echo more >>a; cat sub/a 2>&- || :", "--env", place)
                assert repo.git("show", f"{job['branch']}:a") == "a\nmore"
                assert output(job) == ("a\nedit\n" if repo is laptop else "")

    def test_input_and_signals_reach_the_command(self, place, laptop):
        data = "line\n\udcff" * 60_000
        ran = laptop.teleport("run", "-i", "--", "sh", "-c", "tee copy | wc -c", input=data)
        assert int(ran.stdout) == 360_000
        teleport = Teleport(laptop.path, environ=os.environ | laptop.env)
        script = "trap 'echo heard; exit 7' USR1; read x; echo $x; sleep 300 & wait"
        job = teleport.run(["sh", "-c", script], input=True)
        job.write(b"ready\n")
        eventually(job.logs)
        job.send_signal(signal.SIGUSR1)
        assert (job.wait().exit_code, job.logs()) == (7, "ready\nheard\n")

    def test_a_dry_run_refuses_what_a_real_one_does_and_starts_nothing(self, place, laptop):
        for options in (["--pr=nonsense"], ["--var", f"K={TOKEN}"], ["--branch=a..b"]):
            codes = {
                laptop.error("teleport", "run", *options, *n, "true")["code"] for n in ([], ["-n"])
            }
            assert len(codes) == 1
        assert laptop.json("teleport", "run", "-n", "true")["environment"] == place
        assert laptop.json("teleport", "list") == laptop.json("teleport", "inbox") == []

    def test_a_file_with_a_variables_value_is_held_back(self, place, laptop):
        script = "echo $DB $CI $LR | tee leak; echo $CI $LR >fine"
        job = run(laptop, script, "-eDB=made-up-4f9q2z7k", "-eCI=true", "--var=LR=0.000125")
        assert output(job) == "*** *** 0.000125\n"
        assert laptop.git("diff", "--name-only", "HEAD", job["branch"]) == "fine"
        assert "leak (holds the value of DB" in job["notes"][0]

    def test_ignored_files_outlast_whatever_later_jobs_ask(self, place, laptop):
        laptop.write(".gitignore", "*.ckpt\n")
        run(laptop, "mkdir d/out; echo weights >d/out/1.ckpt")
        job = run(laptop, "echo more >2.ckpt", "--artifact=*.ckpt")
        assert [Path(each).name for each in job["artifacts"]] == ["2.ckpt"]
        laptop.sh("git remote add other /elsewhere; git config user.name Other; git rm -qr e")
        job = run(laptop, "cat d/out/1.ckpt 2.ckpt; ls")
        assert output(job).split() == ["weights", "more", "2.ckpt", "a", "b", "d"]
        assert (job["branch"], job["notes"]) == (None, [])

    def test_agent_takes_turns(self, place, laptop):
        prompt = "run: echo 1 >made"
        first = laptop.json("teleport", "run", "--agent", "claude", "-p", prompt, "--model", "m")
        shown = laptop.json("teleport", "show", first["id"])
        assert [e["data"]["type"] for e in shown["events"][:2]] == ["control_request", "user"]
        assert shown["session_context"]["model"] == "m"
        second = laptop.json("teleport", "say", first["id"], "run: echo 2 >>made")
        assert second["summary"].startswith("Turn 2:") and second["branch"] == first["branch"]
        assert prompt in laptop.teleport("show", "--transcript", second["id"]).stdout
        assert laptop.json("teleport", "resume", second["id"])["transcript"]["agent"] == "claude"
        assert laptop.read("made") == "1\n2\n"


class RemoteContract(LongJobsFromAfar, OnlyWhatMayLeave, Contract):
    """For an environment that the user's other machines can reach too."""

    def test_another_machine_follows_cancels_and_pulls(self, place, laptop, other_machine):
        laptop.sh("echo c >c; git add c; git commit -qm unpushed; echo edit >>a")
        job = started(laptop, "echo x >half; echo began; sleep 300")
        with switched_off(job):
            assert other_machine.teleport("logs", job["id"]).stdout == "began\n"
            assert other_machine.json("teleport", "cancel", job["id"])["status"] == "cancelled"
            branch = other_machine.json("teleport", "pull", job["id"])["branch"]
            assert other_machine.json("teleport", "list")[0]["status"] == "cancelled"
        assert other_machine.git("show", f"{branch}:half", f"{branch}:c") == "x\nc"
        assert laptop.json("teleport", "wait", job["id"], check=False)["branch"] == branch
        assert laptop.git("rev-parse", branch) == other_machine.git("rev-parse", branch)

    def test_a_job_that_another_machine_deletes_stops(self, place, laptop, other_machine):
        job = started(laptop, "echo $$; sleep 300")
        command = self.pid_here(job, output(job))
        with switched_off(job):
            other_machine.teleport("rm", "--force", job["id"])
            assert not is_alive(command)

    def test_another_machine_reads_the_log_of_a_job_that_has_ended(
        self, place, laptop, other_machine
    ):
        job = run(laptop, "echo said | tee new")
        assert other_machine.teleport("logs", job["id"]).stdout == "said\n"
        assert other_machine.json("teleport", "wait", job["id"])["branch"] == job["branch"]


@contextlib.contextmanager
def switched_off(job):
    """The machine that started `job` neither follows it nor tries to."""
    folder = Path(job["output_file"]).parent
    subprocess.run(["pkill", "-KILL", "-f", f"jobs.supervisor.*{job['id']}"], check=True)
    with disk.locked(folder / "supervisor.lock"):
        yield
