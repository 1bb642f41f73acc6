"""Settings for sender authentication, DNS lists, and allow and deny entries."""

from spamd.config.section import Section


class Lists(Section, frozen=True):
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()


class Dns(Section, frozen=True):
    resolvers: tuple[str, ...] = ()


class Authentication(Section, frozen=True):
    trusted: tuple[str, ...] = ()
