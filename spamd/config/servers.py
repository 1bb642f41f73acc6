"""Settings for the daemon's listeners, its log and the headers that it writes."""

from spamd.config.section import Section


class Listen(Section, frozen=True):
    milter: str | None = None
    spamc: str | None = None
    smtp: str | None = None
    lmtp: str | None = None
    web: str | None = None


class Milter(Section, frozen=True):
    pass


class Spamc(Section, frozen=True):
    pass


class Headers(Section, frozen=True):
    report: bool = True
    x_spam: bool = False
    subject_tag: str = ""


class Log(Section, frozen=True):
    pass
