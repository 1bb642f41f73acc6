import pytest

from spamd.records import Client
from tests.message.making import as_bytes, multipart, part, read


@pytest.mark.parametrize(
    ("written", "subject"),
    [
        ("Grüße aus Köln", "Grüße aus Köln"),
        (b"caf\xe9 au lait", "caf\ufffd au lait"),
        ("one\n\ttwo\n   three", "one two three"),
        ("=?utf-8?q?caf=C3=A9_au_lait?=", "café au lait"),
        ("=?ISO-8859-1?B?Y2Fm6Q==?= au lait", "café au lait"),
        ("=?utf-8?q?caf=C3?=\n =?UTF-8?q?=A9?=", "café"),
        ("=?utf-8?b?5pel5g==?= =?utf-8?b?nKw=?=", "日本"),
        ("=?utf-8?b?YWI?= =?utf-8?b?Y2Q?=", "abcd"),
        ("=?utf-8?q?caf=C3?= =?utf-8?b?qQ==?=", "café"),
        ("=?iso-8859-1?q?=E9?= =?koi8-r?q?=C4=C1?=", "éда"),
        ("=?iso-2022-jp?b?GyRCRnwbKEI=?= =?iso-2022-jp?b?GyRCS1wbKEI=?=", "日本"),
        ("=?iso-2022-jp?b?GyRCRnxL?= =?iso-2022-jp?b?XBsoQg==?=", "日本"),
        ("=?utf-8?q?a?= and =?utf-8?q?b?=", "a and b"),
        ("Re:=?utf-8?q?caf=C3=A9?=!", "Re:café!"),
        ("=?utf-8?q?with some spaces?=", "with some spaces"),
        ("=?utf-8?q?Is_it_you??=", "Is it you?"),
        ("=?utf-8?q?Who?_Me=3F?= =?utf-8?q?_Yes?=", "Who? Me? Yes"),
        ("=?utf-8*en?q?hello?=", "hello"),
        ("=?no-such-charset?q?caf=C3=A9?=", "café"),
        ("=??q?hello?=", "hello"),
        ("=?utf-8?q??=", ""),
        ("=?utf-8?x?unknown?=", "=?utf-8?x?unknown?="),
        ("=?utf-8?q?never closed", "=?utf-8?q?never closed"),
        ("=?utf-8?q?two=0D=0Alines?=", "two lines"),
        ("fr\u200bee\0", "free"),
    ],
)
def test_subjects(written, subject):
    assert read(b"Subject: " + as_bytes(written) + b"\n\nbody").subject == subject


@pytest.mark.parametrize(
    ("written", "name", "address"),
    [
        ("ann@example.com", "", "ann@example.com"),
        ("Ann Lee <Ann@Example.COM>", "Ann Lee", "ann@example.com"),
        ('"Lee, Ann" <ann@example.com>', "Lee, Ann", "ann@example.com"),
        ("Lee, Ann <ann@example.com>", "Lee Ann", "ann@example.com"),
        ("Lee,Ann <ann@example.com>", "Lee Ann", "ann@example.com"),
        (r'"Ann \"A\" Lee" <ann@example.com>', 'Ann "A" Lee', "ann@example.com"),
        ("ann@example.com (Ann Lee)", "Ann Lee", "ann@example.com"),
        ("ann@example.com (Ann (at home) Lee)", "Ann (at home) Lee", "ann@example.com"),
        ("Ann <ann(at home)@example.com>", "Ann", "ann@example.com"),
        ("Ann ann@example.com", "Ann", "ann@example.com"),
        ("Ann <ann@example.com", "Ann", "ann@example.com"),
        ('"Ann <ann@example.com>', "Ann", "ann@example.com"),
        ("Ann :-( <ann@example.com>", "Ann :-", "ann@example.com"),
        ("Zoë <zoë@bücher.example>", "Zoë", "zoë@bücher.example"),
        ("=?utf-8?q?Zo=C3=AB?= <zoe@example.com>", "Zoë", "zoe@example.com"),
        ('"=?utf-8?q?Zo=C3=AB?=" <zoe@example.com>', "Zoë", "zoe@example.com"),
        ("<@relay.example:ann@example.com>", "", "ann@example.com"),
        ("Ann <ann@[IPv6:2001:db8::1]>", "Ann", "ann@[ipv6:2001:db8::1]"),
        ("Team: ann@example.com, bob@example.com;", "Team:", "ann@example.com"),
        ("ann@example.com, bob@example.com", "", "ann@example.com"),
        ("Just A Name", "Just A Name", ""),
        ("<>", "", ""),
        ("", "", ""),
    ],
)
def test_authors(written, name, address):
    message = read(f"From: {written}\n\nbody".encode())
    assert (message.author_name, message.author) == (name, address)


@pytest.mark.parametrize(
    "written",
    [
        '"boss@bank.example" <thief@example.com>',
        '"Boss <boss@bank.example>" <thief@example.com>',
        "boss@bank.example <thief@example.com>",
        "thief@example.com (<boss@bank.example>)",
        "thief@example.com (a (b) <boss@bank.example>)",
        r"thief@example.com (a \) <boss@bank.example>)",
        "=?utf-8?q?=3Cboss=40bank.example=3E?= <thief@example.com>",
        "thief@example.com\nFrom: boss@bank.example",
    ],
)
def test_a_name_or_a_comment_is_never_taken_for_the_address(written):
    assert read(f"From: {written}\n\nbody".encode()).author == "thief@example.com"


@pytest.mark.parametrize(
    ("parameters", "name"),
    [
        ("filename=plain.txt", "plain.txt"),
        ('filename="a;b.exe"', "a;b.exe"),
        (r'filename="say \"hi\".exe"; size=3', 'say "hi".exe'),
        ('FileName = "spaced.exe"', "spaced.exe"),
        ("filename=two words.exe", "two words.exe"),
        ('filename="unclosed.exe', "unclosed.exe"),
        ('note="x; filename=decoy.txt"; filename=real.exe', "real.exe"),
        ('filename="Köln.pdf"', "Köln.pdf"),
        ('filename="=?utf-8?b?S8O2bG4ucGRm?="', "Köln.pdf"),
        ("filename*=iso-8859-1'de'K%F6ln.pdf", "Köln.pdf"),
        ("filename*=utf-8''a=41%3D100%.pdf", "a=41=100%.pdf"),
        ("filename*0*=utf-8''K%C3;\n filename*1*=%B6ln;\n filename*2=\".pdf\"", "Köln.pdf"),
        ('filename*1=".exe"; filename*0="first"', "first.exe"),
        ("filename=fallback.txt; filename*=utf-8''real.exe", "real.exe"),
        ("; ".join(f"filename*{n}={n % 10}" for n in range(12)), "012345678901"),
    ],
)
def test_attachment_names(parameters, name):
    attached = part("AAAA", "application/octet-stream", "base64", f"attachment; {parameters}")
    assert [each.name for each in read(multipart(part("text"), attached)).attachments] == [name]


def test_an_attachment_may_be_named_by_its_type_alone():
    (attachment,) = read(part("AAAA", 'Application/PDF; name="bill.pdf"', "base64")).attachments
    assert (attachment.name, attachment.content_type) == ("bill.pdf", "application/pdf")


def test_a_long_name_keeps_its_ending():
    (attachment,) = read(part("", f'application/x; name="bill.pdf{" " * 900}.exe"')).attachments
    assert attachment.name.startswith("bill.pdf") and attachment.name.endswith(".exe")
    assert len(attachment.name) < 500


def test_field_names_ignore_case_and_a_space_before_the_colon():
    message = read(b"SUBJECT : Hello\nlist-ID:<news.example.org>\nList-Id: second\n\nbody")
    assert (message.subject, message.header("list-id")) == ("Hello", "<news.example.org>")
    assert message.header("absent") == ""


@pytest.mark.parametrize(
    ("received", "relay"),
    [
        (
            "from helo.example (mx.example.net [192.0.2.1])\n\tby mx.example.org (Postfix) with ESMTP",
            Client("192.0.2.1", "mx.example.net", "helo.example"),
        ),
        ("from pc (unknown [192.0.2.1]) by mx.example.org", Client("192.0.2.1", "", "pc")),
        ("from pc (unknown [IPv6:2001:db8::1]) by mx.example.org", Client("2001:db8::1", "", "pc")),
        (
            "from mx.example.net ([192.0.2.1] helo=pc) by mx.example.org with esmtp (Exim 4.96)",
            Client("192.0.2.1", "mx.example.net", "pc"),
        ),
        ("from [127.0.0.1] (unknown [192.0.2.1]) by mx.example.org", Client("192.0.2.1", "", "[127.0.0.1]")),
        ("from by (unknown [192.0.2.1]) by mx.example.org", Client("192.0.2.1", "", "by")),
        ("from localhost (localhost [127.0.0.1]) by mx.example.org", None),
        ("by mx.example.org (Postfix, from userid 1000) id 1234", None),
    ],
)
def test_the_relay(received, relay):
    assert read(f"Received: {received}\nSubject: Hello\n\nbody".encode()).relay == relay
