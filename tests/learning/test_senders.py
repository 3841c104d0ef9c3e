"""From what users do in their Maildirs to the verdicts that they get."""

import shutil
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbmilter.learning import header_scan, senders
from nbmilter.learning.senders import Kind, Senders, Sign
from nbmilter.mail.sender import Proof
from nbmilter.store.sender_files import Standing
from tests.filter.deciding import decide, mail_from
from tests.learning.office import FILED, Office

ANN, BOB, NEWS = "ann@example.org", "bob@example.org", "news@shop.example"
RESULTS = "Authentication-Results: mx.example.org; dmarc={} header.from={}\n"


class Users(Office):
    def deliver(self, author, to=ANN, into=None, flags="", kind="ham", above="", days_old=0):
        """Into the inbox of each user, with the headers that the daemon and Postfix add."""
        message = mail_from(author, kind, above)
        added = "".join(f"{n}: {v}\n" for n, v in decide(self.site, message, to=to.split()).add)
        stored = f"X-Original-To: {to.split()[0]}\n{added}".encode() + message
        return [self.put(stored, "", flags, user, days_old) for user in into or to.split()]

    def junk(self, author, **delivery):
        path = self.move(self.deliver(author, flags="S", **delivery)[0], ".Junk")
        self.retrain()
        return path

    def write(self, to, headers="", user=ANN):
        letter = f"From: {user}\nTo: {to}\nMessage-ID: <{self.now}@example.org>\n{headers}\nHello"
        self.put(letter.encode(), ".Sent", "S", user)
        self.retrain()

    def rule(self, author, to=ANN, above="", kind="ham"):
        return decide(self.site, mail_from(author, kind, above), to=to.split()).stamp.override


@pytest.fixture
def users(trained_site):
    trained_site.configure(allow={"authserv_id": "mx.example.org"})
    office = Users(trained_site)
    shutil.rmtree(office.root / "ann")
    for user in (ANN, BOB):
        office.folder(user, "")
    office.retrain()
    return office


def test_junking_binds_that_user_alone_until_one_rescue(users):
    users.site.configure(thresholds={"reject": 5})
    junked = users.junk(NEWS)
    decision = decide(users.site, mail_from(NEWS), to=["<Ann+shop@example.org>"])
    assert (decision.stamp.override, decision.action) == ("junked", "tag")
    assert 5 <= decision.stamp.score < 7
    assert [users.rule(NEWS, to) for to in (BOB, f"{ANN} {BOB}", f"{ANN} x@y.example")] == [""] * 3
    assert decide(users.site, mail_from(NEWS, "spam")).action == "reject"
    users.junk(NEWS)
    users.move(junked, "")
    users.retrain()
    assert users.rule(NEWS) == "unproven_correspondent"


def test_it_takes_two_in_a_row_for_a_sender_whose_mail_is_kept(users):
    users.deliver(NEWS, flags="S", days_old=9)
    users.junk(NEWS, days_old=8)
    users.deliver(NEWS, flags="S", days_old=7)
    users.junk(NEWS, days_old=6)
    assert users.rule(NEWS) == ""
    users.junk(NEWS, days_old=5)
    assert users.rule(NEWS) == "junked"


def test_mail_that_is_read_later_is_kept_and_junking_it_takes_that_back(users):
    [first], [other] = users.deliver(NEWS), users.deliver("a@other.example")
    users.retrain()
    first.rename(f"{first}S")
    other = other.rename(f"{other}S")
    users.retrain()
    users.move(other, ".Junk")
    users.junk(NEWS)
    assert (users.rule(NEWS), users.rule("a@other.example")) == ("", "junked")


def test_trust_is_as_good_as_the_proof(users):
    users.site.configure(thresholds={"reject": 5})
    users.write("Pat <pat@client.example>")
    message = mail_from("pat@client.example", "spam")
    own = decide(users.site, message, to=[BOB]).stamp.score

    def outcome(result, domain="client.example"):
        decision = decide(users.site, RESULTS.format(result, domain).encode() + message)
        return decision.stamp.override, decision.action, own - decision.stamp.score

    assert outcome("pass")[:2] == ("correspondent", "accept")
    assert outcome("fail") == ("", "reject", 0)
    assert outcome("none") == ("unproven_correspondent", "tag", pytest.approx(8))
    assert outcome("pass", "evil.example") == outcome("none")


def test_answers_and_replies(users):
    users.deliver("pat@client.example", flags="RS")
    thread = f"References: <a@b> <{users.now}@example.org>\n"
    users.write("sales@client.example")
    assert users.rule("pat@client.example") == "unproven_correspondent"
    assert users.rule("sam@client.example", above=thread) == "unproven_reply"
    assert users.rule("sam@client.example", BOB, thread) == ""


def test_a_users_own_address_gains_nothing_without_proof_and_is_never_junked(users):
    users.write(f"{ANN}, ann+notes@example.org")
    assert users.rule(ANN) == users.rule("ann+notes@example.org") == ""
    assert users.rule(ANN, above=RESULTS.format("pass", "example.org")) == "correspondent"
    users.junk(BOB, to=BOB)
    assert users.rule(BOB, BOB) == ""


@pytest.mark.parametrize(("junked", "rules"), [("fail", "J--"), ("none", "JJ-"), ("pass", "JJJ")])
def test_junking_counts_only_against_mail_with_no_better_proof(users, junked, rules):
    results = {each: RESULTS.format(each, "bank.example") for each in ("fail", "none", "pass")}
    users.junk("help@bank.example", above=results[junked])
    found = [users.rule("help@bank.example", above=above) for above in results.values()]
    assert found == ["junked" if letter == "J" else "" for letter in rules]


def test_a_reply_gets_through_until_one_is_junked(users):
    users.junk("support@client.example")
    thread = f"In-Reply-To: <{users.now}@example.org>\n"
    users.write("help@client.example", "Subject: Fwd: contract\n")
    assert users.rule("support@client.example", above=thread) == "unproven_reply"
    users.junk("support@client.example", above=thread)
    assert users.rule("support@client.example", above=thread) == "junked"


def test_reading_mail_that_a_colleague_wanted_undoes_nothing(users):
    users.junk(NEWS)
    users.deliver(NEWS, to=f"{ANN} {BOB}", flags="S")
    users.retrain()
    assert users.rule(NEWS) == "junked"


def test_somebody_who_gets_copies_is_spared_my_junking_and_lends_me_no_trust(users):
    users.junk(NEWS, into=[ANN, BOB])
    users.write("pat@client.example", user=BOB)
    assert users.rule(NEWS) == users.rule("pat@client.example") == ""


def test_a_mailbox_without_a_domain_is_not_its_namesake_elsewhere(users):
    users.junk("info@shop.example", to="info@example.org", into=["info"])
    assert users.rule("info@shop.example", "info@example.org") == "junked"
    assert users.rule("info@shop.example", "info@other.example") == ""


@pytest.mark.parametrize(
    "header",
    [
        "Auto-Submitted: auto-replied",
        "Precedence: bulk",
        "Content-Type: multipart/report; report-type=delivery-status",
        "Resent-From: ann@example.org",
        "Delivered-To: ann@example.org",
        "Subject: Fwd: cheap pills",
    ],
)
def test_only_personal_mail_makes_correspondents(users, header):
    users.write("pat@client.example", f"{header}\n")
    users.write("sam@client.example", "Auto-Submitted: no\nSubject: Re: Fwd: plans\n")
    assert (users.rule("pat@client.example"), users.rule("sam@client.example")) == (
        "",
        "unproven_correspondent",
    )


def test_an_alias_is_mine_and_a_shared_one_gets_the_kindest_verdict(users):
    users.junk(NEWS, to="a.smith@example.org", into=[ANN])
    users.junk(NEWS, to="sales@example.org", into=[ANN, BOB])
    assert users.rule(NEWS, "a.smith+x@example.org") == "junked"
    assert users.rule(NEWS, "sales@example.org") == ""
    users.write("pat@client.example", user=BOB)
    message = mail_from("pat@client.example", "spam", RESULTS.format("pass", "client.example"))
    for recipients in (["sales@example.org"], [ANN, BOB]):
        decision = decide(users.site, message, to=recipients)
        assert (decision.stamp.verdict, decision.stamp.override) == ("ham", "correspondent")
        assert "rule" not in str(decision.add) and "bob" not in str(decision.add)


def test_a_member_of_an_alias_who_deletes_what_they_read_is_still_one(users):
    anns, bobs = users.deliver(NEWS, to="sales@example.org", into=[ANN, BOB], flags="S")
    users.move(anns, ".Junk")
    users.move(bobs, ".Trash")
    users.retrain()
    assert (users.rule(NEWS), users.rule(NEWS, "sales@example.org")) == ("junked", "")


def test_archiving_old_answers_undoes_no_junking(users):
    old = [users.deliver(NEWS, flags="RS", days_old=days)[0] for days in (400, 300, 200)]
    users.retrain()
    for _ in range(2):
        users.junk(NEWS)
    for path in old:
        users.move(path, ".Archive")
    users.retrain()
    assert users.rule(NEWS) == "junked"


def test_one_night_with_the_clock_years_ahead_does_no_lasting_harm(users):
    answer = f"In-Reply-To: <{users.now}@example.org>\n"
    users.write("pat@client.example")
    users.move(users.junk(NEWS), "")
    users.retrain(days_later=1100)
    users.retrain(days_later=-1100)
    for _ in range(2):
        users.junk(NEWS)
    assert users.rule(NEWS) == "junked"
    assert users.rule("sam@client.example", above=answer) == "unproven_reply"


@pytest.mark.parametrize("name", ["Pat :-(", 'Pat O"Neil'])
def test_a_stray_mark_in_a_name_hides_no_correspondent(users, name):
    users.write("pat@client.example")
    assert users.rule(f"{name} <pat@client.example>") == "unproven_correspondent"


def test_no_header_that_a_user_can_write_claims_an_address(users):
    alias = "a.smith@example.org"
    [both] = users.deliver(NEWS, to=f"{alias} {BOB}", into=[BOB])
    [own] = users.deliver(NEWS, to=BOB)
    for path in (both, own):
        forged = f"X-Original-To: {alias}\nDelivered-To: {ANN}\n".encode() + path.read_bytes()
        users.put(forged, ".Junk", "S", BOB)
        path.unlink()
    users.retrain()
    assert [users.rule(NEWS, to) for to in (BOB, ANN, alias)] == ["junked", "", ""]


def test_the_command_lists_removes_and_restores(users):
    users.junk(NEWS)
    users.write("pat@client.example")
    listing = users.site.run("senders", "--user", "Ann").stdout.splitlines()
    assert [line.split()[:3] for line in listing[1:]] == [
        [NEWS, "junked", "junked"],
        ["pat@client.example", "correspondent", "written"],
    ]
    message = users.site.save([mail_from(NEWS, above=f"Delivered-To: {ANN}\n")]) / "000000.eml"
    explained = users.site.json("explain", message)
    assert (explained["rule"], explained["verdict"]) == ("junked", "spam")
    assert sum(explained["fields"].values()) == pytest.approx(explained["score"])
    assert users.site.json("explain", "--to", BOB, message)["rule"] == "model"
    users.site.run("senders", "--user", ANN, "--remove", NEWS)
    users.retrain()
    assert users.rule(NEWS) == ""
    users.site.run("senders", "--user", ANN, "--restore", NEWS)
    assert users.rule(NEWS) == "junked"
    assert (
        "is not among"
        in users.site.run("senders", "--user", BOB, "--remove", NEWS, exits=[2]).stderr
    )
    assert "no user" in users.site.run("senders", "--user", "zoe", exits=[2]).stderr


def test_one_setting_turns_it_off(users):
    users.junk(NEWS)
    users.site.configure(user_senders=False)
    decision = decide(users.site, mail_from(NEWS))
    assert (decision.stamp.verdict, "seal" in str(decision.add)) == ("ham", False)


def test_a_move_counts_once_when_the_spool_and_the_mailbox_both_show_it(users):
    users.deliver(NEWS, flags="S", days_old=1000)
    [path] = users.deliver(NEWS, flags="S")
    users.report("junk", path.read_bytes(), user="ann")
    users.move(path, ".Junk")
    users.retrain(spool_only=True)
    users.retrain()
    assert users.rule(NEWS) == ""
    [flagged] = users.deliver("pat@client.example", flags=FILED, kind="spam")
    users.report("rescue", flagged.read_bytes(), "INBOX", ANN)
    users.retrain(spool_only=True)
    assert users.rule("pat@client.example") == "unproven_correspondent"


def test_what_a_night_has_no_room_for_waits_for_the_next(users, monkeypatch):
    monkeypatch.setattr(header_scan, "MOST_HEADERS", 0)
    monkeypatch.setattr(header_scan, "FEWEST_HEADERS", 2)
    for number in range(3):
        users.put(f"To: {number}@client.example\n\n".encode(), ".Sent", "S", ANN, number)
    for known in (2, 3):
        users.retrain()
        assert sum(bool(users.rule(f"{n}@client.example")) for n in range(3)) == known


def test_damaged_files_cost_no_score_and_a_backup_brings_them_back(users):
    users.junk(NEWS)
    users.site.run("backup", users.site.folder / "backup")
    for file in (users.site.state / "senders").iterdir():
        file.write_bytes(b"damaged")
    decision = decide(users.site, mail_from(NEWS))
    assert (decision.stamp.verdict, "rebuild" in str(decision.failure)) == ("ham", True)
    users.write("pat@client.example")
    users.site.run("restore", "--replace", users.site.folder / "backup")
    assert (users.rule(NEWS), users.rule("pat@client.example")) == ("junked", "")


def test_a_flood_of_junked_senders_displaces_no_correspondent():
    own = Senders()
    own.add("pat@client.example", Sign(Kind.WRITTEN_TO, 0, 1, 1))
    for number in range(3 * senders.MOST_SENDERS):
        own.add(f"{number}@pest.example", Sign(Kind.JUNKED, number, number, number + 2))
        own.sent[str(number)] = time.time()
    assert len(own.settle(time.time())) == 8 * (1 + senders.MOST_SENDERS + senders.MOST_SENT)
    assert "pat@client.example" in own.signs and "0@pest.example" not in own.signs


@given(st.lists(st.tuples(st.sampled_from(Kind), st.integers(0, 5), st.sampled_from(Proof))))
def test_whatever_came_before_a_rescue_wins_and_two_junkings_undo_it(history):
    own = Senders()
    for at, (kind, message, proof) in enumerate(history, 1):
        own.add(NEWS, Sign(kind, message, at, at, Proof.PASS if kind else proof))
    outcomes = []
    for at, kind in enumerate((Kind.RESCUED, Kind.JUNKED, Kind.JUNKED), len(history) + 100):
        own.add(NEWS, Sign(kind, at, at, at))
        outcomes.append([standing for _, standing, _ in own.standings()])
    assert outcomes[0] == outcomes[1] == [Standing(is_trusted=True)]
    assert outcomes[2] == [Standing(junked_up_to=Proof.PASS)]
    assert len(own.signs[NEWS]) <= 10
