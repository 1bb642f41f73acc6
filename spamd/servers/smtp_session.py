"""One client's SMTP or LMTP conversation.

aiosmtpd gives the command loop, the idle timer and STARTTLS. The transaction's commands are replaced, since
its own rewrite addresses, refuse DSN parameters and long lines, and read DATA a line at a time.
"""

import asyncio
import logging
from contextlib import closing
from typing import TYPE_CHECKING, Any, cast

from aiosmtpd.smtp import SMTP, TLSSetupException

from spamd.records import Envelope, Mail
from spamd.servers.dispatch import Dispatch
from spamd.servers.next_hop import acknowledge_now
from spamd.servers.relay import Relay
from spamd.servers.spool import Spool
from spamd.wire.smtp import (
    XFORWARD_ATTRIBUTES,
    Reply,
    forwarded,
    forwarded_client,
    parse_path,
    parse_xforward,
)
from spamd.wire.smtp_data import PIECE, DataDecoder

if TYPE_CHECKING:
    from spamd.servers.smtp import Listener

MAX_COMMAND = 4096  # Postfix passes on lines of 2048
COMMANDS = ("EHLO", "HELO", "STARTTLS", "XFORWARD", "MAIL", "RCPT", "DATA", "RSET", "NOOP", "VRFY", "QUIT")

OK = Reply(250, "2.0.0 Ok")
LOCAL_ERROR = Reply(451, "4.3.0 Local error in the filter, try again later")
NO_ROOM = Reply(452, "4.3.1 No room for a large message, try again later")

logger = logging.getLogger(__name__)


class SmtpSession(SMTP):
    protocol = "ESMTP"
    extensions: tuple[str, ...] = ("PIPELINING", "8BITMIME", "SMTPUTF8", "ENHANCEDSTATUSCODES", "DSN")
    methods = tuple(f"smtp_{command}" for command in COMMANDS)
    line_length_limit = 128 * 1024  # sizes the read buffer; a message's lines may have any length
    command_size_limit = MAX_COMMAND

    def __init__(self, listener: "Listener") -> None:
        self.listener = listener
        self.setup = setup = listener.current_setup()
        self.limits = setup.settings.proxy
        self.relay: Relay | None = None
        self.xforward: dict[str, str] = {}
        self.greeted = False
        self._unsent = b""
        self._idle_since: float | None = None  # None while the client waits for us
        super().__init__(
            _NO_HOOKS,
            enable_SMTPUTF8=True,
            hostname=setup.hostname,
            ident=f"{self.protocol} {setup.pool.route.own_mark}",
            tls_context=setup.tls,
            timeout=self.limits.idle_seconds,
            loop=listener.loop,
        )

    def __dir__(self) -> tuple[str, ...]:
        """aiosmtpd searches this for each connection. In full, that costs as much as a scan."""
        return self.methods

    async def smtp_EHLO(self, hostname: str) -> None:
        if not await self._greet(hostname):
            return
        lines = [self.hostname, f"SIZE {self.setup.max_size}", *self.extensions]
        if self.tls_context and not self._tls_protocol:
            lines.append("STARTTLS")
        await self.answer(Reply(250, "\n".join([*lines, f"XFORWARD {' '.join(XFORWARD_ATTRIBUTES)}"])))

    async def smtp_HELO(self, hostname: str) -> None:
        if await self._greet(hostname):
            await self.answer(Reply(250, self.hostname))

    async def smtp_XFORWARD(self, argument: str | None) -> None:
        if self.relay:
            await self.push("503 5.5.1 A mail transaction is in progress")
        elif attributes := parse_xforward(argument or ""):
            self.xforward |= attributes
            await self.answer(OK)
        else:
            await self.push("501 5.5.4 Syntax: XFORWARD attribute=value ...")

    async def smtp_MAIL(self, arg: str | None) -> None:
        if not self.greeted:
            return await self.push("503 5.5.1 Say hello first")
        if self.relay:
            return await self.push("503 5.5.1 A mail transaction is in progress")
        if not (sender := parse_path("FROM:", arg or "")):
            return await self.push("501 5.1.7 Syntax: MAIL FROM:<address>")
        size = sender.parameter("SIZE") or ""
        if size.isdecimal() and int(size) > self.setup.max_size:
            return await self.answer(self._too_large())
        pool = self.listener.current_setup().pool
        self.relay = Relay(pool, sender, self.xforward, self.listener.report)
        reply = await self.relay.begin()
        if not reply.accepted:
            self._set_post_data_state()
        return await self.answer(reply)

    async def smtp_RCPT(self, arg: str | None) -> None:
        if not self.relay:
            return await self.push("503 5.5.1 Send MAIL first")
        if not (recipient := parse_path("TO:", arg or "")) or not recipient.address:
            return await self.push("501 5.1.3 Syntax: RCPT TO:<address>")
        if len(self.relay.recipients) >= self.limits.max_recipients:
            return await self.push(f"452 4.5.3 At most {self.limits.max_recipients} recipients a message")
        return await self.answer(await self.relay.add(recipient))

    async def smtp_DATA(self, arg: str) -> None:
        if not (relay := self.relay) or not relay.recipients:
            return await self.push("503 5.5.1 No valid recipients")
        if arg:
            return await self.push("501 5.5.4 Syntax: DATA")
        await self.push("354 End data with <CR><LF>.<CR><LF>")
        with closing(Spool(self.setup.settings.state)) as spool:
            await self._read_message(spool)
            self._idle_since = None
            replies = await self._judge(relay, spool)
        self._set_post_data_state()
        return await self._send(b"".join(map(bytes, replies)))

    async def smtp_VRFY(self, arg: str) -> None:
        await self.push("252 2.5.2 Send some mail and see")

    async def dispatch(self, dispatch: Dispatch) -> list[Reply]:
        return [await dispatch.by_smtp()]

    def replies_owed(self, relay: Relay) -> int:
        return 1

    async def answer(self, reply: Reply) -> None:
        """RFC 2920 section 3.2: the replies to a pipelined envelope may go out together."""
        if b"\n" in self._unread and len(self._unsent) < MAX_COMMAND:
            self._unsent += bytes(reply)
        else:
            await self._send(bytes(reply))

    async def push(self, status: str | bytes) -> None:
        await self._send((status.encode(errors="replace") if isinstance(status, str) else status) + b"\r\n")

    async def handle_exception(self, error: Exception) -> str:
        """aiosmtpd's own answer is a 500, for which Postfix would bounce the mail."""
        if isinstance(error, TLSSetupException):
            logger.warning("STARTTLS with an %s client failed", self.protocol, exc_info=error.__cause__)
        elif not isinstance(error, ConnectionError):
            logger.error("an %s conversation failed", self.protocol, exc_info=error)
            self.hang_up(Reply(421, LOCAL_ERROR.text))
        return str(LOCAL_ERROR)

    def hang_up(self, reply: Reply) -> None:
        if not (transport := cast(asyncio.Transport | None, self.transport)) or transport.is_closing():
            return
        if transport.get_write_buffer_size():  # a client that does not read would keep it open
            transport.abort()
        else:
            transport.write(self._unsent + bytes(reply))
            transport.close()

    @property
    def _unread(self) -> bytearray:
        """A stream has no public way to peek or to put back. aiosmtpd's STARTTLS reaches in here too."""
        return self._reader._buffer  # type: ignore[attr-defined,no-any-return]

    async def _send(self, data: bytes) -> None:
        if self._writer.is_closing():
            raise ConnectionResetError
        data, self._unsent = self._unsent + data, b""
        self._writer.write(data)
        self._idle_since = self.loop.time()
        await self._writer.drain()

    async def _handle_client(self) -> None:
        try:
            if refusal := self.listener.admit(self):
                self.hang_up(refusal)
            else:
                await super()._handle_client()
        except OSError:
            self._writer.close()
        finally:
            self._set_post_data_state()
            self.listener.sessions.discard(self)

    def _create_session(self) -> Any:
        self.greeted = False  # RFC 3207 section 4.2: after STARTTLS, the client says hello again
        return super()._create_session()

    def _set_post_data_state(self) -> None:
        """Also runs for RSET, EHLO and STARTTLS. XFORWARD's attributes last for one transaction."""
        if self.relay:
            self.relay.close()
        self.relay, self.xforward = None, {}

    def _reset_timeout(self, duration: float | None = None) -> None:
        """One timer for the connection costs less than a new one for each command."""
        self._idle_since = self.loop.time()
        if not self._timeout_handle:
            self._timeout_cb()

    def _timeout_cb(self) -> None:
        idle = 0.0 if self._idle_since is None else self.loop.time() - self._idle_since
        if (left := self.limits.idle_seconds - idle) > 0:
            self._timeout_handle = self.loop.call_later(max(left, 0.1), self._timeout_cb)
        else:
            self.hang_up(Reply(421, f"4.4.2 Idle for more than {self.limits.idle_seconds:g} seconds"))

    async def _greet(self, hostname: str | None) -> bool:
        self._set_post_data_state()
        self.greeted = bool(hostname)
        if not hostname:
            await self.push("501 5.5.4 Say hello with a host name")
        return self.greeted

    def _too_large(self) -> Reply:
        return Reply(552, f"5.3.4 The message is over the limit of {self.limits.max_size_mb} MB")

    async def _read_message(self, spool: Spool) -> None:
        decoder = DataDecoder()
        while data := await self._reader.read(PIECE):
            piece, rest = decoder.feed(data)
            spool.add(piece)
            if rest is not None:
                self._unread[:0] = rest  # pipelined commands
                return
            self._reset_timeout()
            if self._unread:
                await asyncio.sleep(0)  # the other clients' turn
            else:
                acknowledge_now(self._writer.transport)
        raise ConnectionResetError

    async def _judge(self, relay: Relay, spool: Spool) -> list[Reply]:
        services = self.listener.services
        envelope = Envelope(
            recipients=tuple([recipient.address for recipient in relay.recipients]),
            sender=relay.sender.address,
            client=forwarded_client(relay.xforward),
            outgoing=self.listener.outgoing,
            queue_id=forwarded(relay.xforward, "IDENT"),
        )
        try:
            if spool.size > self.setup.max_size:
                refusal = self._too_large()
            elif not spool.whole:
                refusal = NO_ROOM
            else:
                return await spool.use(
                    services.memory, lambda raw: self.dispatch(Dispatch(services, relay, Mail(envelope, raw)))
                )
        except Exception as error:
            logger.error("a message could not be handled", exc_info=error)
            refusal = LOCAL_ERROR
        result = "rejected" if refusal.permanent else "deferred"
        services.log_result(envelope, None, self.listener.via, result, spool.size)
        return [refusal] * self.replies_owed(relay)


class _NoHooks:
    def __dir__(self) -> tuple[str, ...]:
        return ()


_NO_HOOKS = _NoHooks()
