"""A message between DATA and the final dot, a large piece at a time. RFC 5321 section 4.5.2.

Only CRLF, dot, CRLF ends a message that we read, and nothing but its true end looks like one when we send it.
"""

import re
from collections.abc import Iterator

END = b"\r\n.\r\n"
PIECE = 256 * 1024

# The beginnings of END and of a stuffed dot, longest first: what a piece must not be cut inside.
_UNDECIDED = (b"\r\n.\r", b"\r\n.", b"\r\n", b"\n.", b"\r", b"\n")
_BARE_LF = re.compile(rb"\n(?<!\r\n)(?:\.(?=\.))?")
_DOT_BETWEEN_CRS = re.compile(rb"\r\.(?=\r)")


class DataDecoder:
    """Bare LF becomes CRLF here, so that the filter reads the very lines that the next hop will."""

    def __init__(self) -> None:
        self._undecided = b"\r\n"  # the end of the DATA command, which may also begin END
        self._skip = 2

    def feed(self, data: bytes) -> tuple[bytes, bytes | None]:
        """The next bytes of the message, and what followed its end, or None if that is yet to come."""
        data = self._undecided + data
        rest = None
        dot = data.find(b"\r\n.")
        if dot >= 0 and (end := data.find(END, dot)) >= 0:
            data, rest, stuffed = data[: end + 2], data[end + len(END) :], dot < end
        else:
            self._undecided = next((start for start in _UNDECIDED if data.endswith(start)), b"")
            data, stuffed = data[: len(data) - len(self._undecided)], dot >= 0
        if stuffed:
            data = data.replace(b"\r\n.", b"\r\n")
        data = _BARE_LF.sub(b"\r\n", data)
        if data and self._skip:
            data, self._skip = data[self._skip :], 0
        return data, rest


def with_crlf(raw: bytes) -> bytes:
    """Stored mail as whole lines that end in CRLF."""
    raw = raw.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    return raw if raw.endswith(b"\r\n") else raw + b"\r\n"


def encode_data(header: bytes, body: memoryview) -> Iterator[bytes]:
    """Pieces to send, of which the last has the final dot. Both parts are whole lines."""
    parts: list[bytes | memoryview] = [header, body]
    if len(header) + len(body) <= PIECE:
        parts = [b"".join(parts)]
    waiting = b""
    for part in parts:
        for start in range(0, len(part), PIECE):
            if waiting:
                yield waiting
            before = part[start - 1 : start] if start else b"\n"
            after = b"\r" if part[start + PIECE : start + PIECE + 1] == b"\r" else b" "
            piece = b"".join((before, part[start : start + PIECE], after)).replace(b"\n.", b"\n..")
            # A bare CR passes, as signatures cover it, but some servers would take it for a line end.
            waiting = _DOT_BETWEEN_CRS.sub(b"\r..", piece)[1:-1]
    yield waiting + b".\r\n"
