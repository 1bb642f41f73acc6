"""What becomes of a message whose recipients have different verdicts."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from spamd.records import Action, Verdict

_SEVERITY = {action: rank for rank, action in enumerate(Action)}


class Plan(Struct, frozen=True):
    """Either the whole message is refused, or each verdict is in one of the two groups."""

    reject: bool = False
    deliver: tuple[Verdict, ...] = ()
    hold: tuple[Verdict, ...] = ()


def plan(verdicts: Sequence[Verdict], before_queue: bool) -> Plan:
    """A refusal after the queue would bounce to a forged sender, and one reply cannot refuse only some
    recipients. In both cases reject becomes quarantine."""
    if not any(map(hides, verdicts)):
        return Plan(deliver=tuple(verdicts))
    if before_queue and all(verdict.action is Action.REJECT for verdict in verdicts):
        return Plan(reject=True)
    return Plan(
        deliver=tuple(verdict for verdict in verdicts if not hides(verdict)),
        hold=tuple(verdict for verdict in verdicts if hides(verdict)),
    )


def hides(verdict: Verdict) -> bool:
    return verdict.action is Action.QUARANTINE or verdict.action is Action.REJECT


def most_lenient(verdicts: Sequence[Verdict]) -> Verdict:
    """For a copy that they all share: the mildest action, then the furthest below its threshold.

    It names only the evidence that all of them have. The rest would tell the others whom one of them writes
    to, has listed or has reported.
    """
    if len(verdicts) == 1:
        return verdicts[0]
    mildest = min(verdicts, key=lambda each: (_SEVERITY[each.action], each.score - each.threshold))
    common = set.intersection(*({item.name for item in verdict.evidence} for verdict in verdicts))
    evidence = tuple(item for item in mildest.evidence if item.name in common)
    return mildest if evidence == mildest.evidence else replace(mildest, evidence=evidence)


def copies(verdicts: Sequence[Verdict]) -> list[list[int]]:
    """The verdicts' positions, in groups whose headers would read alike. Ham comes first."""
    if len(verdicts) == 1:
        return [[0]]
    groups: dict[object, list[int]] = {}
    for position, verdict in enumerate(verdicts):
        tags = (
            verdict.spam,
            verdict.score,
            verdict.threshold,
            verdict.evidence,
            verdict.opinion,
            verdict.words,
        )
        groups.setdefault(tags, []).append(position)
    return sorted(groups.values(), key=lambda group: verdicts[group[0]].spam)
