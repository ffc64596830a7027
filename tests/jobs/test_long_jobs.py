"""Data and repeated jobs, where the environment makes no difference."""

from tests.jobs.contract_interactive import api
from tests.jobs.contract_long import ended, failure_of, start, until
from tests.support.hub import eventually


def test_cp_replaces_no_edit_that_was_made_since(laptop):
    laptop.sh("echo sent | tee -a a new b")
    job = ended(laptop, "echo job | tee a new b plot")
    laptop.sh("echo only copy | tee a new; echo older >plot")
    for name in ("a", "new"):
        assert failure_of(api(laptop).copy, job.id, name, ".").code == "in_the_way"
        assert laptop.read(name) == "only copy\n"
    for name in ("a", "b", "plot"):
        api(laptop).copy(job.id, name, ".", force=name == "a")
        assert laptop.read(name) == "job\n"


def test_a_script_is_told_to_stop_before_it_can_see_its_child_end(laptop):
    laptop.write(
        "nest",
        """trap "echo >saved.$1; exit" TERM
        if [ $1 = 200 ]; then echo began; exec sleep 300; fi
        sh nest $(($1 + 1)) & wait""",
    )
    eventually((job := start(laptop, "exec sh nest 1")).logs)
    job.state.cancel()
    assert laptop.git("ls-tree", job.wait().branch).count("saved.") == 199


def test_a_job_that_is_cancelled_while_its_files_are_written_never_starts(laptop, tmp_path):
    slow = f"touch {tmp_path}/writing; {until(tmp_path / 'go')}; cat"
    laptop.git("config", "--global", "filter.slow.smudge", slow)
    laptop.sh("echo 'new filter=slow' >.gitattributes; echo new >new")
    job = api(laptop).run(["no-such-program"])
    eventually((tmp_path / "writing").exists)
    job.state.cancel()
    eventually(lambda: any(tmp_path.glob("home/.local/share/git-teleport/**/cancel")))
    (tmp_path / "go").touch()
    assert (job.wait().status, job.logs()) == ("cancelled", "")


def test_a_variable_given_to_rerun_overrides_whatever_set_it(laptop):
    laptop.teleport("run", "--matrix=LR=1", "--var=KEY=2", "--", "sh", "-c", "echo $LR ${#KEY}")
    again = laptop.json("teleport", "rerun", "--var=LR=3", "-eKEY=hunter2hunter2")
    assert again["summary"] == "3 14" and "LR=1" not in again["title"]


def test_what_replaces_a_link_is_not_taken_for_the_hosts_data(laptop, tmp_path):
    laptop.write(tmp_path / "sets/rows", "the host's")
    added = laptop.teleport("env", "add", "local", "--link", f"data={tmp_path}/sets")
    assert "Changed the environment" in added.stdout + added.stderr
    job = ended(laptop, "rm -rf data; mkdir data; echo own >data/rows")
    assert "it replaced the link data" in job.wait().notes[0]
    api(laptop).copy(job.id, "data/rows", ".")
    assert laptop.read("rows") == "own\n"
    [note] = ended(laptop, "grep host data/rows", fresh=True).wait().notes
    assert laptop.read(note.split("'")[2] + "/data/rows") == "own\n"
