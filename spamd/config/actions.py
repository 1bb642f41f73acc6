"""Thresholds for the site, a domain or a user."""

from typing import Annotated

from msgspec import UNSET, Meta, UnsetType

from spamd.config.section import Section
from spamd.config.senders import Lists
from spamd.records import SPAM_SCORE

Threshold = Annotated[float, Meta(ge=-1000, le=1000)]


class Actions(Section, frozen=True):
    tag: Threshold = SPAM_SCORE
    quarantine: Threshold | None = None
    reject: Threshold | None = None


class OutgoingActions(Section, frozen=True):
    """For mail that the site's own users send. By default nothing is done to it."""

    tag: Threshold | None = None
    quarantine: Threshold | None = None
    reject: Threshold | None = None


class ActionChanges(Section, frozen=True):
    """A threshold that is left out is inherited; null turns the action off."""

    tag: Threshold | UnsetType = UNSET
    quarantine: Threshold | UnsetType | None = UNSET
    reject: Threshold | UnsetType | None = UNSET


class Overrides(Section, frozen=True):
    actions: ActionChanges = ActionChanges()
    lists: Lists = Lists()
