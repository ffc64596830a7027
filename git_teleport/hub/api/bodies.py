"""Reading requests within limits, and writing replies.

Bodies are the named tuples that the client uses, checked by `shapes`. They are read only after
the token has been accepted, and an error about one never quotes a value, which may be a secret.
"""

import asyncio
import json
import math
import re
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request, Response
from starlette.requests import ClientDisconnect
from starlette.types import Message

from git_teleport import shapes
from git_teleport.errors import Failure
from git_teleport.hub.rejections import bad_request
from git_teleport.stores.hub import wire
from git_teleport.units import format_size

T = TypeVar("T")
MOST_VALUES = 200_000  # each costs a hundred times the memory of its JSON
_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.S)
SILENCE = 30  # seconds after which a client in the middle of a body is taken to be gone


def limited(request: Request, limit: int, refusal: Failure) -> Request:
    """The same request, whose body raises `refusal` as soon as it is known to pass `limit`."""
    if int(request.headers.get("Content-Length", 0)) > limit:
        raise refusal
    received = 0

    async def receive() -> Message:
        nonlocal received
        try:
            async with asyncio.timeout(SILENCE):
                message = await request.receive()
        except TimeoutError:
            raise ClientDisconnect from None
        received += len(message.get("body", b""))
        if received > limit:
            raise refusal
        return message

    return Request(request.scope, receive)


async def _document(request: Request) -> bytes:
    message = f"a request's body may be at most {format_size(wire.MAX_BODY_SIZE)}"
    refusal = Failure("too_large", message, hint="put large content in a file")
    return await limited(request, wire.MAX_BODY_SIZE, refusal).body()


Document = Annotated[bytes, Depends(_document)]  # name it after the caller, so it is read later


def parsed(shape: type[T], document: bytes) -> T:
    try:
        text = document.decode("utf-8-sig")
        if _count_values(text) > MOST_VALUES < _count_values(_STRING.sub("", text)):
            message = f"a request's body may hold at most {MOST_VALUES} values"
            raise Failure("too_large", message, hint="put large content in a file")
        value = json.loads(text, parse_constant=_finite, parse_float=_finite)
        return shapes.from_json(shape, value)
    except RecursionError:
        raise bad_request("it is nested too deeply") from None
    except UnicodeError:
        raise bad_request("it is not UTF-8") from None
    except ValueError as error:
        raise bad_request(error) from None


def reply(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    document = json.dumps(shapes.to_json(value), separators=(",", ":"))
    return Response(document, status, headers, "application/json")


def _count_values(text: str) -> int:
    """Roughly, and too many if strings hold punctuation."""
    return sum(map(text.count, ",[{"))


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("JSON has no infinite or undefined numbers")
    return number
