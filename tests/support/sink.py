"""An SMTP or LMTP server on loopback that keeps what it is given. It shares no code with the filter."""

import contextlib
import email
import socket
import socketserver
import threading
from dataclasses import dataclass

from tests.support.waiting import free_port, wait_for

EXTENSIONS = (
    "PIPELINING",
    "8BITMIME",
    "SMTPUTF8",
    "DSN",
    "SIZE",
    "XFORWARD NAME ADDR PROTO HELO SOURCE PORT IDENT",
)


@dataclass
class Delivery:
    sender: str
    recipients: list[str]
    raw: bytes  # with CRLF line ends, as sent
    commands: list[str]  # this transaction's XFORWARD, MAIL and accepted RCPT lines
    tls: bool

    def header(self, name):
        """The first value, unfolded, or None."""
        return next(iter(self.headers(name)), None)

    def headers(self, name):
        return [
            " ".join(str(value).split()) for value in email.message_from_bytes(self.raw).get_all(name, [])
        ]

    @property
    def body(self):
        return self.raw.partition(b"\r\n\r\n")[2]


class Sink:
    """`with Sink() as sink:`, then `sink.address`, `sink.wait(count)` and `sink.deliveries`.

    Set `sink.refuse = lambda step, address: reply or None` to misbehave. The steps are "MAIL", "RCPT" and
    "DATA" (after the dot, asked for each recipient). The reply "" hangs up without a word.
    """

    def __init__(self, lmtp=False, extensions=EXTENSIONS, tls=None):
        self.lmtp, self.extensions, self.tls = lmtp, extensions, tls
        self.port = free_port()
        self.address = f"inet:127.0.0.1:{self.port}"
        self.deliveries = []
        self.connections = 0
        self.refuse = lambda step, address: None
        self.open_sockets = set()
        self._server = None

    def start(self):
        self._server = _Server(("127.0.0.1", self.port), _Conversation)
        self._server.sink = self
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        """Also drops the open connections. `start` brings it back on the same port."""
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None
        for connection in list(self.open_sockets):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def wait(self, count=1):
        """Takes the deliveries out, once there are at least `count`."""
        wait_for(lambda: len(self.deliveries) >= count, f"{count} deliveries")
        return [self.deliveries.pop(0) for _ in range(len(self.deliveries))]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 512


class _Conversation(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        self.sink = self.server.sink
        self.sink.connections += 1
        self.secure = False
        self.reset()
        self.sink.open_sockets.add(self.connection)
        with contextlib.suppress(OSError):
            self.say("220 sink.example ready")
            while line := self.rfile.readline():
                self.obey(line.decode(errors="surrogateescape").removesuffix("\r\n"))
        self.sink.open_sockets.discard(self.connection)

    def reset(self):
        self.sender, self.recipients, self.commands = None, [], []

    def say(self, reply):
        if not reply:
            raise ConnectionAbortedError
        self.connection.sendall(reply.encode() + b"\r\n")

    def obey(self, line):
        verb = line.partition(" ")[0].upper()
        address = line.partition("<")[2].rpartition(">")[0].partition("> ")[0]
        if verb == ("LHLO" if self.sink.lmtp else "EHLO"):
            offered = [*self.sink.extensions, *(["STARTTLS"] if self.sink.tls and not self.secure else [])]
            self.say("".join(f"250-{name}\r\n" for name in ["sink.example", *offered]) + "250 HELP")
        elif verb == "STARTTLS" and self.sink.tls:
            self.say("220 2.0.0 Go ahead")
            self.connection = self.sink.tls.wrap_socket(self.connection, server_side=True)
            self.sink.open_sockets.add(self.connection)
            self.rfile, self.secure = self.connection.makefile("rb"), True
        elif verb == "XFORWARD":
            self.commands.append(line)
            self.say("250 2.0.0 Ok")
        elif (verb == "MAIL" and self.sender is None) or (verb == "RCPT" and self.sender is not None):
            self.take_address(verb, address, line)
        elif verb == "DATA" and self.recipients:
            self.take_message()
        elif verb in ("RSET", "NOOP", "QUIT"):
            self.reset()
            self.say("221 2.0.0 Bye" if verb == "QUIT" else "250 2.0.0 Ok")
        else:
            self.say("503 5.5.1 Not now")

    def take_address(self, verb, address, line):
        if (refusal := self.sink.refuse(verb, address)) is not None:
            return self.say(refusal)
        self.commands.append(line)
        if verb == "MAIL":
            self.sender = address
        else:
            self.recipients.append(address)
        return self.say("250 2.1.0 Ok")

    def take_message(self):
        self.say("354 Go on")
        lines = []
        # Like a careless server, this takes a dot and a bare LF for the end, so that smuggling would show.
        while (line := self.rfile.readline()) not in (b".\r\n", b".\n"):
            if not line:
                raise ConnectionAbortedError
            lines.append(line.removeprefix(b"."))
        refusals = [self.sink.refuse("DATA", recipient) for recipient in self.recipients]
        if not self.sink.lmtp:
            refusals = [next((refusal for refusal in refusals if refusal is not None), None)] * len(refusals)
        if taken := [to for to, refusal in zip(self.recipients, refusals, strict=True) if refusal is None]:
            self.sink.deliveries.append(
                Delivery(self.sender, taken, b"".join(lines), self.commands, self.secure)
            )
        self.reset()
        for refusal in refusals if self.sink.lmtp else refusals[:1]:
            self.say("250 2.0.0 Ok: in the sink" if refusal is None else refusal)
