"""Claims about the sender that stand or fall by where the links lead."""

import re

from spamd.records import Message
from spamd.verdict.deception import known
from spamd.verdict.deception.hosts import Host
from spamd.verdict.deception.sender import Signs, read_name

_COPYRIGHT = re.compile(r"©[\d\s,–-]{0,16}(\w+)")


def check_claims(message: Message, name: str, sender: Host, hosts: list[Host], signs: Signs) -> None:
    faceless = signs.pop("NAME_FACELESS", "")
    if not hosts or not sender.name or sender.label in known.REDIRECTORS:
        return
    holder = _copyright_holder(message.rest or message.text)
    posing = "NAME_POSES_AS_BRAND" in signs and not sender.freemail
    if faceless and are_foreign(hosts, sender):
        signs["NAME_FACELESS"] = faceless
    if holder and not any(host.belongs_to(holder) for host in (sender, *hosts)):
        signs["FOOTER_POSES_AS_BRAND"] = holder
    if posing and _all_lead_to(read_name(name)[0], hosts):  # so a contractor sends it, not a thief
        signs["NAME_MENTIONS_BRAND"] = signs.pop("NAME_POSES_AS_BRAND")


def are_foreign(hosts: list[Host], sender: Host) -> bool:
    """Whether there are links, and none leads to the sender, to a name like theirs, or through a counter."""
    labels = {host.label for host in hosts}
    if sender.freemail or not sender.name or sender.label in known.REDIRECTORS or labels <= known.SOCIAL:
        return False
    related = [
        label for label in labels if len(label) > 3 and (label in sender.label or sender.label in label)
    ]
    return not related and sender.label not in labels and labels.isdisjoint(known.REDIRECTORS)


def _copyright_holder(text: str) -> str:
    start = text.rfind("©")
    notice = _COPYRIGHT.match(text, start) if start >= 0 else None
    holder = notice[1].lower() if notice else ""
    return holder if holder in known.BRANDS and holder not in known.SOCIAL else ""


def _all_lead_to(brand: str, hosts: list[Host]) -> bool:
    others = [host for host in hosts if not host.belongs_to(brand)]
    return len(others) < len(hosts) and all(host.label in known.SOCIAL for host in others)
