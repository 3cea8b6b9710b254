"""Where a link leads, and where its text says that it leads."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

import regex

from approvals.inspection import domains

_IGNORED = dict.fromkeys(map(ord, "\t\n\r"))
_BLANK = "".join(map(chr, range(33)))
# As a browser reads it: a backslash is a slash, slashes are optional, and all before the last @ is a user name.
_AUTHORITY = re.compile(r"(?:(?:https?|ftp):[/\\]*+|[/\\]{2,}+)(?:[^/\\?#@]*+@)*+(\[[^\]]*+\]|[^/\\?#:]*+)", re.I)
_MAILTO = re.compile(r"mailto:[^@?]*+@([^?,;>\s]*+)", re.IGNORECASE)
_WRITTEN = re.compile(r"(?:://|@)([^\s@<>\"'()\[\],;:/\\?#!]{1,253}+)")
# In a script without spaces, the next word follows the ending directly.
_RUN_ON = re.compile(r"(\.[a-zA-Z]{2,}+)[^\x00-\x7f][^.]*+\.?\Z")
_NAME = regex.compile(
    r"(?<![\w.@/-])(?P<lead>https?://|[\w.+-]{1,64}+@)?(?P<host>(?:[\w-]{1,63}+\.){1,20}[\w-]{1,63}+)(?P<path>/\S*+)?",
    regex.IGNORECASE,
)
_ENDING = regex.compile(r"\p{L}{2,3}|(?=.*[a-zA-Z])\p{L}{4,}")
_IGNORABLE = regex.compile(r"\p{Default_Ignorable_Code_Point}+")
# These scripts put no space between a host and the words around it.
_UNSPACED = r"[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Hangul}\p{Line_Break=SA}]"
_SCRIPT_EDGE = regex.compile(rf"(?<={_UNSPACED})(?=[a-zA-Z0-9])|(?<=[a-zA-Z0-9])(?={_UNSPACED})")
_FILE_ENDINGS = {"csv", "doc", "docx", "gif", "htm", "html", "ics", "jpeg", "jpg", "js", "json", "pdf", "php", "png"}
_FILE_ENDINGS |= {"ppt", "pptx", "txt", "xls", "xlsx", "xml"}


class Link(NamedTuple):
    text: str
    address: str


def host(address: str) -> str:
    """In punycode. Empty if the address has none."""
    address = _tidy(address)
    found = _AUTHORITY.match(address) or _MAILTO.match(address)
    return domains.punycode(unquote(found[1])) if found else ""


def runs_code(address: str) -> bool:
    return _tidy(address).lower().startswith(("javascript:", "vbscript:", "data:"))


def written_hosts(text: str) -> Iterator[str]:
    """The hosts of the web and email addresses in a text, as they are written."""
    if "@" not in text and "://" not in text:
        return iter(())
    return (_RUN_ON.sub(r"\1", found[1]) for found in _WRITTEN.finditer(text) if "." in found[1].strip("."))


def misnamed(link: Link) -> str | None:
    """A host that the link's text names and that it does not lead to."""
    actual = host(link.address)
    if not actual or "." not in link.text:
        return None
    text = _IGNORABLE.sub("", link.text)
    if not text.isascii() and domains.readable(actual) not in text.lower().split("/"):
        text = _SCRIPT_EDGE.sub(" ", text)
    return next((named for named in _names_in(text) if not _same_site(named, actual)), None)


def _names_in(text: str) -> Iterator[str]:
    """What a reader would take for a host. That leaves out `invoice.pdf`, `12.50` and `J.Smith`."""
    for found in _NAME.finditer(text):
        name = found["host"]
        ending = name.rpartition(".")[2]
        looks_like_one = _ENDING.fullmatch(ending) and ending.lower() not in _FILE_ENDINGS
        is_prose = ending.istitle() and ending not in ("Com", "Net", "Org") and not name.lower().startswith("www.")
        if found["lead"] or (looks_like_one and not is_prose):
            yield domains.punycode(name)


def _same_site(named: str, actual: str) -> bool:
    """Whoever owns a name owns the names under it."""
    named = named.removeprefix("www.")
    return actual == named or actual.endswith(f".{named}")


def _tidy(address: str) -> str:
    return address.strip(_BLANK).translate(_IGNORED)
