"""One spelling for each address."""

import re
import unicodedata

MAX_PART = 255  # of a local part or a domain; RFC 5321 4.5.3.1 allows no more


def split_address(name: str) -> tuple[str, str]:
    """The local part, never empty, and the domain, which a login lacks."""
    name = name.strip().removeprefix("<").removesuffix(">")
    local, at, domain = name.rpartition("@")
    if not at:
        local, domain = name, ""
    if local.startswith('"') and local.endswith('"'):
        local = re.sub(r"\\(.)", r"\1", local[1:-1])
    # "" and "@domain" stand for the site and for a domain in the store, so no user may be called that.
    return _plain(local).lstrip("@") or '""', normal_domain(domain)


def normal_domain(domain: str) -> str:
    """In lower case and, as in the DNS, in ASCII."""
    domain = _plain(domain)
    if not domain.isascii():
        import idna  # slow to import, and seldom needed

        try:
            domain = idna.encode(domain, uts46=True).decode()
        except UnicodeError:
            return domain
    return domain.rstrip(".")


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFC", text.lower())[:MAX_PART]
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else "\ufffd" for character in text)
