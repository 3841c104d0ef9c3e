"""Postfix, the daemon and Dovecot, with a user who corrects the filter in a real IMAP client."""

import poplib

import pytest

from tests import samples
from tests.servers.base import wait_until
from tests.servers.daemon import Daemon
from tests.servers.dovecot import PASSWORD, Dovecot
from tests.servers.postfix import Postfix

USER = "alice@example.org"
COMPRESSED = "mail_plugins = zlib\nplugin {\n  zlib_save = zstd\n}"


def missed_spam(number):
    """Made up, and like nothing that the model was taught."""
    return (
        f"From: Gutter Kings <quotes@gutters.example.biz>\nTo: {USER}\n"
        f"Subject: Blocked gutters? Quote {number}\nMessage-ID: <{number:016}@example.biz>\n\n"
        f"Van {number} is in the street this week. Moss, leaves and downpipes cleared cheaply.\n"
    ).encode()


def flagged_ham(number):
    return samples.message("tricky.raffle", number)


def receive(postfix, client, message, to=USER):
    """Send a message, and return the folder that it is delivered to, left selected, and its UID."""
    assert postfix.send(message, to=to.split()).code == 250
    return arrival(client, message)


def arrival(client, message):
    message_id = message.partition(b"Message-ID: <")[2][:16].decode()

    def delivered():
        for folder in ("INBOX", "Junk"):
            client.select_folder(folder)
            if uids := client.search(["HEADER", "Message-ID", message_id]):
                return folder, uids
        return None

    return wait_until(delivered, "the delivery")


@pytest.mark.parametrize("source", ["maildirs", "imap", "spool"])
def test_a_correction_changes_the_verdict_on_similar_mail(trained_site, source):
    site, dovecot = trained_site, Dovecot(spooling=source == "spool", extra=COMPRESSED)
    with (
        dovecot,
        Daemon(site, workers=1) as daemon,
        Postfix(daemon.listen, lmtp=dovecot.lmtp) as postfix,
        dovecot.imap(USER) as client,
    ):
        sources = {"maildirs": [dovecot.maildirs], "imap": [dovecot.imap_source(USER)]}
        chosen = {source: sources[source]} if source in sources else {}
        site.configure(retrain={"spool": str(dovecot.spool), **chosen})
        for kind, wrong, right in ((missed_spam, "INBOX", "Junk"), (flagged_ham, "Junk", "INBOX")):
            folder, uids = receive(postfix, client, kind(1))
            assert folder == wrong
            client.move(uids, right)

        done = site.run("retrain")
        assert done.stdout + done.stderr == ""
        model = site.json("status")["model"]
        wait_until(lambda: daemon.stamp(samples.message("ham", 1)).model == model)
        assert receive(postfix, client, missed_spam(2))[0] == "Junk"
        assert receive(postfix, client, flagged_ham(2))[0] == "INBOX"
        assert daemon.metric("nbmilter_corrections", kind="rescued") == 1
        assert daemon.metric("nbmilter_corrections", kind="reported") == 1
        assert daemon.metric("nbmilter_last_retrain_timestamp_seconds") > 0


def test_spam_that_a_pop3_client_downloaded_is_not_learned_as_ham(new_office):
    with Dovecot() as dovecot:
        dovecot.deliver(USER, b"X-Spam-Flag: YES\n" + samples.message("spam", 1))
        dovecot.deliver(USER, samples.message("spam", 2))
        client = poplib.POP3("127.0.0.1", dovecot.pop3_port)
        client.user(USER)
        client.pass_(PASSWORD)
        client.retr(1)
        client.quit()
        assert len(list(dovecot.maildir(USER).glob("cur/*:2,S"))) == 1
        new_office.configure(maildirs=[dovecot.maildirs])
        new_office.retrain(days_later=30)
    assert new_office.lessons() == (0, 0)
