"""Sending and resuming with the real commands while something is broken."""

import itertools
import os

from tests.proofs.hub_rig import conclude
from tests.support.repos import Repo

_IMPATIENT = {"GIT_CONFIG_PARAMETERS": "'teleport.retries=1' 'teleport.retryDelay=0.01'"}


class Trial:
    """Add the store to `env`."""

    def __init__(self, folder):
        self.folder, self.origin = folder, folder / "origin"
        self.env = dict(_IMPATIENT)
        self.sent, self.faults = {}, []
        self._numbers, self._messages = itertools.count(), set()
        Repo.init(self.origin).with_history()
        self.laptop = self.new_clone()

    def new_clone(self):
        return Repo(Repo.clone(self.origin, self.folder / str(next(self._numbers))).path, self.env)

    def expect(self, holds, fault):
        if not holds:
            self.faults.append(fault)
            print(f"  FAULT: {fault}")

    def try_send(self, size=100):
        self.laptop.make_wip()
        self.laptop.write("data", os.urandom(size))
        before = self.laptop.private_state()
        said = self.laptop.json("teleport", "send", check=False)
        self.expect(self.laptop.private_state() == before, "a send changed its checkout")
        if "id" in said:
            self.sent[said["id"]] = self.laptop.state()
        return said

    def send(self, size=100):
        said = self.try_send(size)
        assert "id" in said, said
        return said["id"]

    def may_refuse(self, code, said):
        """Whether the command failed. If so, it must have named the cause and a next step."""
        if error := said.get("error"):
            self.expect(
                error["code"] == code and error["hint"], f"not '{code}': {error['message']}"
            )
            if error["code"] not in self._messages:
                self._messages.add(error["code"])
                print(f"  {error['code']}: {error['message']} ({error['hint']})")
        return bool(error)

    def resume(self, session_id):
        desktop = self.new_clone()
        said = desktop.teleport("resume", session_id, check=False).stderr
        self.expect(desktop.state() == self.sent[session_id], f"not resumed: {said}")

    def check_listing(self):
        listed = self.laptop.json("teleport", "list", "--limit", 1000)
        ids = sorted(each["id"] for each in listed if each["kind"] == "send")
        self.expect(ids == sorted(self.sent), "what is listed is not what was acknowledged")


def conclude_from(trials):
    conclude(not any(trial.faults for trial in trials))
