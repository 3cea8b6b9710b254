import copy
import json
from datetime import timedelta
from hashlib import sha256
from uuid import uuid4

import pytest
from django.db import transaction

from approvals.audit import log, receipts, signing
from approvals.audit.verifier import Invalid, cli, notes, receipt, rules
from approvals.audit.verifier.history import History
from approvals.models import AuditEvent, Proposal, Revision
from exactsend.actions import Direct
from tests.audit.helpers import proved, run
from tests.cast import HOUR, MINUTE, START, refused, tampering


@pytest.fixture
def check(tmp_path, capsys):
    def check(content, key=None):
        (path := tmp_path / "receipt.json").write_bytes(content)
        capsys.readouterr()
        code = cli.main([str(path), "--key", key or run("public_key")])
        return code, "".join(capsys.readouterr())

    return check


def test_a_receipt_is_ready_at_once_and_holds_what_was_sent(sent, gate):
    content = proved(sent)
    assert content["payload"]["text"].encode() == gate.endpoint.requests[0].body
    assert (content["manifest"], content["digest"]) == (sent.revision.terms, sent.revision.digest)
    [vote], [attempt] = content["votes"], content["attempts"]
    assert (vote["approver"], vote["comment"], vote["spent"]) == ("ada", "Checked with the shop", True)
    assert (attempt["outcome"], content["policy"]["ttl"]) == ("accepted", 10 * MINUTE)
    assert content["confirmation"]["provider_ref"] == sent.execution.provider_ref


def test_the_verifier_says_what_is_proved_and_what_is_not(sent, check):
    code, said = check(receipts.build(sent.id))
    proves, does_not = said.split("It does not prove")
    assert code == 0
    assert all(each in proves for each in ("EUR 40.00", "ada (finance) approved", sent.revision.digest, "window"))
    assert "the action took effect" in does_not


def test_a_direct_run_is_not_passed_off_as_approved_by_a_person(gate, check):
    gate.define(direct=Direct(when=lambda action: True, limit=None, per=timedelta(days=1)))
    code, said = check(receipts.build(gate.propose(target="a\u202eb").id))
    assert (code, "any person looked at it" in said, "\u202e" in said) == (0, True, False)


def test_a_direct_run_that_is_repeated_on_a_persons_vote_has_a_receipt(gate, check):
    gate.define(direct=Direct(when=lambda action: True))
    case = gate.propose(window=gate.window(opens_in=5 * MINUTE))
    gate.clock.advance(4 * MINUTE)
    gate.vote(case)
    gate.endpoint.script(429)
    gate.work(after=MINUTE)
    gate.work(after=6 * MINUTE)  # The policy's decision has lapsed by now.
    said = check(receipts.build(case.id))[1]
    assert "while the policy's decision or a quorum (1) was fresh" in said
    assert "any person looked" not in said


def mutations(value):
    """Every way to change, add or remove one thing in a JSON value."""
    if isinstance(value, dict):
        yield {**value, "extra": None}
        for name, member in value.items():
            yield {other: each for other, each in value.items() if other != name}
            yield from ({**value, name: changed} for changed in mutations(member))
    elif isinstance(value, list):
        yield [*value, value[-1] if value else 1]
        for at, item in enumerate(value):
            yield value[:at] + value[at + 1 :]
            yield from ([*value[:at], changed, *value[at + 1 :]] for changed in mutations(item))
    elif isinstance(value, str):
        yield from (value + " ", value + "\ud800")
        for at in {0, len(value) // 2, max(len(value) - 3, 0)}:
            yield value[:at] + ("B" if value[at : at + 1] == "A" else "A") + value[at + 1 :]
    elif value is not None:
        yield from (not value, int(value)) if isinstance(value, bool) else (value + 1, -1 - value, 2**70, value + 0.5)
    yield "" if value is None else None


def test_changing_adding_or_removing_anything_fails(sent):
    content, keys, tried = proved(sent), signing.public_keys(), 0
    for changed in mutations(content):
        with pytest.raises(Invalid):
            receipt.verify(json.dumps(changed).encode(), keys)
        tried += 1
    assert tried > 500


def test_a_strangers_signature_cannot_be_added(sent):
    content, stranger = proved(sent), notes.Signer("stranger", b"1" * 32).sign("x\n").rpartition("\n\n")[2]
    for name in ("checkpoint", "signature"):
        with pytest.raises(Invalid, match="changed after it was signed"):
            receipt.verify(json.dumps(content | {name: content[name] + stranger}).encode(), signing.public_keys())


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (b'{\\"amount\\":4000}', b'{\\"amount\\":9000}', "`payload`: These are not the bytes"),
        (b'"target": "42"', b'"target": "43"', "`manifest`: Its digest is"),
        (b'"approver": "ada"', b'"approver": "eve"', "`votes`: It is not what the logged events say"),
        (b"person:ada", b"person:eve", "Event 2 is not in the log"),
        (b'"status": "executed"', b'"status": "failed", "status": "executed"', "appears twice"),
    ],
)
def test_the_reason_names_what_was_changed(sent, check, old, new, reason):
    code, said = check(receipts.build(sent.id).replace(old, new))
    assert (code, reason in said) == (1, True), said


def test_a_receipt_and_a_key_saved_by_other_tools_still_verify(sent, check, tmp_path):
    resaved = json.dumps(proved(sent), indent=4, sort_keys=True).replace("\n", "\r\n").encode("utf-8-sig")
    (key_file := tmp_path / "key.txt").write_bytes(f" {run('public_key').strip()}\r\n\r\n".encode("utf-8-sig"))
    assert check(resaved, str(key_file))[0] == 0


def test_another_key_or_no_key_fails_with_a_reason(sent, check):
    content, key = receipts.build(sent.id), signing.public_keys()[0]
    for given, reason in [
        (str(notes.Signer(key.name, b"1" * 32).public), "signed with another key"),
        (f"x{key}", "do not fit together"),
        ("x" * 5000, "not a key"),
        (" ", "not a key"),
        ("/", "Cannot read"),
    ]:
        code, said = check(content, given)
        assert (code, reason in said) == (1, True), said


@pytest.mark.parametrize(
    "content",
    [b"", b"\xff\xfe", b"%PDF", b"[]", b"null", b"{}", b"[" * 100_000, b"1e999999999999999999999", b'{"scheme": 1}'],
    ids=lambda content: repr(content[:8]),
)
def test_a_file_that_is_no_receipt_is_called_that(check, content):
    code, said = check(content, str(notes.Signer("any", b"1" * 32).public))
    assert (code, "not a receipt" in said) == (1, True), said


def test_a_payload_that_is_not_text_is_carried_as_base64():
    assert receipt.payload_member(b"\xff\x00") == {"base64": "/wA="}


def rewritten(case, change):
    """The history that a faulty or dishonest server could have logged."""
    records = [copy.deepcopy(event.content) for event in AuditEvent.objects.filter(subject=case.id).order_by("id")]
    change(*records[:3])
    bodies = []
    for record in records:
        bodies.append(json.dumps(record | {"previous": sha256(bodies[-1]).hexdigest() if bodies else ""}).encode())
    return History(str(case.id), bodies)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda asked, vote, start: start.update(at=START + 10 * MINUTE), None),
        (lambda asked, vote, start: start.update(at=START + 10 * MINUTE + 1), "after an approval had lapsed"),
        (lambda asked, vote, start: start.update(at=START - 1), "outside the approved window"),
        (lambda asked, vote, start: start.update(at=START + HOUR + 1), "outside the approved window"),
        (lambda asked, vote, start: asked["data"].update(quorum=2), "do not make the quorum"),
        (lambda asked, vote, start: asked["data"].update(quorum={"director": 1}), "do not make the quorum"),
        (lambda asked, vote, start: asked["data"].update(requester=vote["data"]["user"]), "their own request"),
        (lambda asked, vote, start: vote["data"].update(digest="0"), "does not approve this digest"),
        (lambda asked, vote, start: vote["data"].update(vote="other"), "had not been cast"),
        (lambda asked, vote, start: vote["data"].update(assertion={}), "assertion is malformed"),
        (lambda asked, vote, start: start["data"].update(digest="0"), "other than the newest revision"),
        (lambda asked, vote, start: start["data"].update(direct=True), "without the policy's decision"),
    ],
)
def test_the_verifier_judges_the_quorum_and_both_bounds_for_itself(sent, change, reason):
    history = rewritten(sent, change)
    if reason is None:
        assert rules.check(history) is None
    else:
        with pytest.raises(Invalid, match=reason):
            rules.check(history)


@pytest.mark.parametrize(
    "damage",
    [
        lambda: Revision.objects.update(payload=b"{}"),
        lambda: Proposal.objects.update(status="failed"),
        lambda: AuditEvent.objects.filter(position=5).delete(),
        lambda: AuditEvent.objects.filter(name="approval.approved").update(note="x"),
    ],
)
def test_damaged_records_get_no_receipt(sent, damage):
    log.advance()
    with tampering():
        damage()
    with refused("integrity-failed"):
        receipts.build(sent.id)


def test_no_checkpoint_is_signed_inside_a_callers_transaction(sent):
    with refused("receipt-not-ready"), transaction.atomic():
        receipts.build(sent.id)
    with refused("unknown-proposal"):
        receipts.build(uuid4())
