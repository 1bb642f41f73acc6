"""From a score to an action."""

from collections.abc import Callable, Iterable

import msgspec

from spamd.config.actions import ActionChanges, Actions, OutgoingActions
from spamd.config.settings import Settings
from spamd.records import Action, Evidence, Opinion

GTUBE_SCORE = 1000.0
NEAR_UNANIMOUS = 0.9


class Thresholds:
    """The site's, changed by the domain's, changed by the user's."""

    def __init__(
        self,
        settings: Settings,
        resolve: Callable[[str], tuple[str, ...]],
        normal_domain: Callable[[str], str],
    ) -> None:
        self._site = settings.actions
        self._normal_domain = normal_domain
        self._domains = {
            normal_domain(name.lstrip("@")): own.actions for name, own in settings.domains.items()
        }
        self._users = {user: own.actions for name, own in settings.users.items() for user in resolve(name)}

    def of(self, recipient: str, user: str, own_tag: str | None) -> Actions:
        """`own_tag` is the threshold that the user chose on the web page."""
        actions = self._site
        if self._domains:
            # A mailbox that is a bare login takes the domain that it was addressed at.
            domain = (user if "@" in user else recipient).rpartition("@")[2]
            if changes := self._domains.get(self._normal_domain(domain)):
                actions = _changed(actions, changes)
        if changes := self._users.get(user):
            actions = _changed(actions, changes)
        return _changed(actions, ActionChanges(tag=float(own_tag))) if own_tag else actions


def _changed(actions: Actions, changes: ActionChanges) -> Actions:
    given = {
        name: value for name, value in msgspec.structs.asdict(changes).items() if value is not msgspec.UNSET
    }
    return msgspec.structs.replace(actions, **given)


def total(opinion: Opinion | None, evidence: Iterable[Evidence]) -> float:
    return sum([item.weight for item in evidence], opinion.score if opinion else 0.0)


def choose_action(
    score: float, actions: Actions | OutgoingActions, opinion: Opinion | None, evidence: Iterable[Evidence]
) -> Action:
    """A score alone can tag mail, but never hide or refuse it. Untagged mail is never hidden."""
    if actions.tag is not None and score < actions.tag:
        return Action.PASS
    agreed = opinion is not None and opinion.spam_votes >= NEAR_UNANIMOUS * opinion.voters > 0
    if agreed or any(item.name in ("GTUBE", "DENY_LISTED") for item in evidence):
        if actions.reject is not None and score >= actions.reject:
            return Action.REJECT
        if actions.quarantine is not None and score >= actions.quarantine:
            return Action.QUARANTINE
    return Action.PASS if actions.tag is None else Action.TAG
