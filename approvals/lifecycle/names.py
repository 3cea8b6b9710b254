"""Roles and action types, as people type them."""

import re
from collections.abc import Collection, Iterable

from approvals.errors import Refusal


def resolve(typed: Iterable[str], known: Collection[str], *, path: str) -> list[str]:
    """Each name in its known spelling, or as typed if it has none. One item may list several."""
    return sorted({_spelling(name, known, path) for item in typed for name in _split(item, known)})


def _split(item: str, known: Collection[str]) -> list[str]:
    folded = {name.casefold() for name in known}
    if item.strip().casefold() in folded:
        return [item.strip()]
    names: list[str] = []
    for part in re.split(r"[,;\r\n]", item):
        words = part.split()
        whole = " ".join(words)
        # A space may be part of a name, so it separates only names that are all known.
        is_list = whole.casefold() not in folded and all(word.casefold() in folded for word in words)
        names += words if is_list else [whole]
    return names


def _spelling(name: str, known: Collection[str], path: str) -> str:
    if name in known:
        return name
    matches = sorted(each for each in known if each.casefold() == name.casefold())
    if len(matches) > 1:
        raise Refusal("invalid-field", f"{name!r} could mean {' or '.join(matches)}. Type one exactly.", path=path)
    return matches[0] if matches else name
