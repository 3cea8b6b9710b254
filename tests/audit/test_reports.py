import csv
import io
import json
from datetime import UTC, timedelta

import pytest

from approvals.audit import records, typed
from approvals.models import AuditEvent, Proposal
from exactsend.actions import Direct
from tests.audit.helpers import fails, run
from tests.cast import DAY, refused, tampering

QUESTION = ("check_approvers", "--type", "Refund", "--over", "10,000 EUR", "--period", "last-quarter")


@pytest.fixture
def refund(gate):
    """Sends a refund, approved by these people or else run directly."""
    gate.define(
        "refund",
        amount=lambda action: (action.draft["amount"], action.draft["currency"]),
        quorum=lambda action: action.draft["people"] or 1,
        direct=Direct(when=lambda action: not action.draft["people"], limit=None, per=timedelta(days=1)),
    )

    def refund(amount, *people, currency="EUR", target="ch_1", **fields):
        case = gate.propose("refund", target, {"amount": amount, "currency": currency, "people": len(people)}, **fields)
        for name in people:
            gate.vote(case, name)
        gate.work()
        return case

    return refund


def table(*words):
    return list(csv.DictReader(io.StringIO(run("export_audit", *words), newline="")))


def test_the_question_lists_exactly_the_exceptions(gate, refund):
    before = refund(2_000_000, "ada")
    gate.clock.advance(90 * DAY)
    fine = [refund(1_000_001, "ada", "bob"), refund(1_000_000, "ada"), refund(9_000_000, "ada", currency="USD")]
    exceptions = [refund(1_000_001, "ada"), refund(5_000_000)]
    gate.clock.advance(90 * DAY)
    after = refund(2_000_000, "ada")
    run("erase", exceptions[0].id)

    said = fails(*QUESTION)
    assert [case for case in (before, *fine, *exceptions, after) if str(case.id) in said] == exceptions
    for words in ("2027-04-01 to 2027-06-30", "EUR 10,000.01  executed  approved by ada", "a direct run", "USD: 1"):
        assert words in said
    assert said.endswith("No: 2 of them had fewer than 2 approvers.")


def test_the_answer_is_yes_only_of_something_and_only_from_a_sound_log(gate, refund):
    assert "none to check" in run(*QUESTION)
    refund(2_000_000, "ada", "bob")
    gate.clock.advance(90 * DAY)
    assert "Yes: each had at least 2" in run(*QUESTION)
    assert "There are: refund" in fails("check_approvers", "--type", "refunds")
    Proposal.objects.update(amount=1)
    assert "damaged" in fails(*QUESTION)


def test_the_export_says_who_asked_who_approved_how_much_and_what_came_of_it(gate, refund):
    case = refund(1_250_050, "ada", "bob", requested_by="carol@example.test")
    refund(700, currency="JPY")
    held, direct = table()
    assert held == {
        "proposal": str(case.id),
        "type": "refund",
        "proposed_at": "2027-01-15T08:00:00.000Z",
        "proposer": "service:agent",
        "requested_by": "carol@example.test",
        "target": "ch_1",
        "amount": "12500.50",
        "currency": "EUR",
        "approvers": held["approvers"],
        "direct": "false",
        "sent_at": "2027-01-15T08:00:00.000Z",
        "outcome": "executed",
        "verified": "",
        "digest": case.revision.digest,
        "erased": "false",
        "authentic": "true",
    }
    assert sorted(held["approvers"].split(", ")) == ["ada", "bob"]
    assert (direct["amount"], direct["approvers"], direct["direct"]) == ("700", "", "true")
    lines = [json.loads(line) for line in run("export_audit", "--format", "JSONL").splitlines()]
    assert [(line["amount"], len(line["approvers"]), line["direct"]) for line in lines] == [
        (12500.5, 2, False),
        (700, 0, True),
    ]


def test_the_export_is_chosen_by_day_zone_and_type_across_batches(gate, refund, monkeypatch):
    monkeypatch.setattr(records, "BATCH", 2)
    gate.define()
    first = [str(gate.propose().id) for _ in range(5)]
    gate.clock.advance(DAY)
    second = [str(refund(1).id)]

    def chosen(*words):
        return [row["proposal"] for row in table(*words)]

    assert chosen() == first + second
    assert chosen("--to", "2027-01-15") == chosen("--type", "hook") == first
    assert chosen("--from", "2027-01-16") == second
    assert chosen("--from", "2027-01-15", "--zone", "Pacific/Honolulu") == second
    assert "not a date" in fails("export_audit", "--from", "01/02/2027")
    assert "before it begins" in fails("export_audit", "--from", "2027-02-01", "--to", "2027-01-01")
    assert "no time zone" in fails("export_audit", "--zone", "Mars")


def test_a_formula_stays_text_in_the_csv(refund):
    targets = ['=HYPERLINK("x")', "+1", "-1", "@x", "a;=1+1"]
    for target in targets:
        refund(-5, target=target)
    rows = table()
    assert [row["target"] for row in rows] == ['\'=HYPERLINK("x")', "'+1", "'-1", "'@x", "a;'=1+1"]
    assert rows[0]["amount"] == "-0.05"


def test_the_export_believes_events_over_rows_and_marks_what_is_damaged(refund):
    refund(100, "ada")
    Proposal.objects.update(amount=1, status="failed", target="other")
    assert [(row["amount"], row["outcome"], row["target"]) for row in table()] == [("1.00", "executed", "ch_1")]
    with tampering():
        AuditEvent.objects.filter(position=5).update(mac="")
    assert table()[0]["authentic"] == "false"


@pytest.mark.parametrize("text", ["10000 EUR", "eur 10,000", "10 000.00 EUR", "€10'000", "10_000EUR"])
def test_an_amount_is_read_as_people_type_it(text):
    assert typed.amount(text) == (1_000_000, "EUR")


@pytest.mark.parametrize("text", ["10.000 EUR", "10,00 EUR", "10,000 KWD", "1.5 JPY", "10000", "$5", "EUR 1 USD", ""])
def test_an_unclear_amount_is_refused(text):
    with refused("invalid-field"):
        typed.amount(text)


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("Last Quarter", "2026-10-01 2026-12-31"),
        ("this-quarter", "2027-01-01 2027-03-31"),
        ("last_month", "2026-12-01 2026-12-31"),
        ("last-year", "2026-01-01 2026-12-31"),
        ("Q2 2026", "2026-04-01 2026-06-30"),
        ("2026-q4", "2026-10-01 2026-12-31"),
        ("2024-02", "2024-02-01 2024-02-29"),
    ],
)
def test_a_period_is_read_as_people_type_it(clock, text, days):
    period = typed.period(text, UTC)
    assert f"{period.first} {period.last}" == days


@pytest.mark.parametrize("text", ["2026-13", "0000", "9999", "soon"])
def test_an_impossible_period_is_refused(text):
    with refused("invalid-field"):
        typed.period(text, UTC)
