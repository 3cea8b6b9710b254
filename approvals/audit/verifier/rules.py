"""Judging a history anew: the digest, the quorum and both time bounds of every attempt."""

from approvals import quorum
from approvals.audit.verifier import Invalid, webauthn
from approvals.audit.verifier.history import Event, History


def check(history: History) -> None:
    for vote in history.votes.values():
        if (assertion := vote.data["assertion"]) is not None:
            webauthn.verify_assertion(assertion, digest=vote.data["digest"], decision=vote.data["decision"])
    for start in history.starts:
        if fault := _against(history, start):
            raise Invalid(f"Attempt {start.data['attempt']} broke the rules: {fault}.")


def _against(history: History, start: Event) -> str:
    terms = history.revisions[-1].data
    if start.data["digest"] != terms["digest"]:
        return "it sent something other than the newest revision"
    if not terms["window"]["not_before"] <= start.at <= terms["window"]["not_after"]:
        return "it began outside the approved window"
    askers = {history.request.data["user"], history.request.data["requester"]} - {None}
    voters = {}
    for vote_id, expires_at in start.data["votes"].items():
        event = history.votes.get(vote_id)
        if event is None or event.position > start.position:
            return "it relied on a vote that had not been cast"
        vote = event.data
        if (vote["decision"], vote["digest"]) != ("approve", terms["digest"]):
            return "it relied on a vote that does not approve this digest"
        if start.at > min(expires_at, vote["expires_at"], vote["decided_at"] + start.data["policy"]["ttl"]):
            return "it began after an approval had lapsed"
        if vote["user"] in askers:
            return "somebody approved their own request"
        voters[vote["user"]] = set(vote["roles"]).intersection(start.data["policy"]["approver_roles"])
    if start.data["direct"]:
        return "" if None in voters and terms["revision"] == 1 else "it ran directly without the policy's decision"
    if quorum.open_seats(terms["quorum"], [roles for roles in voters.values() if roles]):
        return "its votes do not make the quorum"
    return ""
