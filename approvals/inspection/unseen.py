"""Finding the characters that a reader cannot see, or that reorder the ones that they can.

Many of them have an ordinary job in some script or in emoji. One that stands where it does that job is left alone.
"""

import re
import sys
from array import array
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

import regex

_SUSPECT = (
    r"[[\p{Default_Ignorable_Code_Point}\p{Bidi_Control}\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}"
    r"\p{Noncharacter_Code_Point}\N{BRAILLE PATTERN BLANK}]"
    r"--[\t\n\p{Prepended_Concatenation_Mark}\p{Script=Egyptian_Hieroglyphs}]]"
)
_JOINS = r"[\p{Joining_Type=D}\p{Joining_Type=R}\p{Joining_Type=L}]"
_INDIC = r"[[\p{L}\p{M}]--[\p{Indic_Syllabic_Category=Other}\p{Script_Extensions=Latin}\p{Script=Inherited}]]"
_RIGHT_TO_LEFT = r"[[\p{Bidi_Class=R}\p{Bidi_Class=AL}]&&\p{L}]"
_JOINER = r"\p{Join_Control}"

_ORDINARY_USES = (
    # UTS 51: presentation selectors, keycaps and joined emoji.
    r"(?<=[\p{Emoji}--\p{ASCII}]) [\ufe0e\ufe0f]",
    r"(?<=\p{Emoji}) \ufe0f (?=\u20e3)",
    r"(?<=[\p{Extended_Pictographic}\p{Emoji_Modifier}]) \ufe0f? \u200d (?=\p{Extended_Pictographic})",
    # The tag sequences that UTS 51 recommends: England, Scotland and Wales. Any other draws a plain black flag.
    r"""(?<=\U0001f3f4) \U000e0067\U000e0062
        (?:\U000e0065\U000e006e\U000e0067|\U000e0073\U000e0063\U000e0074|\U000e0077\U000e006c\U000e0073) \U000e007f""",
    # Joiners shape cursive and Indic letters. Persian also puts one between a number or a Latin word and its suffix.
    rf"(?<={_JOINS}\p{{M}}{{0,3}}|{_INDIC}) {_JOINER}",
    rf"(?<=[\p{{L}}\p{{N}}\p{{Pe}}\p{{Pf}}]) \u200c (?={_JOINS})",
    # Thai, Khmer, Lao and Burmese have no spaces, so writers mark where a line may break.
    r"(?<=\p{Line_Break=SA}) \u200b | \u200b (?=\p{Line_Break=SA})",
    # Variants of a glyph. No ideograph has more than 32, and the other selectors would carry a byte each.
    r"(?<=\p{Ideographic}) [\ufe00-\ufe02\U000e0100-\U000e011f]",
    r"(?<=[[\p{Math}\p{Script=Myanmar}\p{Script=Phags_Pa}]--\p{ASCII}]) \ufe00",
    r"(?<=[\p{Script=Mongolian}&&\p{L}]) \p{Script=Mongolian}{1,2}",
    r"(?<=\p{M}) \u034f (?=\p{M})",
    r"(?<=[\p{Script=Braille}--\u2800]) \u2800",
    # A direction mark settles the punctuation beside right-to-left words. Overrides and embeddings are never let by.
    rf"(?<={_RIGHT_TO_LEFT}\P{{L}}{{0,4}}) [\u200e\u200f\u061c]",
    rf"[\u200e\u200f\u061c] (?=\P{{L}}{{0,4}}{_RIGHT_TO_LEFT})",
)
_ORDINARY = regex.compile("|".join(f"(?:{use})(?!{_SUSPECT})" for use in _ORDINARY_USES), regex.V1 | regex.X)
_PRINTABLE = bytes(range(32, 127)) + b"\t\n"


@cache
def suspects() -> str:
    """Every character that is unseen when it is out of place."""
    everything = array("I", range(sys.maxunicode + 1)).tobytes().decode("utf-32", "surrogatepass")
    return "".join(regex.findall(f"{_SUSPECT}+", everything, regex.V1))


@cache
def _run() -> re.Pattern[str]:
    # The standard library scans plain ranges several times faster than `regex` tests properties. Naming the ranges
    # between the suspects is faster again, since an ordinary character then matches at the first try.
    edges = pairwise([-1, *map(ord, suspects()), sys.maxunicode + 1])
    others = "".join(f"\\U{low + 1:08x}-\\U{high - 1:08x}" for low, high in edges if high - low > 1)
    return re.compile(f"[^{others}][^{others}]*")


def runs(text: str) -> Iterator[re.Match[str]]:
    """Each run of unseen characters that has no ordinary job. A CR counts, so settle line ends first."""
    if text.isascii() and not text.encode().translate(None, _PRINTABLE):
        return
    for run in _run().finditer(text):
        if not _ORDINARY.match(text, run.start()):
            yield run
