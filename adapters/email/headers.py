"""Header values in 7-bit lines that parse back to the text that was given.

The standard library decodes encoded words in its input, so that a subject can smuggle in a header, and it spoils long
message ids by encoding them. Its output also differs between Python releases.
"""

import base64
import re
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import quote

from adapters.base import InvalidDraft

_WIDTH = 76
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]")
_PLAIN_WORDS = re.compile(r"[!-~]{1,900}+(?: [!-~]{1,900}+)*+")
_MESSAGE_ID = re.compile(r"<([!-;=?-~]{1,980})>|([!-;=?-~]{1,490}@[!-;=?-~]{1,489})")


def field(name: str, words: Iterable[str]) -> str:
    """One header, folded between words."""
    lines = [f"{name}:"]
    for position, word in enumerate(words):
        # Some parsers keep the space of a fold that comes before the first word.
        if position and len(lines[-1]) + len(word) >= _WIDTH:
            lines.append("")
        lines[-1] += f" {word}"
    return "\r\n".join(lines) + "\r\n"


def listed(name: str, items: Sequence[object], separator: str) -> str:
    """A header of several items, or nothing if there are none."""
    return field(name, [*(f"{item}{separator}" for item in items[:-1]), str(items[-1])]) if items else ""


def text_words(text: str) -> list[str]:
    """Free text, as it is where that is safe, and otherwise as RFC 2047 encoded words."""
    if _PLAIN_WORDS.fullmatch(text) and "=?" not in text:
        return text.split(" ")
    return [_encoded_word(piece) for piece in _pieces(text, 39)]


def display_name(name: str) -> str:
    if not (name.isascii() and name.isprintable()) or "=?" in name:
        # One word even past RFC 2047's 75 characters: parsers accept that, but several add a space between two words.
        return _encoded_word(name)
    if re.fullmatch(r"[\w'-]+( [\w'-]+)*", name):
        return name
    return '"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", name))


def parameter(name: str, value: str) -> list[str]:
    """A MIME parameter, in RFC 2231's numbered pieces unless it is plain."""
    if re.fullmatch(r"[ !#-\[\]-~]+", value) and "=?" not in value:
        return [f'{name}="{value}"']
    first, *rest = (quote(piece, safe="") for piece in _pieces(value, 18))
    if not rest:
        return [f"{name}*=utf-8''{first}"]
    return [f"{name}*{number}*={piece}" for number, piece in enumerate([f"utf-8''{first}", *rest])]


def message_ids(given: str | Sequence[str], path: str) -> list[str]:
    """Message ids with or without their angle brackets, between spaces or commas."""
    ids = []
    texts = {path: given} if isinstance(given, str) else {f"{path}.{n}": text for n, text in enumerate(given)}
    for at, text in texts.items():
        for word in re.findall(r"[^\s,]+", text.replace("><", "> <")):
            match = _MESSAGE_ID.fullmatch(word)
            if not match or "=?" in word:
                raise InvalidDraft(f"{quoted(word)} is not a Message-ID such as <abc@example.com>.", path=at)
            ids.append(f"<{match[1] or match[2]}>")
    return ids


def one_line(text: str, path: str) -> str:
    if found := _CONTROL.search(text):
        raise InvalidDraft(
            f"This goes into a header, so it cannot hold a line break or control character (U+{ord(found[0]):04X}).",
            path=path,
        )
    return text


def quoted(text: str) -> str:
    """A proposer's text for an error message: short, and with anything invisible spelled out."""
    return repr(text if len(text) <= 80 else f"{text[:80]}…")


def _encoded_word(text: str) -> str:
    return f"=?utf-8?b?{base64.b64encode(text.encode()).decode()}?="


def _pieces(text: str, size: int) -> Iterator[str]:
    """Cut into at most `size` bytes of UTF-8 each, between characters."""
    while text:
        piece = text[:size].encode()[:size].decode(errors="ignore")
        yield piece
        text = text[len(piece) :]
