"""Settings for the SMTP and LMTP proxies and the quarantine."""

from spamd.config.section import Section


class Proxy(Section, frozen=True):
    relay: str | None = None


class Quarantine(Section, frozen=True):
    keep_days: int = 30
