"""Where two sequences differ, in time linear in their length.

`difflib` is quadratic on long or repetitive input. Here each difference ends at the nearest place where the sequences
agree again, and the search for that place costs a constant times what it skips. The result is always a true edit
script, though not always the shortest.
"""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import compress, count, islice
from operator import ne

Span = tuple[int, int, int, int]
"""`old[a:b]` became `new[c:d]`."""

# Nobody reads more changes than this one by one, so all that follows is shown as one.
_MOST_CHANGES = 2000
_SMALL = 2500
_PROBES = 512


def differences(old: Sequence[str], new: Sequence[str]) -> Iterator[Span]:
    tail = _agreeing(old[::-1], new[::-1], 0, 0)
    old, new = old[: len(old) - tail], new[: len(new) - tail]
    a = c = 0
    for number in count():
        same = _agreeing(old, new, a, c)
        a, c = a + same, c + same
        if a == len(old) and c == len(new):
            return
        b, d = _meeting(old, new, a, c) if number < _MOST_CHANGES else (len(old), len(new))
        while b > a and d > c and old[b - 1] == new[d - 1]:
            b, d = b - 1, d - 1
        if 1 < (b - a) * (d - c) <= _SMALL and number < _MOST_CHANGES // 10:
            edits = SequenceMatcher(None, old[a:b], new[c:d], autojunk=False).get_opcodes()
            yield from ((a + i, a + j, c + k, c + m) for verb, i, j, k, m in edits if verb != "equal")
        else:
            yield a, b, c, d
        a, c = b, d


def _agreeing(old: Sequence[str], new: Sequence[str], a: int, c: int) -> int:
    """How many items are equal from here on."""
    most = min(len(old) - a, len(new) - c)
    unequal = map(ne, map(old.__getitem__, range(a, a + most)), map(new.__getitem__, range(c, c + most)))
    return next(compress(count(), unequal), most)


def _meeting(old: Sequence[str], new: Sequence[str], a: int, c: int) -> tuple[int, int]:
    """The nearest place where several items agree. The further off it is, the more must, to rule out chance."""
    reach, length = 16, 4
    while True:
        starts = range(a, min(a + reach, len(old) - length + 1), max(1, reach // _PROBES))
        probes = {tuple(old[at : at + length]): at for at in reversed(starts)}
        ahead = new[c : c + reach + length]
        runs = zip(*(islice(ahead, skip, None) for skip in range(length)), strict=False)
        hits = compress(count(c), map(probes.__contains__, runs))
        places = [(probes[tuple(new[at : at + length])], at) for at in islice(hits, _PROBES)]
        if places:
            return min(places, key=sum)
        if a + reach >= len(old) and c + reach >= len(new):
            return len(old), len(new)
        reach, length = reach * 4, min(length + 1, 8)
