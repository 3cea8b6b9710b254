"""An email's HTML part: what it says, where it links, and a form of it that is safe to show.

The frame keeps the structure and drops every attribute and style, so that nothing in it runs, loads or hides. One
linear pass feeds the sanitiser, because building a tree from markup as it came takes time quadratic in its depth.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from html import unescape

import nh3
import regex

from approvals.inspection import links, marks
from approvals.inspection.links import Link

_BLOCKS = {"blockquote", "caption", "dd", "div", "dl", "dt", "h1", "h2", "h3", "h4", "h5", "h6", "li", "ol", "p"}
_BLOCKS |= {"br", "hr", "table", "tr", "ul"}
_KEPT = _BLOCKS | {"b", "code", "del", "em", "i", "s", "strong", "sub", "sup", "tbody", "td", "th", "thead", "u"}
_SPACED = _BLOCKS | {"td", "th"}
_SHOWN_AS_DIV = {"address", "article", "aside", "center", "details", "figure", "footer", "form", "header", "main"}
_SHOWN_AS_DIV |= {"nav", "option", "section", "summary", "title", "pre"}
_SHOWN_AS = {tag: tag for tag in _KEPT} | dict.fromkeys(_SHOWN_AS_DIV, "div")
# Each of these indents or shrinks its text, so enough of them would hide it.
_DEEPEST = {"blockquote": 2, "dd": 1, "ol": 2, "sub": 1, "sup": 1, "table": 12, "ul": 2}
_ACTIVE = {
    **dict.fromkeys(("form", "input", "select", "textarea"), "a form"),
    **dict.fromkeys(("applet", "embed", "frame", "iframe", "object"), "an embedded page"),
    **dict.fromkeys(("svg", "math"), "a drawing"),
    "script": "a script",
    "base": "a base address for its links",
}
_SOURCES = ("src", "background", "poster", "data")
# Past either limit the rest is shown as lines of text. The sanitiser is quadratic in depth and in a text's length.
_MOST_TAGS, _MOST_STRUCTURED = 10_000, 200_000

# These follow the HTML standard's tokenizer, so that what is skipped here is what a mail program skips.
_SPACE = r"\t\n\f\r "
_ATTRIBUTE = (
    rf"""([^{_SPACE}/>][^{_SPACE}/>=]*+)"""
    rf"""(?:[{_SPACE}]*+=[{_SPACE}]*+("[^"]*+"?|'[^']*+'?|[^{_SPACE}>]*+))?+"""
)
_ATTRIBUTES = re.compile(_ATTRIBUTE)
_TOKEN = re.compile(
    rf"<(?:(?P<end>/?)(?P<tag>[a-zA-Z][^{_SPACE}/>]*+)(?P<attributes>(?:[{_SPACE}/]++|{_ATTRIBUTE})*+)>?"
    r"|!--(?:-?>|(?P<comment>.*?)(?:--!?>|\Z))|[!?/][^>]*+>?)",
    re.DOTALL,
)
_RAW_END = {
    tag: re.compile(rf"</{tag}[{_SPACE}/>]|\Z", re.IGNORECASE | re.ASCII)
    for tag in ("iframe", "noembed", "noframes", "script", "style", "textarea", "title", "xmp")
} | {"plaintext": re.compile(r"\Z")}
_OFFICE_SETTINGS = re.compile(r"<o:PixelsPerInch>\d{1,3}<", re.IGNORECASE)
_NOTABLE = re.compile(r"src|background|poster|data|href|url|[\s/\"']on|alt|value|equiv|\\|&", re.IGNORECASE)
_CSS_SOURCE = re.compile(r"""(?:url\(|@import\s*+(?=["']))[\s"']*+([^\s"')]++)""", re.IGNORECASE)
_CSS_TEXT = re.compile(r"""(?<![\w-])content\s*+:\s*+("[^"]*+"|'[^']*+')""", re.IGNORECASE)
_WHITESPACE = re.compile(rf"[{_SPACE}]{{2,}}|[\t\n\f\r]")
_BREAKS = re.compile(r"\n(?: *+\n){2,}+")
_WHITESPACE_LEFT = re.compile("  +")
_UNBREAKABLE = re.compile(r"[^\S\n\x1c-\x1f\x85\u2028\u2029]{2,}")
# Newsletters repeat a few blank characters after their preview line. A strict repeat carries no message.
_FILLER = regex.compile(r"((?:[\u00ad\u034f\u200b\u200c\ufeff]{1,3}+\p{Zs}{1,3}+){1,2}?)\1{4,}+\p{DI}{0,3}+")
_MOST_FILLERS = 3
# In words. A picture's longer description is a message to whoever has pictures turned off.
_LONGEST_CAPTION = 6
_LONG_NUMBER = re.compile(r"&#0*+([0-9]{1,8}+)[0-9]*+")

_HEAD = (
    '<!doctype html><html lang=""><meta charset="utf-8"><meta name="color-scheme" content="light dark">'
    "<title>The HTML part</title>"
)


@dataclass
class Page:
    text: str = ""
    """All that it says, whether or not a style would hide it."""
    links: list[Link] = field(default_factory=list)
    active: set[str] = field(default_factory=set)
    remote: set[str] = field(default_factory=set)
    """The hosts that opening it would contact."""
    outline: list[tuple[str, str]] = field(default_factory=list, repr=False)
    """Pairs of our own markup and the text that follows it."""

    def frame(self) -> str:
        """A whole document, for a sandboxed frame."""
        pieces, room = ['<div dir="auto">'], _MOST_STRUCTURED
        for markup, text in self.outline:
            if (room := room - len(text)) < 0:
                break
            pieces.append(markup + _lines(text))
        structured = nh3.clean("".join(pieces), tags=_KEPT | {"mark", "small"}, attributes={"*": set(), "div": {"dir"}})
        rest = "".join(_flat(markup) + text for markup, text in self.outline[len(pieces) - 1 :])
        return _HEAD + structured + _lines(rest)


def _lines(text: str) -> str:
    """With its padding taken out, which would push what follows out of the frame."""
    return marks.html(_BREAKS.sub("\n\n", _UNBREAKABLE.sub(" ", text))).replace("\n", "<br>")


@cache
def _flat(markup: str) -> str:
    tag = markup.strip("</> ")
    return "\n" if tag in _BLOCKS and "/" not in markup else " " if tag in _SPACED or tag == "small" else ""


def read(source: str) -> Page:
    reader = _Reader()
    for tag, closes, attributes, text in _tokens(source):
        if closes:
            reader.close(tag)
        elif tag:
            reader.open(tag, _parsed(attributes))
        if tag == "style" and not closes:
            reader.style(text)
        elif text and (closes or tag != "script"):
            reader.say(_WHITESPACE.sub(" ", _unescaped(text)))
    return reader.finish()


def _tokens(source: str, *, conditional: bool = False) -> Iterator[tuple[str, bool, str, str]]:
    """Each tag, whether it closes, its attributes, and the text up to the next one."""
    tag, closes, attributes, at = "", False, "", 0
    while True:
        raw = None if closes or tag not in _RAW_END else _RAW_END[tag].search(source, at)
        token = _TOKEN.search(source, raw.start() if raw else at)
        yield tag, closes, attributes, source[at : token.start() if token else None]
        if token is None:
            return
        end, name, attributes, comment = token.group("end", "tag", "attributes", "comment")
        tag, closes, at = (name or "").lower(), bool(end), token.end()
        # Outlook shows what is inside a conditional comment.
        if comment and not conditional and comment.lstrip()[:3].lower() == "[if":
            yield from _tokens(_OFFICE_SETTINGS.sub("<", comment.partition(">")[2]), conditional=True)


def _parsed(attributes: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for each in _ATTRIBUTES.finditer(attributes) if attributes and _NOTABLE.search(attributes) else ():
        value = each[2] or ""
        found.setdefault(each[1].lower(), _unescaped(value[1:-1] if value[:1] in "\"'" else value))
    return found


def _unescaped(text: str) -> str:
    # Python refuses to read a number of thousands of digits. Eight are already past the last code point.
    return unescape(_LONG_NUMBER.sub(r"&#\1", text) if "&#" in text else text)


class _Reader:
    def __init__(self) -> None:
        self._page = Page()
        self._said: list[str] = []
        self._shown: list[str] = []
        self._markup = ""
        self._fillers = 0
        self._open: list[str] = []
        self._depth: dict[str, int] = dict.fromkeys(_KEPT, 0)
        self._link: tuple[str, int] | None = None

    def open(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in _ACTIVE:
            self._page.active.add(_ACTIVE[tag])
        if tag in ("a", "area"):
            self._end_link()
        if tag in _SHOWN_AS:
            self._nest(_SHOWN_AS[tag])
        if attributes:
            self._attributes(tag, attributes)

    def close(self, tag: str) -> None:
        if tag == "a":
            self._end_link()
        if tag in _SHOWN_AS:
            self._unnest(_SHOWN_AS[tag])

    def say(self, text: str) -> None:
        while self._fillers < _MOST_FILLERS and not text.isascii() and (filler := _FILLER.search(text)):
            self._fillers += 1
            self._add(f"{text[: filler.start()]} ")
            self._aside("[blank filler]")
            text = text[filler.end() :]
        self._add(text)

    def style(self, css: str) -> None:
        self._page.remote.update(links.host(url) for url in _CSS_SOURCE.findall(css))
        for quoted in _CSS_TEXT.findall(css):
            if any(map(str.isalnum, re.sub(r"\\[0-9a-fA-F]+", "", quoted))):
                self.say(f" {quoted[1:-1]} ")

    def finish(self) -> Page:
        self._end_link()
        self._emit("")
        self._page.text = _WHITESPACE_LEFT.sub(" ", "".join(self._said))
        self._page.remote.discard("")
        return self._page

    def _attributes(self, tag: str, attributes: dict[str, str]) -> None:
        page, address = self._page, attributes.get("href", attributes.get("xlink:href"))
        if any(name.startswith("on") for name in attributes) or links.runs_code(address or ""):
            page.active.add("a script")
        if attributes.get("http-equiv", "").strip().lower() == "refresh":
            page.active.add("a redirect")
        page.remote.update(links.host(attributes[name]) for name in _SOURCES if name in attributes)
        page.remote.update(map(links.host, attributes.get("srcset", "").replace(",", " ").split()))
        if "style" in attributes:
            self.style(attributes["style"])
        if address is not None and tag in ("link", "image", "use"):
            page.remote.add(links.host(address))
        elif address is not None and tag != "base":
            self._end_link()
            self._link = address, len(self._said)
        if tag == "img":
            origin = links.host(attributes.get("src", ""))
            label = f"image from {origin}" if origin else "image"
            self._aside(f"[{label}: {alt}]" if (alt := attributes.get("alt")) else f"[{label}]")
            if alt and len(alt.split()) > _LONGEST_CAPTION:
                self._said.append(f" {alt} ")
            if not origin and attributes.get("src", "").strip().lower().startswith("data:"):
                page.active.add("an embedded picture")
        elif tag == "input" and attributes.get("value"):
            self.say(f" {attributes['value']} ")

    def _end_link(self) -> None:
        if self._link:
            (address, start), self._link = self._link, None
            self._page.links.append(Link("".join(self._said[start:]).strip(), address))
            self._aside(f"[link to {address}]")

    def _nest(self, tag: str) -> None:
        self._said.append("\n" if tag == "br" else " " * (tag in _SPACED))
        if len(self._page.outline) >= _MOST_TAGS or self._depth[tag] >= _DEEPEST.get(tag, _MOST_TAGS):
            self._shown.append(_flat(f"<{tag}>"))
            return
        self._emit(f"<{tag}>" + " " * (tag in _SPACED))
        if tag not in ("br", "hr"):
            self._open.append(tag)
            self._depth[tag] += 1

    def _unnest(self, tag: str) -> None:
        self._said.append("\n" if tag == "p" else " " * (tag in _SPACED))
        while self._depth[tag]:
            self._depth[self._open[-1]] -= 1
            self._emit(f"</{self._open.pop()}>")
            if self._markup == f"</{tag}>":
                break

    def _add(self, text: str) -> None:
        self._said.append(text)
        self._shown.append(text)

    def _aside(self, text: str) -> None:
        if len(self._page.outline) < _MOST_TAGS:
            self._emit(" <small>")
            self._shown.append(text)
            self._emit("</small> ")
        else:
            self._shown.append(f" {text} ")

    def _emit(self, markup: str) -> None:
        self._page.outline.append((self._markup, "".join(self._shown)))
        self._markup, self._shown = markup, []
