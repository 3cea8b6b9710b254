"""Comparing what two texts say, whatever their case, spacing and punctuation."""

import re
import unicodedata
from collections.abc import Iterable

import regex

from approvals.inspection.findings import brief

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=SA}"
_WORD = regex.compile(rf"[{_UNSPACED}]|[\w--[_\p{{Default_Ignorable_Code_Point}}{_UNSPACED}]]+", regex.V1)
_BLOCK = re.compile(r".{1,200000}+\S*+", re.DOTALL)
_EXCERPT = 160


def words(text: str) -> list[str]:
    """In a script without spaces, each character counts as one."""
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def surplus(text: str, others: Iterable[str]) -> str:
    """A passage of `text`, if it has a word or a figure that none of the others has. One "not" turns a sentence."""
    said = _chunks(" ".join(others))
    unmatched = [chunk for chunk in _chunks(text) if chunk not in said]
    known = set(words(" ".join(said))) if unmatched else set()
    extra = next((chunk for chunk in unmatched if not known.issuperset(words(chunk))), None)
    return passage(text, _place(text, extra)) if extra else ""


def passage(text: str, start: int) -> str:
    """The rest of the line, short enough to quote."""
    return brief(" ".join(text[start : start + 4 * _EXCERPT].partition("\n")[0].split()), _EXCERPT)


def _chunks(text: str) -> dict[str, None]:
    """What stands between spaces, once each. Splitting a whole large text would take ten times its size."""
    found: dict[str, None] = {}
    for block in _BLOCK.finditer(text):
        found.update(dict.fromkeys(block[0].split()))
    return found


def _place(text: str, chunk: str) -> int:
    alone = f" {text} ".replace("\n", " ").find(f" {chunk} ")
    return text.find(chunk) if alone < 0 else alone
