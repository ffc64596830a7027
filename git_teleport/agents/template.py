"""Any other agent, as a command in git config."""

import re
import shlex

from git_teleport.agents.base import Agent
from git_teleport.errors import Failure

_PLACEHOLDER = r"\{(prompt|model|mode)\}"
# Only a whole argument or an option's value, so that it cannot be part of a script for `sh -c`.
_FILLED = re.compile(rf"(--?[\w.-]+=|){_PLACEHOLDER}")


class Template(Agent):
    """The command is split into words first and filled in afterwards, so no shell sees a value."""

    def __init__(self, name: str, template: str) -> None:
        self.name, self.template = name, template
        try:
            self._words = shlex.split(template)
        except ValueError as error:
            raise self._bad(str(error).lower()) from None
        for word in self._words:
            if re.search(_PLACEHOLDER, word) and not _FILLED.fullmatch(word):
                raise self._bad(f"the placeholder in '{word}' is not a whole argument")
        if "{prompt}" not in template or _FILLED.fullmatch(self._words[0]):
            raise self._bad("it needs a program, and {prompt} among its arguments")

    def job_mode(self, requested: str | None) -> str | None:
        return requested

    def _command(
        self, prompt: str, model: str | None, mode: str | None, resume: str | None
    ) -> list[str]:
        values = {"prompt": prompt, "model": model, "mode": mode}
        for key, value in values.items():
            if value and f"{{{key}}}" not in str(self.template):
                raise self._bad(f"it has no {{{key}}} for '{value}' to go in")
        command: list[str] = []
        for before, word in zip(["", *self._words], self._words, strict=False):
            if not (match := _FILLED.fullmatch(word)):
                command.append(word)
            elif value := values[match[2]]:
                looks_like_option = value.startswith("-") and not match[1] and before != "--"
                command.append((" " if looks_like_option else match[1]) + value)
            elif not match[1] and re.fullmatch(r"--?\w[\w.-]*", before):
                command.pop()  # the option that it was the value of
        return command

    def _bad(self, reason: str) -> Failure:
        return Failure(
            "bad_config",
            f"teleport-agent.{self.name}.command cannot be used: {reason}",
            hint="set it to something like 'my-agent --model={model} --message={prompt}'",
        )
