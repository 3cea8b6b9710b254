"""Making a receipt. The database is not trusted: nothing is signed that the verifier would refuse."""

from typing import Any
from uuid import UUID

import msgspec
from django.db import connection

from adapters import jsontext
from approvals import keys
from approvals.audit import gaps, log, outside, restore, signing
from approvals.audit.snapshot import snapshot
from approvals.audit.tree import Tree
from approvals.audit.verifier import Invalid, notes, receipt
from approvals.audit.verifier.history import History
from approvals.audit.verifier.notes import Checkpoint
from approvals.errors import Refusal
from approvals.lifecycle import store
from approvals.lifecycle.content import read
from approvals.models import AuditEvent

_TRIES = 3


def build(proposal_id: UUID) -> bytes:
    """The proposal's receipt as it stands. The caller has checked who may see it."""
    if refusal := restore.detect():
        raise refusal
    try:
        for _ in range(_TRIES):
            published = outside.latest()  # Not the database's own, which a restore could still undo unnoticed.
            with snapshot():
                content = _assemble(proposal_id, published)
            if content:
                receipt.check(content, signing.public_keys())
                content["signature"] = signing.signer().sign(receipt.statement(content))
                return msgspec.json.format(jsontext.dumps(content)) + b"\n"
            if connection.in_atomic_block:
                break  # A checkpoint must not be signed over what may yet roll back.
            log.advance()
    except Invalid as error:
        raise Refusal(
            "integrity-failed", f"There can be no receipt, because the records are damaged. {error}"
        ) from None
    raise Refusal("receipt-not-ready", "Its newest events are not yet under a checkpoint. Ask again in a second.")


def _assemble(proposal_id: UUID, published: str) -> dict[str, Any] | None:
    """`None` while an event is waiting for the sequencer."""
    case, head = store.get(proposal_id), log.stored_head()
    events = list(AuditEvent.objects.filter(subject=proposal_id).order_by("position"))
    if head is None or not published or any(gaps.is_waiting(head, event.id) for event in events):
        return None
    leaves = [leaf for leaf in log.leaves_of([event.id for event in events]) if leaf is not None]
    if not case.sealed or len(leaves) < len(events):
        keys.keyring().fit()
        raise Invalid("The proposal's row or one of its events has a bad MAC.")
    history, tree = History(str(proposal_id), [event.body for event in events]), Tree(Checkpoint.parse(published).size)
    if max(leaves) >= tree.size:
        return None
    if history.chain.head != case.proposal.event_sha256:
        raise Invalid("The proposal's row does not match its newest event.")
    texts = [None if history.is_erased(each) else row.note for each, row in zip(history.events, events, strict=True)]
    return {
        "scheme": receipt.SCHEME,
        **receipt.readable(history, texts),
        "manifest": None if history.erasure else case.revision.terms,
        "payload": None if history.erasure else receipt.payload_member(read(case.id, case.revision.number, "payload")),
        "events": [
            {"record": row.body.decode(), "note": text, "index": leaf, "proof": [*map(notes.encode, tree.proof(leaf))]}
            for row, text, leaf in zip(events, texts, leaves, strict=True)
        ],
        "checkpoint": published,
    }
