"""What holds for every call: the token, the body, and problem details for every fault."""

import json
import re
from pathlib import Path

import pytest
from django.db import OperationalError, connection
from django.test import Client

from approvals.actors import OPERATOR
from approvals.api import listing
from approvals.errors import CODES
from approvals.lifecycle import services
from approvals.models import Token
from exactsend.actions import Direct, Email
from tests.api.conftest import ROOT, Api, problem, stored


def test_only_a_live_token_gets_in(api, gate):
    assert api.get("proposals/", {"Authorization": f" bearer  {api.token} "}).status_code == 200
    signed_in = Client()
    signed_in.force_login(gate.person(is_superuser=True))
    wrong = ["", "Bearer", f"Token {api.token}", f"Bearer {api.token}x", "Bearer \0\xff\ud800"]
    responses = [signed_in.get(f"{ROOT}proposals/")] + [api.get("proposals/", {"Authorization": w}) for w in wrong]
    services.revoke_token(Token.objects.get(), actor=OPERATOR)
    for response in [*responses, api.propose()]:
        assert problem(response) == (401, "not-authenticated", "Authorization")
        assert response["WWW-Authenticate"] == "Bearer"
        assert api.token.encode() not in response.content


def test_no_method_changes_a_status_and_no_call_approves(api, gate):
    case = gate.propose()
    for method in ("PATCH", "PUT", "DELETE", "POST", "BREW"):
        response = api.call(method, f"proposals/{case.id}/", {"status": "approved"})
        assert problem(response)[:2] == (405, "method-not-allowed")
        assert response["Allow"] == "GET, HEAD, OPTIONS"
    assert problem(api.get(f"proposals/{case.id}/cancel/"))[0] == 405
    assert problem(api.act(case, "approve"))[:2] == (404, "not-found")
    assert gate.history(case) == ["approval.requested"]


def test_wrong_addresses_are_problems_with_or_without_a_token(api):
    for path in ("", "nothing/", "a%0Ab", "%ff/"):
        assert problem(api.get(path))[:2] == problem(Client().post(ROOT + path))[:2] == (404, "not-found")
    assert "Add a slash" in api.post("proposals", {}).json()["detail"]
    for name in ("7", "%00", "%ED%A0%80", "0" * 32):
        assert problem(api.get(f"proposals/{name}/"))[:2] == (404, "unknown-proposal")


def test_an_id_is_read_in_any_letter_case(api, gate):
    assert api.get(f"proposals/{str(gate.propose().id).upper()}/").status_code == 200


def test_a_body_that_is_not_json_is_refused_with_the_cause(api):
    causes = {
        b"": "no body",
        b'{"type": "hook",}': "line 1 column",
        b'{"a": NaN}': "NaN",
        b'{"type": "a", "type": "b"}': "twice",
        '{"a": "ü"}'.encode("latin-1"): "not UTF-8",
        "{}".encode("utf-16"): "not UTF-8",
        b"[" * 100_000: "nested",
        b"1e9999999999999999999999": "exponent",
    }
    for body, cause in causes.items():
        response = api.call("POST", "proposals/", body, {"Idempotency-Key": "k"})
        assert problem(response)[:2] == (400, "invalid-json")
        assert cause in response.json()["detail"]


def test_json_is_taken_as_editors_and_libraries_write_it(api, gate):
    body = json.dumps(gate.request(), indent="\t").replace("\n", "\r\n").encode("utf-8-sig")
    for media_type in ("Application/JSON; charset=UTF-8", "application/vnd.api+json"):
        assert api.send(body, content_type=media_type).status_code == 201
    for media_type in ("text/plain", "application/x-www-form-urlencoded", "multipart/form-data; boundary=x", ""):
        assert problem(api.send(body, content_type=media_type)) == (415, "unsupported-media-type", "Content-Type")


def test_the_accept_header_is_not_a_reason_to_refuse(api):
    assert api.get("proposals/", {"Accept": "text/html"})["Content-Type"] == "application/json"


def test_a_draft_may_nest_sixty_four_deep(api):
    def nested(depth):
        return {"a": nested(depth - 1)} if depth else 1

    assert api.propose(draft=nested(64)).status_code == 201
    assert problem(api.propose(draft=nested(65)))[:2] == (422, "invalid-draft")


def test_an_oversize_request_is_refused_unread(api):
    headers = {"Authorization": f"Bearer {api.token}", "Idempotency-Key": "k"}
    response = Client().post(f"{ROOT}proposals/", "{}", "application/json", headers=headers, CONTENT_LENGTH="40000001")
    assert problem(response)[:2] == (413, "too-large")
    assert response.wsgi_request.read(2) == b"{}"


def test_a_chunked_body_that_the_server_cannot_read_is_not_taken_for_an_empty_one(api, gate):
    response = api.post(f"proposals/{gate.propose().id}/cancel/", headers={"Transfer-Encoding": "chunked"})
    assert problem(response)[:2] == (411, "length-required")


@pytest.mark.parametrize("odd", ["a\0b", "a\ud800b"], ids=["U+0000", "lone surrogate"])
def test_an_odd_character_anywhere_is_carried_intact_or_refused(api, gate, odd):
    gate.define("mail", adapter=Email("smtp://127.0.0.1:1", sender="a@example.test"))
    api, case, mail = Api(gate, types=["hook", "mail"]), gate.propose(), {"subject": "s", "body": "b"}
    changes = [{name: odd} for name in ("type", "target", "reason", "context", "requested_by", "group", odd)]
    changes += [{"context": {name: odd}} for name in ("text", "url", odd)]
    changes += [{"window": gate.window() | {name: odd}} for name in ("not_before", "not_after", odd)]
    changes += [
        {"type": "mail", "target": "k@example.test", "draft": mail | {name: odd}}
        for name in ("subject", "cc", "bcc", "reply_to", "in_reply_to", "attachments", odd)
    ]
    before = stored()
    for change in changes:
        assert problem(api.send(gate.request() | change))[0] == 422, change
        assert problem(api.act(case, "revisions", change))[0] == 422, change
    bulk = [{"key": f"k{at}", **gate.request(), **change} for at, change in enumerate([*changes, {"key": odd}])]
    assert {each["status"] for each in api.post("proposals/bulk/", {"proposals": bulk}).json()["results"]} == {422}
    assert problem(api.propose(key=odd)) == (422, "invalid-field", "Idempotency-Key")
    assert problem(api.act(case, "cancel", {"comment": odd})) == (422, "invalid-field", "comment")
    assert problem(api.act(case, "revisions", {"digest": odd}))[0] == 409
    assert stored() == before
    for draft in ({"a": odd}, {odd: 1}):
        response = api.propose(draft=draft)
        assert problem(response)[0] == 422 if "\ud800" in odd else response.json()["revision"]["draft"] == draft
    for header in ("If-None-Match", "Accept", "Content-Type"):
        assert api.get(f"proposals/{case.id}/", {header: odd}).status_code == 200


@pytest.mark.parametrize("odd", ["%00", "%ED%A0%80", "%ff"])
def test_an_odd_character_in_a_query_is_never_a_500(api, odd):
    for name in (*listing.PARAMETERS, odd):
        assert api.get(f"proposals/?{name}=a{odd}b").status_code in (200, 400)


def test_a_flood_of_parameters_is_refused(api):
    assert problem(api.get("proposals/?" + "status=pending&" * 6000))[:2] == (400, "invalid-parameter")


def failing_with(error):
    def fail(*_):
        raise error

    return connection.execute_wrapper(fail)


def test_a_database_that_is_down_is_a_503(api):
    with failing_with(OperationalError("password hunter2")):
        response = api.propose()
    assert problem(response)[:2] == (503, "database-unavailable")
    assert response["Retry-After"] == "1"
    assert b"hunter2" not in response.content


def test_a_fault_is_reported_and_answered_without_its_text(api):
    with failing_with(RuntimeError("hunter2")):
        headers = {"Authorization": f"Bearer {api.token}"}
        response = Client(raise_request_exception=False).get(f"{ROOT}proposals/", headers=headers)
    assert problem(response)[:2] == (500, "internal-error")
    assert response.exc_info[0] is RuntimeError
    assert b"hunter2" not in response.content


@pytest.mark.parametrize("middleware", [[], ["django.middleware.csrf.CsrfViewMiddleware"]])
def test_the_projects_own_settings_change_nothing(gate, settings, monkeypatch, middleware):
    settings.MIDDLEWARE, settings.DATA_UPLOAD_MAX_MEMORY_SIZE = middleware, 10
    settings.REST_FRAMEWORK = {"EXCEPTION_HANDLER": "missing.handler", "UNAUTHENTICATED_USER": "missing.User"}
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
    gate.define(direct=Direct(when=lambda action: True))
    api = Api(gate)
    assert api.propose().json()["status"] == "executed"
    assert problem(api.get("proposals/7/"))[0] == 404


def test_every_code_is_documented_with_its_status():
    page = (Path(__file__).parents[2] / "docs" / "errors.md").read_text()
    documented = dict(re.findall(r"^\| `([a-z-]+)` \| (\d{3}) \| \S", page, re.MULTILINE))
    assert documented == {code: str(kind.status) for code, kind in CODES.items()}
