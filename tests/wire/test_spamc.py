import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.wire.spamc import Code, Refusal, Request, read_head, read_lesson, verdict_head
from tests.fuzz.targets import spamc_request


@given(
    st.sampled_from(["CHECK", "PROCESS", "TELL"]),
    st.text(st.characters(categories=["L", "N", "P"]), max_size=20),
    st.binary(max_size=40),
    st.sampled_from(["\n", "\r\n"]),
)
def test_a_head_is_read_once_it_is_complete(verb, user, body, line_end):
    head = line_end.join(
        [f"{verb} SPAMC/1.5", f"USER: {user}", f"Content-length:{len(body)}", "", ""]
    ).encode()
    assert all(read_head(head[:length]) is None for length in range(len(head)))
    request, rest = read_head(head + body)
    assert (request.verb, request.fields["user"], request.length, rest) == (verb, user, len(body), body)


PIECES = [
    b"TELL",
    b"PING",
    b" SPAMC/1.5",
    b" SPAMC/1.0",
    b"\r\n",
    b"\n",
    b"Content-length:",
    b"Set: local",
    b"7",
]


@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=5)).map(b"".join))
def test_any_bytes_give_a_request_or_a_refusal(data):
    spamc_request(data)


@pytest.mark.parametrize(
    "head",
    [
        b"GET / HTTP/1.1\r\n",
        b"EAT SPAMC/1.5\r\n",
        b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n",
        b"CHECK SPAMC/1.5\r\nContent-length: \xc2\xb2\r\n\r\n",
        b"CHECK SPAMC/1.5\r\nUser: a\r\nuser: b\r\n\r\n",
        b"CHECK SPAMC/1.5\r\nCompress: lzma\r\n\r\n",
        b"CHECK SPAMC/1.5\r\nno colon\r\n\r\n",
        b"CHECK SPAMC/1.5\r\nUser: " + b"a" * 9000,
        b"a" * 9000,
    ],
    ids=lambda head: repr(head[:40]),
)
def test_bad_heads(head):
    with pytest.raises(Refusal) as refused:
        read_head(head)
    assert refused.value.reply.startswith(b"SPAMD/1.0 76 ")


@pytest.mark.parametrize(
    "fields", [{}, {"set": "local"}, {"set": "local", "remove": "local"}, {"set": "remote"}]
)
def test_tell_must_say_one_thing(fields):
    with pytest.raises(Refusal):
        read_lesson(Request("TELL", (1, 5), fields))


def test_old_clients_get_only_the_fields_that_they_know():
    def head(verb, version):
        return verdict_head(Request(verb, version, {}), True, 7.3, 5, 9).partition(b" 0 EX_OK\r\n")[2]

    assert head("REPORT", (1, 5)) == b"Content-length: 9\r\nSpam: True ; 7.3 / 5.0\r\n\r\n"
    assert head("REPORT", (1, 2)) == head("CHECK", (1, 5)) == b"Spam: True ; 7.3 / 5.0\r\n\r\n"
    assert head("PROCESS", (1, 2)) == b"Content-length: 9\r\n\r\n"
    assert head("PROCESS", (1, 0)) == b""


def test_a_refusal_is_one_line():
    assert Refusal(Code.NOUSER, "a\r\nSpam: False").reply == b"SPAMD/1.0 67 a??Spam: False\r\n"
