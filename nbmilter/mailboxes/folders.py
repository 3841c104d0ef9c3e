"""What a folder is for, from the settings, its special-use flag or its name, in that order.

A folder inside Junk or Trash is Junk or Trash. A folder elsewhere that merely has such a name
(`Projects/Spam`), or has one among its words (`Old Spam`), could hold anything, so it is ignored.
"""

import re
import unicodedata
from collections.abc import Collection, Sequence
from contextlib import suppress
from enum import StrEnum
from fnmatch import fnmatchcase
from functools import lru_cache

from nbmilter.config.retrain import Folders


class Folder(StrEnum):
    JUNK = "junk"
    TRASH = "trash"
    SENT = "sent"
    KEPT = "kept"
    IGNORED = "ignored"


_JUNK = """junk, junk e-mail, junk email, junk-e-mail, junk mail, junkmail, spam, bulk mail,
    junk-mail, bulk, skräp, søppel,
    spamverdacht, unerwünscht, unerwünschte e-mails, courrier indésirable, indésirables,
    éléments indésirables, pourriel, pourriels, correo no deseado, no deseado, correo basura,
    correu brossa, posta indesiderata, indesiderata, lixo eletrônico, lixo eletrónico,
    ongewenste e-mail, ongewenst, ongewenste reclame, skräppost, søppelpost, uønsket e-post,
    uønsket mail, uønsket post, roskaposti, rämpspost, wiadomości-śmieci, niechciane,
    nevyžádaná pošta, nevyžiadaná pošta, levélszemét, e-mail nedorit, neželjena pošta,
    gereksiz, gereksiz e-posta, önemsiz e-posta, istenmeyen, спам, нежелательная почта,
    небажана пошта, нежелана поща, ανεπιθύμητα, ανεπιθύμητη αλληλογραφία, דואר זבל,
    البريد العشوائي, البريد غير الهام, 垃圾邮件, 垃圾郵件, 迷惑メール, 스팸, 스팸편지함,
    정크 메일, thư rác, อีเมลขยะ"""
_TRASH = """trash, bin, wastebasket, deleted, deleted items, deleted messages, expunged,
    papierkorb, gelöscht, gelöschte elemente, gelöschte objekte, corbeille, éléments supprimés,
    papelera, elementos eliminados, paperera, cestino, posta eliminata, lixeira, lixo,
    itens excluídos, itens eliminados, prullenbak, prullenmand, verwijderde items, papperskorg,
    papperskorgen, borttaget, borttagna objekt, papirkurv, slettet post, slettede elementer,
    roskakori, poistetut, prügikast, kosz, elementy usunięte, koš, kôš, odstraněná pošta, kuka,
    lomtár, törölt elemek, coș de gunoi, elemente șterse, smeće, çöp, çöp kutusu,
    silinmiş öğeler, корзина, удаленные, удалённые, кошик, видалені, кошче, κάδος απορριμμάτων,
    διαγραμμένα, אשפה, פריטים שנמחקו, المهملات, العناصر المحذوفة, 已删除, 已删除邮件, 垃圾箱,
    垃圾桶, 刪除的郵件, ゴミ箱, ごみ箱, 削除済みアイテム, 휴지통, 지운 편지함, thùng rác, ถังขยะ"""
_SENT = """sent, sent items, sent messages, sent mail, sent-mail, gesendet, gesendete elemente,
    gesendete objekte, envoyés, éléments envoyés, messages envoyés, enviados, enviadas,
    elementos enviados, itens enviados, inviata, posta inviata, verzonden, verzonden items, skickat,
    sendt, sendt post, sendte elementer, lähetetyt, wysłane, elementy wysłane, odeslané,
    odeslaná pošta, elküldött elemek, gönderilmiş öğeler, отправленные, надіслані, απεσταλμένα,
    已发送, 已发送邮件, 寄件備份, 送信済み, 送信済みアイテム, 보낸 편지함"""
_DRAFTS_OR_SHARED = """outbox, drafts, draft, templates, notes, shared, #shared, shared folders,
    other users, public, #public, all mail, starred, important, virtual, entwürfe, brouillons,
    borradores, rascunhos, bozze, concepten, utkast, kladder, luonnokset, kopie robocze, koncepty,
    piszkozatok, taslaklar, черновики, чернетки, πρόχειρα, 草稿, 草稿箱, 下書き, 임시 보관함"""


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def _words(name: str) -> str:
    return f" {' '.join(re.findall(_WORD, name))} "


_WORD = r"[^\W\d_]+"
_DOUBTFUL = [_words(_plain(name)) for name in f"{_JUNK}, {_TRASH}, quarantine".split(",")]
_BY_NAME = {
    _plain(name): folder
    for folder, names in (
        (Folder.JUNK, _JUNK),
        (Folder.TRASH, _TRASH),
        (Folder.SENT, _SENT),
        (Folder.IGNORED, _DRAFTS_OR_SHARED),
    )
    for name in names.split(",")
}
_BY_SPECIAL_USE = {
    "\\junk": Folder.JUNK,
    "\\trash": Folder.TRASH,
    "\\sent": Folder.SENT,
    **dict.fromkeys(("\\drafts", "\\all", "\\flagged", "\\important"), Folder.IGNORED),
}


def classify(path: Sequence[str], settings: Folders, flags: Collection[str] = ()) -> Folder:
    """`path` is the folder's name, level by level. `flags` are what IMAP's LIST gives it."""
    names = _below_inbox(path)
    if configured := _configured(names, settings):
        return configured
    for flag in flags:
        if special := _BY_SPECIAL_USE.get(flag.lower()):
            return special
    if names[:1] in (["[gmail]"], ["[google mail]"]):
        names = names[1:]
    if names and names[0] in _BY_NAME:
        return _BY_NAME[names[0]]
    return Folder.IGNORED if any(map(_is_doubtful, names)) else Folder.KEPT


def may_be_junk(path: Sequence[str], settings: Folders) -> bool:
    """Of a kept folder, whether that is only because we know nothing of its name."""
    names = _below_inbox(path)
    return bool(names) and not _configured(names, settings)


def holds_junk_or_trash(name: str, *, is_exact: bool) -> bool:
    """Unless `is_exact`, it is enough that such a name is among its words."""
    name = _plain(decoded_name(name))
    return _BY_NAME.get(name) in (Folder.JUNK, Folder.TRASH) or (
        not is_exact and _has_such_words(name)
    )


def decoded_name(name: str) -> str:
    """Dovecot stores names in IMAP's modified UTF-7, unless it is told to use UTF-8."""
    if "&" in name and name.isascii():
        from imapclient.imap_utf7 import decode

        with suppress(UnicodeError):
            return str(decode(name.encode()))
    return name


def _is_doubtful(name: str) -> bool:
    return name in _BY_NAME or _has_such_words(name)


@lru_cache(4096)
def _has_such_words(name: str) -> bool:
    words = re.sub(r" (not|non|no) \w+", "", _words(name))  # `Not Spam` is for rescued mail
    return any(each in words for each in _DOUBTFUL)


def _below_inbox(path: Sequence[str]) -> list[str]:
    names = [_plain(name) for name in path]
    return names[1:] if names[:1] == ["inbox"] else names


def _configured(names: list[str], settings: Folders) -> Folder | None:
    """The setting that names this folder, or else the nearest folder above it."""
    for depth in range(len(names), 0, -1):
        for folder in Folder:
            for pattern in getattr(settings, folder):
                wanted = "/".join(_below_inbox(pattern.split("/")))
                if fnmatchcase("/".join(names[:depth]), wanted.replace("[", "[[]")):
                    return folder
    return None
