"""The one way through the filter. Every server, `scan` and `eval` take it."""

import asyncio
from collections.abc import Callable

from spamd.checks.examiner import Examiner, Findings
from spamd.config.actions import Actions, OutgoingActions
from spamd.config.settings import Settings
from spamd.features.extract import extract
from spamd.mailboxes.addresses import normal_domain
from spamd.mailboxes.users import Users
from spamd.message.identity import identify
from spamd.message.reader import MessageReader
from spamd.models.judge import Judge, Judgement
from spamd.models.warming import warm_kernels
from spamd.records import Envelope, Evidence, Mail, Message, Scan, Verdict
from spamd.store.store import Store
from spamd.verdict.recipients import most_lenient
from spamd.verdict.scoring import GTUBE_SCORE, Thresholds, choose_action, total

LARGE_MAIL = 256 * 1024  # is read in a thread, so that other mail does not wait for it


class Pipeline:
    def __init__(
        self, settings: Settings, store: Store, on_blocked: Callable[[], None] = lambda: None, words: int = 5
    ) -> None:
        """`on_blocked` hears of DNS lists that refuse to answer; `words` is the number of deciding words."""
        self.users = Users(settings)
        self.examiner = Examiner(settings, store, on_blocked, self.users.resolve)
        self._reader = MessageReader(settings)
        self._judge = Judge(settings.state)
        self._thresholds = Thresholds(settings, self.users.resolve, normal_domain)
        self._settings = settings
        self._words = words

    async def scan(self, mail: Mail) -> Scan:
        if len(mail.raw) < LARGE_MAIL:
            message = self._reader.read(mail.raw)
        else:
            message = await asyncio.to_thread(self._reader.read, mail.raw)
        return await self._assess(mail, message)

    async def scan_batch(self, mails: list[Mail]) -> list[Scan]:
        """Reading them all first keeps each step's code in the processor's caches, and saves an eighth."""
        messages = [self._reader.read(mail.raw) for mail in mails]
        return [await self._assess(mail, message) for mail, message in zip(mails, messages, strict=True)]

    async def _assess(self, mail: Mail, message: Message) -> Scan:
        findings = await self.examiner.examine(mail, message)
        found = tuple([item.name for item in findings.evidence])
        features = extract(message, found)
        mailboxes = [self.users.resolve(recipient) for recipient in mail.envelope.recipients]
        users = list({user for behind in mailboxes for user in behind})
        judgements = dict(zip(users, self._judge.judge(message, features, users, self._words), strict=True))
        gtube = "GTUBE" in message.oddities
        verdicts = [
            most_lenient(
                [
                    self._decide(mail.envelope, recipient, behind, user, judgements[user], findings, gtube)
                    for user in behind
                ]
            )
            for recipient, behind in zip(mail.envelope.recipients, mailboxes, strict=True)
        ]
        return Scan(mail, message, identify(message), tuple(verdicts), findings.authentication, found)

    def _decide(
        self,
        envelope: Envelope,
        recipient: str,
        behind: tuple[str, ...],
        user: str,
        judgement: Judgement,
        findings: Findings,
        gtube: bool,
    ) -> Verdict:
        actions: Actions | OutgoingActions = self._settings.outgoing
        if not envelope.outgoing:
            actions = self._thresholds.of(recipient, user, self.examiner.own_threshold(user))
        threshold = self._settings.actions.tag if actions.tag is None else actions.tag
        domain = (recipient if "@" in recipient else self.users.address(user)).rpartition("@")[2]
        evidence = (
            *judgement.evidence,
            *findings.evidence,
            *self.examiner.personal(findings, user, normal_domain(domain)),
        )
        if judgement.precedent:
            evidence += (judgement.precedent.as_evidence(judgement.opinion, evidence, threshold),)
        score = total(judgement.opinion, evidence)
        if gtube:
            score, evidence = (
                GTUBE_SCORE,
                (Evidence("GTUBE", GTUBE_SCORE - score, "the test string"), *evidence),
            )
        action = choose_action(score, actions, judgement.opinion, evidence)
        return Verdict(
            recipient, behind, score, threshold, action, evidence, judgement.opinion, judgement.words
        )

    def warm(self) -> None:
        """Loads all that a scan loads on first use, so that forked workers share it."""
        self.examiner.warm()
        warm_kernels(self._reader.read(b"Content-Type: text/html\n\n<p>One message, to warm up."))
