"""Finding the proposals that mention a name or an address, however it was written."""

import unicodedata
from collections.abc import Iterator
from urllib.parse import unquote
from uuid import UUID

import regex

from approvals.audit import records
from approvals.models.proposals import CLAIMS

# These scripts put no space between words, so their letters do not continue one.
_LETTER = r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
_JSON_ESCAPE = regex.compile(r'\\(["\\])|\\[bfnrt]')


def of(text: str) -> Iterator[UUID]:
    """Whole words only, since erasing ann@example.test must not take joann@example.test with it."""
    words = _folded(text).split()
    before, after = rf"{_LETTER}|[.+-]", rf"{_LETTER}|-|\.{_LETTER}"
    if "@" in text:
        # An address goes on over an apostrophe or a dot, and in the script with which it begins or ends.
        before += r"|\w['\u2019]" + r"|\w" * (not words[0][0].isascii())
        after += r"|\.\w" + r"|\w" * (not words[-1][-1].isascii())
    body = r"\s+".join(map(regex.escape, words))
    pattern = regex.compile(rf"(?<!{before}){body}(?!{after})", regex.V1)
    for batch in records.everything():
        for record in batch:
            if any(words[0] in each and pattern.search(each) for each in _forms(record)):
                yield record.proposal.id


def _forms(record: records.Record) -> Iterator[str]:
    for text in _texts(record):
        yield _folded(text)
        if "%" in text:
            yield _folded(unquote(text))


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold())


def _texts(record: records.Record) -> Iterator[str]:
    """The text that erasure would remove. Payloads are left out: they are rendered from the drafts."""
    row = record.proposal
    yield from (getattr(row, name) for name in (*CLAIMS, "group"))
    yield from (event[records.EVENT.index("note")] for event in record.events)
    for revision in record.revisions:
        for name in ("manifest", "draft"):
            stored = records.content(revision, name).decode(errors="replace")
            yield _JSON_ESCAPE.sub(lambda escape: escape[1] or " ", stored)
