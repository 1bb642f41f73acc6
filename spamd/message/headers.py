"""Keeps the header fields that the sender wrote, and drops what delivery and other filters add."""

import re
from collections.abc import Sequence
from functools import lru_cache
from ipaddress import ip_network
from socket import AF_INET, AF_INET6, inet_pton

from spamd.message.mime import Fields
from spamd.records import Client

MAX_FIELDS = 100
MAX_FIELD_LENGTH = 1000
MAX_TOTAL_LENGTH = 16_000
_MAX_NAME = 80

_ADDED_ON_DELIVERY = frozenset(
    """authentication-results content-length delivered-to delivery-date envelope-to lines received-spf
    return-path status x-antivirus x-antivirus-status x-bogosity x-delivered-to x-envelope-from x-envelope-to
    x-folder x-gm-thrid x-gmail-labels x-greylist x-imap x-imapbase x-keywords x-label x-original-to
    x-scanned-by x-status x-uid x-uidl x-account-key""".split()
)
_ADDED_PREFIXES = (
    *("x-spam", "x-rspam", "x-dspam", "x-crm114", "x-amavis", "x-virus", "x-razor", "x-pyzor", "x-dcc"),
    *("x-mozilla-", "x-sieve", "x-evolution", "x-forefront-", "x-microsoft-antispam", "x-barracuda-"),
    *("x-mailscanner", "x-ms-exchange-organization-", "x-proofpoint-", "x-getmail-", "x-fetchmail-"),
)
# Padding must not push these past the limits.
_ALWAYS_KEPT = frozenset("date from list-id message-id reply-to subject to".split())

_ADDRESS = re.compile(r"[\[(](?:ipv6:)?(\d{1,3}(?:\.\d{1,3}){3}|[0-9a-f]{0,4}:[0-9a-f:.]{2,40})[\])]")
_EXIM_HELO = re.compile(r"\bhelo=([^\s)]*)")
_LOCAL_PROTOCOL = re.compile(r" with (?:lmtp|local|imap|pop3)")


class FieldFilter:
    def __init__(self, trusted_relays: Sequence[str]) -> None:
        networks = [ip_network(relay, strict=False) for relay in trusted_relays]
        self._trusted = [(net.max_prefixlen, int(net.netmask), int(net.network_address)) for net in networks]

    def senders_fields(self, fields: Fields) -> tuple[Fields, Client | None]:
        """The fields worth learning, and the host that handed the message to a trusted relay.

        The Received line that names that host is dropped with the local ones above it: a milter is never
        shown it, so it cannot be learned word for word.
        """
        kept: Fields = []
        relay = None
        room = MAX_TOTAL_LENGTH
        for field in fields:
            name, value = field
            if len(value) > MAX_FIELD_LENGTH or len(name) > _MAX_NAME:
                name, value = field = name[:_MAX_NAME], value[:MAX_FIELD_LENGTH]
            if relay is None and name == "received":
                relay = self._untrusted_client(value.lower())
            elif not _is_added(name) and (
                (room > 0 and len(kept) < MAX_FIELDS) or _is_first_essential(name, kept)
            ):
                room -= len(value)
                kept.append(field)
        return kept, relay

    def _untrusted_client(self, received: str) -> Client | None:
        """Reads `from helo (name [address]) by ...`, and Exim's `from name ([address] helo=helo) by ...`."""
        if not received.startswith("from "):
            return None
        # The first word is the client's own choice, and may be "by" or look like an address.
        first, _, rest = received[5:].lstrip().partition(" ")
        origin, _, receiver = f" {rest}".partition(" by ")
        helo, name = first, ""
        if exim := "helo=" in origin and _EXIM_HELO.search(origin):
            helo, name, origin = exim[1], "" if first.startswith("[") else first, origin[: exim.start()]
        found = _ADDRESS.search(origin) or _ADDRESS.match(first)
        if not found or _LOCAL_PROTOCOL.search(receiver) or self._is_trusted(found[1]):
            return None
        if not exim and found.string is origin:
            name = origin[: found.start()].strip(" (").rpartition("@")[2]
        return Client(found[1], name if "." in name and " " not in name else "", helo)

    def _is_trusted(self, address: str) -> bool:
        """`ipaddress` would take longer over this than all the other fields together."""
        address = address.removeprefix("::ffff:")
        try:
            packed = inet_pton(AF_INET6 if ":" in address else AF_INET, address)
        except OSError:
            return True  # no real client has it, so the line names no client
        bits, number = 8 * len(packed), int.from_bytes(packed)
        return any(size == bits and number & mask == start for size, mask, start in self._trusted)


@lru_cache(maxsize=1024)
def _is_added(name: str) -> bool:
    return name in _ADDED_ON_DELIVERY or name.startswith(_ADDED_PREFIXES)


def _is_first_essential(name: str, kept: Sequence[tuple[str, str]]) -> bool:
    return name in _ALWAYS_KEPT and all(name != other for other, _ in reversed(kept))
