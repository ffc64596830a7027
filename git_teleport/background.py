"""Calls that mostly wait for the network, a few at a time."""

import threading
from collections.abc import Callable
from contextvars import copy_context
from typing import Generic, Self, TypeVar

T = TypeVar("T")


class Promised(Generic[T]):
    """The outcome of a call that has been started."""

    _value: T

    def __init__(self) -> None:
        self._error: BaseException | None = None
        self._is_done = threading.Event()

    def result(self) -> T:
        self._is_done.wait()
        if self._error:
            raise self._error
        return self._value


class Background:
    """Unlike an executor's, its threads never hold up the exit after an interrupt."""

    def __init__(self, at_once: int) -> None:
        self._turns, self._is_closed = threading.Semaphore(at_once), False

    def start(self, call: Callable[[], T]) -> Promised[T]:
        promised = Promised[T]()

        def run() -> None:
            try:
                with self._turns:
                    if self._is_closed:
                        raise InterruptedError
                    promised._value = call()
            except BaseException as error:
                promised._error = error
            promised._is_done.set()

        threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
        return promised

    def close(self) -> None:
        """Calls that have not had their turn are dropped."""
        self._is_closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
