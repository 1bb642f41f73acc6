"""Settings that say which mailbox an address or a login belongs to."""

import re

from spamd.config.section import Section


class Mailboxes(Section, frozen=True):
    """What is left out is taken from Postfix's main.cf."""

    postfix: str | None = "/etc/postfix/main.cf"
    local_domains: tuple[str, ...] = ()
    delimiters: str | None = None
    virtual: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    maildirs: tuple[str, ...] = ("/home/%n/Maildir", "/var/vmail/%d/%n", "/var/mail/vhosts/%d/%n")

    def __post_init__(self) -> None:
        for domain in self.local_domains:
            if not re.fullmatch(r"[\w-]+(\.[\w-]+)*\.?", domain):
                raise ValueError(f"local_domains: '{domain}' is no domain; write [example.org, example.net]")
        for pattern in self.maildirs:
            if not re.search("%[un]", pattern):
                raise ValueError(f"maildirs: '{pattern}' names no user; write it like /var/vmail/%d/%n")
        if re.search(r"[a-zA-Z0-9@\s]", self.delimiters or ""):
            raise ValueError("delimiters: expected punctuation such as '+' or '+-', with nothing between")
