"""What a model can and cannot bring about with the tools, whatever the framework."""

import json
import re
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from jsonschema import Draft202012Validator
from msgspec.structs import replace

from approvals.models import Status
from exactsend_client.agents import Reply, Toolbox, replies, schemas
from tests.client.stage import DRAFT
from tests.servers import PATIENCE_SECONDS


@pytest.fixture
def call(client):
    """Each call has a new toolbox, as after a restart."""
    tools = {tool.name: tool for tool in Toolbox(client).tools()}
    return lambda name, **arguments: json.loads(Toolbox(client).call(tools[name], arguments).text)


@pytest.fixture
def order():
    return uuid.uuid4().hex


def test_parallel_and_later_repeats_make_one_action(call, stage, order):
    def credit(draft):
        return call("propose_order_credit", target=order, draft=draft)

    with ThreadPoolExecutor(8) as pool:
        firsts = list(pool.map(credit, [{"amount": 5, "note": "late"}] * 8))
    later = credit({"note": "late", "amount": 5})

    assert {reply["proposal_id"] for reply in firsts} == {later["proposal_id"]}
    assert ["about_this_call" in reply for reply in firsts].count(False) == 1
    assert (later["happened"], len(stage.requests_for(order))) == ("yes", 1)
    assert "made nothing new" in later["about_this_call"]


def test_the_same_action_is_done_again_on_purpose_and_once_each_time(call, stage, order):
    def credit(**more):
        return call("propose_order_credit", target=order, draft={"amount": 5}, **more)["proposal_id"]

    ids = [credit()]
    for _ in range(6):
        ids.append(credit(repeat_of=ids[-1]))
        assert credit(repeat_of=ids[-2]) == credit() == credit(repeat_of=str(uuid.uuid4())) == ids[-1]

    assert len(set(ids)) == len(stage.requests_for(order)) == 7


def test_the_letter_case_of_an_address_makes_no_second_action_but_that_of_an_id_does(call, target):
    mails = {call("propose_email_send", target=to, draft=DRAFT)["proposal_id"] for to in (target, f" {target.upper()}")}
    orders = {call("propose_order_credit", target=name, draft={"amount": 50})["proposal_id"] for name in ("aB", "Ab")}
    assert (len(mails), len(orders)) == (1, 2)


def test_a_fresh_proposal_follows_one_that_ended_unsent(call, target):
    first = call("propose_email_send", target=target, draft=DRAFT)
    ended = call("cancel_proposal", proposal_id=first["proposal_id"])
    assert (ended["happened"], "repeat_of" in ended["message"]) == ("no", True)

    fresh = call("propose_email_send", target=target, draft=DRAFT, repeat_of=first["proposal_id"])

    assert (fresh["status"], fresh["proposal_id"] != first["proposal_id"]) == ("pending", True)


def test_what_a_person_started_again_is_not_asked_for_once_more(call, stage, client, order):
    arguments = {"target": order, "draft": {"amount": 5}}
    stage.endpoint.script(400)
    failed = call("propose_order_credit", **arguments)["proposal_id"]
    stage.start_again(client.get(failed))
    successor = client.get(failed).started_again_as

    told = [
        call("proposal_status", proposal_id=failed),
        call("revise_proposal", proposal_id=failed, revision=1, target="another"),
        call("propose_order_credit", **arguments),
        call("propose_order_credit", **arguments, repeat_of=failed),
    ]

    assert {(reply["proposal_id"], reply["status"]) for reply in told} == {(successor, "pending")}
    assert all("a person started" in reply["about_this_call"] and reply["draft"] == {"amount": 5} for reply in told)
    assert re.search("made nothing new.*repeat_of", told[-1]["about_this_call"])
    assert len(stage.requests_for(order)) == 1
    assert call("cancel_proposal", proposal_id=failed)["status"] == client.get(successor).status == "canceled"
    assert call("propose_order_credit", **arguments, repeat_of=successor)["happened"] == "yes"


def test_nothing_is_proposed_again_after_an_unknown_outcome(call, stage, order):
    stage.endpoint.script("reset")
    first = call("propose_order_credit", target=order, draft={"amount": 5})
    assert (first["happened"], "NEVER propose it again" in first["message"]) == ("unknown", True)

    for attempt in (
        {"target": order, "draft": {"amount": 5}},
        {"target": order, "draft": {"amount": 5}, "repeat_of": first["proposal_id"]},
        {"target": f" {order.upper()}", "draft": {"amount": 5.0, "note": "second try"}},
    ):
        reply = call("propose_order_credit", **attempt)
        assert (reply["happened"], reply["proposal_id"]) == ("unknown", first["proposal_id"])
        assert "repeat_of" not in json.dumps(reply)

    assert len(stage.requests_for(order)) == 1
    assert call("propose_order_credit", target=f"other-{order}", draft={"amount": 5})["happened"] == "yes"


def test_an_email_in_doubt_covers_its_recipient_however_it_is_written(call, stage, client, target):
    first = call("propose_email_send", target=target, draft=DRAFT)
    stage.smtp.script("drop-after-storing")
    stage.decide(client.get(first["proposal_id"]))
    assert client.wait(first["proposal_id"], PATIENCE_SECONDS).status == "outcome_unknown"

    again = call(
        "propose_email_send", target=f"Kim <{target.upper()}>; lee@client.test", draft=DRAFT | {"body": "Again"}
    )

    assert (again["happened"], again["proposal_id"]) == ("unknown", first["proposal_id"])


def test_a_repeated_revision_neither_adds_one_nor_undoes_an_edit(call, client, target):
    proposal_id = call("propose_email_send", target=target, draft=DRAFT)["proposal_id"]
    revision = {"proposal_id": proposal_id, "revision": 1, "draft": DRAFT | {"body": "Second"}}
    assert call("revise_proposal", **revision) == call("revise_proposal", **revision)

    client.revise(proposal_id, draft=DRAFT | {"body": "Someone else's"})
    reply = call("revise_proposal", **revision)

    assert (reply["revision"], reply["draft"]["body"]) == (3, "Someone else's")
    assert "changed since" in reply["about_this_call"]


def test_a_new_window_that_came_after_an_edit_is_not_reported_as_set(call, client, target):
    proposal_id = call("propose_email_send", target=target, draft=DRAFT)["proposal_id"]
    opens = client.get(proposal_id).created_at + timedelta(minutes=5)
    later = {"proposal_id": proposal_id, "not_before": opens.isoformat()}
    client.revise(proposal_id, draft=DRAFT | {"body": "Someone else's"})

    assert "changed nothing" in call("revise_proposal", **later, revision=1)["about_this_call"]
    assert all("about_this_call" not in call("revise_proposal", **later, revision=2) for _ in range(2))


def test_a_later_opening_keeps_the_deadline_and_the_widest_window_can_be_extended(call, client, target):
    proposal_id = call("propose_email_send", target=target, draft=DRAFT)["proposal_id"]
    closes = datetime.now(UTC) + timedelta(minutes=59)
    client.revise(proposal_id, not_before=closes - timedelta(minutes=100), not_after=closes - timedelta(minutes=40))

    extended = client.revise(proposal_id, not_after=closes).revision.manifest["window"]
    delayed = client.revise(proposal_id, not_before=closes - timedelta(minutes=5)).revision.manifest["window"]

    assert delayed == {"not_before": extended["not_after"] - 300_000, "not_after": extended["not_after"]}


def test_moving_the_deadline_does_not_bring_a_later_send_forward(call, client, target):
    opens, closes, later = (datetime.now(UTC) + timedelta(minutes=minutes) for minutes in (20, 30, 40))
    window = {"not_before": opens.isoformat(), "not_after": closes.isoformat()}
    proposal_id = call("propose_email_send", target=target, draft=DRAFT, **window)["proposal_id"]
    before = client.get(proposal_id).revision.manifest["window"]

    call("revise_proposal", proposal_id=proposal_id, revision=1, not_after=later.isoformat())

    after = client.get(proposal_id).revision.manifest["window"]
    assert (after["not_before"], after["not_after"] > before["not_after"]) == (before["not_before"], True)


@pytest.mark.parametrize(
    ("tool", "more"), [("cancel_proposal", {}), ("revise_proposal", {"revision": 1, "target": "x"})]
)
def test_a_call_that_comes_too_late_says_that_the_action_happened(call, order, tool, more):
    done = call("propose_order_credit", target=order, draft={"amount": 5})
    reply = call(tool, proposal_id=done["proposal_id"], **more)
    assert (reply["happened"], reply["about_this_call"]) == ("yes", replies.TOO_LATE)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"draft": {"subject": "No body"}}, "body"),
        ({"draft": "text"}, "draft"),
        ({"approve": True}, "approve"),
        ({"not_after": "2030-01-01T09:00:00"}, "timezone"),
        ({"repeat_of": "the last one"}, "repeat_of"),
    ],
)
def test_bad_arguments_come_back_as_words_and_propose_nothing(call, stage, target, change, words):
    reply = call("propose_email_send", **{"target": target, "draft": DRAFT} | change)
    assert re.search(f"was refused.*{words}", reply["about_this_call"])
    assert (
        call("propose_email_send", target=target, draft=DRAFT, repeat_of="", reason=None).keys() & {"about_this_call"}
        == set()
    )


def test_the_operator_sets_the_window_and_the_requester(client, target):
    toolbox = Toolbox(client, within=timedelta(minutes=5), requested_by="lee@shop.test")
    tool = toolbox.tools()[0]
    proposal = toolbox.call(tool, {"target": target, "draft": DRAFT, "requested_by": "nobody@shop.test"}).proposal

    window = proposal.revision.manifest["window"]
    assert (proposal.requested_by, window["not_after"] - window["not_before"]) == ("lee@shop.test", 300_000)
    assert "requested_by" not in tool.schema["properties"]


def test_only_an_executed_action_is_said_to_have_happened(client, target):
    proposal = client.propose("email.send", target, DRAFT, within=timedelta(minutes=5))

    def happened(**state):
        return json.loads(Reply(replace(proposal, **state)).text)["happened"]

    said = {status: happened(status=status) for status in Status.values}
    assert [status for status in said if said[status] == "yes"] == ["executed"]
    assert {status for status in said if said[status] == "unknown"} == {"dispatching", "verifying", *replies.IN_DOUBT}
    assert happened(status="failed", attention="contradicted") == happened(status="executed", intact=False) == "unknown"
    assert (
        happened(status="failed", code="original-in-doubt")
        == happened(status="canceled", code="database-restored")
        == "unknown"
    )


def test_a_tools_schema_holds_the_drafts_with_its_references(client):
    schema = json.loads(json.dumps(Toolbox(client).tools()[1].schema))
    Draft202012Validator.check_schema(schema)
    accepts = Draft202012Validator(schema).is_valid
    assert [accepts({"target": "7", "draft": {"amount": amount}}) for amount in (0.5, 0.4, "5")] == [True, False, False]


def test_tool_names_are_distinct_and_fit_every_model(client):
    types = [replace(client.action_types()[0], name=name) for name in ("a.b", "a_b", "x" * 99 + "1", "x" * 99 + "2")]
    names = [tool.name for tool in schemas.tools_for(types, ask_requester=True)]
    assert len(set(names)) == 7
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names)
