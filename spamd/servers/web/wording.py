"""Templates, and the words that they use for numbers and times."""

import re
import time

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from spamd.servers.web.reasons import reasons_for
from spamd.verdict.headers import shown_score

# Controls, overrides of the writing direction (which make "exe.pdf" of "fdp.exe"), and lone surrogates.
_UNSHOWABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def load_templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        finalize=_showable,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {
        tool.__name__: tool for tool in (ago, brief, counted, moment, reasons_for, shown_score)
    }
    templates.filters["thousands"] = "{:,}".format
    return templates


def _showable(value: object) -> object:
    """Applied to all that a template prints. What macros return is markup, and has been through here."""
    return _UNSHOWABLE.sub("\ufffd", value) if type(value) is str else value


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def brief(number: int) -> str:
    if number >= 1_000_000:
        return f"{number / 1_000_000:g}M"
    return f"{number / 1000:g}k" if number >= 1000 else str(number)


def ago(when: float) -> str:
    minutes = int(time.time() - when) // 60
    if minutes < 60:
        return f"{minutes} min ago" if minutes > 0 else "just now"
    return f"{minutes // 60} h ago" if minutes < 24 * 60 else f"{counted(minutes // (24 * 60), 'day')} ago"


def moment(when: float, pattern: str = "%-d %b %Y, %H:%M %Z") -> str:
    return time.strftime(pattern, time.localtime(when))
