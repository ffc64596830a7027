"""Each of a job's processes gets a new container, on its checkout and its links."""

import contextlib
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.model.job import JobSpec
from git_teleport.model.status import Status
from git_teleport.runner import process
from git_teleport.runner.checkout_name import lasting_top
from git_teleport.runner.container import occupation
from git_teleport.runner.container.anonymity import account_environment
from git_teleport.runner.container.engine import Engine
from git_teleport.runner.container.entrance import Entrance, SideEntrance
from git_teleport.runner.container.wariness import home_in
from git_teleport.runner.dead_mans_switch import if_we_die
from git_teleport.runner.folder import Folder
from git_teleport.runner.mailbox import Mailbox
from git_teleport.runner.output import Stderr
from git_teleport.runner.process import Exit, Invocation

_CONFINED = (
    *("--cap-drop=ALL", "--security-opt=no-new-privileges"),
    "--security-opt=label=disable",  # or SELinux would need the user's folders relabelled
    "--log-driver=none",  # its output is not masked yet
    *("--pull=never", "--no-healthcheck", "--stop-signal=KILL", "--stop-timeout=0"),
)
_FOR_PODMAN = ("--http-proxy=false", "--systemd=false")
_REMEMBERED = 2000


class Image(NamedTuple):
    engine: Engine
    id: str  # so that a tag which moves meanwhile changes nothing


def pulled(name: str, folder: Folder, write: Callable[[bytes], None]) -> Image | None:
    """From its registry, unless the machine has it. None if the job is cancelled meanwhile."""
    engine, last = Engine.here(), _LastWords(lambda chunk: write(Stderr(chunk)))
    if not (image_id := engine.image_id(name)):
        engine.require_working()
        # An empty folder, since podman takes a name such as dir:x for a path.
        with disk.scratch_directory(folder.path) as empty:
            words = [*engine.command, "pull", "--", name]
            pull = Invocation(words, empty, account_environment(), False, relay=process.StandIn())
            process.execute(
                pull, last.write, Mailbox(empty / "none"), lambda: _if_cancelled(folder)
            )
        if folder.is_cancelled:
            return None
    if not (image_id := image_id or engine.image_id(name)):
        raise Failure(
            "image_missing",
            f"{os.uname().nodename} has no image '{name}', and could not pull it",
            hint=f"check the name, and that '{engine.command[-1]} pull {name}' works there",
            details=last.lines,
        )
    return Image(engine, image_id)


class Container(NamedTuple):
    """`execute` is as `process.execute`. Call it within `wary`, with the checkout claimed."""

    image: Image
    spec: JobSpec
    root: Path
    top: Path
    links: Collection[str]  # the host's paths
    secret_names: Collection[str] = ()

    def execute(
        self,
        invocation: Invocation,
        write: Callable[[bytes], None],
        controls: Mailbox,
        should_stop: Callable[[], str | None],
    ) -> Exit:
        engine, name = self.image.engine, f"git-teleport-{self.spec.id}-{os.urandom(4).hex()}"
        last = _LastWords(write)
        folder = occupation.entrance_folder(self.root)
        folder = folder if self._is_in_place else disk.temporary_name(self.root.parent)
        entrance = Entrance(engine, name, folder)
        with _removed_if_we_die(engine, name, entrance.secrets), contextlib.ExitStack() as stack:
            if self._is_in_place:
                occupation.begin(self.root, self.top, name, self.spec.id, engine)
                stack.callback(occupation.end, self.root)
            else:
                stack.callback(disk.remove, folder)
                stack.callback(engine.remove, name)
            try:
                words = self._command(name, entrance, invocation)
            except Failure as failure:
                return Exit(0, Status.FAILED, failure)
            relayed = _relayed(invocation, words, folder, entrance)
            ended = process.execute(relayed, last.write, controls, should_stop)
            return self._ending(entrance, ended, last.lines)

    @property
    def _is_in_place(self) -> bool:
        """Otherwise it was rescued, and the host's git has done with it."""
        return self.top.resolve() == lasting_top(self.root).resolve()

    def _command(self, name: str, entrance: Entrance, invocation: Invocation) -> list[str]:
        engine, screen = self.image.engine, invocation.terminal
        usual = {"HOME": str(home_in(self.root)), "USER": "job"}
        entrance.prepare({**usual, **invocation.environment}, self.secret_names)
        return [
            *(*engine.command, "run", *_CONFINED, *_FOR_PODMAN * engine.is_podman),
            *(*engine.as_this_user(), *engine.options, f"--name={name}"),
            *["--network=none"] * self.spec.context.no_network,
            *(_volume(*each) for each in (*self._volumes(), *entrance.volumes)),
            *_streams(engine, invocation),
            *(
                "--entrypoint=/bin/sh",
                self.image.id,
                *entrance.arguments(screen),
                *invocation.command,
            ),
        ]

    def _volumes(self) -> Iterator[tuple[Path, str, str]]:
        """Each is where the host has it, since links, alternates and virtual environments say."""
        top, root = self.top.resolve(), self.root
        for name in dict.fromkeys((top, lasting_top(root), *root.glob("named/*"))):
            if name.resolve() == top:
                yield top, str(name), "rw"
        if self._is_in_place:
            yield home_in(root), str(home_in(root)), "rw"
        yield from ((Path(each), each, "ro") for each in occupation.borrowed_by(root))
        yield from ((Path(each), each, "rw") for each in dict.fromkeys(self.links))

    def _ending(self, entrance: Entrance, ended: Exit, said: list[str]) -> Exit:
        code = entrance.exit_code()
        if ended.stopped_as or code == 0:
            return Exit(137 if code is None else code, ended.stopped_as)
        if entrance.ran_out_of_memory():
            hint = "allow it more in teleport.containerOptions there, or make it use less"
            return Exit(
                code or 137,
                Status.FAILED,
                Failure("out_of_memory", "it ran out of memory", hint=hint),
            )
        if code is not None:
            return Exit(code)
        if entrance.has_started():
            message, hint, said = "its container was stopped from outside", "run it again", []
        else:
            message = f"a container of '{self.spec.context.image}' could not be started"
            hint = "the image needs /bin/sh; see also teleport.containerOptions there"
        return Exit(0, Status.FAILED, Failure("container_failed", message, hint=hint, details=said))


def running_for(root: Path, job_id: str) -> occupation.Occupation | None:
    """If a command of that job is running in a container now."""
    if (found := occupation.Occupation.of(root)) and found.job_id == job_id:
        entrance = Entrance(found.engine, found.container, occupation.entrance_folder(root))
        return found if entrance.has_started() and not entrance.has_ended() else None
    return None


def beside(root: Path, found: occupation.Occupation, invocation: Invocation) -> Invocation:
    """The same, in a container that is running. It ends with that."""
    engine, container = found.engine, found.container
    entrance = SideEntrance(engine, container, occupation.entrance_folder(root))
    words = [*engine.command, "exec", *_streams(engine, invocation), container, "/bin/sh"]
    words += (*entrance.arguments(invocation.terminal), *invocation.command)
    return _relayed(invocation, words, Path("/"), entrance)


class _LastWords:
    """Passes output on, and keeps the end of it, where an engine says what is wrong."""

    def __init__(self, write: Callable[[bytes], None]) -> None:
        self._write, self._end = write, b""

    def write(self, chunk: bytes) -> None:
        self._end = (self._end + chunk[-_REMEMBERED:])[-_REMEMBERED:]
        self._write(chunk)

    @property
    def lines(self) -> list[str]:
        return self._end.decode(errors="replace").strip().splitlines()[-1:]


def _relayed(
    invocation: Invocation, words: Sequence[str], folder: Path, entrance: Entrance
) -> Invocation:
    """The engine gets the host's environment, and nothing of the job's."""
    return invocation._replace(
        command=words, directory=folder, environment=account_environment(), relay=entrance
    )


def _streams(engine: Engine, invocation: Invocation) -> list[str]:
    is_interactive = invocation.takes_input or bool(invocation.terminal)
    return [
        f"--workdir={invocation.directory}",
        *["--interactive", engine.without_detach_keys] * is_interactive,
        *["--tty"] * bool(invocation.terminal),
    ]


def _volume(source: Path, target: str, mode: str) -> str:
    if (path := f"{source.resolve()}:{target}").count(":") > 1:
        message = f"'{target}' cannot be mounted in a container, as its path has a colon"
        raise Failure("bad_path", message, hint="rename the folder")
    return f"--volume={path}:{mode}"


def _if_cancelled(folder: Folder) -> str | None:
    return Status.CANCELLED if folder.is_cancelled else None


def _removed_if_we_die(
    engine: Engine, name: str, secrets: Path
) -> contextlib.AbstractContextManager[None]:
    """More than once, since the container may still be on its way."""
    script = 'rm -f "$0"; for n in 0 2 10; do sleep $n; "$@"; done'
    arguments = (str(secrets), *engine.command, *engine.removal(name))
    return if_we_die(script, *arguments, cwd=Path("/"), environment=account_environment())
