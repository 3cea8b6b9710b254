"""Pages whose long texts are marked and sent piece by piece.

A template copies its output at every level of nesting, and one emoji makes each copy four times as large. So a long
text leaves only a slot in the rendered page, which is filled on the way out.
"""

from collections.abc import Iterator
from functools import cache
from itertools import zip_longest
from secrets import token_hex
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.safestring import SafeString

from approvals.console import frame
from approvals.errors import Refusal
from approvals.inspection import marks

PIECE = 256 * 1024


class Stream:
    def __init__(self) -> None:
        self.slot = SafeString(token_hex(16))
        self.waiting: list[Iterator[str]] = []
        # A batch repeats the same names and headers in every item.
        self.marked = cache(marks.html)

    def text(self, text: str, start: int) -> SafeString:
        if len(text) - start <= PIECE:
            return self.marked(text[start:])
        return self._later(f'<span class="part">{marks.html(piece)}</span>' for piece in _text_pieces(text, start))

    def exact(self, payload: bytes) -> SafeString:
        blocks = _blocks(bytes(payload))
        return SafeString("".join(blocks)) if len(payload) <= PIECE else self._later(blocks)

    def fill(self, page: str) -> Iterator[str]:
        for part, pieces in zip_longest(page.split(self.slot), self.waiting):
            yield part
            yield from pieces or ()

    def _later(self, pieces: Iterator[str]) -> SafeString:
        self.waiting.append(pieces)
        return self.slot


def page(request: HttpRequest, refusal: Refusal | None, template: str, context: dict[str, Any]) -> HttpResponseBase:
    stream, status = Stream(), refusal.status if refusal else 200
    html = frame.html(request, template, {**context, "refusal": refusal, "stream": stream})
    return (
        StreamingHttpResponse(stream.fill(html), status=status) if stream.waiting else HttpResponse(html, status=status)
    )


def _text_pieces(text: str, start: int) -> Iterator[str]:
    while start < len(text):
        end = start + PIECE
        if end < len(text):
            end = text.rfind("\n", start, end) + 1 or text.rfind(" ", start, end) + 1 or end
        yield text[start:end]
        start = end


def _blocks(payload: bytes) -> Iterator[str]:
    start, said, kind = 0, "", "bytes part" if len(payload) > PIECE else "bytes"
    while start < len(payload):
        end = start + PIECE
        if end < len(payload):
            end = payload.rfind(b"\n", start, end) + 1 or _character_start(payload, end)
        shown = marks.exact(payload[start:end])
        if shown.line_ends not in ("", said):
            yield f'<p class="muted small">Lines end in {shown.line_ends}.</p>'
        # HTML drops one line end after <pre>, so this one goes in place of the payload's own.
        yield f'<pre class="{kind}">\n{shown.html}</pre>'
        start, said = end, shown.line_ends


def _character_start(payload: bytes, at: int) -> int:
    return next((place for place in range(at, at - 4, -1) if payload[place] & 0xC0 != 0x80), at)
