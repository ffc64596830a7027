"""Being told by the system when a file changes."""

import contextlib
import ctypes
import errno
import os
import select
import struct
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Set
from pathlib import Path

# Is given what changed, and whether that is a folder. None means that anything may have.
Listener = Callable[[bytes | None, bool], None]

_BATCH = 0.05  # seconds, in which the events of a file that is being written become one


class FileEvents(ABC):
    """Safe to share between threads. Listeners are called on another, and must be quick."""

    @abstractmethod
    def watch(self, listener: Listener, folders: Set[bytes]) -> bool:
        """The entries of just these from now on. False if that cannot be done, so poll."""

    @abstractmethod
    def close(self) -> None: ...


def open_file_events() -> FileEvents:
    return Inotify() if sys.platform == "linux" else RecursiveEvents()


class Inotify(FileEvents):
    """Each folder costs one of the user's few watches.

    Libraries spend one on every ignored folder too, or else cannot add one to those they have.
    """

    _CHANGES = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200 | 0x400 | 0x800  # see inotify(7)
    _OVERFLOW, _ONLY_FOLDERS, _NOT_UNLINKED, _IS_FOLDER = 0x4000, 1 << 24, 1 << 26, 1 << 30
    _HEADER = struct.Struct("iIII")

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._descriptor: int = self._libc.inotify_init1(os.O_CLOEXEC)
        self._lock = threading.Lock()
        self._folders: dict[Listener, dict[int, bytes]] = {}
        self._closed = threading.Event()
        self.allowance = 4096  # half of the user's, so that an editor still gets some
        with contextlib.suppress(OSError, ValueError):
            self.allowance = int(Path("/proc/sys/fs/inotify/max_user_watches").read_text()) // 2
        if self._descriptor >= 0:
            self._alarm = os.eventfd(0, os.EFD_CLOEXEC)
            self._thread = threading.Thread(target=self._listen, daemon=True)
            self._thread.start()

    def watch(self, listener: Listener, folders: Set[bytes]) -> bool:
        with self._lock:
            if self._descriptor < 0 or self._closed.is_set():
                return False
            before, now = self._folders.pop(listener, {}), {}
            fits = len(folders) + sum(map(len, self._folders.values())) <= self.allowance
            mask = self._CHANGES | self._ONLY_FOLDERS | self._NOT_UNLINKED
            for folder in folders if fits else ():
                if (number := self._libc.inotify_add_watch(self._descriptor, folder, mask)) >= 0:
                    now[number] = folder
                elif ctypes.get_errno() not in (errno.ENOENT, errno.ENOTDIR, errno.EACCES):
                    fits = False
                    break
            if fits and now:
                self._folders[listener] = now
            for number in {*before, *now}:
                if not any(number in each for each in self._folders.values()):
                    self._libc.inotify_rm_watch(self._descriptor, number)
            return fits

    def close(self) -> None:
        with self._lock:
            self._closed.set()
        if self._descriptor >= 0:
            os.eventfd_write(self._alarm, 1)
            self._thread.join()
            os.close(self._alarm)
            os.close(self._descriptor)

    def _listen(self) -> None:
        waiting = select.poll()
        for descriptor in (self._descriptor, self._alarm):
            waiting.register(descriptor, select.POLLIN)
        while not self._closed.wait(_BATCH) and waiting.poll() and not self._closed.is_set():
            events = set(self._parsed(os.read(self._descriptor, 1 << 18)))
            with self._lock:
                listeners = list(self._folders.items())
            for number, mask, name in events:
                for listener, folders in listeners:
                    if mask & self._OVERFLOW or (number in folders and not name):
                        listener(None, True)
                    elif number in folders:
                        listener(folders[number] + b"/" + name, bool(mask & self._IS_FOLDER))

    def _parsed(self, events: bytes) -> Iterator[tuple[int, int, bytes]]:
        offset = 0
        while offset < len(events):
            number, mask, _, length = self._HEADER.unpack_from(events, offset)
            offset += self._HEADER.size + length
            yield number, mask, events[offset - length : offset].rstrip(b"\0")


class RecursiveEvents(FileEvents):
    """For macOS, where a whole tree costs no more to watch than a folder."""

    def __init__(self) -> None:
        self._folders: dict[Listener, Set[bytes]] = {}
        self._streams: dict[Listener, tuple[set[bytes], threading.Event, threading.Thread]] = {}
        self._failed: set[Listener] = set()

    def watch(self, listener: Listener, folders: Set[bytes]) -> bool:
        roots = {f for f in folders if os.path.dirname(f) not in folders and os.path.isdir(f)}
        self._folders[listener] = folders
        if listener in self._streams and self._streams[listener][0] != roots:
            self._stop(listener)
        if not roots:
            del self._folders[listener]
        elif listener not in self._streams:
            stop = threading.Event()
            thread = threading.Thread(target=self._listen, args=(listener, roots, stop))
            self._streams[listener], thread.daemon = (roots, stop, thread), True
            thread.start()
        return listener not in self._failed

    def close(self) -> None:
        for listener in list(self._streams):
            self._stop(listener)

    def _stop(self, listener: Listener) -> None:
        _, stop, thread = self._streams.pop(listener)
        stop.set()
        thread.join()

    def _listen(self, listener: Listener, roots: set[bytes], stop: threading.Event) -> None:
        try:
            import watchfiles

            batches = watchfiles.watch(
                *map(os.fsdecode, roots),
                watch_filter=None,
                debounce=250,
                step=250,
                stop_event=stop,
                yield_on_timeout=True,
                ignore_permission_denied=True,
            )
            for number, changes in enumerate(batches):
                if not number:  # only now is it known to have begun
                    listener(None, True)
                folders = self._folders.get(listener, ())
                for path in (os.fsencode(path) for _, path in changes):
                    if path in folders or os.path.dirname(path) in folders:
                        listener(path, path in folders or os.path.isdir(path))
        except (ImportError, OSError, RuntimeError):
            self._failed.add(listener)
            listener(None, True)
