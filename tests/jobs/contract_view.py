"""What every environment promises of the checkout that a job finds, and of how it is set up."""

import os
from pathlib import Path

from git_teleport import RunOptions, Teleport
from tests.support.programs import need
from tests.support.repos import Repo
from tests.support.seeds import TOKEN


class Ran:
    """A job that has ended."""

    def __init__(self, repo, script=None, **options):
        self.warnings = []
        teleport = Teleport(repo.path, environ=os.environ | repo.env, warn=self.warnings.append)
        options = {"command": ("sh", "-ec", script) if script else ()} | options
        launched = teleport.launch(RunOptions(**options))
        [self.job] = launched.jobs
        self.receipt, self.sent = self.job.wait(), launched.uploaded_bytes
        self.log, self.notes = self.job.logs(), "\n".join(self.receipt.notes)
        branch = self.receipt.branch
        self.changed = (
            repo.git("show", "--format=", "--name-only", branch).split() if branch else []
        )


class SameView:
    dangling = "not there"

    def test_it_has_your_refs_and_loses_those_that_you_delete(self, place, laptop):
        laptop.write("big", os.urandom(100_000))
        laptop.sh("""
            git tag -am old v1 HEAD~; git branch topic; git add big; git commit -qm ahead
            git tag -am off v9; git push -q origin main topic; git commit -qm own --allow-empty
            git switch -q topic; git branch -qu origin/topic; git branch under; echo edit >>a
        """)
        script = """
            git describe --always HEAD~; git for-each-ref --format='%(refname) %(objectname)' \
                refs/tags refs/remotes refs/heads/main refs/heads/under
            git diff --stat main origin/HEAD; git rev-parse --abbrev-ref @{u} origin/HEAD
        """

        def sees_the_same():
            ran = Ran(laptop, f"{script} git tag litter; git branch -D main -q")
            assert ran.log == laptop.sh(script.replace("HEAD~", "HEAD"))
            assert (ran.notes, ran.warnings) == ("", [])
            return ran.sent

        sees_the_same()
        assert sees_the_same() < 10_000
        laptop.sh("git tag -am new v2; git tag -d v1; git branch -D under; git tag under/it")
        assert sees_the_same() < 10_000

    def test_your_ignore_rules_count_until_you_delete_them(self, place, laptop, home):
        laptop.write(home / ".config/git/ignore", f"# mine\r\n*.out\r\n{TOKEN}\r\n")
        laptop.write(".git/info/exclude", "runs/\n!keep.out\n")
        script = "mkdir -p runs; echo $$ | tee runs/1 x.out keep.out >/dev/null; basename $PWD"
        ran = Ran(laptop, script)
        assert (ran.log, ran.changed) == ("laptop\n", ["keep.out"])
        assert TOKEN not in (shown := laptop.teleport("show", "--json", ran.job.id).stdout)
        assert "mine" not in shown
        laptop.sh("rm .git/info/exclude")
        assert Ran(laptop, script).changed == ["runs/1"]

    def test_links_and_artifacts_that_lead_nowhere_are_named(self, place, laptop):
        laptop.sh("ln -s ../lib liblink; ln -s ../a d/inside; echo '*.xml' >.gitignore")
        notes = Ran(laptop, "echo >r.xml", artifacts=["*.xml", "*.xmk", "a"]).receipt.notes
        assert notes == (
            f"the link liblink points outside the checkout, to ../lib, which is {self.dangling}",
            "the artifact '*.xmk' matched no file",
            "the artifact 'a' matched no ignored file; others come back as changes",
        )

    def test_what_a_filter_strips_comes_back_whole(self, place, laptop):
        laptop.sh("""
            git config filter.strip.clean 'sed /^output/d'; git config filter.strip.smudge cat
            echo '*.nb filter=strip' >.git/info/attributes; echo code | tee ran.nb >idle.nb
        """)
        ran = Ran(laptop, "echo output >>ran.nb; echo more >>ran.nb", artifacts=["*.nb"])
        [artifact], [note] = map(Path, ran.receipt.artifacts), ran.receipt.notes
        assert (artifact.name, artifact.read_text()) == ("ran.nb", "code\noutput\nmore\n")
        assert "among the artifacts" in note
        assert laptop.git("show", f"{ran.receipt.branch}:ran.nb") == "code\nmore"
        assert laptop.json("teleport", "pull", ran.job.id)["branch"] == ran.receipt.branch
        assert Ran(laptop, "cat ran.nb").log == "code\n"

    def test_annexed_content_is_there_and_out_of_harms_way(self, place, laptop):
        need("git-annex")
        laptop.write("locked", content := os.urandom(50_000))
        laptop.sh("""
            git annex init -q; echo 1 >open; echo 2 >gone; git annex add -q locked open gone
            git annex unlock -q open; git annex drop -q --force gone; git commit -qm data
        """)
        script = "wc -c <locked; cat open; [ ! -e gone ]; git status -s"
        assert (ran := Ran(laptop, script)).log.split() == ["50000", "1"] and not ran.changed
        ran = Ran(laptop, f"{script}; echo 2 >>open; echo 2>/dev/null >locked || :")
        assert ran.log.split()[:2] == ["50000", "1"] and ran.sent < 20_000
        assert laptop.git("show", f"{ran.receipt.branch}:open") == "1\n2"
        assert (laptop.path / "locked").read_bytes() == content
        assert Ran(laptop, script).log.split() == ["50000", "1"]

    def test_lfs_files_are_pointers_where_yours_are(self, place, laptop, origin, tmp_path):
        need("git-lfs")
        laptop.sh("""
            git lfs install; git lfs track '*.bin'; for n in 1 2 3; do echo data$n >$n.bin; done
            git add -A; git commit -qm lfs; git push -q
        """)
        exclusion = "lfs.fetchexclude=1.bin,2.bin"
        clone = Repo.clone(f"file://{origin}", tmp_path / "clone", "-c", exclusion)
        clone.env = laptop.env
        clone.git("lfs", "pull", "-I", "2.bin", "-X", "")
        origin.rename(tmp_path / "offline")
        ran = Ran(clone, "head -qc 5 1.bin 2.bin 3.bin; git status -s")
        assert (ran.log, ran.changed) == ("versidata2data3", [])

    def test_setup_runs_when_it_must_and_is_in_no_result(self, place, laptop):
        laptop.write("needs", "1\n")
        laptop.write(
            ".teleport.toml",
            """
            [setup]
            command = "grep -q . needs; mkdir -p tools out; cp needs tools; echo made | tee a"
            inputs = ["needs"]
            [jobs.look]
            command = "cat tools/needs a; echo $KIND >out/result; echo"
            variables = { KIND = 0.10 }
            """,
        )
        ran = laptop.teleport("run", "look", "$x y")
        assert ran.stdout == "1\na\n$x y\n" and "made\nwhat setup changed in 'a'" in ran.stderr
        laptop.sh("echo edit >>b; git remote add other /makes/the/checkout/anew")
        ran = Ran(laptop, job="look")
        assert (ran.log, ran.changed, ran.notes) == ("1\na\n\n", ["out/result"], "")
        assert laptop.git("show", f"{ran.receipt.branch}:out/result") == "0.10"
        laptop.write("needs", "")
        for _ in range(2):
            ran = Ran(laptop, job="look")
            assert (ran.receipt.reason, ran.receipt.exit_code) == ("setup_failed", 1)
        laptop.write("needs", "2\n")
        ran = Ran(laptop, "cat tools/needs")
        assert ran.log.startswith("Setting up: grep") and ran.log.endswith("\n2\n")
        assert not (ran.changed or ran.notes)
        laptop.sh("rm .teleport.toml needs")
        again = laptop.teleport("rerun", "--fresh", ran.job.id)
        assert again.stdout == "2\n" and "Setting up: grep" in again.stderr


class OnlyWhatMayLeave:
    def test_no_ref_takes_a_secret_or_an_experiment_along(self, place, laptop):
        laptop.sh(f"""
            git tag -am {TOKEN} leaky; git switch -qc trial; git commit -qm trial --allow-empty
            git tag backup; git switch -q main; echo {TOKEN} >key; git add key; git commit -qm key
            git switch -qc topic origin/main
        """)
        private = laptop.git("rev-parse", "main", "main:key", "leaky", "trial").split()
        script = f"""
            git for-each-ref --format='%(refname:short)' refs/heads refs/tags
            for each in {" ".join(private)}; do git cat-file -t $each 2>/dev/null || :; done
        """
        ran = Ran(laptop, script)
        assert ran.log == "topic\n"
        assert [each.split("'")[1] for each in ran.warnings] == ["main", "leaky"]
        laptop.git("config", "teleport.jobRefs", "tri*")
        assert Ran(laptop, script).log.split() == ["topic", "trial", "backup", "commit"]
        laptop.sh("git branch -f main origin/main; git switch -q trial")
        laptop.write("big", os.urandom(200_000))
        laptop.sh("git add big; git commit -qm big; git switch -q topic")
        ran = Ran(laptop, script, max_size=100_000)
        assert ran.log.split()[:2] == ["main", "topic"] and "trial" not in ran.log
        assert "--max-size" in ran.warnings[0]
