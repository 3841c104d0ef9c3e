"""A report in words and tables, as text or as one HTML page. All that came from mail stays text."""

import time
from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

from nbmilter.mail.printable import cell_text, table_lines
from nbmilter.monitoring.report import FEWEST_DECIDED, Comparison, Rate, Report

_VERDICTS = ("ham", "spam", "refused", "untrained", "error", "skipped")
_ADVICE = {
    "switch": "The evidence favours switching to nbmilter. Users sided with it clearly more "
    "often, and it flagged no more good mail.",
    "stay": "The evidence is against switching for now. Teach it the mistakes above with "
    "`nbmilter learn --ham-id` and `--spam-id`, and look again in a week.",
    "too thin": f"The evidence is still too thin. It takes {FEWEST_DECIDED} disagreements that "
    "users have settled, a clear lead, and no more good mail flagged.",
}
_ENOUGH_HAM = 3000  # of which none bounced, so that under one in a thousand is likely to
_CHOOSE = "Choose one that bounces nothing, before you turn it on: nobody can rescue rejected mail."
_TOO_LITTLE = f"This is too little mail to choose by. Wait for {_ENOUGH_HAM:,} good messages."
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>%(title)s</title>
<style>
  body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff }
  body { max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
  h2 { font-size: 1.1rem; margin: 1.8rem 0 .2rem }
  p { margin: .2rem 0 .6rem }
  section { overflow-x: auto }
  table { border-collapse: collapse; font-variant-numeric: tabular-nums }
  th, td { padding: .25rem .7rem; border-bottom: 1px solid #e3e3e3; text-align: left }
  td { max-width: 22rem; overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
  td { unicode-bidi: isolate }
  .number { text-align: right }
</style>
<h1>%(title)s</h1>
%(sections)s
</html>
"""


class _Section(NamedTuple):
    title: str
    text: str
    headings: Sequence[str] = ()
    rows: Sequence[Sequence[object]] = ()


def as_text(report: Report, host: str) -> str:
    from textwrap import fill

    blocks = [_title(report, host)]
    for title, text, headings, rows in _sections(report):
        blocks.append(f"{title}\n{'-' * len(title)}\n{fill(text, 78)}")
        if rows:
            blocks.append("\n".join(table_lines(headings, rows)))
    return "\n\n".join(blocks)


def as_html(report: Report, host: str) -> str:
    sections = [
        f"<section><h2>{title}</h2>\n<p>{escape(text)}</p>\n{_table(headings, rows)}</section>"
        for title, text, headings, rows in _sections(report)
    ]
    return _PAGE % {"title": escape(_title(report, host)), "sections": "\n".join(sections)}


def _table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    if not rows:
        return ""
    kinds = [' class="number"' if isinstance(cell, int | float) else "" for cell in rows[0]]
    lines = [
        "".join(
            f"<{tag}{kind}>{escape(cell_text(cell))}</{tag}>"
            for kind, cell in zip(kinds, row, strict=True)
        )
        for tag, row in (("th", headings), *(("td", row) for row in rows))
    ]
    return "<table>\n" + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</table>"


def _title(report: Report, host: str) -> str:
    days = list(report.days)
    return f"nbmilter on {host}" + (f", {days[0]} to {days[-1]}" if days else "")


def _sections(report: Report) -> Iterator[_Section]:
    if not report.days:
        yield _Section("Traffic", "The history has no messages from that time.")
        return
    rows = [[day, *(counts[name] for name in _VERDICTS)] for day, counts in report.days.items()]
    totals = [sum(counts[name] for counts in report.days.values()) for name in _VERDICTS]
    text = "Refused is the part of the spam that was rejected or quarantined. Skipped is outgoing."
    yield _Section("Traffic", text, ("day", *_VERDICTS), [*rows, ["all", *totals]])
    yield _Section(
        "Errors that people corrected",
        "Flagged mail counts as good if it was rescued, answered, kept or taught as ham. Passed "
        "mail counts as spam if it was reported or taught so. Errors that nobody noticed are "
        "missing.",
        ("error", "messages", "out of", "rate"),
        [
            _rate("good mail flagged", report.good_mail_flagged),
            _rate("spam missed", report.spam_missed),
        ],
    )
    yield _Section(
        "Rejection",
        "What each value of thresholds.reject would have done. "
        + (_CHOOSE if report.good_mail_flagged.of >= _ENOUGH_HAM else _TOO_LITTLE),
        ("threshold", "spam caught", "good mail bounced"),
        [(each.score, each.caught, each.bounced) for each in report.thresholds],
    )
    if report.other_filter:
        yield from _beside(report.other_filter)


def _rate(name: str, rate: Rate) -> tuple[object, ...]:
    return name, rate.count, rate.of, f"{rate.count / rate.of:.2%}" if rate.of else ""


def _beside(found: Comparison) -> Iterator[_Section]:
    counts = found.agreement
    yield _Section(
        "Beside the other filter",
        f"Of the disagreements, users settled {found.sided_with_us} for nbmilter and "
        f"{found.sided_with_them} for the other filter. Of the good mail, nbmilter alone flagged "
        f"{found.good_mail_only_we_flagged}, and the other alone "
        f"{found.good_mail_only_they_flagged}.",
        ("", "the other: spam", "the other: ham"),
        [
            ("nbmilter: spam", counts["both_spam"], counts["only_ours"]),
            ("nbmilter: ham", counts["only_theirs"], counts["both_ham"]),
        ],
    )
    if found.disagreements:
        rows = [
            (
                time.strftime("%F %R", time.localtime(x.at)),
                x.id,
                x.verdict,
                x.score,
                x.users_said,
                x.author[:50],
                x.subject[:60],
            )
            for x in found.disagreements
        ]
        headings = ("time", "id", "nbmilter", "score", "users", "from", "subject")
        columns = len(headings) if any(x.subject for x in found.disagreements) else -1
        text = "Known mistakes of nbmilter's come first. `nbmilter history --id ID` shows why."
        yield _Section(
            "Disagreements to look at", text, headings[:columns], [row[:columns] for row in rows]
        )
    yield _Section("Advice", _ADVICE[found.advice])
