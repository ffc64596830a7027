"""`cp` writes only where it was told to, and gives only what was the job's."""

import os

from git_teleport.environments.local import LocalEnvironment
from git_teleport.runner.job_files import FileEntry, Listed
from tests.jobs.contract_interactive import api
from tests.jobs.contract_long import ended, failure_of, files_in

FOLDER = FileEntry(b"", "folder")


def test_nothing_that_the_far_side_sends_gets_out(laptop, tmp_path, monkeypatch):
    job, outside, got = ended(laptop, "true"), tmp_path / "outside", tmp_path / "got"
    outside.mkdir()

    def copy(*pieces, force=True):
        monkeypatch.setattr(LocalEnvironment, "files", lambda *_, **__: [*pieces, Listed()])
        return api(laptop).copy(job.id, "out", f"{got}/", force=force)

    for name in (b"../x", os.fsencode(outside / "x"), b"a/../../x", b".GIT/config", b"a\0"):
        assert failure_of(copy, FOLDER, FileEntry(name, "file"), b"x").code == "bad_path"
    way_out = FileEntry(b"l", "link", text=os.fsencode(outside))
    for inner in (FileEntry(b"l/x", "file"), FileEntry(b"l/x", "link", text=b"y")):
        failure_of(copy, FOLDER, way_out, inner, b"x")
    failure_of(copy, way_out._replace(path=b""))
    assert os.listdir(got) == []
    links = {b"up": b"..", b"d/top": b"..", b"via": b"d/top/..", b"last": b"f"}
    entries = (FileEntry(path, "link", text=text) for path, text in links.items())
    copied = copy(FOLDER, FileEntry(b"f", "file", 0o4755), b"1", way_out, *entries)
    assert sorted(each.path for each in copied.left_behind) == ["l", "up", "via"]
    assert (got / "out/last").read_text() == "1" and not (got / "out/f").stat().st_mode & 0o4000
    (got / "out/mine").symlink_to(outside)
    assert failure_of(copy, FOLDER, FileEntry(b"mine/x", "file")).code == "in_the_way"
    assert failure_of(copy, FOLDER, FileEntry(b"f", "file"), b"2", force=False).code == "in_the_way"
    assert (got / "out/f").read_text() == "1" and os.listdir(outside) == []


def test_a_folder_that_a_later_job_swapped_in_is_not_this_jobs(laptop, tmp_path):
    laptop.write(".gitignore", "*.ckpt\n")
    first = ended(laptop, "mkdir out best; echo out >out/w.ckpt; echo best >best/w.ckpt")
    ended(laptop, "mv out old; mv best out")
    assert failure_of(api(laptop).copy, first.id, "out/w.ckpt", tmp_path).code == "checkout_reused"


def test_it_finds_what_no_result_has(laptop, tmp_path):
    (data := tmp_path / "data").mkdir()
    laptop.teleport("env", "add", "local", f"--link=data={data}")
    laptop.write(".gitignore", "*.ckpt\n")
    script = (
        "echo 1 | tee data/shared .env 9.ckpt >/dev/null; ln -s 9.ckpt last.ckpt; mkfifo p.ckpt"
    )
    job, died = ended(laptop, script), ended(laptop, "echo 2 | tee a half; kill -9 $PPID; sleep 9")
    ended(laptop, "true")
    got = f"{tmp_path}/got/"
    for each, name in (
        (job, "data"),
        (job, ".env"),
        (job, "last.ckpt"),
        (died, "half"),
        (died, "a"),
    ):
        api(laptop).copy(each.id, name, got)
    wanted = {"data/shared": "1", ".env": "1", "last.ckpt": "1", "half": "2", "a": "2"}
    assert files_in(tmp_path / "got") == wanted
    for name in ("p.ckpt", "../x", ".git/config"):
        assert failure_of(api(laptop).copy, job.id, name, got).code == "bad_path"


def test_a_dash_is_standard_output(laptop):
    ended(laptop, "mkdir out; echo weights >out/1")
    assert laptop.teleport("cp", ":out/1", "-").stdout == "weights\n"
    assert "a folder cannot" in laptop.teleport("cp", ":out", "-", check=False).stderr
    assert laptop.error("teleport", "cp", ":out/1", "-")["code"] == "usage"
    assert not (laptop.path / "-").exists()
