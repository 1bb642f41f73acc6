"""Everything that needs DNS. Its libraries are slow to import, so it is only loaded with a resolver."""

import asyncio
from collections.abc import Callable

from spamd.checks.authentication import authenticate
from spamd.checks.blocklists import Blocklists
from spamd.checks.resolver import Resolver
from spamd.checks.results import Results
from spamd.checks.trace import Trace
from spamd.config.senders import ascii_domain
from spamd.config.settings import Settings
from spamd.records import Client, Evidence, Mail, Message


class Online:
    def __init__(self, settings: Settings, on_blocked: Callable[[], None]) -> None:
        self._resolver = Resolver(settings.dns)
        self._blocklists = Blocklists(settings.dns.lists, on_blocked)
        self._forwarders = frozenset(map(ascii_domain, settings.authentication.forwarders))

    async def listings(self, message: Message, client: Client | None) -> list[Evidence]:
        return await self._blocklists.check(
            client.address if client else "", message, self._resolver.lookups()
        )

    async def check(
        self,
        mail: Mail,
        message: Message,
        trace: Trace,
        author: str,
        sender: str | None,
        client: Client | None,
    ) -> tuple[Results, list[Evidence]]:
        lookups = self._resolver.lookups()
        return await asyncio.gather(
            authenticate(mail.raw, trace, author, sender, client, self._forwarders, lookups),
            self.listings(message, client),
        )
