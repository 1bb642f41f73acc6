import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.features.extract import extract
from spamd.records import Attachment, Client, Link, Message
from tests.message.making import read
from tests.models.teaching import invented_words
from tests.support import mail


def keys(evidence=(), **fields):
    return set(extract(Message(**fields), evidence).keys.tolist())


def test_every_process_finds_the_same_keys():
    script = (
        "from tests.features.test_extract import *; print(extract(read(mail.spam(1)), ['A']).keys.tolist())"
    )
    other = subprocess.check_output(
        [sys.executable, "-c", script],
        env=os.environ | {"PYTHONHASHSEED": "1", "PYTHONPATH": ":".join(sys.path)},
    )
    assert other.decode().strip() == str(extract(read(mail.spam(1)), ["A"]).keys.tolist())


def test_only_presence_counts():
    assert keys(text="cheap pills " * 5) == keys(text="cheap pills " * 10)


def test_word_order_counts():
    assert keys(text="cheap pills now") != keys(text="now pills cheap")


@pytest.mark.parametrize("written", ["CHEAP Pills", "ｃｈｅａｐ ｐｉｌｌｓ", "𝐜𝐡𝐞𝐚𝐩 𝐩𝐢𝐥𝐥𝐬", "сhеар ріlls"])
def test_case_styled_letters_and_look_alikes_are_folded(written):
    assert keys(subject=written, text=written) == keys(subject="cheap pills", text="cheap pills")


@pytest.mark.parametrize(
    "make",
    [
        lambda word: {"subject": word},
        lambda word: {"text": word},
        lambda word: {"text": "padding " * 1000, "rest": word},
        lambda word: {"headers": (("from", f"ann@{word}.example"),)},
        lambda word: {"relay": Client("192.0.2.1", f"mx.{word}.example")},
        lambda word: {"links": (Link(f"https://{word}.example/"),)},
        lambda word: {"attachments": (Attachment(f"{word}.zip", "application/zip", 0),)},
        lambda word: {"evidence": (word.upper(),)},
    ],
    ids=["subject", "text", "past the cut", "header", "relay", "link", "attachment", "evidence"],
)
def test_each_part_of_a_message_counts(make):
    assert keys(**make("pills")) != keys(**make("notes"))


def test_a_word_means_something_else_in_each_place():
    places = [
        keys(text="pills"),
        keys(headers=(("from", "pills"),)),
        keys(headers=(("to", "pills"),)),
        keys(links=(Link("https://pills"),)),
    ]
    own = [found - keys() for found in places]
    assert all(own) and sum(map(len, own)) == len(set().union(*own))


def test_hidden_text_adds_no_words():
    assert keys(text="cheap pills", hidden="meeting notes") == keys(text="cheap pills", hidden="budget draft")


@pytest.mark.parametrize(
    ("phrase", "around"), [("免费发票", "我们今天"), ("むりょう", "きのうは"), ("ฟรีเงิน", "วันนี้")]
)
def test_a_phrase_is_recognised_in_text_without_spaces(phrase, around):
    in_sentence = keys(text=around + phrase + around) - keys(text=around + around)
    assert len(in_sentence & keys(text=phrase)) >= 3


def test_a_long_text_leaves_room_for_the_other_parts():
    text = " ".join(invented_words("long", 20_000, lengths=(1, 2)))
    one, other = (
        read(mail.compose(f"{text} https://{host}/ {text[:6000]}", sender=f"ann@{host}"))
        for host in ("one.example", "two.example")
    )
    assert len(extract(one, ()).keys) < 20_000
    assert set(extract(one, ()).keys.tolist()) != set(extract(other, ()).keys.tolist())


@given(st.text(), st.text(), st.integers(1, 300))
def test_any_text_gives_distinct_keys(subject, body, repeats):
    found = extract(read(mail.compose(body * repeats, subject)), ()).keys.tolist()
    assert len(found) == len(set(found))
