"""Running git."""

import os

import pytest

from git_teleport.repo.git import Git, GitFailed


def test_a_child_that_outlives_git_does_not_garble_its_complaint(tmp_path):
    script = "!echo the cause >&2; dd if=/dev/zero bs=1 count=30000 >&2 & sleep .002; exit 1"
    git = Git(tmp_path, os.environ, {"alias.fail": script})
    for _ in range(20):
        with pytest.raises(GitFailed) as raised:
            git.run("fail")
        assert raised.value.stderr.startswith("the cause")
