"""The results of an experiment as text, as JSON and as a file of scores."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from nbmilter.evaluation.measures import Figures
from nbmilter.evaluation.trial import Experiment, Refusal, Scored, Trial
from nbmilter.labels import Label
from nbmilter.mailboxes.labelled import Tally

Result = Trial | Refusal

COMPARISON_HEADINGS = [
    "Ham kept",
    "Ham flagged",
    "Spam missed",
    "Spam caught",
    "Accuracy",
    "(1-ROCA)%",
    "Seconds",
]


def as_text(experiment: Experiment, results: Sequence[Result]) -> str:
    match results:
        case [Trial() as trial]:
            lines = _single(trial)
        case _:
            lines = _side_by_side(results)
    return "\n".join([describe(experiment), "", *lines])


def as_json(experiment: Experiment, results: Sequence[Result], tally: Tally) -> str:
    models = [_record(result) for result in results]
    setting = {
        "protocol": experiment.protocol.description,
        "noise": experiment.noise,
        "seed": experiment.seed,
        "skip": experiment.skip,
        "skipped_because": tally.skipped,
        "unwrapped": tally.unwrapped,
    }
    return json.dumps(setting | (models[0] if len(models) == 1 else {"models": models}))


def as_score_lines(scored: Scored) -> str:
    """Each score has every digit, so that writing it makes no ties."""
    rows = zip(scored.is_spam, scored.scores.tolist(), scored.flagged, strict=True)
    return "".join(
        f"{Label.SPAM if is_spam else Label.HAM}\t{score!r}\t{int(flagged)}\n"
        for is_spam, score, flagged in rows
    )


def describe(experiment: Experiment) -> str:
    is_spam = experiment.corpus.is_spam
    parts = [f"{(~is_spam).sum():,} ham and {is_spam.sum():,} spam"]
    parts.append(experiment.protocol.description)
    if experiment.noise:
        parts.append(f"{100 * experiment.noise:g}% of labels taught wrongly")
    if experiment.skip:
        parts.append(f"the first {experiment.skip:,} scores left out")
    return ", ".join(parts)


def named_figures(figures: Figures) -> list[tuple[str, str]]:
    roca = _roca(figures)
    if figures.one_minus_roca_interval:
        roca += " (95% interval {:.4f} to {:.4f})".format(*figures.one_minus_roca_interval)
    return [
        ("Accuracy", percentage(figures.accuracy)),
        ("Precision", percentage(figures.precision)),
        ("Recall", percentage(figures.recall)),
        ("F1", percentage(figures.f1)),
        ("(1-ROCA)%", roca),
        ("Spam missed at 0.1% ham loss", percentage(figures.spam_missed_at_ham_loss)),
    ]


def compared(result: Result) -> list[str] | str:
    """A cell under each of COMPARISON_HEADINGS, or the reason why there are none."""
    if isinstance(result, Refusal):
        return f"cannot fit: {result.reason}"
    figures = result.figures
    counts = map(str, asdict(figures.confusion).values())
    return [*counts, percentage(figures.accuracy), _roca(figures), f"{result.seconds:.2f}"]


def percentage(figure: float | None) -> str:
    return "undefined" if figure is None else f"{figure:.2f}%"


def _roca(figures: Figures) -> str:
    return "undefined" if figures.one_minus_roca is None else f"{figures.one_minus_roca:.4f}"


def _single(trial: Trial) -> list[str]:
    counts = trial.figures.confusion
    rows = [("Model", f"{trial.name}, threshold {trial.model.threshold:g}")]
    rows += [*named_figures(trial.figures), ("Seconds", f"{trial.seconds:.2f}")]
    return [
        f"{'Kept':>14}{'Flagged':>10}",
        f"Ham {counts.ham_kept:>10}{counts.ham_flagged:>10}",
        f"Spam{counts.spam_missed:>10}{counts.spam_caught:>10}",
        "",
        *(f"{name:<30}{value}" for name, value in rows),
    ]


def _side_by_side(results: Sequence[Result]) -> list[str]:
    def line(name: str, cells: list[str] | str) -> str:
        if not isinstance(cells, str):
            cells = "  ".join(map(str.rjust, cells, map(len, COMPARISON_HEADINGS)))
        return f"{name:<13}{cells}"

    rows = [line(result.name, compared(result)) for result in results]
    return [line("Model", COMPARISON_HEADINGS), *rows]


def _record(result: Result) -> dict[str, object]:
    if isinstance(result, Refusal):
        return {"model": result.name, "cannot_fit": result.reason}
    return {
        "model": result.name,
        "threshold": result.model.threshold,
        **asdict(result.figures),
        "seconds": round(result.seconds, 3),
    }
