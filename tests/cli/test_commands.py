"""learn, forget, check, explain and status, as a script would call them."""

import os
import pty
import resource
import subprocess

import pytest

from nbmilter import __version__
from nbmilter.cli import cli
from nbmilter.store import model_file
from tests import hostile, samples
from tests.command import NBMILTER
from tests.servers.daemon import Daemon

[HAM], [SPAM] = samples.ham(1, first=5000), samples.spam(1, first=5000)


def counts(result):
    return [result[key] for key in ("learned", "already_known", "moved", "skipped")]


def test_learning_again_moving_and_forgetting(trained_site):
    site, folder = trained_site, trained_site.save([HAM, SPAM])
    before = site.json("status")["model"], site.check(folder)
    assert counts(site.learn(ham=[HAM, SPAM, b""])) == [2, 0, 0, 1]
    model = site.json("status")["model"]
    assert counts(site.learn(ham=[HAM.replace(b"\n", b"\r\n"), SPAM, SPAM])) == [0, 3, 0, 0]
    assert site.json("status")["model"] == model != before[0]
    moved = site.run("learn", "--spam", "-", stdin=SPAM).stdout
    assert moved == "0 learned, 0 already known, 1 moved, 0 skipped\n"
    assert site.json("forget", folder)["forgotten"] == 2
    assert (site.json("status")["model"], site.check(folder)) == before


def test_the_order_of_the_paths_does_not_matter(site, sample_state):
    site.learn(ham=samples.ham(250)[::-1], spam=samples.spam(250)[::-1])
    assert model_file.load(site.state).id == model_file.load(sample_state).id


@pytest.mark.parametrize(("first", "second"), [("ham", "spam"), ("spam", "ham")])
def test_one_label_at_a_time_is_the_same_as_both_at_once(site, sample_state, first, second):
    folders = {"ham": site.save(samples.ham(250)), "spam": site.save(samples.spam(250))}
    site.run("learn", f"--{first}", folders[first])
    alone = model_file.load(site.state).id
    site.run("learn", f"--{second}", folders[second])
    assert model_file.load(site.state)[1:3] == model_file.load(sample_state)[1:3]
    site.run("forget", folders[second])
    assert model_file.load(site.state).id == alone


def test_a_message_under_both_labels_is_not_guessed_at(site):
    result = site.learn(ham=[HAM, SPAM], spam=[SPAM])
    assert (result["learned"], result["skipped_because"]) == (1, {"given as both ham and spam": 1})


def test_state_is_private_and_holds_no_text(trained_site):
    subject = samples.ham(1)[0].partition(b"Subject: ")[2][:12]
    for path in (trained_site.state, *trained_site.state.iterdir()):
        assert not path.stat().st_mode & 0o007
        assert path.is_dir() or subject not in path.read_bytes()


def test_progress_shows_on_a_terminal(site):
    ours, theirs = pty.openpty()
    command = site.command("learn", "--ham", site.save(samples.ham(3)))
    subprocess.run(command, stderr=theirs, check=True, env=os.environ | {"TERM": "xterm"})
    assert b"Reading" in os.read(ours, 10_000)


def test_untrained_says_what_is_missing(site):
    assert site.json("status")["model"] is None
    assert not site.state.exists()
    site.learn(ham=samples.ham(100), spam=samples.spam(12))
    assert "needs 18 more spam." in site.run("status").stdout
    assert site.json("check", "-", stdin=SPAM)["verdict"] == "untrained"


def test_the_exit_status_of_check(trained_site):
    site = trained_site
    assert site.json("check", "-", stdin=HAM, exits=(0,))["probability"] < 0.01
    assert site.json("check", "-", stdin=SPAM, exits=(1,))["score"] >= 5
    site.run("check", site.save([SPAM, SPAM]), exits=(0,))
    assert "empty" in site.run("check", site.save([b"", SPAM]), exits=(2,)).stderr
    site.run("check", "absent.eml", exits=(2,))
    site.run("check", site.save([]), exits=(2,))
    os.truncate(model_file.path_in(site.state), 5000)
    assert "is damaged" in site.run("check", "-", stdin=SPAM, exits=(2,)).stderr


def test_check_through_the_daemon_agrees(trained_site):
    folder = trained_site.save([HAM, SPAM])
    with Daemon(trained_site, thresholds={"reject": 5}) as daemon:
        ham, spam = trained_site.check("--via", daemon.listen, folder)
    scores = [each["score"] for each in trained_site.check(folder)]
    assert [ham["score"], spam["score"]] == pytest.approx(scores, abs=0.01)
    assert spam["answer"]["rejected"].startswith("550 5.7.1")


def test_hostile_mail_is_scored_under_a_cap_on_memory_and_cpu(trained_site):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (250 << 20, 250 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    folder = trained_site.save(shape(b"hello") for shape in hostile.SHAPES.values())
    done = trained_site.run("check", "--json", folder, preexec_fn=cap)
    assert len(done.stdout.splitlines()) == len(hostile.SHAPES)


def test_the_shares_of_an_explanation_add_up(trained_site):
    found = trained_site.json("explain", "-", stdin=SPAM)
    checked = trained_site.json("check", "-", stdin=SPAM, exits=(1,))
    assert sum(found["fields"].values()) == pytest.approx(checked["score"], abs=1e-3)
    strongest = found["evidence"]["spam"][0]
    assert strongest["spam"] > strongest["ham"]
    assert strongest["text"].lower().rpartition(":")[2].encode() in SPAM.lower()


def test_text_from_mail_cannot_drive_the_terminal(trained_site):
    trap = b"From: a@example.net\nSubject: \x1b[2Jgotcha\n\n"
    trained_site.learn(spam=[trap])
    shown = trained_site.run("explain", "--top", "99", "-", stdin=trap).stdout
    assert "\\x1b[2Jgotcha" in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize("name", cli.list_commands(None))
def test_each_command_has_examples_and_takes_a_configuration(name):
    command = cli.get_command(None, name)
    assert f"nbmilter {name}" in command.epilog
    writes_it = name == "setup"
    assert writes_it or "config" in [parameter.name for parameter in command.params]


def test_version_and_completion():
    assert subprocess.check_output([*NBMILTER, "--version"]).decode().split() == [
        "nbmilter",
        __version__,
    ]
    asking = {"_NBMILTER_COMPLETE": "bash_complete", "COMP_WORDS": "nbmilter le", "COMP_CWORD": "1"}
    assert b"learn" in subprocess.check_output(NBMILTER, env=os.environ | asking)


@pytest.mark.parametrize("name", ["check", "explain"])
def test_scanning_never_loads_the_ledger(trained_site, name):
    done = trained_site.run(name, "-", stdin=HAM, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "numpy" in done.stderr
    assert "sqlalchemy" not in done.stderr
