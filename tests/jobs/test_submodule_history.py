"""A submodule's history crosses once, and a job sees it as if it had come each time."""

import os
import shutil
from pathlib import Path

import pytest

from tests.jobs.contract import output, run
from tests.support.repos import Repo

QUESTIONS = "cd sub; git log --format=%s; git describe; cat a"


@pytest.mark.slow
def test_it_is_sent_again_only_when_it_must_be(laptop, desktop, origin):
    desktop.write("big", os.urandom(200_000))
    desktop.sh(
        "git add big; git commit -qm big; git tag -am one v1; git push -q --tags origin main"
    )
    laptop.git("submodule", "add", "-q", origin, "sub")
    laptop.commit()
    sub = Repo(laptop.path / "sub")

    def crosses(script=":"):
        sub.sh(script)
        job = run(laptop, f"{QUESTIONS}; [ ! -e new ]; echo made >new")
        assert output(job) == laptop.run("sh", "-ec", QUESTIONS).stdout
        assert Path(job["output_file"]).with_name("result.seed").stat().st_size < 20_000
        return job["uploaded_bytes"] > 200_000

    assert crosses()
    assert not crosses("echo edit >a")
    assert not crosses("git commit -qam more")
    top = Path(output(run(laptop, "pwd")).strip())
    shutil.rmtree(top)
    assert not crosses()  # in a new checkout
    assert crosses("git tag -am two v2 HEAD")
    for kept in top.parents[2].glob("kept/*"):
        kept.unlink()
        kept.touch()
    assert "run it again" in run(laptop, "true", check=False)["summary"]
    assert crosses()


@pytest.mark.slow
def test_a_warm_checkout_follows_its_depth_and_its_tags(laptop, desktop, origin):
    desktop.sh("git commit -q --allow-empty -m second; git push -q origin main")
    laptop.git("submodule", "add", "-q", "--depth=1", f"file://{origin}", "sub")
    laptop.commit()
    questions = "cd sub; git log --format=%s; git show-ref --tags"
    for script in (
        "git tag gone; git tag moved",
        "git fetch -q --unshallow",
        "git tag -d gone; git tag -f moved HEAD~",
    ):
        laptop.sh(f"cd sub; {script}")
        assert output(run(laptop, questions)) == laptop.sh(questions), script
