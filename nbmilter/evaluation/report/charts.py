"""The report's charts, each as the data URL of an SVG image. No text from mail is drawn here."""

import base64
import io

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nbmilter.evaluation import measures
from nbmilter.evaluation.measures import Floats
from nbmilter.evaluation.textbook.pareto import BernoulliPareto
from nbmilter.evaluation.trial import Scored

HAM, SPAM, NEUTRAL = "#0072b2", "#d55e00", "#444444"  # distinct to colour-blind readers
PERCENT = ticker.FuncFormatter(lambda share, _: f"{100 * share:g}%")
LOGIT_TICKS = [0.0001, 0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999, 0.9999]
CALIBRATION_EDGES = [0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99, 0.999]
LEARNING_STEPS = 12


def histogram(scored: Scored, thresholds: dict[str, float]) -> str:
    axes = _axes("Score", "Messages")
    finite = np.append(scored.scores[np.isfinite(scored.scores)], list(thresholds.values()))
    low, high = np.percentile(finite, [0.5, 99.5])  # the outer bars hold the stragglers
    low, high = min(low, *thresholds.values()) - 1, max(high, *thresholds.values()) + 1
    for name, colour, members in ("ham", HAM, ~scored.is_spam), ("spam", SPAM, scored.is_spam):
        scores = scored.scores[members].clip(low, high)
        axes.hist(scores, 60, range=(low, high), color=colour, alpha=0.65, label=name, log=True)
    for (name, threshold), style in zip(thresholds.items(), ["--", ":"], strict=False):
        axes.axvline(threshold, color=NEUTRAL, linestyle=style, label=f"{name} at {threshold:g}")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(ticker.NullFormatter())
    return _image(axes)


def roc(scored: Scored) -> str:
    axes = _axes("Ham flagged", "Spam missed")
    _logit_axes(axes, LOGIT_TICKS[:6])
    flagged, missed = measures.roc_curve(scored.is_spam, scored.scores)
    axes.plot(_off_the_edge(flagged), _off_the_edge(missed), color=NEUTRAL, label="any threshold")
    here = [scored.flagged[~scored.is_spam].mean(), 1 - scored.flagged[scored.is_spam].mean()]
    axes.plot(*_off_the_edge(np.array(here)), "o", color=SPAM, label="this threshold")
    return _image(axes)


def learning_curve(scored: Scored) -> str:
    axes = _axes("Messages taught", "Share of that label")
    steps = np.array_split(np.arange(len(scored.scores)), LEARNING_STEPS)
    for name, colour, label in ("ham flagged", HAM, False), ("spam missed", SPAM, True):
        parts = [step[scored.is_spam[step] == label] for step in steps]
        points = [(p.mean(), np.mean(scored.flagged[p] != label)) for p in parts if len(p)]
        axes.plot(*np.transpose(points), "o-", color=colour, label=name)
    axes.set_yscale("symlog", linthresh=0.01, linscale=0.5)
    axes.set_ylim(-0.001, 1.2)
    axes.yaxis.set_major_formatter(PERCENT)
    return _image(axes)


def calibration(scored: Scored) -> str:
    axes = _axes("Probability given", "Share that was spam")
    _logit_axes(axes, LOGIT_TICKS)
    bins = np.digitize(scored.probabilities, CALIBRATION_EDGES)
    axes.plot(LOGIT_TICKS, LOGIT_TICKS, ":", color=NEUTRAL, label="perfect")
    for index, members in enumerate(bins == each for each in np.unique(bins)):
        means = [scored.probabilities[members].mean(), scored.is_spam[members].mean()]
        x, y = _off_the_edge(np.array(means))
        axes.plot(x, y, "o", color=SPAM, label=None if index else "messages, with their number")
        axes.annotate(f"{members.sum():,}", (x, y), (5, 3), textcoords="offset points", size=8)
    return _image(axes)


def stems(model: BernoulliPareto) -> str:
    axes = _axes("Column", "Share of rows above zero", width=11)
    for name, colour, shift, shares in zip(
        ["ham", "spam"], [HAM, SPAM], [0.85, 1.15], model.bernoulli, strict=True
    ):
        axes.vlines(model.bernoulli_columns + shift, 0, shares, color=colour)
        axes.plot(model.bernoulli_columns + shift, shares, "o", ms=4, color=colour, label=name)
    axes.yaxis.set_major_formatter(PERCENT)
    return _image(axes)


def _axes(x: str, y: str, width: float = 5.4) -> Axes:
    axes = Figure(figsize=(width, 3.8), layout="constrained").add_subplot(xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return axes


def _logit_axes(axes: Axes, ticks: list[float]) -> None:
    limits = ticks[0] / 2, (1 + ticks[-1]) / 2
    axes.set(xscale="logit", yscale="logit", xlim=limits, ylim=limits)
    axes.minorticks_off()
    axes.tick_params(labelsize=8)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_ticks(ticks)
        axis.set_major_formatter(PERCENT)


def _off_the_edge(shares: Floats) -> Floats:
    """A logit axis has no place for none or all, so they are drawn at its last ticks."""
    return shares.clip(LOGIT_TICKS[0], LOGIT_TICKS[-1])


def _image(axes: Axes) -> str:
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False, fontsize=9)
    svg = io.BytesIO()
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
