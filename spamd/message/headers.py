"""Keeps the header fields that the sender wrote, and drops what delivery and other filters add."""

import re
from collections.abc import Sequence
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_address

from spamd.message.mime import Fields
from spamd.records import Client

MAX_FIELDS = 100
MAX_FIELD_LENGTH = 1000
MAX_TOTAL_LENGTH = 16_000

Networks = tuple[IPv4Network | IPv6Network, ...]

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


def senders_fields(fields: Fields, trusted: Networks) -> tuple[Fields, Client | None]:
    """The fields worth learning, and the host that handed the message to a trusted relay.

    The Received line that names that host is dropped with the local ones above it: a milter is never
    shown it, so it cannot be learned word for word.
    """
    kept: Fields = []
    relay = None
    room = MAX_TOTAL_LENGTH
    for name, value in fields:
        if name in _ADDED_ON_DELIVERY or name.startswith(_ADDED_PREFIXES):
            continue
        if name == "received" and relay is None:
            relay = _untrusted_client(value[:MAX_FIELD_LENGTH].lower(), trusted)
        elif (len(kept) < MAX_FIELDS and room > 0) or _is_first_essential(name, kept):
            value = value[:MAX_FIELD_LENGTH]
            room -= len(value)
            kept.append((name[:80], value))
    return kept, relay


def _is_first_essential(name: str, kept: Sequence[tuple[str, str]]) -> bool:
    return name in _ALWAYS_KEPT and all(name != other for other, _ in reversed(kept))


def _untrusted_client(received: str, trusted: Networks) -> Client | None:
    """Reads `from helo (name [address]) by ...`, and Exim's `from name ([address] helo=helo) by ...`."""
    if not received.startswith("from "):
        return None
    # The first word is the client's own choice, and may be "by" or look like an address.
    first, _, rest = received[5:].lstrip().partition(" ")
    origin, _, receiver = f" {rest}".partition(" by ")
    helo, name = first, ""
    if exim := _EXIM_HELO.search(origin):
        helo, name, origin = exim[1], "" if first.startswith("[") else first, origin[: exim.start()]
    found = _ADDRESS.search(origin) or _ADDRESS.match(first)
    if not found or _is_trusted(found[1], trusted) or _LOCAL_PROTOCOL.search(receiver):
        return None
    if not exim and found.string is origin:
        name = origin[: found.start()].strip(" (").rpartition("@")[2]
    return Client(found[1], name if "." in name and " " not in name else "", helo)


@lru_cache(maxsize=1024)
def _is_trusted(address: str, trusted: Networks) -> bool:
    try:
        parsed = ip_address(address.removeprefix("::ffff:"))
    except ValueError:
        return True  # no real client has it, so the line names no client
    return any(parsed in network for network in trusted)
