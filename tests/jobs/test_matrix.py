import signal
import subprocess

import pytest

from git_teleport.errors import Failure
from git_teleport.jobs.matrix import variants
from git_teleport.jobs.state import all_jobs
from tests.jobs.contract import run


def test_axes_multiply():
    assert [list(each.values()) for each in variants(["A=1,2", r"B=x=y,\,"])] == [
        ["1", "x=y"],
        ["1", ","],
        ["2", "x=y"],
        ["2", ","],
    ]


@pytest.mark.parametrize(
    "axes",
    [["K"], ["K="], ["1=a"], ["K=a,"], ["K=a", "K=b"], ["KEY=a"], [f"K{n}=a,b" for n in range(60)]],
)
def test_bad_matrix(axes):
    with pytest.raises(Failure) as raised:
        variants(axes, taken={"KEY"})
    assert raised.value.code == "bad_matrix"


def test_wait_prints_the_table_of_a_background_matrix(repo):
    jobs = run(repo, "echo $K", "-b", "--matrix=K=a,bb")
    assert [job["matrix"] for job in jobs] == [{"K": "a"}, {"K": "bb"}]
    first, second = (job["id"] for job in jobs)
    assert repo.teleport("wait", first, second).stdout == (
        "JOB       MATRIX  STATUS     EXIT  BRANCH  SUMMARY\n"
        f"{first}  K=a     completed  0     -       a\n"
        f"{second}  K=bb    completed  0     -       bb\n"
    )


def test_interrupt_cancels_them_all(repo):
    command = ["git-teleport", "run", "--matrix=K=a,b", "--", "sh", "-c", "echo; sleep 300"]
    with subprocess.Popen(command, cwd=repo.path, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert (process.returncode, [job.status for job in all_jobs()]) == (130, ["cancelled"] * 2)


def test_slurm_options_need_a_cluster(repo):
    assert repo.error("teleport", "run", "--gpus=1", "--", "true")["code"] == "bad_option"


def test_a_matrix_is_not_held_to_a_low_limit_on_open_files(laptop):
    table = laptop.run(
        "sh", "-c", "ulimit -Sn 24; git teleport run --matrix N=1,2,3,4,5,6,7,8 true"
    )
    assert (table.stdout + table.stderr).count("completed") == 8
