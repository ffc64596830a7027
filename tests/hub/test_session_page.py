"""A session's changes, in a real browser."""

import contextlib
import gzip
import json
import os
import re
import shlex

import pytest

from git_teleport.model.events import Diff, PreviewOfWork, dump_event
from tests.hub.steps import finish, submit
from tests.jobs.test_hub import worker
from tests.stores.contract import publish
from tests.support.browser import MARKUP, SCREENS, look, visit
from tests.support.repos import Repo

pytestmark = [pytest.mark.service, pytest.mark.slow]
# These are costly to set up, so one story goes through both screens.
once = pytest.mark.parametrize("screen", ["desktop"])
TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def each_screen(page):
    for screen in SCREENS.values():
        page.set_viewport_size(screen["viewport"])
        page.reload()
        yield


def listed(page, side):
    """The counts of each file, as --numstat has them."""
    rows = page.locator(f"[data-side={side}] summary").evaluate_all(
        """all => all.map(row => [
            [...row.querySelectorAll("code")].at(-1).textContent,
            [...row.querySelectorAll("ins, del")].map(each => each.textContent.replace(/\\D/g, "")),
        ])"""
    )
    return {name: counts or ["-", "-"] for name, counts in rows}


def unfolded(page, name, side="work"):
    file = page.locator(f"[data-side={side}] .file", has=page.get_by_text(name, exact=True))
    if file.get_attribute("open") is None:
        file.locator("summary").press("Enter")
    file.locator("summary + *").wait_for()
    return file


def lines(file, kind):
    return file.locator(f".{kind} td:last-child").all_text_contents()


def ran(repo, holder):
    return repo.run(*shlex.split(holder.locator(".command code").inner_text())).stdout


@once
def test_every_file_is_listed_with_gits_counts(page, user, laptop, desktop):
    laptop.env |= user.env
    desktop.env |= user.env
    many = [f"src/{number:03}.py" for number in range(500)]
    for name in (*many, "tool.sh", "linked", "gone", "only staged"):
        laptop.write(name, f"def f():\n    return '{name}'\n")
    laptop.write("old name", "".join(f"line {n}\n" for n in range(50)))
    laptop.write("config.py", f"token = '{TOKEN}'\n")
    laptop.commit()
    laptop.git("push", "-q")
    base = laptop.git("rev-parse", "HEAD").strip()
    laptop.sh('for n in $(seq 23); do git commit -q --allow-empty -m "Step $n"; done')
    for name in many:
        laptop.write(name, "def f():\n    return 1\n")
    laptop.write("a.lock", "".join(f"package-{n} = 1\n" for n in range(6000)))
    laptop.write("huge[1].txt", "".join(f"{n:0100}\n" for n in range(12_000)))
    laptop.write("config.py", "token = None\n")
    laptop.write(".env", "PASSWORD=left-behind\n")
    laptop.write("odd\u202e\n.js", f"// \u202e\u200f{MARKUP}\ndiff --git a/x b/x\n")
    laptop.sh(
        """git mv 'old name' 'new name'; echo more >>'new name'; chmod +x tool.sh; rm gone
        ln -sf a linked; printf '\\0\\1' >picture.bin; head -c 17000000 /dev/zero >'large file'
        echo hidden >>'only staged'; git add 'only staged'
        git show HEAD:'only staged' >'only staged'
        """
    )
    sent = laptop.json("teleport", "send", "-m", "retry logic")
    laptop.sh("rm .env; git add -A")
    rows = laptop.git("diff", "--cached", "--numstat", "-z", base)
    found = re.findall(r"([-\d]+)\t([-\d]+)\t(?:\0[^\0]*\0)?([^\0]*)\0", rows)
    expected = {n.replace("\u202e\n", "\\u202e\\n"): counts for *counts, n in found}

    visit(page, user, f"/sessions/{sent['id']}")
    for _ in each_screen(page):
        assert page.inner_text("#command") == f"git teleport resume --store {user.url} {sent['id']}"
        assert listed(page, "work") == expected
        assert page.locator(".commits li").count() == 23
        look(page, "changes-top")
        assert "old name → new name renamed" in unfolded(page, "new name").inner_text()
        assert "mode 100644 → 100755" in unfolded(page, "tool.sh").inner_text()
        assert "binary" in unfolded(page, "picture.bin").inner_text()
        assert lines(unfolded(page, "linked"), "added") == ["a"]
        odd = lines(unfolded(page, "odd\\u202e\\n.js"), "added")
        assert odd == [f"// \\u202e\\u200f{MARKUP}", "diff --git a/x b/x"]
        assert "16.2 MiB" in unfolded(page, "large file").inner_text()
        assert "may hold a secret" in unfolded(page, "config.py").inner_text()
        look(page, "changes-kinds")
        last = unfolded(page, many[-1])
        assert (lines(last, "added"), last.locator(".added .k").inner_text()) == (
            ["    return 1"],
            "return",
        )
        assert lines(unfolded(page, "only staged", "staged"), "added") == ["hidden"]
        page.emulate_media(color_scheme="dark")
        look(page, "changes-dark")
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 22, 28)"
        page.emulate_media(color_scheme="light")
        lock = unfolded(page, "a.lock")
        lock.get_by_role("button", name="Show more lines (5,001 left)").click()
        lock.get_by_text("package-1998 = 1").wait_for()
        assert len(lines(lock, "added")) == 1999

    assert "+    return 1" in ran(desktop, page.locator("#work > .gap"))
    assert "GIT binary patch" in ran(desktop, unfolded(page, "large file"))
    number = [*listed(page, "work")].index("huge[1].txt")
    end = page.request.get(f"{page.url}/changes/work/{number}?first=10000").text()
    command = re.search(r"<code>(git .*)</code>", end)[1].replace("&#39;", "'")
    assert "cut short" in end
    assert desktop.run(*shlex.split(command)).stdout.count("\n+0") == 12_000
    file_id = user.store().session(sent["id"]).work.preview_file_id
    stored = gzip.decompress(b"".join(user.store().read_file(file_id)))
    assert not re.search(f"{TOKEN}|left-behind".encode(), stored)


@once
def test_a_submodules_edits_are_shown_under_its_path(page, user, laptop, tmp_path):
    library = Repo.init(tmp_path / "library").with_history()
    laptop.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.path, "lib")
    laptop.commit()
    laptop.git("push", "-q")
    laptop.sh("cd lib; echo one >committed; git add .; git commit -qm inner; echo two >>a")
    visit(page, user, f"/sessions/{laptop.json('teleport', 'send', env=user.env)['id']}")
    for _ in each_screen(page):
        assert listed(page, "work") == {
            "lib": ["1", "1"],
            "lib/a": ["1", "0"],
            "lib/committed": ["1", "0"],
        }


@once
@pytest.mark.parametrize("where", ["local", "gpu"])
def test_a_jobs_changes_are_apart_from_the_work_sent(page, user, laptop, tmp_path, where):
    laptop.env |= user.env
    laptop.write(".gitignore", "*.xml\nlocal.cfg\n")
    laptop.write("README.md", "# Edited by hand\n")
    laptop.write("local.cfg", "for this job alone\n")
    script = f'echo "key $KEY"; until [ -e {tmp_path}/go ]; do sleep 0.1; done; '
    script += "echo 1 >>a; echo 'x = 2' >made.py; echo ok >report.xml; echo done"
    options = [f"--env={where}", "--artifact=report.xml", "--include=local.cfg", "-eKEY=hunter2222"]
    serving = worker(user, tmp_path / "worker", os.environ["PATH"])
    with serving if where == "gpu" else contextlib.nullcontext():
        job = laptop.json("teleport", "run", "-b", *options, "sh", "-c", script)
        try:
            visit(page, user, f"/sessions/{job['id']}")
            page.locator("#log", has_text="key ***").wait_for()
        finally:
            (tmp_path / "go").touch()
        page.locator("#state", has_text="completed").wait_for()
        page.locator("#log", has_text="done").wait_for()
        assert listed(page, "job") == {"a": ["1", "0"], "made.py": ["1", "0"]}
        branch = laptop.json("teleport", "wait", job["id"])["branch"]
    for _ in each_screen(page):
        assert page.inner_text("#task") == shlex.join(["sh", "-c", script])
        assert page.text_content("#log").strip() == "key ***\ndone"
        assert lines(unfolded(page, "made.py", "job"), "added") == ["x = 2"]
        assert page.inner_text("#branch code") == branch
        assert page.inner_text("#artifacts") == "report.xml 3 bytes"
        assert [*listed(page, "work")] == [".gitignore", "README.md"]
        look(page, "job")
        page.get_by_role("link", name="Changes").click()
        look(page, "job-changes")
    assert "+x = 2" in laptop.teleport("diff", "--job", "--store", user.url, job["id"]).stdout


def test_what_earlier_releases_and_scripts_sent_is_shown_with_what_it_lacks(page, hub, user):
    patch = "Large file big one (19.1 MiB) differs\n"
    patch += f"diff --git a/{MARKUP} b/{MARKUP}\n@@ -1 +1 @@\n--- {MARKUP}\n+\udcff\u202e\n"
    patch += "diff --git a/x b/y\nsimilarity index 100%\nrename from x\nrename to y\n"
    patch += "diff --git a/lock b/lock\nnew file mode 100644\n@@ -0,0 +1,6000 @@\n+one\n"
    store = user.store()
    events = [dump_event(Diff(patch, True)), {"type": MARKUP}, {"data": {"type": "diff"}}]
    parent = publish(store)
    old = publish(store, events=events, parent_id=parent.id)
    visit(page, user, f"/sessions/{old.id}")
    unknown = ["-", "-"]
    counts = {"big one": unknown, MARKUP: ["1", "1"], "y": ["0", "0"], "lock": unknown}
    assert listed(page, "work") == counts
    assert lines(unfolded(page, MARKUP), "removed") == [f"-- {MARKUP}"]
    assert lines(unfolded(page, MARKUP), "added") == ["\\xff\\u202e"]
    assert "incomplete" in page.inner_text("#work > .gap") and page.is_visible("#old-release")
    assert json.dumps({"type": MARKUP}) in page.inner_text("#log")
    assert page.get_by_role("link", name=parent.id).is_visible()
    look(page, "old")

    damaged = publish(store, events=[dump_event(PreviewOfWork("AAAA"))])
    assert page.goto(f"{user.url}/sessions/{damaged.id}").ok
    job = submit(store)
    user.queue().register("gpu")
    finish(user.queue().claim("gpu"), exit_code=0, start="1" * 40, tip="2" * 40)
    page.goto(f"{user.url}/sessions/{job.id}")
    assert f"git teleport diff --job --store {user.url} {job.id}" in page.inner_text("#outcome")

    store.share(old.id, (colleague := hub.user()).name)
    page.context.clear_cookies()
    visit(page, colleague, f"/sessions/{old.id}")
    assert f"continues {parent.id}, which is not shared with you" in page.inner_text("main")
    assert not page.get_by_role("link", name=parent.id).count()
