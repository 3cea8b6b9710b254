"""Domains that are made to be mistaken for others, after Unicode's UTS 39."""

import unicodedata
from contextlib import suppress
from functools import cache, lru_cache

import idna
import regex
from babel import Locale, UnknownLocaleError

LONGEST = 253
# The mixtures that UTS 39 calls highly restrictive: Japanese, Chinese and Korean, each with Latin.
_WRITTEN_TOGETHER = (
    ("Latin", "Han", "Hiragana", "Katakana"),
    ("Latin", "Han", "Bopomofo"),
    ("Latin", "Han", "Hangul"),
)


def is_international(text: str) -> bool:
    """Whether a name, or any in a text, could hold more than ASCII."""
    return not text.isascii() or "xn--" in text.lower()


def punycode(domain: str) -> str:
    """The name that is looked up."""
    if not domain.isascii() and len(domain) <= LONGEST:
        with suppress(UnicodeError):
            labels = idna.uts46_remap(domain, std3_rules=False).split(".")
            # Not `idna.encode`, which refuses names that browsers do open.
            domain = ".".join(each if each.isascii() else f"xn--{each.encode('punycode').decode()}" for each in labels)
    return domain.lower().removesuffix(".")


def readable(domain: str) -> str:
    """The name as a mail program or a browser may show it."""
    domain = punycode(domain)
    if "xn--" in domain and len(domain) <= LONGEST:
        with suppress(UnicodeError):
            labels = domain.split(".")
            return ".".join(each[4:].encode().decode("punycode") if each[:4] == "xn--" else each for each in labels)
    return domain


def shown(domain: str) -> str:
    """Punycode wherever the Unicode form would mislead."""
    return punycode(domain) if is_look_alike(domain) else readable(domain)


def is_look_alike(domain: str) -> bool:
    return len(domain) <= LONGEST and _is_look_alike(domain)


@lru_cache(maxsize=1024)
def _is_look_alike(domain: str) -> bool:
    labels = readable(domain).split(".")
    foreign = [label for label in labels if not label.isascii()]
    if any(map(_mixes_scripts, foreign)):
        return True
    # Under an ending such as .рф, or one of a country that writes these letters, they are what a reader expects.
    ending = labels[-1]
    if not _passes_for_ascii(ending):
        return False
    return any(
        _passes_for_ascii(label) and not all(each.isascii() or each in _letters_of(ending) for each in label)
        for label in foreign
    )


def _mixes_scripts(label: str) -> bool:
    from confusable_homoglyphs import categories

    scripts = {categories.alias(character) for character in label} - {"COMMON", "INHERITED", "Unknown"}
    candidates = [*((script,) for script in scripts), *_WRITTEN_TOGETHER]
    return not any(_written_in(candidate).fullmatch(label) for candidate in candidates)


@cache
def _written_in(scripts: tuple[str, ...]) -> regex.Pattern[str]:
    return regex.compile("[{}]+".format("".join(rf"\p{{scx={each}}}" for each in (*scripts, "Common", "Inherited"))))


def _passes_for_ascii(label: str) -> bool:
    return all(character.isascii() or _imitates_ascii(character) for character in label)


def _imitates_ascii(character: str) -> bool:
    from confusable_homoglyphs import confusables  # Its tables take 7 MB, and most installations never need them.

    twins = (twin["c"] for twin in confusables.confusables_data.get(character, ()))
    is_letter = unicodedata.category(character).startswith("L")
    # A letter that resembles a digit, as two in the Russian for "base" do, does not make a word pass for Latin.
    return any(len(twin) == 1 and twin.isascii() and not (is_letter and twin.isdigit()) for twin in twins)


@lru_cache(maxsize=256)
def _letters_of(ending: str) -> frozenset[str]:
    """The letters of a country's main language, read from CLDR's names in that language."""
    if len(ending) == 2:
        with suppress(ValueError, UnknownLocaleError):
            locale = Locale.parse(f"und_{ending.upper()}")
            return frozenset("".join([*locale.territories.values(), *locale.languages.values()]).lower())
    return frozenset()
