"""A coding agent as a job. The conversation is the job's own while it runs.

Each turn is one run of the agent's program, which resumes the conversation. That serves every
agent alike: Codex and most others take no further input once they have started.
"""

import os
from collections.abc import Mapping
from pathlib import Path

from git_teleport import disk
from git_teleport.agents import conversation, jsonl
from git_teleport.agents.base import Portable, next_id
from git_teleport.agents.choose import agent_named
from git_teleport.errors import Failure
from git_teleport.model.job import JobSpec
from git_teleport.model.result import Result
from git_teleport.model.status import Status
from git_teleport.runner.folder import Folder
from git_teleport.runner.output import Stderr, on_stream
from git_teleport.runner.process import Exit
from git_teleport.runner.steering import CONTINUED, Messages
from git_teleport.runner.task import SUMMARY_LENGTH, Execute, Task
from git_teleport.text import printable

_SUMMARY_LENGTH = 2000
_CUT_SHORT = "interrupted"


class AgentTurn(Task):
    def __init__(
        self,
        spec: JobSpec,
        variables: Mapping[str, str],
        folder: Folder,
        directory: Path,
        left_behind: list[str],
    ) -> None:
        super().__init__(spec.context, variables, folder.streams)
        self._folder, self._directory, self._values = folder, directory, list(variables.values())
        self._agent = agent_named(spec.context.agent or "", spec.context.agent_command)
        self._report = self._agent.report()
        self._lines = {False: bytearray(), True: bytearray()}  # unfinished, by `is_stderr`
        self._resumed: str | None = None
        self._earlier_size = 0
        if folder.conversation.exists():
            self._install(left_behind)
        self._spec, self._messages = spec, Messages(folder.controls, self._tell)
        self._conversation_id: str | None = self._resumed
        self._has_answered = False
        self.command = self._command(spec.prompt)

    def carry_out(self, execute: Execute) -> Exit:
        """Its first turn, and one more whenever something has been said meanwhile."""
        prompt = self._spec.prompt
        while True:
            ended = execute(
                self.command, lambda: _CUT_SHORT if self._messages.is_urgent() else None
            )
            self._show_unfinished()
            is_kept = self._note_conversation()
            if ended.stopped_as not in (None, _CUT_SHORT):
                return ended
            if ended.stopped_as and not (is_kept and self._has_answered):
                self._messages.put_back(prompt)  # which the agent may have no record of
            if not (prompt := self._messages.next_prompt()):
                return ended
            self._report, self._has_answered = self._agent.report(), False
            self.command = self._command(prompt)

    def write(self, chunk: bytes) -> None:
        line = self._lines[is_stderr := isinstance(chunk, Stderr)]
        line += chunk
        if b"\n" in chunk:
            *lines, self._lines[is_stderr] = line.split(b"\n")
            for each in lines:
                self._show(bytes(each), is_stderr)
        elif len(line) > jsonl.MAX_RECORD_SIZE:
            self._show_unfinished()

    def conclude(self, result: Result) -> Result:
        self._show_unfinished()
        summary = self.masker.text(self._report.summary)[:_SUMMARY_LENGTH]
        result = super().conclude(result._replace(summary=result.summary or summary))
        unheard = (self.masker.text(each.text)[:SUMMARY_LENGTH] for each in self._messages.waiting)
        notes = (f"it was stopped before this message: {printable(text)}" for text in unheard)
        result = result._replace(agent=self._agent.name, notes=(*result.notes, *notes))
        if self._report.failed and result.status == Status.COMPLETED:
            result = result._replace(status=Status.FAILED, exit_code=1)
        try:
            return self._with_conversation(result)
        except (Failure, OSError) as error:
            return result._replace(
                notes=(*result.notes, f"its conversation stayed behind: {error}")
            )

    def _command(self, prompt: str) -> list[str]:
        return self._agent.command(
            prompt,
            model=self._spec.context.model,
            mode=self._spec.permission_mode,
            resume=self._conversation_id,
            tools=self._spec.context.allowed_tools,
        )

    def _note_conversation(self) -> bool:
        """Whether the turn has left one that the next can resume."""
        found = self._report.conversation_id or self._conversation_id
        if not (found and isinstance(self._agent, Portable)):
            return False
        if is_kept := any(map(self._agent.identify, self._agent.transcripts_of(found))):
            self._conversation_id = found
        return is_kept

    def _tell(self, label: bytes, text: str) -> None:
        shown = self.masker.text(text).replace("\n", f"\n{CONTINUED}")
        self._log.write(Stderr(label + os.fsencode(f" {shown}\n")))

    def _show_unfinished(self) -> None:
        for is_stderr, line in self._lines.items():
            if line:
                self._show(bytes(line), is_stderr)
                line.clear()

    def _show(self, line: bytes, is_stderr: bool) -> None:
        # Before it is read, too: a value that is cut short or escaped would not be recognised.
        for shown in self._report.feed(self.masker.record(line)):
            self._has_answered |= not is_stderr
            super().write(on_stream(f"{shown}\n".encode(), is_stderr=is_stderr))

    def _install(self, left_behind: list[str]) -> None:
        with conversation.receive(self._folder.conversation) as arrival:
            agent, conversation_id, parts, _ = arrival
            # Never go on with one that is here: it is the user's own, or another job's.
            while (agent.folder(self._directory) / parts[0].name).exists():
                parts, conversation_id = (
                    agent.renamed(parts, conversation_id),
                    next_id(conversation_id),
                )
            own = conversation.Arrival(agent, conversation_id, parts)
            installed = conversation.install(own, self._directory, left_behind=left_behind)
        self._resumed, self._earlier_size = installed.conversation_id, installed.path.stat().st_size

    def _with_conversation(self, result: Result) -> Result:
        conversation_id = self._report.conversation_id or self._conversation_id
        if not (conversation_id and isinstance(self._agent, Portable)):
            return result
        found = conversation.find(conversation_id, self._directory)
        for part in self._agent.parts(found.path, found.id) if self._values else ():
            if part.size is None:
                is_old = part.path == found.path and found.id == self._resumed
                self._mask_file(part.path, self._earlier_size if is_old else 0)
        packed = conversation.pack(found, self._folder.result_conversation, redact=True)
        if found.path.is_relative_to(self._agent.folder(self._directory)):
            found.path.unlink()  # it lives on in the result, under an id that is free again here
        notes = (f"redacted {finding}" for finding in packed.redacted)
        return result._replace(conversation_id=found.id, notes=(*result.notes, *notes))

    def _mask_file(self, path: Path, start: int) -> None:
        with open(path, "rb") as file, disk.replacing(path, durable=False) as masked:
            for line in iter(file.readline, b""):
                masked.write(line if file.tell() <= start else self.masker.record(line))
