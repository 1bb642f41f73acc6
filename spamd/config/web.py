"""Settings for the web page and the digest."""

from spamd.config.section import Section


class Web(Section, frozen=True):
    url: str | None = None
