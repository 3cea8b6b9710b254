"""An email's HTML part: what it says, where it links, and a form of it that is safe to show.

The frame keeps the structure and drops every attribute and style, so that nothing in it runs, loads or hides. One
linear pass feeds the sanitiser, because building a tree from markup as it came takes time quadratic in its depth.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import unescape

import nh3

from approvals.inspection import links, marks
from approvals.inspection.links import Link

_BLOCKS = {"blockquote", "caption", "dd", "div", "dl", "dt", "h1", "h2", "h3", "h4", "h5", "h6", "li", "ol", "p"}
_BLOCKS |= {"br", "hr", "pre", "table", "tr", "ul"}
_KEPT = _BLOCKS | {"b", "code", "del", "em", "i", "s", "strong", "sub", "sup", "tbody", "td", "th", "thead", "u"}
_SPACED = _BLOCKS | {"td", "th"}
_SHOWN_AS_DIV = {"address", "article", "aside", "center", "details", "figure", "footer", "form", "header", "main"}
_SHOWN_AS_DIV |= {"nav", "option", "section", "summary"}
_ACTIVE = {
    **dict.fromkeys(("form", "input", "select", "textarea"), "a form"),
    **dict.fromkeys(("applet", "embed", "frame", "iframe", "object"), "an embedded page"),
    **dict.fromkeys(("svg", "math"), "a drawing"),
    "script": "a script",
    "base": "a base address for its links",
}
_SOURCES = ("src", "srcset", "background", "poster", "data")
# Later tags become line breaks and spaces, which bounds the depth of the sanitiser's tree.
_MOST_TAGS = 10_000

# These follow the HTML standard's tokenizer, so that what is skipped here is what a mail program skips.
_SPACE = r"\t\n\f\r "
_ATTRIBUTE = (
    rf"""([^{_SPACE}/>][^{_SPACE}/>=]*+)"""
    rf"""(?:[{_SPACE}]*+=[{_SPACE}]*+("[^"]*+"?|'[^']*+'?|[^{_SPACE}>]*+))?+"""
)
_ATTRIBUTES = re.compile(_ATTRIBUTE)
_TOKEN = re.compile(
    rf"<(?:(?P<end>/?)(?P<tag>[a-zA-Z][^{_SPACE}/>]*+)(?P<attributes>(?:[{_SPACE}/]++|{_ATTRIBUTE})*+)>?"
    # Outlook shows what is inside a conditional comment, so only its opening and Office's settings are skipped.
    r"|!--\[if[^>]*+>(?:-->|\s*+<(?:noscript>\s*+<)?xml>(?:[\s\d]|<[^<>]*+>(?<!</xml>)(?<!-->))*+</xml>)?"
    r"|!--(?:-?>|.*?(?:--!?>|\Z))|[!?/][^>]*+>?)",
    re.DOTALL,
)
_RAW_END = {
    tag: re.compile(rf"</{tag}[{_SPACE}/>]|\Z" if tag != "plaintext" else r"\Z", re.IGNORECASE)
    for tag in ("script", "style", "title", "textarea", "xmp", "plaintext")
}
_NOTABLE = re.compile(r"src|background|poster|data|href|url|[\s/\"']on|alt|value|equiv|\\|&", re.IGNORECASE)
_CSS_SOURCE = re.compile(r"""(?:url\(|@import\s*+(?=["']))[\s"']*+([^\s"')]++)""", re.IGNORECASE)
_CSS_TEXT = re.compile(r"""(?<![\w-])content\s*+:\s*+("[^"]*+"|'[^']*+')""", re.IGNORECASE)
_WHITESPACE = re.compile(rf"[{_SPACE}]{{2,}}|[\t\n\f\r]")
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
        body = "".join(markup + marks.html(text).replace("\n", "<br>") for markup, text in self.outline)
        tags = _KEPT | {"mark", "small"}
        return _HEAD + nh3.clean(f'<div dir="auto">{body}', tags=tags, attributes={"*": set(), "div": {"dir"}})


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


def _tokens(source: str) -> Iterator[tuple[str, bool, str, str]]:
    """Each tag, whether it closes, its attributes, and the text up to the next one."""
    tag, closes, attributes, at = "", False, "", 0
    while True:
        raw = None if closes or tag not in _RAW_END else _RAW_END[tag].search(source, at)
        token = _TOKEN.search(source, raw.start() if raw else at)
        yield tag, closes, attributes, source[at : token.start() if token else None]
        if token is None:
            return
        tag, closes, attributes, at = (token["tag"] or "").lower(), bool(token["end"]), token["attributes"], token.end()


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
        self._link: tuple[str, int] | None = None

    def open(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in _ACTIVE:
            self._page.active.add(_ACTIVE[tag])
        if tag in ("a", "area"):
            self._end_link()
        self._structure(tag, "<{}>")
        if attributes:
            self._attributes(tag, attributes)

    def close(self, tag: str) -> None:
        if tag == "a":
            self._end_link()
        self._structure(tag, "</{}>")

    def say(self, text: str) -> None:
        self._said.append(text)
        self._shown.append(text)

    def style(self, css: str) -> None:
        self._page.remote.update(links.host(url) for url in _CSS_SOURCE.findall(css))
        for quoted in _CSS_TEXT.findall(css):
            if any(map(str.isalnum, re.sub(r"\\[0-9a-fA-F]+", "", quoted))):
                self.say(f" {quoted[1:-1]} ")

    def finish(self) -> Page:
        self._end_link()
        self._emit("")
        self._page.text = "".join(self._said)
        self._page.remote.discard("")
        return self._page

    def _attributes(self, tag: str, attributes: dict[str, str]) -> None:
        page, address = self._page, attributes.get("href", attributes.get("xlink:href"))
        if any(name.startswith("on") for name in attributes) or links.runs_code(address or ""):
            page.active.add("a script")
        if attributes.get("http-equiv", "").strip().lower() == "refresh":
            page.active.add("a redirect")
        page.remote.update(links.host(attributes[name]) for name in _SOURCES if name in attributes)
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
            if not origin and attributes.get("src", "").strip().lower().startswith("data:"):
                page.active.add("an embedded picture")
        elif tag == "input" and attributes.get("value"):
            self.say(f" {attributes['value']} ")

    def _end_link(self) -> None:
        if self._link:
            (address, start), self._link = self._link, None
            self._page.links.append(Link("".join(self._said[start:]).strip(), address))
            self._aside(f"[link to {address}]")

    def _structure(self, tag: str, form: str) -> None:
        tag = "div" if tag in _SHOWN_AS_DIV else tag
        if tag in _KEPT:
            gap = "\n" if tag == "br" or (tag == "p" and form == "</{}>") else " " if tag in _SPACED else ""
            self._said.append(gap)
            if len(self._page.outline) < _MOST_TAGS:
                self._emit(form.format(tag))
            else:
                self._shown.append("\n" if tag in _BLOCKS and form == "<{}>" else gap)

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
