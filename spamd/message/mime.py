"""Walks a message's MIME structure in bounded time, without copying or decoding attachments."""

import re

from msgspec import Struct

from spamd.message.decoding import decode_body, decode_words, to_text
from spamd.message.fields import first_token, parameters

MAX_DEPTH = 20
MAX_PARTS = 300
MAX_HEADER_BYTES = 512 * 1024  # of all parts together
MAX_TEXT_BYTES = 4 * 1024 * 1024  # likewise
MAX_SEARCH_BYTES = 128 * 1024 * 1024  # each level of nesting searches its bytes again
MAX_FALSE_BOUNDARIES = 5000
_WINDOW = 64 * 1024

_HEADER_BLOCK = re.compile(rb"(?>[!-9;-~]++[ \t]*+:.*+\n?(?>[ \t].*+\n?)*+)*+")
_FIELD = re.compile(r"([^: ]++) *+: *+(.*+)\n?")
_PROLOGUE = re.compile(rb"(?:\xef\xbb\xbf)?(?:>?From (?! *:).{0,1000}\n)?")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_BOUNDARY_END = re.compile(rb"(--)|[ \t]{0,1000}+(?:\r?\n|\r?\Z)")
_UNDECLARED_BOUNDARY = re.compile(rb"(?im)^--(\S{1,200}+)[ \t\r]{0,80}+\ncontent-")
_ESCAPED_FROM = re.compile(rb"(?m)^>++From ")

Fields = list[tuple[str, str]]


class Part(Struct):
    """A leaf of the structure. `data[start:end]` is its body, still encoded."""

    content_type: str
    charset: str
    transfer_encoding: str
    filename: str
    data: bytes
    start: int
    end: int
    shown: bool = True  # False for the alternatives that a mail client passes over


class Structure:
    """A message's own header fields, its leaves in order, and what was odd about it."""

    def __init__(self, raw: bytes) -> None:
        self.oddities: set[str] = set()
        self._parts_left = MAX_PARTS
        self._header_bytes_left = MAX_HEADER_BYTES
        self._text_bytes_left = MAX_TEXT_BYTES
        self._search_bytes_left = MAX_SEARCH_BYTES
        self._false_boundaries_left = MAX_FALSE_BOUNDARIES
        if raw.find(b"\n", 0, MAX_HEADER_BYTES) < 0:  # lines end in a bare CR
            raw = raw[:MAX_TEXT_BYTES].replace(b"\r", b"\n")
        start = _PROLOGUE.match(raw).end()  # type: ignore[union-attr]
        self.fields, body = self._read_header(raw, start, len(raw))
        self.parts = self._walk(self.fields, raw, body, len(raw), 0, "text/plain")

    def text_of(self, part: Part) -> str:
        return to_text(self._decode(part), first_token(part.charset))

    def _decode(self, part: Part) -> bytes:
        end = min(part.end, part.start + self._text_bytes_left)
        if end < part.end:
            self.oddities.add("LIMIT_TEXT")
        self._text_bytes_left -= end - part.start
        data = part.data[part.start : end]
        if b">From" in data:  # an mbox adds these, and mboxo cannot say how many
            data = _ESCAPED_FROM.sub(b"From ", data)
        return decode_body(data, part.transfer_encoding)

    def _read_header(self, data: bytes, start: int, end: int) -> tuple[Fields, int]:
        """The fields, and where the body starts: as in Postfix, at the first line that is no field."""
        limit = min(end, start + self._header_bytes_left)
        stop = body = _HEADER_BLOCK.match(data, start, limit).end()  # type: ignore[union-attr]
        self._header_bytes_left -= stop - start
        if stop == limit < end:
            self.oddities.add("LIMIT_HEADERS")
            blank = _BLANK_LINE.search(data, max(start, stop - 2), min(end, stop + MAX_TEXT_BYTES))
            body = blank.end() if blank else stop
        elif data.startswith((b"\n", b"\r\n"), stop, end):
            body = data.index(b"\n", stop) + 1
        block = data[start:stop].decode(errors="replace").replace("\r", "")
        unfolded = block.replace("\t", " ").replace("\n ", " ")
        return [(name.lower(), value.rstrip()) for name, value in _FIELD.findall(unfolded)], body

    def _walk(
        self, fields: Fields, data: bytes, start: int, end: int, depth: int, default: str
    ) -> list[Part]:
        first = dict(reversed(fields))
        declared = first.get("content-type", "")
        content_type = first_token(declared)[:100]
        options = parameters(declared) if "=" in declared else {}
        if "/" not in content_type:
            content_type = default
        if content_type.startswith("multipart/"):
            if depth >= MAX_DEPTH:
                self.oddities.add("LIMIT_DEPTH")
            elif spans := self._split(data, start, end, options.get("boundary", "")):
                return self._walk_children(content_type, data, spans, depth + 1)
            content_type = "text/plain"
        disposition = first.get("content-disposition")
        filename = (disposition and parameters(disposition).get("filename")) or options.get("name", "")
        encoding = first_token(first.get("content-transfer-encoding", ""))
        part = Part(
            content_type, options.get("charset", ""), encoding, decode_words(filename), data, start, end
        )
        if content_type not in ("message/rfc822", "message/global"):
            return [part]
        if depth >= MAX_DEPTH:
            self.oddities.add("LIMIT_DEPTH")
            part.content_type = "text/plain"
            return [part]
        if encoding in ("base64", "quoted-printable"):
            data = self._decode(part)
            start, end = 0, len(data)
        start = _PROLOGUE.match(data, start, end).end()  # type: ignore[union-attr]
        return [part, *self._walk_entity(data, start, end, depth + 1, "text/plain")]

    def _walk_entity(self, data: bytes, start: int, end: int, depth: int, default: str) -> list[Part]:
        fields, body = self._read_header(data, start, end)
        return self._walk(fields, data, body, end, depth, default)

    def _walk_children(self, kind: str, data: bytes, spans: list[tuple[int, int]], depth: int) -> list[Part]:
        default = "message/rfc822" if kind == "multipart/digest" else "text/plain"
        children = [self._walk_entity(data, start, end, depth, default) for start, end in spans]
        if kind == "multipart/alternative":
            chosen = max(reversed(children), key=_appeal)
            for part in (part for child in children if child is not chosen for part in child):
                part.shown = False
        return [part for child in children for part in child]

    def _split(self, data: bytes, start: int, end: int, boundary: str) -> list[tuple[int, int]]:
        spans = self._split_at(data, start, end, boundary.encode()) if boundary else []
        if spans:
            return spans
        self.oddities.add("BROKEN_MIME")
        guess = _UNDECLARED_BOUNDARY.search(data, start, min(end, start + 4096))
        return self._split_at(data, start, end, guess[1]) if guess else []

    def _split_at(self, data: bytes, start: int, end: int, boundary: bytes) -> list[tuple[int, int]]:
        """RFC 2046 section 5.1.1. The last part of an unclosed multipart runs to the end."""
        delimiter = b"\n--" + boundary
        spans: list[tuple[int, int]] = []
        opened = None
        position = max(start - 1, 0)  # the line end before the body may start the first delimiter
        while (found := self._find(data, delimiter, position, end)) >= 0:
            position = found + len(delimiter)
            ending = _BOUNDARY_END.match(data, position, end)
            if not ending:
                self._false_boundaries_left -= 1
                continue
            if opened is not None:
                spans.append((opened, max(opened, found - (data[found - 1] == 13))))
            if ending[1]:
                return spans
            opened = ending.end()
            self._parts_left -= 1
        return spans if opened is None else [*spans, (opened, end)]

    def _find(self, data: bytes, delimiter: bytes, start: int, end: int) -> int:
        if min(self._parts_left, self._false_boundaries_left, self._search_bytes_left) <= 0:
            self.oddities.add("LIMIT_PARTS")
            return -1
        found = _find_delimiter(data, delimiter, start, end)
        self._search_bytes_left -= (end if found < 0 else found) - start
        return found


def _find_delimiter(data: bytes, delimiter: bytes, start: int, end: int) -> int:
    """As `find`. Base64 has no dash, and a search for one byte crosses an attachment ten times as fast."""
    while (found := data.find(delimiter, start, min(end, start + _WINDOW + len(delimiter)))) < 0:
        start = data.find(b"-", start + _WINDOW, end) - 1
        if start < 0:
            break
    return found


def _appeal(alternative: list[Part]) -> tuple[bool, bool]:
    types = {part.content_type for part in alternative if part.shown}
    return "text/html" in types, "text/plain" in types
