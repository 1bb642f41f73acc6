"""Gathers the evidence about a sender: once for a message, and then for each of its users."""

from collections.abc import Callable
from ipaddress import ip_network

from msgspec import Struct
from msgspec.structs import replace

from spamd.checks.correspondents import WRITES, acquaintance
from spamd.checks.entries import Resolve, as_named, configured_entries, stored_entries
from spamd.checks.results import Results, trusted_results
from spamd.checks.trace import read_trace
from spamd.config.senders import ascii_domain
from spamd.config.settings import Settings
from spamd.records import Client, Envelope, Evidence, Mail, Message
from spamd.store.store import Store
from spamd.verdict.deception import deception
from spamd.verdict.deception.sender import has_several_authors
from spamd.verdict.domains import domain_of, is_local, parse_ip, plain_address, public_suffixes
from spamd.verdict.lists import ALLOW, DENY, Entries, Origin

_CACHED_OWNERS = 50_000
_UNCHECKED = Results()


class Findings(Struct, frozen=True):
    """What holds for every recipient."""

    evidence: tuple[Evidence, ...]
    authentication: str  # the value of our Authentication-Results header; "" if we checked nothing
    envelope: Envelope
    message: Message
    results: Results


class _Owner(Struct, frozen=True):
    entries: Entries | None
    writes: bool
    threshold: str | None


class Examiner:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        on_blocked: Callable[[], None] = lambda: None,
        resolve: Resolve = as_named,
    ) -> None:
        """`on_blocked` hears of each DNS list answer that means "your resolver is blocked"."""
        self._store = store
        self._name = settings.authentication.name
        self._trusted_names = frozenset(map(ascii_domain, settings.authentication.trusted))
        self._relays = [ip_network(relay, strict=False) for relay in settings.trusted_relays]
        self._configured = configured_entries(settings, resolve)
        self._owners: dict[str, _Owner] = {}
        self._version: int | None = None
        self._online = None
        if settings.dns.resolvers:
            from spamd.checks.online import Online

            self._online = Online(settings, on_blocked)

    def warm(self) -> None:
        public_suffixes()

    async def examine(self, mail: Mail, message: Message) -> Findings:
        envelope = mail.envelope
        evidence = deception(message, envelope.recipients)
        findings = Findings(evidence, "", envelope, message, _UNCHECKED)
        if self._online or self._trusted_names:
            findings = await self._authenticate(mail, findings)
        version = self._store.facts.version(ALLOW, DENY, WRITES, "threshold")
        if version != self._version or len(self._owners) > _CACHED_OWNERS:
            self._owners, self._version = {}, version
        return findings

    async def _authenticate(self, mail: Mail, findings: Findings) -> Findings:
        message, trace = findings.message, read_trace(mail.raw)
        author = domain_of(message.author)
        sender = trace.return_path() if mail.envelope.sender is None else mail.envelope.sender
        client = self._client(findings)
        own = _is_own(mail.envelope) or (
            client is not None and client is message.relay and trace.logged_in(client.address)
        )
        remote = None if own else _remote(client)
        # Our own users' mail is signed after it has passed us, and comes from anywhere.
        results = _UNCHECKED if own else trusted_results(trace, self._trusted_names, author)
        listings: list[Evidence] = []
        ours = results is None
        if self._online and ours:
            results, listings = await self._online.check(mail, message, trace, author, sender, remote)
        elif self._online:
            listings = await self._online.listings(message, remote)
        results = results or _UNCHECKED
        # The reader may have dropped a second From field as padding.
        if not trace.whole or len(trace.values("from")) > 1 or has_several_authors(message):
            results = results.without_proof()
        header = results.as_header(self._name, author) if self._online and ours else ""
        evidence = (*findings.evidence, *results.as_evidence(author), *listings)
        return Findings(evidence, header, replace(mail.envelope, sender=sender), message, results)

    def _client(self, findings: Findings) -> Client | None:
        """The last host before the trusted relays. Earlier hops are only that host's word."""
        client = findings.envelope.client
        address = parse_ip(client.address) if client else None
        if address and not any(address in network for network in self._relays):
            return client
        return findings.message.relay

    def personal(self, findings: Findings, user: str, domain: str = "") -> tuple[Evidence, ...]:
        """`domain` is the one whose entries apply to a mailbox that is a bare login."""
        own = self._owner(user)
        site_domain = self._owner("@" + (user.partition("@")[2] or domain))
        origin = None
        for owner in (own, site_domain, self._owner("")):
            if owner.entries:
                origin = origin or self._origin(findings)
                if listed := owner.entries.match(origin):
                    return (listed,)
        if own.writes or findings.results.proven:
            forged = findings.results.dmarc == "fail" and not findings.results.proven
            return tuple(acquaintance(self._store, user, findings.message, _is_proven(findings), forged))
        return ()

    def own_threshold(self, user: str) -> str | None:
        """What the user chose on the web page. It is cached with their entries, which saves a query."""
        return self._owner(user).threshold

    def _owner(self, name: str) -> _Owner:
        owner = self._owners.get(name)
        if owner is None:
            entries = stored_entries(self._store, name) + self._configured.get(name, [])
            owner = self._owners[name] = _Owner(
                Entries((entry.pattern, entry.kind) for entry in entries) if entries else None,
                self._store.facts.get(name, WRITES, "") is not None,
                self._store.facts.get(name, "threshold", "tag"),
            )
        return owner

    def _origin(self, findings: Findings) -> Origin:
        results = findings.results
        author, sender = plain_address(findings.message.author), plain_address(findings.envelope.sender or "")
        proven = [author] if _is_proven(findings) else []
        if results.spf == "pass" and not results.spf_of_helo and results.spf_domain == domain_of(sender):
            proven.append(sender)
        client = None if _is_own(findings.envelope) else self._client(findings)
        return Origin(tuple(filter(None, (author, sender))), tuple(proven), client.address if client else "")


def _is_own(envelope: Envelope) -> bool:
    return envelope.outgoing or bool(envelope.login)


def _is_proven(findings: Findings) -> bool:
    """A login proves its own address and no other."""
    login = findings.envelope.login
    return findings.results.proven or (bool(login) and login.lower() == findings.message.author)


def _remote(client: Client | None) -> Client | None:
    """None for a private address, of which neither SPF nor a list can know anything."""
    address = parse_ip(client.address) if client else None
    return replace(client, address=str(address)) if client and address and not is_local(address) else None
