"""What every environment promises to jobs that have data, take long, and are run again."""

import contextlib
import os

import pytest

from git_teleport import Failure
from git_teleport.jobs.options import RunOptions
from tests.jobs.contract_interactive import api
from tests.support.hub import eventually


def start(repo, script, **options):
    return api(repo).run(["sh", "-ec", script], **options)


def ended(repo, script, **options):
    (job := start(repo, script, **options)).wait()
    return job


def until(path):
    return f"until [ -e {path} ]; do sleep .05; done"


def failure_of(call, *arguments, **options):
    with pytest.raises(Failure) as caught:
        call(*arguments, **options)
    return caught.value


def files_in(folder):
    found = (path for path in folder.rglob("*") if not path.is_dir())
    return {str(path.relative_to(folder)): path.read_text().strip() for path in found}


class LongJobs:
    has_chains = True

    @pytest.fixture
    def linked(self, place, laptop):
        """Makes a folder the link `in/data` of the environment that it gives."""

        def add(folder):
            laptop.teleport("env", "add", place, "--link", f"in/data={folder}")
            return contextlib.nullcontext(place)

        return add

    def test_linked_data_is_never_captured_or_deleted(self, linked, laptop, tmp_path):
        (data := tmp_path / "datasets").mkdir()
        (data / "set").write_text("rows\n")
        laptop.write(".gitignore", "*.ckpt\n")
        with linked(data) as env:
            script = "cat in/data/set; echo w | tee in/data/new 1.ckpt >x; git add -A"
            first = ended(laptop, script, env=env)
            assert first.logs() == "rows\n"
            assert laptop.git("ls-tree", "-r", first.wait().branch, "in") == ""
            eventually((died := start(laptop, "echo $PPID; sleep 300", env=env)).logs)
            os.kill(self.pid_here({"id": died.id}, died.logs()), 9)
            assert died.wait().status == "failed"
            ended(laptop, "echo w >2.ckpt", env=env)
            fresh = ended(laptop, "ls *.ckpt 2>&- || ls in/data", env=env, fresh=True)
            assert fresh.logs().split() == ["new", "set"]
            api(laptop).gc(0, force=True)
        assert files_in(data) == {"set": "rows", "new": "w"}

    def test_a_fresh_job_sees_no_earlier_file_and_destroys_none(self, place, laptop, tmp_path):
        laptop.write(".gitignore", "out\n")
        first = ended(laptop, "mkdir out; echo weights >out/1.ckpt")
        fresh = start(laptop, "ls", fresh=True)
        where = fresh.wait().notes[0].split("'")[2]
        assert fresh.logs().split() == ["a", "b", "d", "e"]
        assert files_in(tmp_path / where) == {"out/1.ckpt": "weights"}
        assert start(laptop, "[ ! -e out ]", fresh=True).wait().notes == ()
        api(laptop).copy(first.id, "out/1.ckpt", tmp_path)
        assert (tmp_path / "1.ckpt").read_text() == "weights\n"

    def test_grace_is_the_time_to_save(self, place, laptop):
        saving = "trap 'sleep {}; echo w >saved; exit' TERM; echo began; sleep 300 & wait"
        jobs = [start(laptop, saving.format(a), grace=b) for a, b in ((6, 100), (3, 0))]
        for job in jobs:
            eventually(job.logs)
            job.state.cancel()
        assert [bool(job.wait().branch) for job in jobs] == [True, False]

    def test_cp_gives_a_jobs_own_files_and_no_others(self, place, laptop, tmp_path):
        laptop.write(".gitignore", "*.ckpt\n")
        teleport, got = api(laptop), tmp_path / "got"
        script = "mkdir out; echo 1 | tee out/1.ckpt out/last.ckpt out/plot; " + until(
            tmp_path / "go"
        )
        eventually((first := start(laptop, script)).logs)
        whole = dict.fromkeys(["1.ckpt", "last.ckpt", "plot"], "1")
        eventually(lambda: teleport.copy(None, "out", f"{got}/during/").files == 3)
        assert files_in(got / "during/out") == whole
        (tmp_path / "go").touch()
        first.wait()
        assert teleport.copy(first.id, "out", f"{got}/after/").is_complete
        assert files_in(got / "after/out") == whole
        assert [each.id for each in teleport.sessions(all=True)] == [first.id]
        assert failure_of(teleport.copy, first.id, "nothing", got).code == "not_found"
        second = ended(laptop, "echo 2 | tee out/2.ckpt out/last.ckpt a")
        refused = laptop.teleport("cp", f"{first.id}:out/last.ckpt", got, check=False)
        assert refused.returncode == 1 and f"reused by job {second.id}" in refused.stderr
        copied = teleport.copy(first.id, ".", got / "reused")
        assert [each.path for each in copied.left_behind] == ["out/2.ckpt", "out/last.ckpt"]
        assert files_in(got / "reused/out") == {"1.ckpt": "1", "plot": "1"}
        assert files_in(got / "reused")["a"] == "a" and not copied.is_complete
        assert failure_of(teleport.copy, second.id, "out/1.ckpt", got).code == "not_written"
        assert teleport.copy(second.id, "out/1.ckpt", got, earlier=True).files == 1

    def test_after_runs_on_success_and_with_its_files(self, place, laptop, tmp_path):
        laptop.sh("echo '*.bin' >.gitignore; seq 9 >a")
        script = f"{until(tmp_path / 'go')}; echo data >x.bin; sed -i s/1/one/ a"
        first = start(laptop, script)
        if not self.has_chains:
            (tmp_path / "go").touch()
            assert failure_of(start, laptop, "true", after=first.id).code == "bad_after"
            assert [each.id for each in api(laptop).sessions()] == [first.id]
            first.wait()
            return
        laptop.sh("sed -i s/9/nine/ a")
        command = ["sh", "-ec", "cat x.bin; sed -n '1p;$p' a; exit $N"]
        sweep = api(laptop).launch(RunOptions(command, after=first.id, matrix=["N=0,3"])).jobs
        never = start(laptop, "echo ran", after=sweep[1].id)
        eventually(lambda: first.id in (api(laptop).job_details(sweep[0].id).waiting or ""))
        (tmp_path / "go").touch()
        assert [job.wait().exit_code for job in sweep] == [0, 3]
        assert {job.logs() for job in sweep} == {"data\none\nnine\n"}
        ending = never.wait()
        assert (ending.status, ending.reason, never.logs()) == (
            "cancelled",
            "dependency_failed",
            "",
        )
        assert failure_of(start, laptop, "true", after=sweep[1].id).code == "bad_after"
        last = ended(laptop, "cat x.bin; head -1 a", after=sweep[0].id)
        assert last.logs() == "data\none\n"
        assert failure_of(start, laptop, "true", after=sweep[0].id).code == "checkout_reused"

    def test_rerun_has_the_same_input_and_verbs_mean_the_latest(self, place, laptop):
        laptop.make_wip()
        script = "cat ../a ../untracked; git rev-parse HEAD; echo $N ${#KEY}; echo job >>../b"
        options = ("-mtry", "--matrix=N=7", "-eKEY=hunter2hunter2", "--timeout=9m")
        [first] = laptop.json("teleport", "run", *options, "--", "sh", "-c", script, cwd="d")
        said = laptop.teleport("logs").stdout
        laptop.sh("git reset -q --hard HEAD~; git clean -qfd; echo other >a")
        laptop.sh("git reflog expire --expire=now --all; git gc -q --prune=now")
        before = laptop.state()
        assert "-e KEY" in laptop.error("teleport", "rerun")["hint"]
        again = laptop.json("teleport", "rerun", "-eKEY=hunter3hunter3")
        assert laptop.teleport("logs").stdout == said and laptop.read("a") == "other\n"
        shown = laptop.json("teleport", "show")
        assert (shown["id"], shown["title"]) == (again["id"], first["title"])
        assert shown["session_context"]["timeout"] == 540
        assert shown["job"]["duration"] > 0 and os.path.isdir(shown["job"]["checkout"])
        assert "Command:      sh -c 'cat ../a" in laptop.teleport("show").stdout
        patch = laptop.teleport("diff", "--job").stdout.splitlines()
        assert [line for line in patch if line.startswith("+")] == ["+++ b/b", "+job"]
        laptop.git("branch", "-D", again["branch"])
        assert laptop.state() == before


class LongJobsFromAfar:
    def test_another_machine_fetches_and_reruns(self, place, laptop, other_machine, tmp_path):
        laptop.sh("echo '*.ckpt' >.gitignore; git add .; git commit -qm unpushed; echo edit >>a")
        job = ended(laptop, "git log --format=%H; tee plot w.ckpt <a")
        for name in ("plot", "a", "w.ckpt"):
            other_machine.teleport("cp", f"{job.id}:{name}", tmp_path / "got")
            assert (tmp_path / "got").read_text() == "a\nedit\n"
        assert other_machine.error("teleport", "rerun")["code"] == "not_found"
        for where in ([], ["--env=local", "--image="]):
            assert other_machine.teleport("rerun", job.id, *where).stdout == job.logs()


class Slots:
    """For a host whose queue is ours."""

    quick_timeout = 1.5  # less than its job waits for a slot

    def test_slots_are_given_in_turn(self, place, laptop, tmp_path):
        laptop.teleport("env", "add", place, "--slots=2")
        script = (
            f"echo $N $GIT_TELEPORT_SLOT $PPID | tee -a {tmp_path}/order; {until(tmp_path / '$N')}"
        )
        teleport, matrix = api(laptop), ["N=a,b,c,d,e"]
        a, b, c, d, e = teleport.launch(RunOptions(["sh", "-c", script], matrix=matrix)).jobs
        quick = start(laptop, "echo $GIT_TELEPORT_SLOT", timeout=self.quick_timeout)
        eventually(lambda: a.logs() and b.logs())
        eventually(
            lambda: teleport.job_details(e.id).waiting == "no slot of 2 is free, behind 2 jobs"
        )
        assert [job.status for job in (a, b, c, d, e)] == ["running"] * 2 + ["queued"] * 3
        assert laptop.error("teleport", "cancel")["code"] == "ambiguous"
        assert c.cancel().summary == "cancelled before it started"
        os.kill(self.pid_here({"id": b.id}, b.logs().split()[2]), 9)
        eventually(d.logs)
        (tmp_path / "e").touch()
        (tmp_path / "d").touch()
        assert (quick.wait().status, quick.logs()) == ("completed", "1\n")
        turns = [line[:3] for line in (tmp_path / "order").read_text().splitlines()]
        assert sorted(turns[:2]) + turns[2:] == ["a 0", "b 1", "d 1", "e 1"]
        assert "an earlier one" in laptop.error("teleport", "cancel")["message"]
        assert teleport.job_details(a.id).slot == 0
        a.cancel()
