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

    def __post_init__(self) -> None:
        for domain in self.local_domains:
            if not re.fullmatch(r"[\w-]+(\.[\w-]+)*\.?", domain):
                raise ValueError(f"local_domains: '{domain}' is no domain; write [example.org, example.net]")
        if re.search(r"[a-zA-Z0-9@\s]", self.delimiters or ""):
            raise ValueError("delimiters: expected punctuation such as '+' or '+-', with nothing between")
