"""Lean clients, one connection a message, so that every filter meets the same caller."""

import re
import smtplib
import socket
import struct

from benchmarks.common import split
from spamd.evaluation.corpus import USER
from tests.support.milter_client import LEADING_SPACE, STEPS, packet
from tests.support.postfix import transact

_FIELD = re.compile(rb"(?m)^([!-9;-~]+)[ \t]*:(.*(?:\n[ \t].*)*)")
_CHUNK = 65535


def _reply(replies):
    reply = replies.read(struct.unpack("!I", replies.read(4))[0])
    return reply[:1], reply[1:]


def _events(raw, recipients, leading_space):
    header, rest = split(raw.replace(b"\r\n", b"\n"))
    body = rest[1:].replace(b"\n", b"\r\n")
    yield b"C", b"client.example.net\0" + b"4\x30\x39192.0.2.1\0"
    yield b"H", b"client.example.net\0"
    yield b"M", b"<sender@example.net>\0"
    yield from ((b"R", b"<%b>\0" % recipient.encode()) for recipient in recipients)
    yield b"D", b"Ti\0" + b"4BF2A1C0DE\0"
    yield b"T", b""
    for name, value in _FIELD.findall(header.replace(b"\0", b"")):
        yield b"L", b"%b\0%b\0" % (name, (value if leading_space else value.removeprefix(b" "))[:60_000])
    yield b"N", b""
    yield from ((b"B", body[start : start + _CHUNK]) for start in range(0, len(body), _CHUNK))


def milter(port, raw, recipients=(USER,)):
    """Talks as Postfix does, and returns the answers to the end of the message, joined."""
    with (
        socket.create_connection(("127.0.0.1", port)) as connection,
        connection.makefile("rwb", 1 << 17) as io,
    ):
        io.write(packet(b"O", struct.pack("!III", 6, 0x1FF, 0x1FFFFF)))
        io.flush()
        (flags,) = struct.unpack_from("!I", _reply(io)[1], 8)
        for command, data in _events(raw, recipients, flags & LEADING_SPACE):
            unwanted, unanswered = STEPS.get(command, (0, 0))
            if not flags & unwanted:
                io.write(packet(command, data))
                if command != b"D" and not flags & unanswered:
                    io.flush()
                    if (answer := _reply(io))[0] not in b"cs":
                        raise RuntimeError(f"the milter stopped early: {answer}")
        io.write(packet(b"E"))
        io.flush()
        answers = [_reply(io)]
        while answers[-1][0] not in b"acdrty":
            answers.append(_reply(io))
        io.write(packet(b"A") + packet(b"Q"))
    joined = b"".join(command + data for command, data in answers)
    if answers[-1][0] == b"t" or b"X-Spam-Unscanned" in joined:
        raise RuntimeError(f"the message was not scanned: {joined[:200]}")
    return joined


def smtp(port, raw, protocol=smtplib.SMTP):
    with protocol("127.0.0.1", port, local_hostname="mx.example.org") as connection:
        connection.ehlo()
        if (reply := transact(connection, raw, [USER]))[0] != 250:
            raise RuntimeError(f"the message was refused: {reply}")


def lmtp(port, raw):
    smtp(port, raw, smtplib.LMTP)
