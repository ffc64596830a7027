"""Encryption keys for tests."""

import os

import pytest

from git_teleport.stores.encryption.key import Key


def use_new_key(folder, monkeypatch):
    key = Key.generate()
    path = folder / f"key-{key.fingerprint}"
    path.write_text(f"{key.line}\n")
    monkeypatch.setenv("GIT_TELEPORT_KEY_FILE", os.fspath(path))
    return key


@pytest.fixture
def key(tmp_path, monkeypatch):
    """A key that this process and the commands it runs will find."""
    return use_new_key(tmp_path, monkeypatch)
