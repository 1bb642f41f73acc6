"""Builds a generation from the whole ledger, in an order that depends on the ledger alone."""

import os
import tempfile
import time
from array import array
from collections.abc import Callable

import numpy as np

from spamd.models.generation import Generation, State
from spamd.models.learner import Learner
from spamd.models.refit import refit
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
    ham, spam = array("q"), array("q")
    for number, _, is_spam in ledger.standing(marks.head):
        (spam if is_spam else ham).append(number)
    order = _interleave(ham, spam)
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


def _interleave(ham: "array[int]", spam: "array[int]") -> "array[int]":
    """Each class keeps its order and is spread evenly: a run of one class wrecks an online learner."""
    places = np.concatenate(
        [(np.arange(len(numbers)) + 0.5) / len(numbers) for numbers in (ham, spam) if numbers] or [[]]
    )
    return array("q", np.array(ham + spam, np.int64)[np.argsort(places, kind="stable")].tobytes())
