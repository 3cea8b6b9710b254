"""Users' text as it must be shown: escaped, with every unseen character spelled out as `U+XXXX`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from html import escape

from django.utils.safestring import SafeString

from approvals.inspection import unseen

# Past this many, marks are plain text and spare no character. A browser stalls on a million elements.
_MOST_MARKS = 2000
_REPEATS = re.compile(r"(.)\1*+", re.DOTALL)


@dataclass(frozen=True)
class Exact:
    html: SafeString
    line_ends: str
    """`CRLF` or `LF` if every line ends so. Otherwise it is empty, and each CR is marked."""


def html(text: object) -> SafeString:
    return _as_html(str(text).replace("\r\n", "\n"))


def plain(text: object) -> str:
    """For places that take no markup, such as titles, file names and chat messages."""
    return _marked(str(text).replace("\r\n", "\n"), str, "⟨{}⟩")


def exact(payload: bytes) -> Exact:
    """All of the bytes. One that is not part of valid UTF-8 is marked as `0xFF`."""
    lines, returns = payload.count(b"\n"), payload.count(b"\r")
    line_ends = "LF" if lines and not returns else ""
    if lines and lines == returns == payload.count(b"\r\n"):
        payload, line_ends = payload.translate(None, b"\r"), "CRLF"
    return Exact(_as_html(payload.decode(errors="surrogateescape")), line_ends)


def name(character: str) -> str:
    point = ord(character)
    return f"0x{point - 0xDC00:02X}" if 0xDC80 <= point <= 0xDCFF else f"U+{point:04X}"


def _as_html(text: str) -> SafeString:
    return SafeString(_marked(text, escape, '<mark class="unseen">{}</mark>'))


def _marked(text: str, quote: Callable[[str], str], form: str) -> str:
    pieces: list[str] = []
    done, allowance = 0, _MOST_MARKS
    for run in unseen.runs(text):
        pieces.append(quote(text[done : run.start()]))
        done = run.start()
        for repeat in _REPEATS.finditer(text, run.start(), run.end()):
            if not allowance:
                return "".join([*pieces, quote(text[done:]).translate(_spellings())])
            count = repeat.end() - done
            pieces.append(form.format(name(repeat[1]) + (f" \N{MULTIPLICATION SIGN}{count:,}" if count > 1 else "")))
            done, allowance = repeat.end(), allowance - 1
    return "".join([*pieces, quote(text[done:])])


@cache
def _spellings() -> dict[int, str]:
    # ASCII brackets keep a large text at one byte a character.
    return {ord(character): f"[{name(character)}]" for character in unseen.suspects()}
