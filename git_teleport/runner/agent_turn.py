"""One turn of a coding agent as a job. The conversation is the job's own while it runs."""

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
from git_teleport.runner.task import Task

_SUMMARY_LENGTH = 2000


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
        self.command = self._agent.command(
            spec.prompt,
            model=spec.context.model,
            mode=spec.permission_mode,
            resume=self._resumed,
            tools=spec.context.allowed_tools,
        )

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
        result = result._replace(agent=self._agent.name)
        if self._report.failed and result.status == Status.COMPLETED:
            result = result._replace(status=Status.FAILED, exit_code=1)
        try:
            return self._with_conversation(result)
        except (Failure, OSError) as error:
            return result._replace(
                notes=(*result.notes, f"its conversation stayed behind: {error}")
            )

    def _show_unfinished(self) -> None:
        for is_stderr, line in self._lines.items():
            if line:
                self._show(bytes(line), is_stderr)
                line.clear()

    def _show(self, line: bytes, is_stderr: bool) -> None:
        # Before it is read, too: a value that is cut short or escaped would not be recognised.
        for shown in self._report.feed(self.masker.record(line)):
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
        conversation_id = self._report.conversation_id or self._resumed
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
