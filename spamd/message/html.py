"""Reads HTML as a stream of tokens: the text that shows, the text that hides, links and images."""

from itertools import islice

from turbohtml import Token, TokenType, tokenize

from spamd.message.styles import MAX_STYLE, Look, hiding_classes, restyle

MAX_TOKENS = 100_000  # of all parts together
_MAX_UNCLOSED = 16  # an end tag looks this far up for its start tag
_MAX_LINK_PIECES = 20

_BREAKING = frozenset(
    """address article aside blockquote body br button caption center dd div dl dt fieldset figure footer form
    h1 h2 h3 h4 h5 h6 header hr li main nav ol option p pre section table td textarea th tr ul""".split()
)
_VOID = frozenset("area base br col embed hr img input link meta param source track wbr".split())
_CLOSED_BY_SIBLING = frozenset("a dd dt li option p td th tr".split())
_NEVER_SHOWN = frozenset("iframe noembed noframes script style title".split())
_WITH_BGCOLOR = frozenset("body table td th tr".split())
_SPECIAL = frozenset("a area font form iframe img input meta".split())


class Page:
    """Gathers what the HTML parts of one message hold."""

    def __init__(self) -> None:
        self.hidden: list[str] = []
        self.links: list[tuple[str, str]] = []
        self.images: list[str] = []
        self.tags: set[str] = set()
        self.tokens_left = MAX_TOKENS

    def read(self, source: str) -> str:
        """The visible text of one more part."""
        visible: list[str] = []
        open_tags: list[str] = [""]
        looks: list[Look] = [Look()]
        hiding: set[str] = set()
        target, link_start, count = "", 0, 0
        text_type, start_type, end_type = TokenType.TEXT, TokenType.START_TAG, TokenType.END_TAG
        for count, token in enumerate(islice(tokenize(source), self.tokens_left), 1):  # noqa: B007
            kind = token.type
            if kind is text_type:
                text = token.data or ""
                if open_tags[-1] not in _NEVER_SHOWN:
                    (self.hidden if looks[-1].hidden else visible).append(text)
                elif open_tags[-1] == "style":
                    hiding |= hiding_classes(text)
                    if "background" in text:  # so white text may well be on a dark ground
                        looks[:] = [restyle(look, "background:unknown") for look in looks[:4]] + looks[4:]
                continue
            tag = token.tag or ""
            if tag in _BREAKING:
                (self.hidden if looks[-1].removed else visible).append(" ")
            elif tag == "a" and target:
                self.links.append((target, "".join(visible[link_start : link_start + _MAX_LINK_PIECES])))
                target = ""
            if kind is start_type:
                self.tags.add(tag)
                style = token.attr("style") or ""
                if tag in _SPECIAL:
                    style = self._read_special(tag, token) + style
                    if tag == "a":
                        target, link_start = token.attr("href") or "", len(visible)
                if tag in _VOID:
                    continue
                if tag == open_tags[-1] and tag in _CLOSED_BY_SIBLING:
                    del open_tags[-1], looks[-1]
                if tag in _WITH_BGCOLOR and (ground := token.attr("background") or token.attr("bgcolor")):
                    style = f"background:{ground};{style}"
                if token.attr("hidden") is not None or (
                    hiding and not hiding.isdisjoint((token.attr("class") or "").split())
                ):
                    style = "display:none;" + style
                open_tags.append(tag)
                looks.append(restyle(looks[-1], style[:MAX_STYLE]) if style else looks[-1])
            elif kind is end_type:
                if tag == open_tags[-1]:
                    del open_tags[-1], looks[-1]
                elif tag in open_tags[-_MAX_UNCLOSED:]:
                    depth = open_tags[: -_MAX_UNCLOSED - 1 : -1].index(tag) + 1
                    del open_tags[-depth:], looks[-depth:]
        if target:
            self.links.append((target, "".join(visible[link_start : link_start + _MAX_LINK_PIECES])))
        self.tokens_left -= count
        return "".join(visible)

    def _read_special(self, tag: str, token: Token) -> str:
        """Notes what the tag points at, and gives the style that it implies."""
        if tag == "a":
            return "color:blue;"  # a link does not inherit its colour
        if tag == "font":
            colour, size = token.attr("color"), token.attr("size")
            return (f"color:{colour};" if colour else "") + ("font-size:small;" if size else "")
        if tag == "img":
            self.images.append(token.attr("src") or "")
        elif tag == "input":
            self.tags.add("input:" + (token.attr("type") or "text").lower())
        elif tag == "meta":
            if (token.attr("http-equiv") or "").lower() == "refresh":
                self.tags.add("meta:refresh")
        elif target := token.attr("href") or token.attr("action") or token.attr("src"):
            self.links.append((target, ""))
        return ""
