import pytest

from nbmilter.config.retrain import Folders
from nbmilter.mailboxes.folders import classify


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("INBOX", "kept"),
        ("Archive/2026", "kept"),
        ("Junk", "junk"),
        ("inbox/SPAM", "junk"),
        ("Junk E-Mail", "junk"),
        ("Junk/Old", "junk"),
        ("COURRIER INDE\u0301SIRABLE", "junk"),
        ("Спам", "junk"),
        ("迷惑メール", "junk"),
        ("Gelöschte Elemente", "trash"),
        ("Trash/Junk", "trash"),
        ("Sent Items", "sent"),
        ("Archive/Sent", "ignored"),
        ("Projects/Spam", "ignored"),
        ("Public/Junk", "ignored"),
        ("Junk-Mail", "junk"),
        ("Bulk", "junk"),
        ("[Gmail]/Spam", "junk"),
        ("Junk 2026", "ignored"),
        ("Junk-old", "ignored"),
        ("Old Spam", "ignored"),
        ("trash_2025", "ignored"),
        ("Quarantine", "ignored"),
        ("[Gmail]/All Mail", "ignored"),
        ("Starred", "ignored"),
        ("Cabin", "kept"),
        ("Not Spam", "kept"),
    ],
)
def test_common_names(name, kind):
    assert classify(name.split("/"), Folders()) == kind


def test_special_use_wins_over_the_name_and_the_settings_over_both():
    settings = Folders(junk=("INBOX/Tat", "[Old]/*"), kept=("spam",), ignored=("Tat/Unsure",))
    assert classify(["Bin"], settings, ["\\HasNoChildren", "\\Junk"]) == "junk"
    assert classify(["Spam"], settings, ["\\Junk"]) == "kept"
    assert classify(["TAT", "2026"], settings) == "junk"
    assert classify(["Tat", "Unsure"], settings) == "ignored"
    assert classify(["[Old]", "x"], settings) == "junk"
