"""Which votes count. Pure functions of a loaded case."""

from collections.abc import Sequence

from approvals import quorum
from approvals.audit.roles import AUDITOR
from approvals.lifecycle import policy
from approvals.lifecycle.case import Case
from approvals.models import Approval, Decision


def cast(case: Case) -> list[Approval]:
    """Each voter's latest authentic approval of the newest digest, lapsed or not."""
    latest = {
        vote.user_id: vote
        for vote in case.votes
        if vote.decision == Decision.APPROVE and vote.digest == case.revision.digest and vote.authentic
    }
    return list(latest.values())


def expires_at(case: Case, vote: Approval) -> int:
    """The last millisecond of an approval's life. A tighter ttl brings it forward, and nothing puts it back."""
    ttl = policy.since(case.type, vote.policy_version, case.policy).ttl
    return min(vote.expires_at or 0, vote.decided_at + ttl)


def fresh(case: Case) -> list[Approval]:
    return [vote for vote in cast(case) if case.now <= expires_at(case, vote)]


def good(case: Case) -> list[Approval]:
    """The votes that count now: fresh, never dropped, and still backed by the voter's authority."""
    return [vote for vote in fresh(case) if str(vote.id) in case.proposal.standing and _authorised(case, vote)]


def present_roles(case: Case, vote: Approval) -> frozenset[str]:
    allowed = policy.since(case.type, vote.policy_version, case.policy).approver_roles
    return allowed.intersection(vote.roles, voting_roles(case, vote.user_id))


def voting_roles(case: Case, user_id: object) -> frozenset[str]:
    roles = case.roles.get(user_id, frozenset())
    return frozenset() if AUDITOR in roles else roles


def _authorised(case: Case, vote: Approval) -> bool:
    if vote.user_id is None:
        return case.rules["direct"] is not None
    if case.rules["require_passkey"] and vote.assertion is None:
        return False
    return bool(present_roles(case, vote)) and not wrote_it(case, vote.user_id)


def wrote_it(case: Case, user_id: object) -> bool:
    return not case.rules["editor_may_approve"] and str(user_id) in case.proposal.editors


def open_seats(case: Case, votes: Sequence[Approval], *, as_cast: bool = False) -> list[str | None]:
    """The seats that these votes leave open, by the voters' roles now or, with `as_cast`, when they voted."""
    if any(vote.user_id is None for vote in votes):
        return []
    return quorum.open_seats(case.quorum, [vote.roles if as_cast else present_roles(case, vote) for vote in votes])


def wanted_roles(case: Case) -> list[str] | None:
    """The roles whose holder would fill a seat, if need be by moving a voter to another. `None` if any would."""
    if isinstance(seats := case.quorum, int):
        return None
    voters = [present_roles(case, vote) for vote in good(case)]
    still_open = len(quorum.open_seats(seats, voters))
    return [role for role in seats if len(quorum.open_seats(seats, [*voters, {role}])) < still_open]


def has_seat_for(case: Case, user_id: object) -> bool:
    wanted = wanted_roles(case)
    return wanted is None or not voting_roles(case, user_id).isdisjoint(wanted)


def has_quorum(case: Case) -> bool:
    return not open_seats(case, good(case))


def closes_at(case: Case, votes: Sequence[Approval] | None = None) -> int | None:
    """The last millisecond at which the quorum stands and the window is open. `None` without a quorum.

    A caller who already has the good votes may pass them.
    """
    votes = sorted(good(case) if votes is None else votes, key=lambda vote: -expires_at(case, vote))
    for count, vote in enumerate(votes, 1):
        if not open_seats(case, votes[:count]):
            return min(expires_at(case, vote), case.not_after)
    return None
