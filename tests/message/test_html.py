import pytest

from spamd.records import Link
from tests.message.making import html, part, read


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("V<b>ia</b>gra", "Viagra"),
        ("V<!-- x -->ia<nosuchtag></nosuchtag>g<span></span>r<wbr>a", "Viagra"),
        ("<p>one</p><p>two</p>", "one two"),
        ("one<br>two<div>three</div>four<hr>five", "one two three four five"),
        ("<table><tr><td>one<td>two<tr><td>three</table><ul><li>four<li>five", "one two three four five"),
        ("&#86;&#x69;agra &amp; caf&eacute;&nbsp;5 &lt;b&gt;", "Viagra & café 5 <b>"),
        ("<head><title>t</title><style>p {}</style></head><script>a<b</script>shown", "shown"),
        ("<P>one</P><BR/>two</html>three", "one twothree"),
        ('<a title="a > b">one</a> 1 < 2', "one 1 < 2"),
        ("<noscript><b>no client</b> runs scripts</noscript>", "no client runs scripts"),
        ("</div></b></>stray", "stray"),
        ("<div>" * 5000 + "deep", "deep"),
    ],
    ids=lambda value: value[:40],
)
def test_visible_text(source, text):
    message = read(html(source))
    assert (message.text, message.hidden, message.oddities) == (text, "", ())


@pytest.mark.parametrize(
    "hiding",
    [
        '<span style="display:none">{}</span>',
        '<div style="color:red; DISPLAY : None !important">{}</div>',
        '<span style="visibility:hidden">{}</span>',
        '<span style="opacity:0">{}</span>',
        '<span style="font-size:0">{}</span>',
        '<span style="font-size:1px">{}</span>',
        '<span style="color:#fff">{}</span>',
        '<span style="color:rgb(254, 254, 254)">{}</span>',
        '<span style="color:transparent">{}</span>',
        '<span style="color:#123456;background-color:#123456">{}</span>',
        '<font color="white">{}</font>',
        '<div style="max-height:0;overflow:hidden">{}</div>',
        '<div style="position:absolute;left:-9999px">{}</div>',
        "<span hidden>{}</span>",
        '<style>.a, .b {{ display: none }}</style><span class="c b">{}</span>',
        '<div style="display:none"><p style="display:block"><b>{}</b></p></div>',
        '<span style="display:none"><b>{}</span>',
    ],
)
def test_hidden_text_is_evidence_and_does_not_split_a_word(hiding):
    message = read(html(f"Via{hiding.format('innocent words')}gra"))
    assert (message.text, message.hidden) == ("Viagra", "innocent words")
    assert message.oddities == ("HIDDEN_TEXT",)


@pytest.mark.parametrize(
    "source",
    [
        '<td bgcolor="#000000"><font color="white">shown</font></td>',
        '<div style="background:#036"><p style="color:#fff">shown</p></div>',
        '<div style="background:url(dark.png)"><p style="color:#fff">shown</p></div>',
        '<style>.dark {background: #000}</style><p class="dark" style="color:#fff">shown</p>',
        '<p style="color:#999">shown</p>',
        '<td style="font-size:0"><div style="font-size:14px">shown</div></td>',
        '<p style="font-size:0.9em">shown</p>',
        '<p style="height:0">shown</p>',
        '<style>@media (max-width: 600px) {.wide {display: none}}</style><p class="wide">shown</p>',
        '<img style="display:none" src="a.png">shown',
        '<p style="display:none"><p>shown',
    ],
)
def test_what_newsletters_do_hides_nothing(source):
    message = read(html(source))
    assert (message.text, message.hidden) == ("shown", "")


def test_hidden_text_does_not_crowd_out_the_visible():
    message = read(html(f'<div style="display:none">{"innocent " * 50_000}</div>cheap pills'))
    assert message.text == "cheap pills"


@pytest.mark.parametrize("make", [part, html])
@pytest.mark.parametrize("character", "\u200b\u200c\u200d\u2060\ufeff")
def test_zero_width_characters_are_evidence_and_do_not_split_a_word(make, character):
    message = read(make(f"buy {character.join('Viagra')}"))
    assert (message.text, message.oddities) == ("buy Viagra", ("ZERO_WIDTH",))


@pytest.mark.parametrize(
    "text", ["می\u200cخواهم", "👩\u200d💻", "Donau\xaddampf\xadschiff", "Preview\u200c \u200c \u200c Hello"]
)
def test_their_honest_uses_are_no_evidence(text):
    assert read(part(text)).oddities == ()


def test_links_images_and_markup():
    message = read(
        html(
            '<a href=" https://example.com/?a=1&amp;b=2 ">Your <b>bank</b></a> and'
            "<A HREF=https://example.net>unclosed<a href='https://example.org'><img src='cid:logo'></a>"
            '<form action="https://example.com/post"><input type="Password"></form>'
        )
    )
    assert message.links == (
        Link("https://example.com/?a=1&b=2", "Your bank"),
        Link("https://example.net", "unclosed"),
        Link("https://example.org", ""),
        Link("https://example.com/post", ""),
    )
    assert message.images == ("cid:logo",)
    assert {"text/html", "form", "input:password"} <= set(message.markup)
