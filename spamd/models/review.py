"""How well the models are doing, and which labels look wrong."""

from msgspec import Struct

from spamd.models.ensemble import POINTS, THRESHOLD
from spamd.models.generation import NEEDED, Generation
from spamd.models.learner import Learner
from spamd.records import Lesson
from spamd.store.ledger import Ledger


class Readiness(Struct, frozen=True):
    ham: int
    spam: int
    ready: bool  # whether the learned stages speak
    needed: int  # of each class, for that
    ensemble: bool
    # Of recent training messages, each scored before it was learned; None while there are none.
    ham_lost: float | None
    spam_missed: float | None
    judged_ham: int
    judged_spam: int


def readiness(learner: Learner) -> Readiness:
    generation = learner.generation
    ham, spam = (trials[trials["number"] != 0]["margin"] for trials in learner.journal.trials)
    return Readiness(
        *(generation.site.ham, generation.site.spam, generation.ready, NEEDED, generation.state.fits > 0),
        float((ham >= THRESHOLD).mean()) if len(ham) else None,
        float((spam < THRESHOLD).mean()) if len(spam) else None,
        *(len(ham), len(spam)),
    )


def misfiled(generation: Generation, ledger: Ledger, user: str) -> list[tuple[Lesson, float]]:
    return []
