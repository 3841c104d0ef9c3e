"""One self-contained HTML page about a trial.

Subjects, file names and features are hostile. The template escapes them, they are never drawn into
a chart, and the page's policy forbids scripts and requests all the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import jinja2
import numpy as np

from nbmilter.evaluation import measures, summary
from nbmilter.evaluation.corpus import Corpus
from nbmilter.evaluation.report import charts
from nbmilter.evaluation.textbook.pareto import BernoulliPareto
from nbmilter.evaluation.trial import Experiment, Scored, Trial
from nbmilter.mail.printable import plain

THRESHOLD_STEPS = [-10, -5, -3, -2, -1, 0, 1, 2, 3, 5, 10, 15]  # from the one in force
WORST = 15
LONGEST_TEXT = 200


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    image: str
    wide: bool = False


@dataclass(frozen=True)
class Mistake:
    score: float
    caption: str
    source: str


def render(experiment: Experiment, trial: Trial, results: Sequence[summary.Result]) -> str:
    """`results` are listed side by side, if there are several."""
    kept, features = trial.scored[experiment.skip :], trial.model.strongest()
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["shown"] = _shown
    return pages.get_template("page.html.j2").render(
        trial=trial,
        description=summary.describe(experiment),
        figures=summary.named_figures(trial.figures),
        comparison=[(each.name, summary.compared(each)) for each in results if len(results) > 1],
        comparison_headings=summary.COMPARISON_HEADINGS,
        charts=_charts(experiment, trial),
        costs=_costs(trial, kept),
        share=lambda wrong, right: summary.percentage(measures.percent(wrong, wrong + right)),
        strongest={
            "ham": [feature for feature in features if feature.evidence < 0],
            "spam": [feature for feature in features if feature.evidence > 0],
        },
        mistakes={
            "Ham that was flagged": _worst(experiment.corpus, kept, is_spam=False),
            "Spam that was missed": _worst(experiment.corpus, kept, is_spam=True),
        },
    )


def _charts(experiment: Experiment, trial: Trial) -> list[Chart]:
    kept = trial.scored[experiment.skip :]
    histogram = charts.histogram(kept, trial.model.thresholds())
    drawn = [Chart("Scores", "The less the labels overlap, the better.", histogram)]
    if measures.has_both_labels(kept.is_spam):
        caption = "Lower and further left is better. Zero is drawn at 0.01%."
        drawn.append(Chart("ROC curve", caption, charts.roc(kept)))
    if experiment.protocol.rounds is None:  # otherwise the model does not change between scores
        caption = "Errors as lessons build up, from the first message on."
        drawn.append(Chart("Learning curve", caption, charts.learning_curve(trial.scored)))
    caption = "Of the messages given 80%, eight in ten should be spam."
    drawn.append(Chart("Calibration", caption, charts.calibration(kept)))
    if isinstance(trial.model, BernoulliPareto):
        caption = "How often each column is above zero, for each label."
        drawn.append(Chart("Bernoulli parameters", caption, charts.stems(trial.model), wide=True))
    return drawn


def _costs(trial: Trial, kept: Scored) -> list[tuple[float, measures.Confusion]]:
    model = trial.model
    thresholds = {model.threshold + step for step in THRESHOLD_STEPS}
    return [
        (threshold, measures.confusion(kept.is_spam, model.flags(kept.scores, threshold)))
        for threshold in sorted(thresholds.union(model.thresholds().values()))
    ]


def _worst(corpus: Corpus, kept: Scored, is_spam: bool) -> list[Mistake]:
    wrong = kept[np.flatnonzero((kept.is_spam == is_spam) & (kept.flagged != is_spam))]
    worst = wrong[np.argsort(wrong.scores if is_spam else -wrong.scores, kind="stable")[:WORST]]
    return [
        Mistake(score, corpus.content.caption(position), corpus.sources[position])
        for position, score in zip(worst.positions, worst.scores, strict=True)
    ]


def _shown(text: str) -> str:
    return plain(text[:LONGEST_TEXT]) + "…" * (len(text) > LONGEST_TEXT)
