"""The MTA's side of the milter protocol, after Postfix's habits. It shares no code with the filter."""

import re
import socket
import struct
from dataclasses import dataclass, field

ALL_ACTIONS, ALL_STEPS = 0x1FF, 0x1FFFFF
LEADING_SPACE = 0x100000
# For each command, the flags that mean "do not send it" and "do not wait for a reply".
STEPS = {
    b"C": (0x1, 0x1000),
    b"H": (0x2, 0x2000),
    b"M": (0x4, 0x4000),
    b"R": (0x8, 0x8000),
    b"T": (0x200, 0x10000),
    b"L": (0x20, 0x80),
    b"N": (0x40, 0x40000),
    b"B": (0x10, 0x80000),
    b"U": (0x100, 0x20000),
}


def packet(command, payload=b""):
    return struct.pack("!I", len(payload) + 1) + command + payload


def strings(*words):
    return b"".join((word if isinstance(word, bytes) else word.encode()) + b"\0" for word in words)


def split_message(raw):
    """[(name, all that follows the colon)], and the body with CRLF line ends."""
    head, _, body = (b"\n" + raw.replace(b"\r\n", b"\n")).partition(b"\n\n")
    fields = [line.partition(b":")[::2] for line in re.split(rb"\n(?![ \t])", head) if line]
    return fields, body.replace(b"\n", b"\r\n")


@dataclass
class Result:
    """What the MTA would make of a message."""

    fields: list
    recipients: list
    status: str = ""  # "continue", "discard", "tempfail", "reject" or an SMTP reply
    packets: list = field(default_factory=list)

    def headers(self, name):
        wanted = name.lower().encode()
        return [" ".join(value.decode().split()) for key, value in self.fields if key.lower() == wanted]

    def header(self, name):
        found = self.headers(name)
        assert len(found) <= 1, found
        return found[0] if found else None


class MilterClient:
    def __init__(self, target, version=6, actions=ALL_ACTIONS, steps=ALL_STEPS):
        """`target` is a port on loopback or the path of a unix socket."""
        self.socket = socket.socket(socket.AF_INET if isinstance(target, int) else socket.AF_UNIX)
        self.socket.settimeout(60)
        self.socket.connect(("127.0.0.1", target) if isinstance(target, int) else str(target))
        self.replies = self.socket.makefile("rb")
        self.write(b"O", struct.pack("!III", version, actions, steps))
        command, answer = self.read()
        self.version, self.actions, self.steps = struct.unpack_from("!III", answer)
        assert command == b"O" and self.version <= version
        assert not self.actions & ~actions and not self.steps & ~steps, "the milter took what was not offered"

    def write(self, command, payload=b""):
        self.socket.sendall(packet(command, payload))

    def read(self):
        length = self.replies.read(4)
        if len(length) < 4:
            raise ConnectionResetError("the milter hung up")
        data = self.replies.read(struct.unpack("!I", length)[0])
        return data[:1], data[1:]

    def step(self, command, payload=b"", **macros):
        if macros := {
            name if len(name) == 1 else f"{{{name}}}": text for name, text in macros.items() if text
        }:
            self.write(b"D", command + strings(*(word for pair in macros.items() for word in pair)))
        skipped, silent = STEPS[command]
        if not self.steps & skipped:
            self.write(command, payload)
            if not self.steps & silent:
                assert self.read() == (b"c", b"")

    def greet(self, address="192.0.2.1", name="mail.example.net", helo="helo.example.net", daemon_name=""):
        family = b"6" if ":" in address else b"4"
        client = strings(name) + family + b"\x04\xd2" + strings(address)
        self.step(b"C", client, j="mx.example.org", daemon_name=daemon_name)
        self.step(b"H", strings(helo))
        return self

    def begin(
        self, raw, recipients=("<user@example.org>",), sender="<sender@example.net>", login="", id="Q1"
    ):
        """All of a message but its end."""
        self.step(b"M", strings(sender), auth_authen=login)
        for recipient in recipients:
            self.step(b"R", strings(recipient))
        self.step(b"T", i=id)
        fields, body = split_message(raw)
        for name, value in fields:
            self.step(b"L", strings(name, value if self.steps & LEADING_SPACE else value.removeprefix(b" ")))
        self.step(b"N")
        for start in range(0, len(body), 65535):
            self.step(b"B", body[start : start + 65535])
        self._result = Result(fields, list(recipients))

    def end(self):
        self.write(b"E")
        result = self._result
        endings = {b"c": "continue", b"d": "discard", b"t": "tempfail", b"r": "reject"}
        while not result.status:
            command, payload = self.read()
            result.packets.append((command, payload))
            if command in endings or command == b"y":
                result.status = endings.get(command) or payload[:-1].decode()
            elif command == b"-":
                assert self.actions & 0x8
                result.recipients.remove(payload[:-1].decode())
            else:
                self._edit(result.fields, command, payload)
        self.write(b"A")
        return result

    def _edit(self, fields, command, payload):
        assert self.actions & {b"h": 0x1, b"i": 0x1, b"m": 0x10}[command]
        index = len(fields) if command == b"h" else struct.unpack_from("!I", payload)[0]
        name, value, _ = payload[0 if command == b"h" else 4 :].split(b"\0")
        new = [(name, value if self.steps & LEADING_SPACE else b" " + value)]
        if command == b"m":
            position = [at for at, (key, _) in enumerate(fields) if key.lower() == name.lower()][index - 1]
            fields[position : position + 1] = new if value else []
        else:
            fields[index:index] = new

    def send(self, raw, *recipients, **envelope):
        self.begin(raw, *recipients, **envelope)
        return self.end()

    def close(self):
        self.replies.close()
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def send(target, raw, *recipients, **envelope):
    """One message on a connection of its own."""
    with MilterClient(target) as client:
        return client.greet().send(raw, *recipients, **envelope)
