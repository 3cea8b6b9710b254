"""Who must agree. Pure, so that a receipt is judged by the same rule as a send."""

from collections.abc import Collection, Mapping, Sequence

Quorum = int | Mapping[str, int]
"""A number of people, or a number of seats for each role."""


def size(quorum: Quorum) -> int:
    return quorum if isinstance(quorum, int) else sum(quorum.values())


def open_seats(quorum: Quorum, voters: Sequence[Collection[str]]) -> list[str | None]:
    """The seats left once these people, each given by their roles, are seated as well as they can be.

    A seat is a role, or `None` where any approver will do. One person fills one seat.
    """
    if isinstance(quorum, int):
        return [None] * (quorum - len(voters))
    seats = [role for role, count in quorum.items() for _ in range(count)]
    taken: dict[int, int] = {}

    def seat(voter: int, tried: set[int]) -> bool:
        for place, role in enumerate(seats):
            if role in voters[voter] and place not in tried:
                tried.add(place)
                if place not in taken or seat(taken[place], tried):
                    taken[place] = voter
                    return True
        return False

    for voter in range(len(voters)):
        seat(voter, set())
    return [role for place, role in enumerate(seats) if place not in taken]


def covers(quorum: Quorum, other: Quorum) -> bool:
    """Whether any people who meet `quorum` also meet `other`."""
    if isinstance(other, int):
        return size(quorum) >= other
    return not isinstance(quorum, int) and all(quorum.get(role, 0) >= count for role, count in other.items())
