"""Puts mail into the quarantine, for every server."""

import json
import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from spamd.records import Scan, Verdict
from spamd.servers.metrics import Event
from spamd.store.quarantine import Held, Hold
from spamd.verdict.headers import names_of_tests, shown_score

if TYPE_CHECKING:  # `quarantine show` must not wait for the classifier's libraries
    from spamd.servers.services import Services

logger = logging.getLogger(__name__)


async def hold(services: "Services", scan: Scan, verdicts: Sequence[Verdict]) -> bool:
    """True once a copy for each of these recipients is on disk. If False, deliver their mail instead."""
    # A release would misspell an address that was not UTF-8.
    if any("\ufffd" in verdict.recipient for verdict in verdicts):
        return False
    mail, message = scan.mail, scan.message
    try:
        holds = list({verdict.recipient: _hold(scan, verdict) for verdict in verdicts}.values())
        await services.in_store(
            lambda store: store.quarantine.hold(
                mail.raw, mail.envelope, holds, message.subject, message.author
            )
        )
    except Exception as error:
        logger.error("cannot write to the quarantine", exc_info=error)
        services.counters.count(Event.HOLD_FAILURES)
        return False
    services.counters.count(Event.HELD)
    return True


def verdict_of(held: Held) -> Verdict:
    """Why the message was held."""
    return msgspec.json.decode(held.report, type=Verdict)


def _hold(scan: Scan, verdict: Verdict) -> Hold:
    if len(verdict.users) > 1:  # a detail may quote one mailbox's lists, and the others can read this
        verdict = replace(verdict, evidence=tuple(replace(item, detail="") for item in verdict.evidence))
    report = json.dumps(msgspec.to_builtins(verdict), ensure_ascii=False).encode(errors="replace").decode()
    # Outgoing mail is for the postmaster to judge. Its recipients must get no digest and no sight of it.
    users = () if scan.mail.envelope.outgoing else verdict.users
    return Hold(verdict.recipient, users, shown_score(verdict), tuple(names_of_tests(verdict)), report)
