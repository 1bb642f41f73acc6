"""Evidence of deception that needs no look-up and no training."""

from spamd.records import Evidence, Message
from spamd.verdict.deception.claims import are_foreign, check_claims
from spamd.verdict.deception.content import check_content
from spamd.verdict.deception.hosts import inspect_host
from spamd.verdict.deception.links import check_links
from spamd.verdict.deception.sender import author_of, check_fields, check_sender
from spamd.verdict.deception.site import site_of
from spamd.verdict.deception.wording import check_wording
from spamd.verdict.weights import WEIGHTS, evidence

_SUSPICION = 1.0  # from this weight on, signs that say nothing by themselves are looked for


def deception(message: Message, recipients: tuple[str, ...] = ()) -> tuple[Evidence, ...]:
    """Pure, so that training can ask again. `recipients` say which site a sender might pose as."""
    fields = dict(reversed(message.headers))
    name, author = author_of(message)
    sender = inspect_host(author.rpartition("@")[2])
    site = site_of(recipients, fields.get("to", ""))
    signs = {oddity: "" for oddity in message.oddities if oddity in WEIGHTS}
    check_sender(name, author, sender, site, fields, signs)
    check_fields(message, fields, signs)
    hosts = check_links(message.links, sender, site, signs)
    check_claims(message, name, sender, hosts, signs)
    check_content(message, signs)
    if not signs:
        return ()
    if sum([WEIGHTS[sign] for sign in signs]) >= _SUSPICION:
        check_wording(message, signs)
        if hosts and "list-id" not in fields and are_foreign(hosts, sender):
            signs["LINKS_ALL_FOREIGN"] = ""
    return tuple([evidence(sign, detail) for sign, detail in sorted(signs.items())])
