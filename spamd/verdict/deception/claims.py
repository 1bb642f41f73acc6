"""Claims about the sender that stand or fall by where the links lead."""

import re

from spamd.records import Message
from spamd.verdict.deception import known
from spamd.verdict.deception.hosts import Host
from spamd.verdict.deception.links import link_hosts
from spamd.verdict.deception.sender import Signs, read_name

_COPYRIGHT = re.compile(r"©[\d\s,–-]{0,16}(\w+)")


def check_claims(message: Message, name: str, sender: Host, signs: Signs) -> None:
    holder = _copyright_holder(message.rest or message.text)
    faceless = signs.pop("NAME_FACELESS", "")
    posing = "NAME_POSES_AS_BRAND" in signs and not sender.freemail
    if not (holder or faceless or posing) or not sender.name or sender.label in known.REDIRECTORS:
        return
    hosts = link_hosts(message.links)
    if not hosts:
        return
    if faceless and not any(host.label == sender.label or host.label in known.REDIRECTORS for host in hosts):
        signs["NAME_FACELESS"] = faceless
    if holder and not any(host.belongs_to(holder) for host in (sender, *hosts)):
        signs["FOOTER_POSES_AS_BRAND"] = holder
    if posing and _all_lead_to(read_name(name)[0], hosts):  # so a contractor sends it, not a thief
        signs["NAME_MENTIONS_BRAND"] = signs.pop("NAME_POSES_AS_BRAND")


def _copyright_holder(text: str) -> str:
    start = text.rfind("©")
    notice = _COPYRIGHT.match(text, start) if start >= 0 else None
    holder = notice[1].lower() if notice else ""
    return holder if holder in known.BRANDS and holder not in known.SOCIAL else ""


def _all_lead_to(brand: str, hosts: list[Host]) -> bool:
    others = [host for host in hosts if not host.belongs_to(brand)]
    return len(others) < len(hosts) and all(host.label in known.SOCIAL for host in others)
