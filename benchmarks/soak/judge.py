"""Holding what exactsend reports against what the callers were told and what the providers received."""

from collections import Counter, defaultdict

from benchmarks.soak.providers import DEDUPLICATING

# A send must start inside its bounds. The provider, on a busy machine, notes it a little later.
_TRANSIT = 1000
# A send is in flight from its recorded intent, for at most the adapter's timeout.
_IN_FLIGHT = 10_000
_ENDS = ("executed", "outcome_unknown")


def judge(asked, proposals, providers, upsets):
    """Print the figures and return the faults. `upsets` are the spans in which a worker or the database was hit."""
    stored = {proposal["id"]: proposal for proposal in proposals}
    effects = Counter(effect.key for provider in providers.values() for effect in provider.effects)
    faults, statuses = defaultdict(list), defaultdict(Counter)
    for action in asked:
        if (proposal := stored.pop(action.id, None)) is None:
            faults["lost"].append(action.id)
            continue
        key = proposal["revision"]["manifest"]["envelope"]["headers"]["Idempotency-Key"]
        arrivals = providers[proposal["type"]].arrivals.get(key, [])
        for name, found in _checks(action, proposal, arrivals, effects[key], upsets).items():
            faults[name] += [f"{action.id} ({proposal['type']}, {proposal['status']})"] if found else []
        landed = {"outcome_unknown": " (arrived)" if effects[key] else " (did not arrive)"}
        statuses[proposal["type"]][proposal["status"] + landed.get(proposal["status"], "")] += 1
    faults["proposed twice"] = list(stored)

    for name, counts in sorted(statuses.items()):
        requests = sum(map(len, providers[name].arrivals.values()))
        ends = ", ".join(f"{count:,} {status}" for status, count in counts.most_common())
        print(f"{name}: {counts.total():,} actions, {requests:,} requests: {ends}")
    print(", ".join(f"{name}: {len(found)}" for name, found in faults.items()))
    return [f"{name}: {', '.join(found[:5])}" for name, found in faults.items() if found]


def _checks(action, proposal, arrivals, effects, upsets):
    status, kind, votes = proposal["status"], proposal["type"], proposal["approvals"]
    window = proposal["revision"]["manifest"]["window"]
    spans = [
        (max(vote["decided_at"], window["not_before"]), min(vote["expires_at"], window["not_after"]) + _TRANSIT)
        for vote in votes
    ]
    # Only a brief action's bounds can close during the trial.
    ends = (*_ENDS, "failed", "expired") if kind == "brief" else ("executed",) if kind == "dedupes" else _ENDS
    unexplained = status == "outcome_unknown" and kind not in DEDUPLICATING and not _was_hit(proposal, arrivals, upsets)
    return {
        "sent twice": effects > 1,
        "lost": status not in ends or (action.approved and not votes),
        "outside bounds": any(not any(first <= at <= last for first, last in spans) for at, _ in arrivals),
        "wrong bytes": any(
            (request.path, request.body) != (f"/{action.target}", action.body) for _, request in arrivals
        ),
        "false status": status != "outcome_unknown" and (status == "executed") != bool(effects),
        "unknown without a crash": unexplained,
        "not recovered": kind == "readable" and status == "outcome_unknown" and bool(effects),
    }


def _was_hit(proposal, arrivals, upsets):
    execution = proposal["execution"]
    # The API gives the start of the first attempt. A retry starts after the last request that was turned away.
    first = execution["started_at"]
    last = max([first, *(at for at, _ in arrivals)]) + _IN_FLIGHT * execution["attempts"]
    return any(begin <= last and first <= end for begin, end in upsets)


def conclude(faults):
    print("\n".join(f"FAULT {fault}" for fault in faults) or "No faults.")
    return int(bool(faults))
