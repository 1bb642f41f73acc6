"""Signs in links. Bulk mail sends every click through a counter, so a foreign target alone says nothing."""

import re
from functools import lru_cache

from spamd.records import Link
from spamd.verdict.deception import known
from spamd.verdict.deception.hosts import Host, inspect_host
from spamd.verdict.deception.site import Site

_WEB = re.compile(r"(?i:https?):[/\\]{1,9}([^/\\?#\s]++)([^?#]*+)")
_SHOWN = re.compile(
    r"(?i)(?:https?://|(?=www\.)|(?=[\w.-]+\.(?:com|net|org|gov)(?:/|$)))([\w-]+(?:\.[\w-]+)+)(?:[/?#:]\S*)?"
)
_CODE = re.compile(r"(?i)data:text/html|vbscript:|javascript:.*(?:location|eval|atob)")
_FILE = re.compile(
    r"(?i)\.(?:pdf|png|jpe?g|gif|webp|mp[34]|csv|ics|txt|docx?|xlsx?|pptx?|zip|gz|epub|pkpass)$"
)
_INTERNALS = re.compile(r"/(?:wp-(?:content|includes)|wp-admin/(?:css|js|images|includes)|\.well-known)/")
_BRAND_DOMAIN = re.compile(r"(?:^|\.)([a-z0-9]+)\.(?:com|co\.uk|de)[.-]")


def link_hosts(links: tuple[Link, ...]) -> list[Host]:
    return [inspect_host(found[1]) for link in links if (found := _WEB.match(link.target))]


def check_links(links: tuple[Link, ...], sender: Host, site: Site, signs: dict[str, str]) -> list[Host]:
    """Gives the hosts that they lead to."""
    hosts = []
    for link in links:
        target = link.target
        web = _WEB.match(target)
        if not web:
            if _CODE.match(target):
                signs["LINK_RUNS_CODE"] = target
            elif _is_button_to_freemail(link, sender):
                signs["LINK_MAILS_FREEMAIL"] = target
            continue
        host, host_signs = _inspect(web[1])
        hosts.append(host)
        if host_signs and host.domain != (sender.domain or None):
            for sign in host_signs:
                if sign != "LINK_ANONYMOUS_HOST" or not _FILE.search(web[2]):
                    signs[sign] = target
        if host.shape in site.shapes and site.is_imitated_by(host):
            signs["LOOKALIKE_OF_SITE"] = host.name
        if ("/wp-" in target or "/." in target) and _INTERNALS.search(web[2]) and not _FILE.search(web[2]):
            signs["LINK_SITE_INTERNALS"] = target
        if "@" in target and host.domain != sender.domain and _carries_address(target):
            signs["LINK_CARRIES_ADDRESS"] = target
        if "." in link.text and (shown := _SHOWN.fullmatch(link.text)):
            _check_shown(inspect_host(shown[1]), host, sender, target, signs)
    return hosts


@lru_cache(maxsize=8192)
def _inspect(authority: str) -> tuple[Host, tuple[str, ...]]:
    host = inspect_host(authority)
    signs = list(host.signs)
    if "@" in authority and "." in authority.rpartition("@")[0].partition(":")[0]:
        signs.append("LINK_USER_INFO")
    if host.public_ip:
        signs.append("LINK_TO_IP_ADDRESS")
    if host.anonymous:
        signs.append("LINK_ANONYMOUS_HOST")
    if host.abused_suffix:
        signs.append("LINK_ABUSED_SUFFIX")
    if host.domain in known.SHORTENERS:
        signs.append("LINK_SHORTENED")
    posed = host.name.count(".") > 2 and _BRAND_DOMAIN.search(host.name.removesuffix(host.domain))
    if posed and posed[1] in known.BRANDS and not host.belongs_to(posed[1]):  # paypal.com.example.net
        signs.append("LINK_POSES_AS_BRAND")
    return host, tuple(signs)


def _is_button_to_freemail(link: Link, sender: Host) -> bool:
    """ "Report this sign-in" opens a prepared mail to a private mailbox."""
    address, _, query = link.target.partition("?")
    if "subject=" not in query.lower() or "@" in link.text or not address.startswith("mailto:"):
        return False
    return inspect_host(address.rpartition("@")[2]).freemail and not sender.freemail


def _carries_address(target: str) -> bool:
    """A fake sign-in page fills in its victim from the fragment, which no server logs."""
    fragment = target.partition("#")[2]
    return "@" in fragment and "/" not in fragment and "=" not in fragment


def _goal(target: str) -> str:
    return target[len("http") :].lower().partition("http")[2]


def _check_shown(shown: Host, host: Host, sender: Host, target: str, signs: dict[str, str]) -> None:
    if not shown.name or shown.label == host.label or host.label in known.REDIRECTORS:
        return
    suspect = host.anonymous or host.public_ip or host.abused_suffix
    # A sender may count clicks on its own domain, or on links to it; a redirector may name its goal.
    if not suspect and (sender.label in (shown.label, host.label) or shown.domain in _goal(target)):
        return
    brand = shown.label in known.BRANDS and shown.label not in known.SOCIAL
    if not brand:
        signs["LINK_SHOWS_OTHER_DOMAIN"] = f"{shown.name} leads to {target}"
    elif not host.belongs_to(shown.label):
        signs["LINK_POSES_AS_BRAND"] = f"{shown.name} leads to {target}"
