"""JSON to and from named tuples, checked against their annotations.

Manifests and session records come from other machines, so nothing reads them unchecked. Unknown
keys are ignored, which lets a later release add fields. Paths are `bytes`; in JSON, bytes that are
not UTF-8 become lone surrogates.
"""

import functools
import json
import types
from collections.abc import Sequence
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin

T = TypeVar("T")
Json = dict[str, Any]
MAX_DEPTH = 32
_CONTAINERS = (dict, list)
_SCALARS = {str, int, bool, type(None)}


def dumps(value: object) -> bytes:
    return json.dumps(to_json(value), separators=(",", ":"), sort_keys=True).encode()


def loads(shape: type[T], document: bytes) -> T:
    """Raises ValueError if `document` is not JSON of that shape."""
    try:
        return from_json(shape, json.loads(document))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def to_json(value: object) -> Any:
    if type(value) in _SCALARS:
        return value
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {to_json(key): to_json(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [to_json(item) for item in value]
    return value


def from_json(shape: type[T], value: object) -> T:
    """Raises ValueError if `value` does not have that shape."""
    return cast(T, _convert(shape, value, "it", 0))


def _convert(shape: Any, value: Any, name: str, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise ValueError("it is nested too deeply")
    if type(value) is shape or (shape is float and type(value) is int):
        return value
    depth += 1
    if shape is Any:
        if isinstance(value, _CONTAINERS):
            for item in value.values() if isinstance(value, dict) else value:
                _convert(Any, item, name, depth)  # only for its depth
        return value
    origin, arguments = _parts(shape)
    if origin in (types.UnionType, Union):  # only ever `X | None`
        return None if value is None else _convert(arguments[0], value, name, depth)
    if origin is Literal and value in arguments:
        return value
    if origin in (list, tuple, Sequence) and isinstance(value, list):
        items = (_convert(arguments[0], item, name, depth) for item in value)
        return list(items) if origin is list else tuple(items)
    if origin is dict and isinstance(value, dict):
        return {
            _convert(arguments[0], key, name, depth): _convert(arguments[1], item, name, depth)
            for key, item in value.items()
        }
    if hasattr(shape, "_fields") and isinstance(value, dict):
        if missing := set(shape._fields) - set(shape._field_defaults) - set(value):
            raise ValueError(f"'{min(missing)}' is missing")
        return shape._make(
            _convert(kind, value[field], f"'{field}'", depth)
            if field in value
            else shape._field_defaults[field]
            for field, kind in shape.__annotations__.items()
        )
    if shape is bytes and isinstance(value, str):
        return value.encode(errors="surrogateescape")
    raise ValueError(f"{name} has an unexpected value")


@functools.cache
def _parts(shape: Any) -> tuple[Any, tuple[Any, ...]]:
    return get_origin(shape), get_args(shape)
