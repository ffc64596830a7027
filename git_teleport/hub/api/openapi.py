"""Describing the named tuples of `wire` in the OpenAPI document."""

import types
from typing import Any, Literal, Union, get_args, get_origin

from git_teleport.shapes import Json
from git_teleport.stores.hub import wire

_PRIMITIVES = {str: "string", bytes: "string", int: "integer", float: "number", bool: "boolean"}


def schema_of(shape: Any) -> Json:
    origin, arguments = get_origin(shape), get_args(shape)
    if origin in (types.UnionType, Union):
        return {"anyOf": [schema_of(arguments[0]), {"type": "null"}]}
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin in (list, tuple):
        return {"type": "array", "items": schema_of(arguments[0])}
    if origin is dict:
        return {"type": "object", "additionalProperties": schema_of(arguments[1]) or True}
    if hasattr(shape, "_fields"):
        return {
            "title": shape.__name__,
            "type": "object",
            "properties": {name: schema_of(kind) for name, kind in shape.__annotations__.items()},
            "required": [name for name in shape._fields if name not in shape._field_defaults],
        }
    return {} if shape is Any else {"type": _PRIMITIVES[shape]}


def content(shape: Any, media_type: str = "application/json") -> Json:
    """`shape` may be a schema already."""
    return {media_type: {"schema": shape if isinstance(shape, dict) else schema_of(shape)}}


def documented(answer: Json, body: Json | None = None) -> Json:
    """A route's options, given the `content` of its answer and of its request."""
    options: Json = {
        "responses": {
            200: {"description": "Done", "content": answer},
            "default": {"description": "Refused or failed", "content": content(wire.ErrorReply)},
        }
    }
    if body:
        options["openapi_extra"] = {"requestBody": {"required": True, "content": body}}
    return options


def takes(body: Any, *, gives: Any) -> Json:
    return documented(content(gives), content(body))


def gives(answer: Any) -> Json:
    return documented(content(answer))
