"""How long a keyring that asks for its password is waited for."""

import os
import subprocess
import sys

import pytest

from git_teleport import caller, keychain

# The dialog is answered only once we have said that we are waiting for it.
PROGRAM = """
import fcntl, termios, threading, keyring
from git_teleport import keychain, notices
fcntl.ioctl(TERMINAL, termios.TIOCSCTTY)
answered = threading.Event()
keyring.get_keyring().get_password = lambda service, name: answered.wait() and "the secret"
keychain.DEADLINE = 0.01
with notices.listening(lambda message: answered.set()):
    try:
        print(keychain.get("name"))
    except keychain.NoKeyring as failure:
        print(failure.message)
"""


@pytest.mark.parametrize(
    ("stream", "environment", "said"),
    [
        ("stderr", {}, "the secret"),
        ("stdin", {}, "the secret"),
        ("stderr", {"GIT_TERMINAL_PROMPT": "0"}, "did not answer"),
        (None, {}, "did not answer"),
    ],
)
def test_only_a_person_is_waited_for(monkeypatch, stream, environment, said):
    monkeypatch.delenv("GIT_TERMINAL_PROMPT", raising=False)
    ours, theirs = os.openpty()
    streams = dict.fromkeys(("stdin", "stderr"), subprocess.DEVNULL)
    with open(ours, "rb"), open(theirs, "rb"):
        output = subprocess.check_output(
            [sys.executable, "-c", PROGRAM.replace("TERMINAL", str(theirs))],
            env=os.environ | environment,
            pass_fds=[theirs],
            start_new_session=True,
            text=True,
            **streams | ({stream: theirs} if stream else {}),
        )
    assert said in output


def test_the_callers_environment_chooses_the_keyring(tmp_path):
    with caller.acting_in(tmp_path, {"PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring"}):
        assert keychain.get("name") is None
    with pytest.raises(keychain.NoKeyring):
        keychain.get("name")


def test_a_keyring_that_errs_is_asked_once_more(tmp_path, monkeypatch):
    answers = ["Item does not exist!", None, "broken", "still broken", None]

    def get_password(*_):
        if error := answers.pop(0):
            raise RuntimeError(error)
        return "secret"

    monkeypatch.setattr("keyring.backends.null.Keyring.get_password", get_password)
    with caller.acting_in(tmp_path, {"PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring"}):
        assert keychain.get("name") == "secret"
        with pytest.raises(keychain.NoKeyring, match="still broken"):
            keychain.get("name")
