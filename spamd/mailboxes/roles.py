"""What a folder is for, by its SPECIAL-USE attribute (RFC 6154) or its usual names."""

import re
import unicodedata
from collections.abc import Iterable
from enum import Enum
from functools import lru_cache


class Role(Enum):
    """Where several apply, the first wins."""

    TRASH = "in Trash, which teaches nothing"
    JUNK = "in Junk"
    NOT_RECEIVED = "a draft, a note or a view of other folders"
    SENT = "sent mail"
    UNCLEAR = "in a folder whose name suggests spam: give it with --spam or --ham"
    ARCHIVE = "in a folder that only the user fills"
    ORDINARY = "in the Inbox or an ordinary folder"


_SPECIAL_USE = {
    "\\trash": Role.TRASH,
    "\\junk": Role.JUNK,
    "\\drafts": Role.NOT_RECEIVED,
    "\\all": Role.NOT_RECEIVED,
    "\\flagged": Role.NOT_RECEIVED,
    "\\important": Role.NOT_RECEIVED,
    "\\sent": Role.SENT,
    "\\archive": Role.ARCHIVE,
}
_NAMES = {
    Role.TRASH: """trash, bin, deleted, deleted items, deleted messages, wastebasket, expunged, papierkorb,
        gelöscht, gelöschte elemente, gelöschte objekte, corbeille, éléments supprimés, papelera,
        elementos eliminados, cestino, posta eliminata, lixeira, itens excluídos, itens eliminados,
        prullenbak, prullenmand, verwijderde items, papperskorg, papperskorgen, borttaget, papirkurv,
        slettet post, slettede elementer, roskakori, poistetut, kosz, elementy usunięte, koš,
        odstraněná pošta, kuka, törölt elemek, çöp kutusu, silinmiş öğeler, корзина, удаленные, удалённые,
        кошик, ゴミ箱, ごみ箱, 削除済みアイテム, 已删除, 已删除邮件, 垃圾桶, 废纸篓, 刪除的郵件, 휴지통,
        지운 편지함, المهملات, العناصر المحذوفة""",
    Role.JUNK: """junk, spam, junk mail, junk email, junk e-mail, bulk, bulk mail, spam mail, spamverdacht,
        unerwünscht, courrier indésirable, indésirables, indésirable, pourriel, pourriels,
        correo no deseado, no deseado, correo basura, posta indesiderata, indesiderata, lixo eletrônico,
        lixo eletrónico, lixo electrónico, ongewenste e-mail, ongewenst, skräppost, skräp,
        uønsket post, uønsket mail, søppelpost, roskaposti, wiadomości-śmieci, niechciane,
        nevyžádaná pošta, levélszemét, önemsiz, gereksiz e-posta, спам, нежелательная почта, 迷惑メール,
        垃圾邮件, 垃圾郵件, 스팸, 스팸함, 스팸메일함, 정크 메일, البريد العشوائي, الرسائل غير المرغوب فيها""",
    Role.NOT_RECEIVED: """drafts, draft, templates, outbox, unsent messages, notes, calendar, contacts,
        tasks, journal, sync issues, chat, chats, entwürfe, vorlagen, postausgang, brouillons, modèles,
        boîte d'envoi, borradores, bozze, rascunhos, concepten, utkast, kladder, luonnokset, szkice,
        wersje robocze, koncepty, piszkozatok, taslaklar, черновики, чернетки, 下書き, 草稿, 草稿箱,
        임시 보관함, المسودات""",
    Role.SENT: """sent, sent items, sent mail, sent messages, gesendet, gesendete elemente,
        gesendete objekte, envoyés, éléments envoyés, messages envoyés, enviados, elementos enviados,
        itens enviados, inviata, inviati, posta inviata, verzonden, verzonden items, skickat, sendt,
        sendt post, sendte elementer, lähetetyt, wysłane, elementy wysłane, odeslané, odeslaná pošta,
        elküldött elemek, gönderilmiş öğeler, отправленные, надіслані, 送信済み, 送信済みアイテム,
        送信済みメール, 已发送, 已发送邮件, 寄件備份, 보낸 편지함, البريد المرسل, العناصر المرسلة""",
    Role.ARCHIVE: """archive, archives, archiv, archivo, archivio, arquivo, archief, arkiv, arkisto,
        archiwum, архив, アーカイブ, 归档, 封存, 보관함, الأرشيف, ham, not spam, no spam, non-spam, not junk,
        kein spam""",
}
_SUGGESTS_SPAM = re.compile(r"(?<![a-z])(?:spams?|junk|phishing|quarantine|virus)(?![a-z])|спам", re.I)


def role_of(names: tuple[str, ...], attributes: Iterable[str] = ()) -> Role:
    """`names` is the way down to the folder. What is inside Trash is trash, and so on."""
    for attribute in attributes:
        if role := _SPECIAL_USE.get(attribute.lower()):
            return role
    roles = [_named(name) for name in names if not name.isdigit()]
    if Role.JUNK in roles[:-1] and roles[-1] is not Role.JUNK and Role.TRASH not in roles:
        return Role.UNCLEAR  # people keep both classes under "Spam"
    return _first(roles)


def role_of_imap(name: str) -> Role:
    """For a folder's whole name, where the server's separator is not known."""
    return role_of(tuple(re.split("[./]", name)))


def role_of_labels(labels: tuple[str, ...]) -> Role:
    return _first([role_of(tuple(label.split("/"))) for label in labels])


def _first(roles: list[Role]) -> Role:
    return next((role for role in Role if role in roles), Role.ORDINARY)


@lru_cache(maxsize=1024)
def _named(name: str) -> Role:
    if "&" in name and name.isascii():
        name = re.sub(r"&([A-Za-z0-9+,]+)-", _from_modified_utf7, name)
    return _usual_names().get(_folded(name)) or (
        Role.UNCLEAR if _SUGGESTS_SPAM.search(name) else Role.ORDINARY
    )


def _from_modified_utf7(run: re.Match[str]) -> str:
    return f"+{run[1].replace(',', '/')}-".encode().decode("utf-7", "replace")


@lru_cache(maxsize=1)
def _usual_names() -> dict[str, Role]:
    return {_folded(name): role for role, names in _NAMES.items() for name in names.split(",")}


def _folded(name: str) -> str:
    """Without case, accents, spaces or punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name.casefold())))
