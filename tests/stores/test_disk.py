"""Durable writes where, as on macOS, fsync is not enough."""

import errno
import fcntl
import os

import pytest

from git_teleport import disk


@pytest.mark.parametrize(("refusal", "calls"), [(0, ["full"]), (errno.ENOTSUP, ["full", "plain"])])
def test_a_full_sync_is_preferred(tmp_path, monkeypatch, refusal, calls):
    seen = []

    def control(descriptor, command):
        seen.append(command)
        if refusal:
            raise OSError(refusal, os.strerror(refusal))

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", "full", raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda descriptor: seen.append("plain"))
    disk.write_file(tmp_path / "file", b"kept")
    assert seen == calls * 2  # the file, and then its name
