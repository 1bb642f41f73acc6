"""Replays whole streams through any of the filters, and remembers the scores."""

import json
from statistics import geometric_mean

from benchmarks.common import load
from benchmarks.peers import PEERS
from spamd.evaluation.measures import Ranking
from spamd.evaluation.replay import WARM_UP, Feedback, ScratchFilter, replay, warm_up

OURS = "spamd-filter"
FILTERS = {OURS: ScratchFilter, **PEERS}
# "Primed" users label their first 500 messages, as in a first bulk training.
FEEDBACK = {
    "full": Feedback(),
    "wrong": Feedback(wrong=0.03),
    "mistakes-primed": Feedback(mistakes_only=True, initial=WARM_UP),
    "both-primed": Feedback(mistakes_only=True, wrong=0.03, initial=WARM_UP),
    # A filter that tags nothing until it knows some ham never gets any this way, and stays at 50.
    "mistakes": Feedback(mistakes_only=True),
}


class Scores:
    """The counted part of one stream."""

    def __init__(self, samples, scores, threshold, start=None):
        start = warm_up(len(samples)) if start is None else start
        labels, scores = [sample.spam for sample in samples[start:]], scores[start:]
        self.area = Ranking(labels, scores).floored_area()
        self.spam, self.ham = labels.count(True), labels.count(False)
        wrong = [spam for spam, score in zip(labels, scores, strict=True) if spam != (score >= threshold)]
        self.missed, self.lost = wrong.count(True), wrong.count(False)


def mean_area(streams):
    return geometric_mean(stream.area for stream in streams)


def pooled(streams):
    """Percent of ham lost, and of spam missed."""
    return (
        100 * sum(stream.lost for stream in streams) / sum(stream.ham for stream in streams),
        100 * sum(stream.missed for stream in streams) / sum(stream.spam for stream in streams),
    )


def rates(streams):
    return "ham lost {:.2f}%, spam missed {:.1f}%".format(*pooled(streams))


def print_heading(title, names):
    print(f"{title:28}" + "".join(f"{name:>13}" for name in [*names, "geom. mean"]))


def print_row(title, streams):
    areas = [*(stream.area for stream in streams), mean_area(streams)]
    print(f"{title:28}" + "".join(f"{area:13.4f}" for area in areas) + f"   {rates(streams)}", flush=True)


class Runs:
    def __init__(self, corpora, filters, streams, limit, keep):
        self.filters, self.streams = filters, streams
        self._corpora, self._limit, self._keep = corpora, limit, keep
        self._done = {}

    def load(self, stream, **options):
        return load(self._corpora, stream, self._limit, **options)

    def isolated(self, name, feedback="full"):
        """Scores for each stream, with an empty filter for each."""
        if (name, feedback) not in self._done:
            self._done[name, feedback] = [self._run(name, each, feedback) for each in self.streams]
        return self._done[name, feedback]

    def _run(self, name, stream, feedback):
        samples = self.load(stream)
        folder = self._keep if name != OURS else None
        kept = folder and folder / f"{name}-{stream}-{len(samples)}-{feedback}.json"
        if kept and kept.exists():
            threshold, scores = json.loads(kept.read_text())
            return Scores(samples, scores, threshold)
        with FILTERS[name]() as spam_filter:
            scores = [result.score for result in replay(spam_filter, samples, FEEDBACK[feedback])]
        if kept:
            folder.mkdir(parents=True, exist_ok=True)
            kept.write_text(json.dumps([spam_filter.threshold, scores]))
        return Scores(samples, scores, spam_filter.threshold)
