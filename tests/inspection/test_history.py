import pytest
from django.core.management import call_command

from approvals.inspection import history, review, sightings
from approvals.lifecycle import cancel, propose, revise, store
from approvals.models.sightings import Sighting
from tests.audit.conftest import home  # noqa: F401
from tests.cast import DAY, HOUR
from tests.inspection.conftest import said
from tests.statements import recorded

NOTE = {"subject": "Your refund", "body": "We have refunded order 17."}


def warnings(gate, case):
    return said(review.of(gate.reload(case)).warnings)


def twin(gate, case):
    found = review.of(gate.reload(case)).warnings
    return next((each.proposal for each in found if each.code == "near-duplicate"), None)


def sent(gate, *args):
    case = gate.approved(*args)
    gate.work()
    assert gate.status(case) == "executed"
    return case


def test_the_second_refund_of_500_points_at_the_first(gate, stripe):
    charge = stripe.add_charge(5000, "usd")
    first = sent(gate, "refund", charge, {"amount": 500, "currency": "usd"})
    gate.clock.advance(2 * HOUR)
    second = gate.propose("refund", charge, {"amount": 500, "currency": "USD", "reason": "duplicate"})

    assert twin(gate, second) == first.id
    assert f"2 hours earlier (status: executed): {first.id}" in warnings(gate, second)["near-duplicate"]
    assert twin(gate, gate.propose("refund", charge, {"amount": 700, "currency": "usd"})) is None
    assert (
        twin(gate, gate.propose("refund", stripe.add_charge(5000, "usd"), {"amount": 500, "currency": "usd"})) is None
    )


def test_the_first_points_at_the_second_only_once_that_is_approved(gate):
    gate.define()
    first = gate.propose()
    gate.clock.advance(1000)
    second = gate.propose()
    assert (twin(gate, first), twin(gate, second)) == (None, first.id)

    gate.vote(second)
    assert twin(gate, first) == second.id


def test_one_that_ran_is_named_before_a_nearer_one_that_waits(gate):
    gate.define()
    ran = sent(gate)
    gate.clock.advance(HOUR)
    gate.propose()
    assert twin(gate, gate.propose()) == ran.id


def test_old_canceled_and_other_types_are_no_duplicates(gate):
    gate.define()
    gate.define("other")
    sent(gate)
    gate.clock.advance(history.RECENT + DAY)
    cancel.cancel(gate.propose().id, actor=gate.agent())
    gate.propose("other")
    assert twin(gate, gate.propose()) is None


def test_asking_again_after_a_rejection_is_pointed_out(gate):
    gate.define()
    gate.vote(gate.propose(), decision="reject", comment="No.")
    assert "status: rejected" in warnings(gate, gate.propose())["near-duplicate"]


@pytest.mark.parametrize(
    ("first", "second", "alike"),
    [
        ({"sku": "A1", "n": 2, "note": "Sorry for the delay"}, {"note": "We do apologise", "n": 2, "sku": "a1"}, True),
        ({"sku": "A1", "n": 2}, {"sku": "A1", "n": 3}, False),
        ({"text": "The build is broken."}, {"text": "the build is  broken"}, True),
        ({"text": "The build is broken."}, {"text": "The build is mended."}, False),
        ({"blob": "x" * 20_000}, {"blob": "x" * 20_000}, True),
        ({"blob": "x" * 20_000}, {"blob": "y" * 20_000}, False),
    ],
)
def test_drafts_without_an_amount_are_compared_by_their_fields(gate, first, second, alike):
    gate.define()
    earlier = gate.propose(draft=first)
    assert twin(gate, gate.propose(draft=second)) == (earlier.id if alike else None)


def test_an_email_repeats_another_however_its_address_is_typed(gate, mailbox):
    first = gate.propose("mail", "kim@example.test", NOTE)
    assert twin(gate, gate.propose("mail", "lee@example.test", NOTE)) is None
    assert twin(gate, gate.propose("mail", "kim@example.test", {"subject": "Hi", "body": "Other news."})) is None
    assert twin(gate, gate.propose("mail", "Kim <KIM@example.test>", {**NOTE, "subject": "Good news"})) == first.id
    assert (
        twin(gate, gate.propose("mail", "kim@example.test", {"subject": "your refund!", "body": "Done."})) == first.id
    )


@pytest.mark.parametrize("line", ["We have refunded order 17.", "Wir haben für Sie erstattet.", "注文を返金しました。"])
def test_a_long_email_repeats_a_shorter_one_with_the_same_opening(gate, mailbox, line):
    first = gate.propose("mail", "kim@example.test", {"subject": "One", "body": f"{line}\n" * 500})
    longer = gate.propose("mail", "kim@example.test", {"subject": "Two", "body": f"{line}\n" * 20_000})
    assert twin(gate, longer) == first.id


def test_an_email_is_compared_as_last_revised(gate, mailbox):
    first = gate.propose("mail", "kim@example.test", NOTE)
    revise.revise(first.id, {"target": "lee@example.test"}, actor=gate.agent("mail"))
    assert twin(gate, gate.propose("mail", "kim@example.test", NOTE)) is None
    assert twin(gate, gate.propose("mail", "lee@example.test", NOTE)) == first.id


def test_a_recipient_is_new_until_an_email_has_reached_them(home, gate, mailbox):  # noqa: F811
    gate.propose("mail", "eve@example.test", NOTE)
    first = sent(gate, "mail", "kim@example.test", {**NOTE, "bcc": "lee@example.test"})
    call_command("rotate_keys")
    later = gate.propose("mail", "Lee <LEE@example.test>, kim@example.test", {**NOTE, "cc": "eve@example.test"})

    assert warnings(gate, later)["first-time-recipient"] == "No email has gone from here to eve@example.test before."
    assert "example" not in str(list(Sighting.objects.values_list()))
    sightings.forget([first.id])
    assert "kim@example.test" in warnings(gate, later)["first-time-recipient"]


def test_other_kinds_of_action_touch_no_sightings(gate):
    gate.define()
    with recorded() as queries:
        sent(gate)
    assert not [query for query in queries if "sighting" in query]


def test_a_batch_takes_as_many_statements_as_one_and_finds_its_own_repeats(gate, mailbox):
    gate.define()

    def statements(count):
        cases = []
        for name, draft in (("mail", NOTE), ("hook", None)):
            requests = [gate.request(name, f"k{count}-{n // 2}@example.test", draft) for n in range(count)]
            cases += propose.propose_many(list(map(propose.Submission, requests)), actor=gate.agent(name))
        loaded = store.load([each.case.id for each in cases]).values()
        with recorded() as queries:
            reviews = review.of_many(loaded)
        assert sum("near-duplicate" in said(each.warnings) for each in reviews.values()) == count
        return len(queries)

    assert statements(2) == statements(100)
