"""Every change of status that can happen."""

from approvals.models import Attention, Status

S = Status

# OUTCOME_UNKNOWN follows an unsent or a closed status only after a restore, which forgets what was sent.
_ENDS = {S.REJECTED, S.CANCELED, S.EXPIRED, S.FAILED, S.OUTCOME_UNKNOWN}

ALLOWED: dict[str, set[Status]] = {
    S.PENDING: {S.APPROVED, S.CHANGES_REQUESTED, *_ENDS},
    S.CHANGES_REQUESTED: {S.PENDING, *_ENDS},
    S.APPROVED: {S.PENDING, S.CHANGES_REQUESTED, S.DISPATCHING, *_ENDS},
    S.DISPATCHING: {S.VERIFYING, S.EXECUTED, S.OUTCOME_UNKNOWN, S.FAILED, S.CANCELED, S.REJECTED},
    S.OUTCOME_UNKNOWN: {S.VERIFYING, S.EXECUTED, S.FAILED, S.DISPATCHING, S.CANCELED, S.REJECTED},
    S.VERIFYING: {S.EXECUTED, S.VERIFICATION_FAILED, S.FAILED},
    S.VERIFICATION_FAILED: {S.EXECUTED, S.FAILED},
    # EXECUTED and FAILED follow one of these only when a person corrects the record after a late result.
    S.EXECUTED: {S.VERIFICATION_FAILED, S.FAILED},
    S.FAILED: {S.EXECUTED, S.OUTCOME_UNKNOWN},
    S.REJECTED: {S.EXECUTED, S.FAILED, S.OUTCOME_UNKNOWN},
    S.CANCELED: {S.EXECUTED, S.FAILED, S.OUTCOME_UNKNOWN},
    S.EXPIRED: {S.OUTCOME_UNKNOWN},
}

ATTENTION: dict[str, Attention] = {
    S.OUTCOME_UNKNOWN: Attention.UNKNOWN,
    S.VERIFICATION_FAILED: Attention.VERIFICATION_FAILED,
    S.FAILED: Attention.FAILED,
}


def check(before: str, after: str) -> None:
    if after != before and after not in ALLOWED[before]:
        raise RuntimeError(f"A proposal cannot go from {before} to {after}.")
