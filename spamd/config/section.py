"""The base of every group of settings, and the kinds of value that several share."""

from ipaddress import ip_network
from typing import Annotated

from msgspec import Meta, Struct

LOOPBACK = ("127.0.0.0/8", "::1")

Positive = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(ge=1, le=86_400)]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A `__post_init__` that raises ValueError refuses the file, with the key's path added."""


def check_networks(key: str, networks: tuple[str, ...]) -> None:
    for network in networks:
        try:
            ip_network(network, strict=False)
        except ValueError:
            raise ValueError(f"{key}: '{network}' is not an address or a network") from None
