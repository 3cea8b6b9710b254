"""An approver's edit appends a revision."""

from decimal import Decimal

import pytest

from approvals.lifecycle import revise
from tests.cast import HOUR, START
from tests.console import scenes
from tests.console.conftest import assert_refused, words
from tests.console.scenes import page


def submit(person, url, **typed):
    """Post the form as a browser would, with these fields changed."""
    shown = person.get(url).context
    fields = {field.name: field.value() for name in ("draft", "window") if name in shown for field in shown[name]}
    fields |= {"digest": shown.get("digest", ""), **typed}
    return person.post(url, {name: value.replace("\n", "\r\n") for name, value in fields.items()})


def test_an_edit_voids_the_votes_shows_its_diff_and_bars_the_editor(gate, ada):
    gate.define(quorum=2)
    case = gate.vote(gate.propose(), "bo")
    reply = submit(ada, page(case, "edit/"), **{"draft.amount": " 4100 "}, not_after="2027-01-15 10:00")
    edited = gate.reload(case)
    assert (edited.revision.payload, edited.not_after) == (b'{"amount":4100}', START + 2 * HOUR)
    shown = ada.get(reply.url)
    assert "<del>4000</del><ins>4100</ins>" in shown.text
    assert "Window: ClosesFri 15 Jan 2027, 09:00:00 UTC Fri 15 Jan 2027, 10:00:00 UTC" in words(shown)
    assert "boVoided by revision 2" in words(shown)
    assert_refused(ada.decide(edited), 403, "self-approval")
    assert "can never be sent" in ada.read(page(case, "revisions/1/"))


@pytest.mark.parametrize("mode", ["", "?as=json"])
def test_an_untouched_form_changes_nothing(gate, ada, mode):
    gate.define()
    draft = {"text": "\n a\r\nb\rc\0 ", "": 1, "a b": Decimal("0.10000000000000000001"), "none": None, "big": 10**40}
    case = gate.propose(draft=draft, window=gate.window(123, HOUR + 456))
    assert "Nothing was changed" in ada.read(submit(ada, page(case, "edit/") + mode).url)
    assert gate.reload(case).revision.number == 1


def test_the_draft_can_be_replaced_as_json(gate, ada):
    gate.define()
    case = gate.propose()
    submit(ada, page(case, "edit/?as=json"), draft='{"price": 1.10}')
    assert gate.reload(case).revision.payload == b'{"price":1.10}'


def test_save_and_approve_shows_the_new_bytes_before_the_vote(gate, ada):
    scenes.define_email(gate, editor_may_approve=True)
    files = [scenes.attachment(b"x" * 30_000)]
    case = scenes.propose_email(gate, attachments=files)
    assert "Save and approve" in ada.read(page(case, "edit/"))
    reply = submit(ada, page(case, "edit/"), **{"draft.body": "One\nTwo", "draft.cc": "lee@example.test"}, approve="1")
    edited = gate.reload(case)
    assert (edited.status, edited.votes) == ("pending", [])
    assert edited.action().draft == case.action().draft | {"body": "One\nTwo", "cc": "lee@example.test"}
    assert "Cc: lee@example.test" in ada.read(reply.url)
    ada.decide(edited)
    assert gate.status(case) == "approved"


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"not_after": "2027-10-31T02:30"}, "02:30 happens twice that day in Europe/Berlin"),
        ({"not_after": "2027-03-28T02:30"}, "02:30 does not exist that day in Europe/Berlin"),
        ({"not_after": "2027-02-30T02:30"}, "Give a date and a time"),
        ({"not_after": "0001-01-01T00:00"}, "Give a date and a time"),
        ({"not_after": "2027-01-15T08:00"}, "invalid-window"),
        ({"not_after": "2027-02-15T08:00"}, "window-too-wide"),
        ({"draft.amount": "41,00"}, "This is not JSON"),
        ({"draft.amount": "NaN"}, "NaN is not a JSON number"),
        ({"target": " "}, "target is required"),
    ],
)
def test_bad_input_is_explained_and_what_was_typed_is_kept(gate, ada, typed, message):
    gate.define()
    case = gate.propose(draft={"amount": 1, "note": "old"})
    ada.cookies["exactsend_zone"] = "Europe/Berlin"
    reply = submit(ada, page(case, "edit/"), **typed, **{"draft.note": "my long rewrite"})
    assert reply.status_code == 422
    assert message in words(reply)
    assert "my long rewrite" in reply.text
    assert gate.reload(case).revision.number == 1


def test_times_are_read_in_the_zone_that_the_form_showed(gate, ada):
    gate.define()
    case = gate.propose()
    submit(ada, page(case, "edit/"), zone="Asia/Tokyo", not_before="2027-01-15T17:00", not_after="2027-01-15T20:00")
    assert gate.reload(case).not_after == START + 3 * HOUR


def test_an_edit_over_a_newer_revision_is_refused(gate, ada):
    gate.define()
    case = gate.propose()
    revise.revise(case.id, {"draft": {"amount": 1}}, actor=gate.agent())
    assert_refused(submit(ada, page(case, "edit/"), digest=case.revision.digest, target="43"), 409, "stale-digest")


def test_starting_again_makes_one_proposal_that_somebody_else_must_approve(gate, ada, sign_in):
    gate.define()
    case = gate.propose()
    assert_refused(ada.get(page(case, "again/")), 409, "not-resolvable")
    gate.work(2 * HOUR)
    first, second = (
        each.url.partition("?")[0] for each in (submit(ada, page(case, "again/")), ada.post(page(case, "again/")))
    )
    assert first == second != page(case)
    assert first in ada.get(page(case)).text
    assert 'value="approve"' not in ada.get(first).text
    assert 'value="approve"' in sign_in("bo").get(first).text


def test_starting_again_warns_of_a_repeat_and_of_a_lack_of_approvers(gate, ada):
    gate.define()
    case = gate.propose()
    gate.work(2 * HOUR)
    assert ["may repeat" in (said := ada.read(page(case, "again/"))), "Too few other people" in said] == [False, True]
    gate.propose()
    gate.person("bo")
    assert ["may repeat" in (said := ada.read(page(case, "again/"))), "Too few other people" in said] == [True, False]


def test_what_was_started_again_keeps_its_claims_apart_from_the_person_who_did_it(gate, ada, sign_in):
    gate.define(max_batch=5)
    case = gate.propose(reason="The CFO agreed.")
    gate.work(2 * HOUR)
    submit(ada, page(case, "again/"))
    bo = sign_in("bo")
    assert "The first proposer claims: The CFO agreed." in bo.read(scenes.CONSOLE + "batch/")
    assert "It was already started again" in bo.read(bo.get(page(case, "again/")).url)


@pytest.mark.parametrize(
    ("typed", "stored"),
    [("a@x.test, b@x.test",) * 2, ('"Lee, Kim" <kim@x.test>',) * 2, ("", ""), ('["a@x.test"]', ["a@x.test"])],
)
def test_a_list_of_addresses_can_be_replaced_as_its_help_says(gate, ada, typed, stored):
    scenes.define_email(gate)
    case = scenes.propose_email(gate, cc=["old@x.test"])
    submit(ada, page(case, "edit/"), **{"draft.cc": typed})
    assert gate.reload(case).action().draft["cc"] == stored
