"""The experiments' plots. Needs the `plots` extra."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from spamd.classify.dissimilarity import Floats
from spamd.evaluation.papers.trials import Row


def plot_eigenvalues(curves: Mapping[str, Floats], dimensions: int, path: Path) -> None:
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.subplots()
    for name, shares in curves.items():
        shown = shares[shares > 0][: 3 * dimensions]
        axes.semilogy(np.arange(1, len(shown) + 1), shown, label=name)
    axes.axvline(dimensions, color="grey", linestyle=":")
    axes.set(xlabel="dimension", ylabel="share of the positive eigenvalues", title="Classical scaling")
    figure.legend(loc="outside right upper")
    figure.savefig(path)


def plot_rows(rows: Sequence[Row], titles: Mapping[str, str], path: Path) -> None:
    """A panel for each of the figures in `titles`, with a mean and its spread for each row."""
    figure = Figure(figsize=(3 + 3 * len(titles), 1.2 + 0.25 * len(rows)), layout="constrained")
    panels = figure.subplots(1, len(titles), sharey=True)
    for axes, (name, title) in zip(panels, titles.items(), strict=True):
        means, spreads = [100 * row.means[name] for row in rows], [100 * row.spreads[name] for row in rows]
        axes.errorbar(means, range(len(rows)), xerr=spreads, fmt="o", capsize=2)
        axes.set_xlabel(f"{title}, %")
        axes.grid(alpha=0.3)
    several = len({row.corpus for row in rows}) > 1
    labels = [f"{row.corpus}: {row.model}" if several else row.model for row in rows]
    panels[0].set_yticks(range(len(rows)), labels, parse_math=False)
    panels[0].invert_yaxis()
    figure.savefig(path)
