"""Reading an upload's form as it streams in.

Starlette's reader takes a part without a filename for text, and Files API clients send bytes so.
"""

from collections.abc import AsyncIterator
from typing import IO

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from git_teleport.hub.rejections import bad_request
from git_teleport.units import KIB

MOST_BESIDES_FILE = 16 * KIB


class UploadForm:
    """The part named "file" goes to `content`, and the others to `fields`."""

    def __init__(self, content: IO[bytes]) -> None:
        self.content = content
        self.filename: str | None = None
        self.mime_type = ""
        self.fields: dict[bytes, bytes] = {}
        self._headers: dict[bytes, bytes] = {}
        self._header = self._value = self._name = b""
        self._room = MOST_BESIDES_FILE
        self._is_whole = False

    async def read(self, content_type: str, body: AsyncIterator[bytes]) -> None:
        boundary = parse_options_header(content_type)[1].get(b"boundary")
        if not boundary:
            raise bad_request("it is not a multipart form")
        try:
            parser = MultipartParser(
                boundary,
                {
                    "on_header_field": self._add_to_header,
                    "on_header_value": self._add_to_value,
                    "on_header_end": self._end_header,
                    "on_headers_finished": self._begin_part,
                    "on_part_data": self._add_to_part,
                    "on_end": self._end,
                },
            )
            async for chunk in body:
                parser.write(chunk)
        except FormParserError:
            raise bad_request("it is not a multipart form") from None
        if not self._is_whole or self.filename is None:
            raise bad_request("its form is cut short, or has no part named 'file'")

    def _add_to_header(self, data: bytes, start: int, end: int) -> None:
        self._header += self._counted(data[start:end])

    def _add_to_value(self, data: bytes, start: int, end: int) -> None:
        self._value += self._counted(data[start:end])

    def _end_header(self) -> None:
        self._headers[self._header.lower()] = self._value
        self._header = self._value = b""

    def _begin_part(self) -> None:
        headers, self._headers = self._headers, {}
        options = parse_options_header(headers.get(b"content-disposition"))[1]
        self._name = options.get(b"name", b"")
        if not self._name or (self._name == b"file" and self.filename is not None):
            raise bad_request("its form has a part with no name, or two files")
        if self._name == b"file":
            self.filename = options.get(b"filename", b"").decode(errors="replace")
            self.mime_type = headers.get(b"content-type", b"").decode(errors="replace")

    def _add_to_part(self, data: bytes, start: int, end: int) -> None:
        if self._name == b"file":
            self.content.write(data[start:end])
        else:
            earlier = self.fields.get(self._name, b"")
            self.fields[self._name] = earlier + self._counted(data[start:end])

    def _end(self) -> None:
        self._is_whole = True

    def _counted(self, data: bytes) -> bytes:
        self._room -= len(data)
        if self._room < 0:
            raise bad_request("its form has too much besides the file")
        return data
