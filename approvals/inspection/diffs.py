"""What changed between two revisions: content, envelope and window."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import regex
from django.utils.safestring import SafeString

from approvals.inspection import alignment, marks, previews
from approvals.models import Revision

_CONTEXT = 160
_WORD = r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}]]{1,80}+"
# A word, an address or a figure, or else one character with all that joins it. `\X` is quadratic on a row of flags.
_TOKEN = regex.compile(
    rf"""(?: {_WORD} (?:[.@]{_WORD}|,[0-9]++){{0,20}}+
           | \p{{Regional_Indicator}}{{2}}
           | . (?:\u200d\p{{Extended_Pictographic}}|\p{{Grapheme_Cluster_Break=Extend}})*+
         ) \p{{Cf}}*+ \x20?+""",
    regex.V1 | regex.VERBOSE | regex.DOTALL,
)
_BOUNDS = {"not_before": "Opens", "not_after": "Closes"}


class Change(NamedTuple):
    label: str
    html: SafeString


class Bound(NamedTuple):
    label: str
    before: int
    after: int


@dataclass(frozen=True)
class Diff:
    content: list[Change] = field(default_factory=list)
    envelope: list[Change] = field(default_factory=list)
    window: list[Bound] = field(default_factory=list)
    readable: bool = True

    def __bool__(self) -> bool:
        return bool(self.content or self.envelope or self.window)


def between(old: Revision, new: Revision) -> Diff:
    try:
        before, after = old.terms["window"], new.terms["window"]
        window = [Bound(label, before[key], after[key]) for key, label in _BOUNDS.items() if before[key] != after[key]]
        envelope = _changes(_route(old.terms), _route(new.terms))
        same = old.terms["payload_sha256"] == new.terms["payload_sha256"]
    except (KeyError, TypeError):
        return Diff(readable=False)
    return Diff([] if same else _content(old, new), envelope, window)


def inline(old: str, new: str) -> SafeString:
    """One text, with `<del>` and `<ins>` around what changed. Only what did not change is ever left out."""
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    pieces: list[str] = []
    done = 0
    for a, b, c, d in alignment.differences(before, after):
        pieces.append(_unchanged("".join(before[done:a]), lead=_CONTEXT if pieces else 0, trail=_CONTEXT))
        pieces += [_edit("del", "".join(before[a:b])), _edit("ins", "".join(after[c:d]))]
        done = b
    pieces.append(_unchanged("".join(before[done:]), lead=_CONTEXT, trail=0))
    return SafeString("".join(pieces))


def _content(old: Revision, new: Revision) -> list[Change]:
    before, after = previews.of_revision(old), previews.of_revision(new)
    changes = _changes(before.sections(), after.sections())
    # An email's new date and a database action's new target also change the bytes, and need no entry here.
    if changes or after.kind in ("email", "database"):
        return changes
    return _changes(_bytes(old), _bytes(new))


def _bytes(revision: Revision) -> dict[str, str]:
    return {"Exact bytes": f"{revision.payload_size:,} bytes, SHA-256 {revision.terms['payload_sha256']}"}


def _route(terms: Mapping[str, Any]) -> dict[str, str]:
    fields = {"Target": terms["target"], "Quorum": terms["quorum"]}
    fields |= {_label(name): value for name, value in terms["envelope"].items()}
    return {label: _written(value) for label, value in fields.items()}


def _label(name: str) -> str:
    return "URL" if name == "url" else name.replace("_", " ").capitalize()


def _written(value: Any) -> str:
    fields = previews.envelope_fields(value)
    return "\n".join(str(each) if isinstance(value, dict) else each.value for each in fields)


def _changes(before: Mapping[str, str], after: Mapping[str, str]) -> list[Change]:
    pairs = {label: (before.get(label, ""), after.get(label, "")) for label in {**after, **before}}
    return [Change(label, inline(old, new)) for label, (old, new) in pairs.items() if old != new]


def _edit(tag: str, text: str) -> str:
    shown: str = marks.html(text)
    if text.isspace():
        shown = shown.replace("\n", "↵\n")
    return f"<{tag}>{shown}</{tag}>" if text else ""


def _unchanged(text: str, *, lead: int, trail: int) -> str:
    if len(text) <= lead + trail + _CONTEXT:
        return marks.html(text)
    # Cut between words, where there are any.
    start = text.rfind(" ", 0, lead) + 1 or lead
    end = text.find(" ", len(text) - trail) + 1 or len(text) - trail
    gap = f'<span class="gap">… {end - start:,} unchanged characters …</span>'
    return f"{marks.html(text[:start])}{gap}{marks.html(text[end:])}"
