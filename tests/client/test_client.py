"""Both clients against a real server."""

import asyncio
import hashlib
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from types import MappingProxyType, SimpleNamespace

import pytest
from django.utils.safestring import SafeString

from approvals.api.reading import MAX_REQUEST_BYTES
from exactsend_client import AsyncClient, Client, NewProposal, WaitTimeout, connection, errors
from tests.client.stage import DRAFT
from tests.servers import PATIENCE_SECONDS, eventually

HOUR = timedelta(hours=1)


def email(client, target, **options):
    return client.propose("email.send", target, DRAFT, **{"within": HOUR} | options)


def test_a_proposal_from_request_to_receipt(client, stage, target):
    proposal = email(client, target, reason="Kim asked", context={"text": "Ticket 4"}, requested_by="lee@shop.test")
    assert (proposal.status, proposal.reason, proposal.context.text) == ("pending", "Kim asked", "Ticket 4")
    assert abs(proposal.created_at - datetime.now(UTC)) < timedelta(minutes=5)
    with pytest.raises(errors.NotApproved):
        client.execute(proposal.id)

    stage.decide(proposal, comment="Fine")
    done = client.wait(proposal.id, timeout=PATIENCE_SECONDS)

    assert (done.status, done.comment, done.execution.key) == ("executed", "Fine", done.approvals[0].execution_key)
    assert hashlib.sha256(client.payload(done.id, 1)).hexdigest() == done.revision.manifest["payload_sha256"]
    assert "approval.executed" in [event.name for event in client.events(done.id)]
    assert client.reconcile(done.id).status == "executed"
    with pytest.raises(errors.AlreadyConsumed):
        client.cancel(done.id)
    assert done.id.encode() in eventually(lambda: receipt_if_ready(client, done.id))


def receipt_if_ready(client, proposal_id):
    try:
        return client.receipt(proposal_id)
    except errors.ReceiptNotReady:
        return None


def test_the_async_client_has_the_same_calls(stage, target):
    def calls(kind):
        return {name for name in vars(kind) if not name.startswith("_")} - {"close", "aclose"}

    async def use():
        async with AsyncClient() as client:
            proposal = await email(client, target, group=target)
            with pytest.raises(WaitTimeout):
                await client.wait(proposal.id, timeout=0.05)
            await client.cancel(proposal.id)
            return [each.status async for each in client.proposals(group=target)]

    assert calls(Client) == calls(AsyncClient)
    assert asyncio.run(use()) == ["canceled"]


@pytest.mark.parametrize("key", ["order-88", "Bestellung ü 注文", '"quoted"', "back\\slash", "a&b=c%20+", 88])
def test_a_key_means_the_same_in_every_call(client, target, key):
    key = key if isinstance(key, int) else f"{key[:-1]}{target}{key[-1]}"
    assert client.find(key) is None
    first = email(client, target, key=key)
    [in_bulk] = client.propose_many([NewProposal("email.send", target, DRAFT, key=key, within=HOUR)])

    assert first.id == email(client, target, key=f" {key}\n").id == in_bulk.id == client.find(key).id
    with pytest.raises(errors.IdempotencyKeyReused):
        email(client, "other@client.test", key=key)


def test_numbers_keep_their_value_there_and_back(client, target):
    draft = {"amount": Decimal("1234567890.12345678901234567890"), "big": 10**40 + 1, "float": 19.99}
    proposal = client.propose("order.credit", "numbers", MappingProxyType(draft), within=HOUR)

    assert client.get(proposal.id).revision.draft == draft | {"float": Decimal("19.99")}
    assert b"1234567890.12345678901234567890" in client.payload(proposal.id, 1)


@pytest.mark.parametrize("hours", [-5, 5])
def test_within_follows_the_servers_clock(stage, monkeypatch, hours):
    wrong = SimpleNamespace(time_ns=lambda: time.time_ns() + hours * 3600 * 10**9)
    monkeypatch.setattr(connection, "time", wrong)
    with Client() as client:
        proposal = client.propose("order.credit", "skew", {"amount": 1}, within=HOUR)

    window = proposal.revision.manifest["window"]
    assert (proposal.status, window["not_after"] - window["not_before"]) == ("executed", 3_600_000)


def test_datetimes_in_any_zone_give_the_window(client, target):
    opens = (datetime.now(timezone(timedelta(hours=5, minutes=45))) + HOUR).replace(microsecond=0)
    for closing in ({"within": HOUR}, {"within": None, "not_after": opens + HOUR}):
        window = email(client, target, not_before=opens, **closing).revision.manifest["window"]
        assert window == {"not_before": opens.timestamp() * 1000, "not_after": (opens + HOUR).timestamp() * 1000}


def test_any_number_in_bulk_each_with_its_own_result(client, target):
    batch = [
        NewProposal(
            "order.credit", str(n), {"amount": 50 if n != 3 else "x"}, key=target + str(n), within=HOUR, group=target
        )
        for n in range(502)
    ]
    results = client.propose_many(iter(batch))

    refusal = results.pop(3)
    assert (type(refusal), refusal.path) == (errors.InvalidDraft, "draft.amount")
    assert [each.target for each in results] == [str(n) for n in range(502) if n != 3]
    listed = client.proposals(group=target, status=["pending", "failed"], created_after=results[0].created_at)
    assert [each.id for each in listed] == [each.id for each in reversed(results)]


def test_a_bulk_call_past_the_size_of_one_request_refuses_only_the_item_that_is_too_large(client, target):
    drafts = [DRAFT, DRAFT | {"body": "x" * MAX_REQUEST_BYTES}, DRAFT]
    batch = [
        NewProposal("email.send", target, draft, key=f"{target}{n}", within=HOUR) for n, draft in enumerate(drafts)
    ]

    first, large, last = client.propose_many(batch)

    assert (first.status, type(large), last.status) == ("pending", errors.TooLarge, "pending")


def test_a_rendered_template_is_text_like_any_other(client, target):
    proposal = client.propose("email.send", target, DRAFT | {"body": SafeString("Hello")}, within=HOUR)
    assert proposal.revision.draft["body"] == "Hello"


def test_wait_returns_for_changes_and_a_revision_does_not_overwrite_an_unseen_one(client, stage, target):
    proposal = email(client, target)
    stage.decide(proposal, "request_changes", "Shorter")
    asked = client.wait(proposal.id, timeout=PATIENCE_SECONDS)
    assert (asked.needs_revision, asked.comment) == (True, "Shorter")

    revised = client.revise(asked.id, draft=DRAFT | {"body": "Today."}, digest=asked.revision.digest)

    assert (revised.status, revised.revision.number, revised.comment) == ("pending", 2, "")
    with pytest.raises(errors.StaleDigest):
        client.revise(asked.id, draft=DRAFT, digest=asked.revision.digest)


def test_wait_raises_when_its_time_is_up(client, target):
    proposal = email(client, target)
    with pytest.raises(TimeoutError, match="pending") as raised:
        client.wait(uuid.UUID(proposal.id), timeout=0)
    assert raised.value.proposal.id == proposal.id
    assert client.wait(proposal.id, timeout=0, until="pending").id == proposal.id
    client.cancel(proposal.id)
    assert client.wait(proposal.id, timeout=HOUR, until=["approved"]).status == "canceled"


def test_wait_rides_out_a_restart_of_the_server(client, stage, target, caplog):
    proposal = email(client, target)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(client.wait, proposal.id, timeout=PATIENCE_SECONDS)
        stage.installation.kill()
        try:
            eventually(lambda: "Still waiting" in caplog.text)
        finally:
            stage.installation.start()
        stage.decide(proposal)
        assert waiting.result().status == "executed"


def test_refusals_are_typed_and_name_the_field(client, stage, target):
    with pytest.raises(errors.WindowTooWide) as raised:
        email(client, target, within=2 * HOUR)
    assert (raised.value.path, raised.value.status, raised.value.data["max_window"]) == ("window", 422, 3_600_000)
    with pytest.raises(errors.TypeNotAllowed):
        client.propose("account.close", "7", {}, within=HOUR)
    with pytest.raises(errors.UnknownProposal):
        client.wait(uuid.uuid4())
    with (
        Client(token="wrong") as stranger,
        pytest.raises(errors.NotAuthenticated, match="unknown, or has been revoked"),
    ):
        stranger.action_types()


@pytest.mark.parametrize("ending", ["/", "/api/v1", "/api/v1/", " \n"])
def test_the_url_and_token_as_people_paste_them(stage, ending):
    with Client(stage.url.upper() + ending, token=f"Bearer {stage.token}\r\n") as client:
        assert {each.name: each.max_window for each in client.action_types()}["email.send"] == HOUR


@pytest.mark.parametrize("path", ["/admin", "/wrong"])
def test_a_wrong_path_on_the_right_server_is_named(stage, path):
    with Client(stage.url + path) as client, pytest.raises(errors.UnexpectedReply, match=f"{stage.url}{path} answered"):
        client.action_types()
