from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nbmilter.cli._options import MAIL_PATH, examples, json_option, with_settings
from nbmilter.cli._terminal import complain, print_reasons
from nbmilter.config.settings import Settings
from nbmilter.evaluation.models import names

if TYPE_CHECKING:
    from nbmilter.mailboxes.batch import Skipped

INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)
SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)
NATURAL = click.IntRange(0)


@examples(
    "nbmilter evaluate --ham ~/Maildir --spam ~/Maildir/.Junk --report report.html",
    "nbmilter evaluate --index corpus/index --skip 1000 --noise 0.03 --scores scores.tsv",
    "nbmilter evaluate --table train.csv --test test.csv --compare",
)
@click.option("--ham", multiple=True, type=MAIL_PATH, help="Good mail. May repeat.")
@click.option("--spam", multiple=True, type=MAIL_PATH, help="Spam. May repeat.")
@click.option("--index", type=INPUT, help="Lines of 'label path', in order.")
@click.option("--table", type=INPUT, help="CSV or TSV of labels, with texts or numbers.")
@click.option("--test", type=INPUT, help="A second index or table, to test on.")
@click.option("--test-ham", multiple=True, type=MAIL_PATH, help="Good mail to test on.")
@click.option("--test-spam", multiple=True, type=MAIL_PATH, help="Spam to test on.")
@click.option("--split", type=SHARE, help="Test on this share of each label.")
@click.option("--folds", type=click.IntRange(2), help="Cross-validate in this many folds.")
@click.option("--noise", type=click.FloatRange(0, 1), default=0.0, help="Share taught wrongly.")
@click.option("--seed", type=NATURAL, default=0, help="For splits, noise and the interval.")
@click.option("--skip", type=NATURAL, default=0, help="Leave the first N scores out of figures.")
@click.option("--model", "models", multiple=True, type=click.Choice(names.ALL), help="May repeat.")
@click.option("--compare", is_flag=True, help="Every model, or those named, side by side.")
@click.option("--alpha", type=click.FloatRange(0, 1e6), default=1.0, help="Textbook smoothing.")
@click.option("--prior", metavar="SHARE|uniform", help="Of spam. Else its share in training.")
@click.option("--words", type=click.Choice(["plain", "scikit-learn"]), default="plain")
@click.option("--stop-words", metavar="FILE|english", help="Words that textbook models ignore.")
@click.option("--tfidf", is_flag=True, help="Give scikit-learn's models TF-IDF, not counts.")
@click.option("--scores", type=OUTPUT, help="Write label, score and verdict for each message.")
@click.option("--report", type=OUTPUT, help="Write a page of charts and mistakes, in HTML.")
@json_option
@with_settings
def command(
    settings: Settings, scores: Path | None, report: Path | None, as_json: bool, **given: Any
) -> None:
    """Measure the filter on labelled mail. The live state is never touched.

    By default it filters online: it scores each message, and then teaches it.
    """
    from nbmilter.evaluation import summary
    from nbmilter.evaluation.extra import needs_extra
    from nbmilter.evaluation.request import Request
    from nbmilter.evaluation.trial import Trial
    from nbmilter.mailboxes.labelled import Tally

    request = Request(**given)
    _check_outputs([path for path in (scores, report) if path], request.files())
    if report:
        with needs_extra("the report"):
            from nbmilter.evaluation.report import page
    tally = Tally(_complain)
    experiment, results = request.run(settings.thresholds, tally)
    if as_json:
        print(summary.as_json(experiment, results, tally))
    else:
        print(summary.as_text(experiment, results))
        print_reasons(tally.skipped, tally.unwrapped)
    first = next(result for result in results if isinstance(result, Trial))
    if scores:
        scores.write_text(summary.as_score_lines(first.scored))
    if report:
        report.touch()
        report.chmod(0o600)  # it quotes mail
        report.write_text(page.render(experiment, first, results), encoding="utf-8")


def _check_outputs(outputs: list[Path], inputs: list[Path]) -> None:
    """Before the work, which may be long."""
    for path in outputs:
        if not path.parent.is_dir():
            raise click.UsageError(f"Cannot write {path}: there is no such folder.")
        if [other.resolve() for other in inputs + outputs].count(path.resolve()) > 1:
            raise click.UsageError(f"{path} is given twice, and would be overwritten.")


def _complain(skipped: "Skipped") -> None:
    complain(f"cannot use {skipped.source}: {skipped.reason}")
