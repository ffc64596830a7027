"""Failures that a user can act on."""

from collections.abc import Iterable


class Failure(Exception):
    """Something could not be done. `code` is stable for scripts; `hint` is the next step.

    Messages follow git's: lower case, the problem first, no full stop. They may quote untrusted
    text, which is escaped when it is shown. `details` are listed one to a line under the message.
    """

    def __init__(
        self, code: str, message: str, *, hint: str | None = None, details: Iterable[str] = ()
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.hint = hint
        self.details = list(details)

    @staticmethod
    def of(error: "Failure | OSError") -> "Failure":
        return error if isinstance(error, Failure) else Failure("os_error", str(error))


class Refusal(Failure):
    """It could have been done, but would lose or leak something. Nothing was changed."""


class NotFound(Failure):
    def __init__(self, message: str, *, hint: str | None = None) -> None:
        super().__init__("not_found", message, hint=hint)


class BadSeed(Failure):
    def __init__(self, message: str, *, hint: str = "ask for the work to be sent again") -> None:
        super().__init__("bad_seed", message, hint=hint)
