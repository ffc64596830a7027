"""Files that another program writes while they are being sent."""

import os
import shutil

import pytest

pytestmark = pytest.mark.slow

# Each stands in for that program, and acts whenever git is asked to read files.
WRITERS = {
    "grows": r"printf 'step\r\n' >>log; printf 'step\r\n' >>crlf; echo step >>a",
    "is rewritten": r"for f in log crlf a; do printf '%s\r\n' $$ >$f; done",
    "shrinks": "truncate -s -1 log crlf a",
    "vanishes": "rm -f log crlf a .env",
    "becomes a folder": "rm -rf log crlf; mkdir log crlf",
}


def intercepting(tmp_path, script):
    """An environment in which `script` runs before each git command, with git's arguments."""
    wrapper = tmp_path / "bin/git"
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/bash\ngit={shutil.which("git")}\n{script}\nexec $git "$@"\n')
    wrapper.chmod(0o755)
    return {"PATH": f"{wrapper.parent}:{os.environ['PATH']}"}


@pytest.mark.parametrize("command", ["hash-object", "--no-filters", "update-index"])
@pytest.mark.parametrize("writer", WRITERS)
def test_the_send_succeeds_and_can_be_resumed(laptop, desktop, tmp_path, writer, command):
    laptop.sh(
        r"printf 'kept\r\n' >crlf; git add crlf; git commit -qm crlf; echo '* text=auto' >.gitattributes;"
        r"printf 'one\r\ntwo\r\n' | tee -a log crlf a; echo A=1 >.env; echo still >other"
    )
    env = intercepting(tmp_path, f'[[ " $* " != *" {command} "* ]] || {{ {WRITERS[writer]}; }}')
    laptop.run("git-teleport", "send", env=env)
    desktop.teleport("resume")
    assert desktop.read("other") == "still\n"
    desktop.git("fsck", "--strict")


def test_a_file_that_has_vanished_is_not_counted(laptop, tmp_path):
    laptop.sh("echo x >gone; echo x >here; chmod 600 gone")
    env = intercepting(tmp_path, '[[ "$*" != *hash-object* ]] || rm -f gone')
    assert "1 untracked" in laptop.run("git-teleport", "send", env=env).stdout


def test_a_file_that_git_dies_on_is_read_from_a_copy(laptop, desktop, tmp_path):
    """As git does, of SIGBUS, when a mapped file is truncated."""
    laptop.sh("echo '* text' >.gitattributes; printf 'x\\r\\n' >m; echo y >n")
    env = intercepting(
        tmp_path, '[[ "$*" != *--stdin-paths* ]] || { head -1 | $git "$@"; kill -BUS $$; }'
    )
    laptop.run("git-teleport", "send", env=env)
    desktop.teleport("resume")
    assert desktop.state() == laptop.state()


def test_a_filter_that_fails_is_still_reported(laptop):
    laptop.sh(
        "echo 'new filter=broken' >.gitattributes; echo x >new;"
        "git config filter.broken.clean false; git config filter.broken.required true"
    )
    assert "broken" in " ".join(laptop.error("teleport", "send")["details"])


def test_a_refused_send_keeps_a_filters_own_objects_and_not_the_file(laptop):
    clean = "echo note | git hash-object -w --stdin >../note; cat"
    laptop.git("config", "filter.noting.clean", clean)
    laptop.sh("echo 'big filter=noting' >.gitattributes; head -c 2000000 /dev/urandom >big")
    assert laptop.error("teleport", "send", "--max-size=1M")["code"] == "too_large"
    assert laptop.sh("git cat-file blob $(cat ../note)") == "note\n"
    assert laptop.sh("find .git -size +1000k") == ""
