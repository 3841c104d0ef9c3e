import os
from html.parser import HTMLParser

import pytest

from tests import samples


@pytest.fixture
def folders(site):
    return "--ham", site.save(samples.ham(40)), "--spam", site.save(samples.spam(40))


def index_of(site, labelled):
    folder = site.save([message for _, message in labelled])
    lines = [f"{label} {number:06}.eml\r\n" for number, (label, _) in enumerate(labelled)]
    (folder / "index").write_text("".join(lines))
    return folder / "index"


def scores_of(site, *arguments):
    path = site.folder / "scores.tsv"
    figures = site.json("evaluate", *arguments, "--scores", path)
    rows = [line.split("\t") for line in path.read_text().splitlines()]
    return figures, [(label, float(score), int(verdict)) for label, score, verdict in rows]


def test_it_measures_what_learn_and_check_do(site, folders):
    site.configure(minimum_lessons={"tag": 1})
    ham, spam = site.save(samples.ham(5, first=40)), site.save(samples.spam(5, first=40))
    _, rows = scores_of(site, *folders, "--test-ham", ham, "--test-spam", spam)
    assert not site.state.exists()
    site.run("learn", *folders)
    checked = sorted(line["score"] for line in site.check(ham, spam))
    assert sorted(score for _, score, _ in rows) == pytest.approx(checked, abs=0.06)


def test_scores_have_a_line_for_each_line_of_the_index(site):
    pairs = zip(samples.ham(30), samples.spam(30), strict=True)
    labelled = [each for ham, spam in pairs for each in [("ham", ham), ("spam", spam)]]
    labelled.insert(7, ("spam", b""))
    site.configure(thresholds={"spam": -1.0})
    index = index_of(site, labelled)
    figures, rows = scores_of(site, "--index", index, "--skip", 20, "--noise", 0.1)
    assert [label for label, _, _ in rows] == [label for label, _ in labelled]
    assert all(verdict == (score >= -1) for _, score, verdict in rows)
    assert figures["messages"] == 41
    caught = sum(verdict for label, _, verdict in rows[20:] if label == "spam")
    assert figures["confusion"]["spam_caught"] == caught > 0


def test_online_a_score_never_depends_on_its_own_label(site):
    start = [("ham", samples.ham(1)[0]), ("spam", samples.spam(1)[0])]
    last = samples.spam(1, first=1)[0]
    indexes = [index_of(site, [*start, (label, last)]) for label in ("ham", "spam")]
    as_ham, as_spam = (scores_of(site, "--index", index)[1][-1][1] for index in indexes)
    assert as_ham == as_spam


def test_copies_count_once_and_contradictions_not_at_all(site, folders):
    done = site.run("evaluate", *folders, *folders, "--spam", site.save(samples.ham(1)))
    assert done.stdout.startswith("39 ham and 40 spam, online")
    assert "given as both ham and spam" in done.stderr


def test_it_needs_the_extra_only_for_reports_and_scikit_learn(site, folders, tmp_path):
    for name in "sklearn", "scipy", "matplotlib", "jinja2":
        (tmp_path / f"{name}.py").write_text("raise ModuleNotFoundError(name=__name__)")
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    rows = site.json("evaluate", *folders, "--compare", env=env)["models"]
    assert [row["model"] for row in rows if "accuracy" in row] == ["mail", "textbook"]
    done = site.run("evaluate", *folders, "--report", tmp_path / "r.html", env=env, exits=(2,))
    assert "[evaluate] extra" in done.stderr


def test_hostile_text_stays_text_in_the_report(site, tmp_path):
    attack = "</td><script>alert(1)</script><img src=//example.com/x>$\\frac$\u202e"
    hostile = f"Subject: {attack}\nContent-Type: text/plain\n\n{attack}\n".encode()
    labelled = [("spam", hostile), *(("ham", message) for message in samples.ham(5))]
    report = tmp_path / "report.html"
    site.run("evaluate", "--index", index_of(site, labelled), "--report", report)
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(report.read_text())
    assert attack.replace("\u202e", "\\u202e") in texts
    assert "script" not in dict(tags)
    assert [a["src"][:5] for tag, a in tags if tag == "img"] == ["data:"] * 4
    assert report.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "give one corpus"),
        ("--table t.csv --split 0.5 --folds 2", "only one of"),
        ("--table t.csv --scores t.csv", "would be overwritten"),
        ("--table t.csv --skip 2", "leaves none"),
        ("--table t.csv --alpha 2", "no textbook options"),
        ("--table t.csv --model textbook --prior 2", "between 0 and 1"),
        ("--index t.csv", "line 1: no file"),
    ],
)
def test_a_mistake_is_named(site, tmp_path, arguments, message):
    (tmp_path / "t.csv").write_text("ham,hello\nspam,win\n")
    assert message in site.run("evaluate", *arguments.split(), cwd=tmp_path, exits=(2,)).stderr
