"""What is said to an agent while it runs.

The log acknowledges each message, and from then on the runner owes it a turn. One that the log of
an ended job does not acknowledge came too late, and is its sender's to deliver.
"""

import re
from collections.abc import Callable, Iterable

from git_teleport.agents.base import MAX_PROMPT_SIZE, check_prompt, readable
from git_teleport.errors import Failure, Refusal
from git_teleport.model.events import Say
from git_teleport.runner.mailbox import Mailbox
from git_teleport.seed.secrets import find_secrets

# In the log, what starts a message, and each of its later lines.
ACKNOWLEDGED, CONTINUED = re.compile(r"\[message \w* is (?:interrupting|next)\] "), "  | "


def acknowledgement(message: Say) -> bytes:
    label = re.sub(r"\W", "", message.id, flags=re.ASCII)[:32]
    return f"[message {label} is {'interrupting' if message.interrupt else 'next'}]".encode()


def is_acknowledged(message: Say, log: Iterable[bytes]) -> bool:
    wanted, seen = acknowledgement(message), b""
    return any(wanted in (seen := seen[-len(wanted) :] + chunk) for chunk in log)


def not_an_agent(job_id: str) -> Failure:
    hint = "start one with 'git teleport run --agent NAME -p PROMPT'"
    return Failure("not_an_agent", f"no agent ran in job {job_id}", hint=hint)


def check_recordable(text: str) -> None:
    """A message to a worker's job stays among its session's events."""
    if secret := next(find_secrets(text.encode()), None):
        message = f"the message would be recorded with {secret.kind}"
        raise Refusal("secret_found", message, hint="leave that out")


class Messages:
    """`tell` is given each one's acknowledgement, and the text to show after it."""

    def __init__(self, controls: Mailbox, tell: Callable[[bytes, str], None]) -> None:
        self._controls, self._tell = controls, tell
        self.waiting: list[Say] = []

    def is_urgent(self) -> bool:
        self._receive()
        return any(each.interrupt for each in self.waiting)

    def put_back(self, prompt: str) -> None:
        self.waiting.insert(0, Say(prompt))

    def next_prompt(self) -> str:
        """All that wait, as far as they fit in one. Empty if none does."""
        self._receive()
        texts, room = [], MAX_PROMPT_SIZE
        while self.waiting and (size := len(self.waiting[0].text.encode())) <= room:
            texts.append(self.waiting.pop(0).text)
            room -= size + 2
        self.waiting = [each._replace(interrupt=False) for each in self.waiting]
        return "\n\n".join(texts)

    def _receive(self) -> None:
        for message in self._controls.take(Say):
            assert isinstance(message, Say)
            try:
                check_prompt(message.text)
            except Failure as failure:
                self._tell(b"[a message is refused]", failure.message)
            else:
                self.waiting.append(message)
                self._tell(acknowledgement(message), readable(message.text))
