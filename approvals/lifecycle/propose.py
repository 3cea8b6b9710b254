"""Proposing: one action or many, under their idempotency keys."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db import IntegrityError, transaction

from approvals.actors import Actor
from approvals.errors import Refusal, outcome_of, unwrap
from approvals.lifecycle import access, advance, hooks, idempotency, intake, verify
from approvals.lifecycle.case import Case
from approvals.lifecycle.intake import FIELDS, Submission
from approvals.registry import MAX_BATCH

__all__ = ["FIELDS", "Proposed", "Submission", "propose", "propose_many"]


@dataclass
class Proposed:
    """`case` is replaced by a newer one once a direct run, or the verification of a replay, has ended."""

    case: Case
    replayed: bool = False


def propose(submission: Submission, *, actor: Actor) -> Proposed:
    """Store one proposal. A direct run starts here, as soon as the caller's transaction, if any, commits."""
    proposed = unwrap(propose_many([submission], actor=actor, leasing=True)[0])
    if not proposed.replayed and proposed.case.proposal.direct:

        def run() -> None:
            proposed.case = advance.as_far_as_due(proposed.case)

        transaction.on_commit(run, robust=True)
    return proposed


def propose_many(submissions: Sequence[Submission], *, actor: Actor, leasing: bool = False) -> list[Proposed | Refusal]:
    """Each submission has its own result. Unless the caller is `leasing` them, workers take the direct runs."""
    if len(submissions) > MAX_BATCH:
        raise Refusal("too-large", f"One call takes at most {MAX_BATCH} proposals.")
    keys = {at: idempotency.key_sha256(each.key, actor) for at, each in enumerate(submissions) if each.key is not None}
    results: dict[int, Proposed | Refusal] = {}

    def answer_replays() -> list[int]:
        """Answer those whose keys are taken, and return those still unanswered."""
        # An item that was refused came before any other of this call that has since taken its key.
        ours = {keys.get(at) for at, each in results.items() if isinstance(each, Proposed) and not each.replayed}
        unsettled = {
            at: key
            for at, key in keys.items()
            if at not in results or (isinstance(results[at], Refusal) and key not in ours)
        }
        originals = idempotency.originals(unsettled.values())
        for at, key in unsettled.items():
            if key in originals:
                results[at] = outcome_of(_replay, originals[key], submissions[at], actor)
        return [at for at in range(len(submissions)) if at not in results]

    waiting = answer_replays()
    while waiting:
        # Of several items under one key, the first is stored and the others are its replays.
        turn = sorted({keys.get(at, at): at for at in reversed(waiting)}.values())
        try:
            stored = intake.take_in([submissions[at] for at in turn], actor, leasing=leasing)
        except IntegrityError:
            # Unless another request under one of these keys got there first, it is a real fault.
            if answer_replays() == waiting:
                raise
        else:
            for at, case in zip(turn, stored, strict=True):
                results[at] = case if isinstance(case, Refusal) else Proposed(case)
        # This also covers a denial that was caused by the effect of a parallel request under the same key.
        waiting = answer_replays()

    answers = [results[at] for at in range(len(submissions))]
    if landed := [
        each for each in answers if isinstance(each, Proposed) and each.replayed and verify.applies(each.case)
    ]:
        transaction.on_commit(lambda: hooks.each(_verify_again, landed, slow=True), robust=True)
    return answers


def _replay(original: Case, submission: Submission, actor: Actor) -> Proposed:
    idempotency.check_same_request(original, submission.fields)
    access.check_use(actor, original.type.name)
    return Proposed(original, replayed=True)


def _verify_again(replay: Proposed) -> None:
    replay.case = verify.verify(replay.case, replayed=True)
