"""Builds a generation from the whole ledger, in an order that depends on the ledger alone."""

import os
import tempfile
import time
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from spamd.models.generation import Generation, State, user_key
from spamd.models.learner import Learner
from spamd.models.refit import refit
from spamd.models.sharing import contrary_users
from spamd.models.table import Table
from spamd.store.files import as_owner
from spamd.store.ledger import Ledger

Progress = Callable[[int, int], None]


def boot_time() -> int:
    return int(time.time() - time.monotonic())


def new_folder(parent: str) -> str:
    name = tempfile.mktemp(prefix="", dir=parent)
    with as_owner(parent):
        os.mkdir(name, 0o700)
        os.mkdir(os.path.join(name, "users"), 0o700)
    return name


def build(folder: str, ledger: Ledger, progress: Progress) -> Learner:
    marks = ledger.marks()
    state = State(os.path.join(folder, "state"), size=1)
    Table.create(os.path.join(folder, "site"))
    learner = Learner(Generation(folder), create=True)
    by_user: defaultdict[str, tuple[array[int], array[int]]] = defaultdict(lambda: (array("q"), array("q")))
    for number, user, spam in ledger.standing(marks.head):
        by_user[user][spam].append(number)
    for user in contrary_users(ledger, by_user):
        learner.tables(user_key(user), 0)[1].contrary = True
    order = _interleave(by_user.values())
    for done, lesson in enumerate(ledger.lessons(order)):
        if done % 100 == 0:
            progress(done, len(order))
        learner.learn(lesson)
    state.store, state.booted, state.built_at = marks.store, boot_time(), int(time.time())
    state.position = state.built_position = marks.head
    state.built_size = len(order)
    refit(learner)
    progress(len(order), len(order))
    return learner


def _interleave(users: Iterable[tuple["array[int]", "array[int]"]]) -> "array[int]":
    """Spreads each user's ham, and spam, evenly and in order: a run of one kind wrecks an online learner."""
    runs = [np.array(numbers, np.int64) for classes in users for numbers in classes if numbers]
    if not runs:
        return array("q")
    places = np.concatenate([(np.arange(len(run)) + 0.5) / len(run) for run in runs])
    return array("q", np.concatenate(runs)[np.argsort(places, kind="stable")].tobytes())
