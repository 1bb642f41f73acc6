"""Settings that say which mailbox an address or a login belongs to."""

from spamd.config.section import Section


class Mailboxes(Section, frozen=True):
    delimiters: str = "+"
