from uuid import uuid4

import pytest

from adapters.base import Accepted, Verdict
from approvals.audit import log, receipts, signing, tasks
from approvals.audit.verifier import Invalid, receipt
from approvals.lifecycle import revise
from approvals.models import Proposal
from exactsend.actions import Email
from exactsend.testing.smtp import FakeSmtp
from tests.audit.helpers import dump, fails, proved, run
from tests.cast import DAY, SECOND


def traces(word):
    return [form for form in (word, word.encode().hex()) if form in dump()]


def erased(*cases):
    return [Proposal.objects.get(id=case.id).erased_at is not None for case in cases]


def test_no_table_keeps_a_trace_and_the_log_still_verifies(gate):
    def recover(send):
        send.journal["step"] = "zebra-journal"
        return Accepted("zebra-reference")

    claims = {"reason": "zebra", "context": {"text": "zebra", "url": "https://zebra.example.test/"}, "group": "zebra"}
    with FakeSmtp() as smtp:
        gate.define("mail", adapter=Email(smtp.url, sender="billing@example.test"))
        draft = {"subject": "zebra", "body": "Dear zebra", "bcc": "zebra.bcc@example.test"}
        mail = gate.propose("mail", "zebra@example.test", draft, requested_by="zebra@staff.example.test", **claims)
        gate.vote(mail, decision="request_changes", comment="Not to zebra")
        mail = revise.revise(mail.id, {"target": "zebra2@example.test"}, actor=gate.agent("mail")).case
        gate.vote(mail, comment="zebra is fine")
        gate.work()
    gate.define(adapter=gate.webhook(recover=recover, verify=lambda send, replayed: Verdict(True, "zebra has it")))
    gate.endpoint.script(500)
    hook = gate.approved(target="zebra", draft={"name": "zebra"})
    gate.work()
    gate.work(after=5 * SECOND)
    kept = gate.propose(target="okapi")
    log.advance()
    assert len(traces("zebra")) == 2

    assert "erased: 2" in run("erase", mail.id, str(hook.id).upper())
    assert (traces("zebra"), len(traces("okapi")), erased(kept)) == ([], 2, [False])
    assert "verifies" in run("verify_audit")
    assert gate.history(mail)[-1] == "approval.erased"
    content = proved(mail)
    assert (content["status"], content["payload"], content["digest"]) == ("executed", None, mail.revision.digest)
    assert "zebra" not in str(content) + run("export_audit")


def test_the_key_of_an_erased_proposal_still_prevents_a_second_send(gate):
    gate.define()
    case = gate.approved(key="once")
    gate.work()
    run("erase", case.id)
    again = gate.propose(key="once")
    gate.work()
    assert (again.id, again.status, len(gate.endpoint.requests)) == (case.id, "executed", 1)


def test_a_receipt_from_before_the_erasure_still_verifies_and_one_from_after_takes_no_content(sent):
    before = receipts.build(sent.id)
    run("erase", sent.id)
    payload = receipt.verify(before, signing.public_keys()).receipt["payload"]
    with pytest.raises(Invalid, match="erased"):
        receipt.check(proved(sent) | {"payload": payload}, signing.public_keys())


def test_what_is_unfinished_or_unknown_is_named_and_the_rest_is_erased(sent, gate):
    waiting, nobody = gate.propose(), uuid4()
    said = fails("erase", waiting.id, nobody, sent.id)
    assert f"{waiting.id} was not erased. It is pending" in said
    assert f"There is no proposal {nobody}" in said
    assert erased(sent, waiting) == [True, False]
    assert "looks like" in fails("erase", "42")
    assert "Say what to erase" in fails("erase")
    assert "Say what to erase" in fails("erase", "--mentioning", " ")


def test_everything_that_mentions_an_address_can_be_found_and_erased(gate):
    gate.define()
    texts = ["Ann@Example.test", "Write to\nann@example.test.", "joann@example.test", "ann@example.test.other"]
    cases = [gate.approved(draft={"text": text}) for text in texts]
    gate.work()
    assert run("erase", "--mentioning", " ANN@example.test", "--dry-run").split() == [str(c.id) for c in cases[:2]]
    assert not any(erased(*cases))
    run("erase", "--mentioning", "ann@example.test")
    assert erased(*cases) == [True, True, False, False]


@pytest.mark.parametrize(
    ("text", "typed", "found"),
    [
        ("o'brien@example.test", "brien@example.test", False),
        ("Write to 'brien@example.test'", "brien@example.test", True),
        ("https://x.test/?to=ann%40example.test", "ann@example.test", True),
        ("请联系ann@example.test谢谢", "ann@example.test", True),
        ("李明@example.test", "明@example.test", False),
        ("ann@example.co.中国", "ann@example.co", False),
        ("王小明先生您好", "王小明", True),
        ('Ann "Annie" Lee', 'Ann "Annie" Lee', True),
        ("CORP\\nora", "corp\\nora", True),
        ("Ann\nLee", "Ann  Lee", True),
        ("Zoe\u0308", "Zoë", True),
        ("Zoë", "Zoe", False),
    ],
)
def test_a_mention_is_found_however_it_was_written(gate, text, typed, found):
    gate.define()
    case = gate.vote(gate.propose(draft={"text": text}), decision="reject")
    assert run("erase", "--mentioning", typed, "--dry-run").split() == [str(case.id)] * found


def test_a_dry_run_says_what_could_not_be_erased(gate):
    gate.define()
    assert "would not be erased. It is pending" in run("erase", str(gate.propose().id), "--dry-run")


def test_retention_erases_only_what_has_been_settled_for_long_enough(sent, gate, settings):
    gate.endpoint.script(400)
    needs_a_person = gate.approved()
    gate.work()
    gate.clock.advance(30 * DAY)
    recent = gate.vote(gate.propose(), decision="reject")
    gate.clock.advance(1)
    tasks.housekeep()
    assert not any(erased(sent, needs_a_person, recent))

    settings.EXACTSEND_RETENTION_DAYS = 30
    tasks.housekeep()
    assert erased(sent, needs_a_person, recent) == [True, False, False]
    run("erase", "--before", "2030-01-01")
    assert erased(sent, needs_a_person, recent) == [True, False, True]
    assert "verifies" in run("verify_audit")
