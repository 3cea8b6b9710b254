"""What the client does when the network or a proxy misbehaves, and with arguments that cannot be sent."""

import pickle
import subprocess
import sys
import traceback
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from types import SimpleNamespace

import pytest

from approvals.errors import CODES
from approvals.models import Status
from exactsend.testing.http import Answer
from exactsend_client import Client, NewProposal, clients, errors
from tests.backends import free_port
from tests.client.stage import DRAFT

TOKEN = "es_s3cr3t-token"
ID = "0190a3c4-0000-7000-8000-000000000001"
WINDOW = {"not_before": datetime(2030, 1, 1, tzinfo=UTC), "within": timedelta(hours=1)}
HTML = {"Content-Type": "text/html"}


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(clients, "time", SimpleNamespace(sleep=taken.append))
    return taken


@pytest.fixture
def faulty(endpoint, pauses):
    with Client(endpoint.url, token=TOKEN) as client:
        yield client


@pytest.fixture
def real_reply(stage):
    """A proposal as the real server writes it."""
    proposal = stage.api.propose("email.send", "kim@client.test", DRAFT)

    def answer(status, **headers):
        return Answer(200, proposal | {"status": status}, {"Exactsend-Time": "1"} | headers)

    return answer


def test_a_proposal_is_repeated_with_the_same_key_and_bytes(faulty, endpoint, real_reply, pauses):
    endpoint.script("reset", Answer(503, headers={"Retry-After": "3"}), real_reply("pending"))

    assert faulty.propose("email.send", "kim@client.test", DRAFT, **WINDOW).status == "pending"

    assert len(endpoint.requests) == 3
    assert len({(request.key, request.body) for request in endpoint.requests}) == 1
    assert pauses[1] == 3


def test_giving_up_tells_the_key_to_carry_on_with(faulty, endpoint):
    endpoint.always = "reset"
    with pytest.raises(errors.Unavailable, match="no complete reply") as raised:
        faulty.propose("email.send", "kim@client.test", DRAFT, **WINDOW)
    assert raised.value.may_have_arrived
    assert [request.key for request in endpoint.requests] == [f'"{raised.value.key}"'] * 3


@pytest.mark.parametrize("fault", ["reset", 502])
@pytest.mark.parametrize("call", [lambda client: client.revise(ID, draft=DRAFT), lambda client: client.execute(ID)])
def test_a_call_without_a_key_is_not_repeated_once_it_may_have_arrived(faulty, endpoint, call, fault):
    endpoint.always = fault
    with pytest.raises(errors.Unavailable):
        call(faulty)
    assert len(endpoint.requests) == 1


def test_wait_heeds_etag_and_retry_after(faulty, endpoint, real_reply, pauses):
    unchanged = Answer(304, headers={"Exactsend-Time": "1", "Retry-After": "20"})
    first = real_reply("pending", **{"ETag": '"a"', "Retry-After": "4"})
    endpoint.script_reads(first, unchanged, 502, real_reply("expired"))

    assert faulty.wait(ID).status == "expired"

    assert [request.headers["If-None-Match"] for request in endpoint.requests] == [None, '"a"', '"a"', '"a"']
    assert [least <= pause <= least * 1.25 for least, pause in zip([4, 20, 1], pauses, strict=True)] == [True] * 3


def test_a_server_that_is_down_is_named(pauses):
    url = f"http://127.0.0.1:{free_port()}"
    with Client(url, token=TOKEN) as client:
        for call in (client.action_types, lambda: client.execute(ID), lambda: client.wait(ID, timeout=0)):
            with pytest.raises(errors.Unavailable, match=f"Cannot connect to {url} .* server is running") as raised:
                call()
            assert not raised.value.may_have_arrived


def test_a_silent_server_ends_at_the_timeout(endpoint):
    endpoint.always = "silence"
    with (
        Client(endpoint.url, TOKEN, timeout=0.1, retries=0) as client,
        pytest.raises(errors.Unavailable, match="Timeout"),
    ):
        client.cancel(ID)


@pytest.mark.parametrize(
    ("answer", "kind", "words"),
    [
        (Answer(502, b"<html><title>502 Bad\nGateway</title>", HTML), errors.Unavailable, "titled '502 Bad Gateway'"),
        (Answer(200, b"<html><title>Sign in</title>", HTML), errors.UnexpectedReply, "not exactsend's API"),
        (Answer(403, f"<title>No {TOKEN}</title>".encode(), HTML), errors.UnexpectedReply, "403 Forbidden"),
        (Answer(200, {"results": []}), errors.UnexpectedReply, "not exactsend's API"),
        (Answer(200, b"{", {"Exactsend-Time": "1"}), errors.UnexpectedReply, "cannot read"),
        (Answer(400, b"[]", {"Content-Type": "application/problem+json"}), errors.UnexpectedReply, "400"),
        ("garbage", errors.Unavailable, "no complete reply"),
    ],
)
def test_a_reply_that_is_not_ours_is_a_clear_error_without_the_token(faulty, endpoint, answer, kind, words):
    endpoint.always = answer
    with pytest.raises(kind, match=words) as raised:
        faulty.cancel(ID)
    assert TOKEN not in "".join(traceback.format_exception(raised.value)) + repr(raised.value) + repr(faulty)


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_the_token_follows_no_redirect(faulty, endpoint, status):
    endpoint.always = status
    with pytest.raises(errors.UnexpectedReply, match=r"pointing to .*/redirected"):
        faulty.cancel(ID)
    assert len(endpoint.requests) == 1


def test_the_token_goes_to_no_proxy_from_the_environment(endpoint, monkeypatch):
    monkeypatch.setenv("http_proxy", endpoint.url)
    monkeypatch.setenv("no_proxy", "")
    with Client(f"http://127.0.0.1:{free_port()}", TOKEN, retries=0) as client, pytest.raises(errors.Unavailable):
        client.action_types()
    assert endpoint.connections == 0


@pytest.mark.parametrize(
    ("url", "token", "words"),
    [
        ("127.0.0.1:8000", TOKEN, "must look like https://"),
        (TOKEN, "http://127.0.0.1:8000", "must look like https://"),
        (f"http://me:{TOKEN}@127.0.0.1", TOKEN, "no password"),
        ("http://127.0.0.1:port", TOKEN, "must look like"),
        ("http://127.0.0.1:99999", TOKEN, "must look like"),
        ("", TOKEN, "EXACTSEND_URL"),
        ("http://127.0.0.1", " ", "EXACTSEND_TOKEN"),
        ("http://127.0.0.1", f"{TOKEN}\nX: y", "Copy it again"),
    ],
)
def test_a_bad_url_or_token_is_refused_and_not_shown(url, token, words):
    with pytest.raises(ValueError, match=words) as raised:
        Client(url, token=token)
    assert TOKEN not in str(raised.value)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"not_before": datetime.fromisoformat("2030-01-01T09:00")}, "not_before has no time zone"),
        ({"within": None, "not_after": "tomorrow"}, "not_after must be an aware datetime"),
        ({"within": 30}, "must be a timedelta"),
        ({"within": None}, "when the window closes"),
        ({"not_after": WINDOW["not_before"]}, "when the window closes"),
        ({"key": "a\r\nb"}, "one line"),
        ({"key": ""}, "one line"),
        ({"draft": {"lines": [{"amount": float("nan")}]}}, r"draft\.lines\.0\.amount is nan"),
        ({"draft": {"amount": Decimal("Infinity")}}, r"draft\.amount is Infinity"),
        ({"draft": {"file": object()}}, "cannot carry"),
        ({"draft": {"body": b"Hello"}}, r"draft\.body is of type bytes"),
        ({"draft": {"cc": {"a@client.test", "b@client.test"}}}, r"draft\.cc is of type set"),
    ],
)
def test_what_cannot_be_sent_is_named_and_nothing_leaves(faulty, endpoint, change, words):
    with pytest.raises((TypeError, ValueError), match=words):
        faulty.propose("email.send", "kim@client.test", **{"draft": DRAFT} | WINDOW | change)
    assert endpoint.connections == 0


@pytest.mark.parametrize("last", [{"key": "a"}, NewProposal("t", "1", {"amount": float("nan")}, key="a", **WINDOW)])
def test_a_bulk_item_that_cannot_be_sent_is_named_before_any_leaves(faulty, endpoint, last):
    good = [NewProposal("t", "1", DRAFT, key=str(n), **WINDOW) for n in range(500)]
    with pytest.raises((TypeError, ValueError), match="in item 500"):
        faulty.propose_many([*good, last])
    assert endpoint.connections == 0


@pytest.mark.parametrize("statuses", [[], "", "aproved", ["pending", "done"]])
def test_no_status_or_a_misspelt_one_is_refused(faulty, statuses):
    with pytest.raises(ValueError, match="status must be one or more of approved, "):
        next(faulty.proposals(status=statuses))
    with pytest.raises(ValueError, match="until must be"):
        faulty.wait(ID, until=statuses)


@pytest.mark.parametrize("status", Status.values)
def test_wait_can_be_for_any_status_in_any_letter_case(faulty, endpoint, real_reply, status):
    endpoint.script_reads(real_reply(status))
    assert faulty.wait(ID, timeout=0, until=f" {status.title()}").status == status


def test_an_id_cannot_reach_another_path(faulty):
    with pytest.raises(ValueError, match="not a proposal's id"):
        faulty.cancel(f"{ID}/execute/?")


def test_every_refusal_that_a_service_can_meet_has_its_class():
    of_people = {"self-approval", "role-not-allowed", "approval-would-expire", "changes-requested", "batch-too-large"}
    of_people |= {"passkey-required", "not-resolvable", "unknown-override-key"}
    of_people |= {"ttl-not-tightened", "role-not-registered", "batch-not-tightened"}
    of_raw_http = {"method-not-allowed", "length-required", "unsupported-media-type", "idempotency-key-required"}
    codes = {code for code, kind in CODES.items() if kind.status < 500} - of_people - of_raw_http

    kinds = {code: type(errors.from_problem({"code": code, "status": 400, "detail": ""})) for code in codes}

    assert [code for code, kind in kinds.items() if kind is errors.Refused] == []
    assert set(kinds.values()) == {
        kind for family in errors.Refused.__subclasses__() for kind in family.__subclasses__()
    }


def test_errors_can_cross_processes():
    refusal = errors.from_problem({"code": "paused", "status": 409, "detail": "Paused."})
    assert str(pickle.loads(pickle.dumps(refusal))) == "paused: Paused."
    assert not pickle.loads(pickle.dumps(errors.Unavailable("Down.", may_have_arrived=False))).may_have_arrived


def test_importing_the_client_loads_no_server_or_framework():
    code = "import sys, exactsend_client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"django", "exactsend", "mcp", "langgraph", "pydantic"}.isdisjoint(loaded)
