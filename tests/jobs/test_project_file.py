import json
import re
import subprocess
from pathlib import Path

import pytest

from git_teleport import Failure, RunOptions
from git_teleport.jobs.project_file import parse_project
from tests.integration.test_completion import offered
from tests.jobs.contract_interactive import api
from tests.jobs.contract_view import Ran
from tests.support.seeds import TOKEN

pytestmark = pytest.mark.slow

JOB = "[jobs.test]\ncommand = 'make'\n"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[setup]\ncommand = make\n", "line 2, column 11"),
        ("[setup]\ncommand = '''make\n", "line 2, where the file ends"),
        (b"# one\n# \xe9\n", "line 2 is not UTF-8"),
        ("x = " + "[" * 5000, "nested too deeply"),
        ("[job.test]", "'job' is not a key that it can have; did you mean 'jobs'?"),
        (JOB + "artifact = []", "'jobs.test.artifact' is not a key that it can have; did you mean"),
        (JOB + "env = 'gpu'", "hosts are your own to choose"),
        (JOB + "secrets = ['AWS_KEY']", "it cannot read your variables"),
        (JOB + "include = ['.env']", "it cannot choose which files leave"),
        (JOB + "timeout = 'soon'", "'jobs.test.timeout' must be a duration"),
        (JOB + "timeout = 0", "'jobs.test.timeout' must be a duration"),
        (JOB + "artifacts = '*.xml'", "'jobs.test.artifacts' must be a list"),
        (JOB + "artifacts = ['../x']", "'jobs.test.artifacts' has a path that is not in"),
        (JOB + "directory = '/etc'", "'jobs.test.directory' has a path that is not in"),
        (JOB + "variables = { 'A B' = 1 }", "'jobs.test.variables.A B' cannot name a variable"),
        (JOB + "variables = { A = [1] }", "'jobs.test.variables.A' must be text"),
        (JOB + "matrix = { A = [] }", "'jobs.test.matrix.A' needs values"),
        (JOB + "setup = 'no'", "'jobs.test.setup' must be true or false"),
        ("[jobs]\ntest = 'make'", "'jobs.test' must be a table"),
        ("[jobs.-x]\ncommand = 'make'", "'jobs.-x' cannot name a job"),
        ("[setup]", "'setup.command' is missing"),
        ("[setup]\ncommand = []", "'setup.command' names no program"),
        ('[setup]\ncommand = "a\\u0000"', "'setup.command' has a NUL"),
    ],
)
def test_a_mistake_is_named_by_its_line_or_key(text, said):
    with pytest.raises(Failure) as raised:
        parse_project(text if isinstance(text, bytes) else text.encode())
    assert said in f"{raised.value.message}; {raised.value.hint}"


def test_the_documented_files_read_alike_with_a_bom_and_crlf():
    page = (Path(__file__).parents[2] / "docs/project-file.md").read_text()
    examples = re.findall(r"```toml\n(.*?)```", page, re.S)
    assert examples
    for text in examples:
        windows = b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()
        assert parse_project(windows) == parse_project(text.encode()) != parse_project(b"")


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("echo a # it's all\n# of them\n", "a"),
        ("echo a;\n", "a"),
        ("# first\necho 'a #' b#c \\; ", "a # b#c ;"),
    ],
)
def test_arguments_go_to_the_last_command_of_a_script(script, said):
    [job] = parse_project(f"[jobs.j]\ncommand = {json.dumps(script)}".encode()).jobs.values()
    assert subprocess.check_output(job.words(["-k"]), text=True) == f"{said} -k\n"


def test_a_name_is_a_job_unless_two_dashes_come_first(laptop):
    laptop.write(
        ".teleport.toml",
        """
        [jobs.test]
        description = "The tests"
        command = ["sh", "-c", "echo job $PY $MINE $0 $(basename $PWD) | tee r.xml"]
        directory = "d"
        artifacts = ["*.xml"]
        matrix = { PY = [3.10, "a,b"] }
        variables = { MINE = "$HOME" }
        """,
    )
    laptop.write(".gitignore", "*.xml\n")
    jobs = laptop.json("teleport", "run", "test", "--", "-x", cwd="e")
    assert [job["summary"] for job in jobs] == ["job 3.10 $HOME -x d", "job a,b $HOME -x d"]
    assert jobs[0]["title"] == "test -x (PY=3.10)" and jobs[0]["artifacts"][0].endswith("d/r.xml")
    assert laptop.teleport("run", "--", "test", "-e", "nothing", check=False).returncode == 1
    assert laptop.teleport("run", "echo", "as before").stdout == "as before\n"
    assert "did you mean the job 'test'?" in laptop.teleport("run", "-n", "tesst").stderr
    assert offered(laptop, "git teleport run -b t") == {"test": "The tests"}
    assert offered(laptop, "git teleport run test ") == {}

    teleport = api(laptop)
    job = teleport.run(["arg"], job="test", variables={"PY": "9", "MINE": "given"})
    assert job.wait().summary == "job 9 given arg d"
    for name, code in (("test", "usage"), ("tests", "unknown_job")):
        with pytest.raises(Failure) as raised:
            teleport.run(job=name)
        assert raised.value.code == code


def test_setup_goes_by_its_variables_its_inputs_and_what_it_made(laptop):
    text = '[setup]\ncommand = "echo $PY $KEY | tee .env-made"\ninputs = ["d/*", "$NODE"]\n'
    laptop.write(".teleport.toml", text)

    def sets_up(script="true", **options):
        ran = Ran(laptop, script, secrets={"KEY": "hunter2hunter2"}, **options)
        assert not (ran.changed or ran.notes) and "hunter2" not in ran.log
        return "Setting up" in ran.log

    assert not sets_up(no_setup=True)
    assert sets_up(variables={"PY": "1"}) and not sets_up(variables={"PY": "1", "OTHER": "2"})
    assert sets_up(variables={"PY": "1", "NODE": "2"}) and sets_up("rm .env-made") and sets_up()
    laptop.write("d/new", "")
    assert sets_up() and not sets_up()
    laptop.write(".teleport.toml", "[setup]\ncommand = ['sleep', 300]\ntimeout = 0.1")
    receipt = Ran(laptop, "true").receipt
    assert (receipt.status, receipt.reason) == ("timed_out", "setup_failed")
    laptop.write(".teleport.toml", f"[setup]\ncommand = 'login {TOKEN}'")
    with pytest.raises(Failure, match="the setup command would be recorded"):
        Ran(laptop, "true", exclude=[".teleport.toml"])


def test_setup_is_never_stale_after_a_job_that_had_other_inputs(laptop):
    command = "mkdir -p deps; cp needs deps/have"
    laptop.write(".teleport.toml", f"[setup]\ncommand = '{command}'\ninputs = ['need*']")
    laptop.write("needs", "1\n")
    assert "Setting up" in Ran(laptop, "echo >>a").log + Ran(laptop, "true", no_setup=True).log
    assert "Setting up" not in Ran(laptop, f"echo 2 >needs; {command}").log
    assert Ran(laptop, "cat deps/have").receipt.summary == "1"
    laptop.write("needs", "3\n")
    Ran(laptop, command, no_setup=True)
    laptop.write("needs", "1\n")
    assert Ran(laptop, "cat deps/have").receipt.summary == "1"

    # One follower gets copies, and the other may take the checkout over.
    first = api(laptop).run(["sh", "-c", "echo 4 >needs; echo built >deps/out; rm b"])
    script = ("sh", "-ec", "echo $(cat needs deps/have deps/out); test ! -e b")
    for job in api(laptop).launch(RunOptions(script, after=first.id, matrix=["N=1,2"])).jobs:
        assert (job.wait().status, job.wait().summary) == ("completed", "4 4 built")


def test_setup_leaves_a_paused_merge_as_it_was(laptop):
    laptop.sh(
        "git checkout -qb side; echo 1 >a; git commit -qam 1; git checkout -q main;"
        "echo 2 >a; git commit -qam 2; git merge side || :; echo edit >>b"
    )
    command = "echo x | tee a b .teleport.toml made; git add a"
    laptop.write(".teleport.toml", f"[setup]\ncommand = '{command}'\ninputs = ['b']")
    script = "echo =; cat a b .teleport.toml; git status -s"
    assert Ran(laptop, script).log.endswith(laptop.sh(script))


def test_a_push_is_checked_as_the_pushed_commit_says(laptop):
    text = "[setup]\ncommand = 'echo ready >made'\n[jobs.ci]\ncommand = 'grep $WORD made'\n"
    laptop.write(".teleport.toml", text + "matrix = { WORD = ['re', 'set'] }")
    laptop.commit()
    laptop.write(".teleport.toml", text + "matrix = { WORD = ['re', 'dy'] }")
    laptop.sh("git teleport hook install; git config teleport.prePush.job ci")
    assert "teleport.prePush.job failed" in laptop.run("git", "push", check=False).stderr
    laptop.commit()
    assert "With WORD=dy:\n" in laptop.run("git", "push").stderr


def test_starting_afresh_keeps_of_a_virtual_environment_only_what_a_job_wrote(laptop):
    made = "mkdir -p env/lib; touch env/pyvenv.cfg env/lib/a.py; ln -s lib env/lib64"
    laptop.write(".teleport.toml", f'[setup]\ncommand = "{made}"')
    api(laptop).run(["touch", "env/lib/a.pyc"]).wait()
    later = ["touch", "-t", "209901010000", "env/own"]
    assert api(laptop).run(later, fresh=True).wait().notes == ()
    [note] = api(laptop).run(["true"], fresh=True).wait().notes
    rescued = Path(note.split("'")[2])
    assert [each.name for each in rescued.rglob("*") if not each.is_dir()] == ["own"]
