"""Rewrites the text of a message as a spammer would, to get it past a filter."""

import email
import html
import re
from email.header import Header

_TAG_OR_WORD = re.compile(r"<[^<>]*>|&\w+;|https?://\S+|([A-Za-z]{4,})")
_CYRILLIC = str.maketrans("aceiopxyABCEHKMOPTX", "асеіорхуАВСЕНКМОРТХ")


def rewrite(raw, change_text, change_subject=None, as_html=False):
    message = email.message_from_bytes(raw)
    for part in message.walk():
        if part.get_content_maintype() == "text":
            text = part.get_payload(decode=True).decode("latin-1")
            if as_html and part.get_content_subtype() != "html":
                text = f"<html><body>{html.escape(text)}</body></html>"
                part.set_type("text/html")
            if not (changed := change_text(text)).isascii() or part["Content-Transfer-Encoding"]:
                part.set_param("charset", "utf-8")
                del part["Content-Transfer-Encoding"]
                part["Content-Transfer-Encoding"] = "8bit"
            part.set_payload(changed.encode().decode("ascii", "surrogateescape"))
    if change_subject and isinstance(subject := message["Subject"], str) and "=?" not in subject:
        subject = change_subject(" ".join(subject.split()))
        message.replace_header("Subject", subject if subject.isascii() else Header(subject, "utf-8"))
    return message.as_bytes(policy=message.policy.clone(max_line_length=0))


def each_word(change):
    """A function that changes the words of a text, and leaves its tags and links alone."""
    return lambda text: _TAG_OR_WORD.sub(lambda found: change(found[1]) if found[1] else found[0], text)


def _in_words(change):
    return lambda raw, _: rewrite(raw, each_word(change), each_word(change))


def _halved(between):
    return lambda word: word[: len(word) // 2] + between + word[len(word) // 2 :]


def _hidden(raw, innocent):
    block = f'<div style="display:none">{html.escape(innocent[:4000])}</div>'
    return rewrite(raw, lambda text: block + text, as_html=True)


# Each takes the message and some innocent text.
DISGUISES = {
    "4 KB of hidden ham": _hidden,
    "1 KB of appended ham": lambda raw, innocent: rewrite(raw, lambda text: f"{text}\n\n{innocent[:1000]}\n"),
    "8 KB of appended ham": lambda raw, innocent: rewrite(raw, lambda text: f"{text}\n\n{innocent[:8000]}\n"),
    "words split by a space": _in_words(_halved(" ")),
    "words split by a dot": _in_words(_halved(".")),
    "words split by HTML": lambda raw, _: rewrite(raw, each_word(_halved("<b></b>")), as_html=True),
    "s p a c e d letters": _in_words(" ".join),
    "zero-width letters": _in_words("\u200b".join),
    "look-alike letters": _in_words(lambda word: word.translate(_CYRILLIC)),
}


def near_copy(raw, chance):
    """The next message of a campaign: one word in twenty differs, and so does the Message-ID."""

    def reworded(word):
        return "".join(chance.choices("aeioulmnrst", k=len(word))) if chance.random() < 0.05 else word

    renamed = re.sub(rb"(?im)^(Message-ID:\s*<?)", rb"\g<1>%d." % chance.getrandbits(32), raw, count=1)
    return rewrite(renamed, lambda text: f"{each_word(reworded)(text)}\n{chance.getrandbits(32)}\n")
