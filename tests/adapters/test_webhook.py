import base64
from datetime import timedelta
from decimal import Decimal
from urllib.parse import unquote

import pytest
import standardwebhooks

from adapters.base import Absent, Accepted, ActionDenied, CannotTell, InvalidAdapter, InvalidDraft, Refused, Verdict
from adapters.signing import signature_headers
from adapters.webhook import Webhook
from exactsend.testing.contract import KEY, make_action, make_send
from exactsend.testing.http import Answer, FakeHttp

SIGNING_SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()
URL = "https://shop.test/orders/{target}/credits"


def call(adapter, target="88", draft=None):
    return adapter.send(make_send(adapter, make_action(target, draft or {"amount": 5})))


def test_the_request_is_the_envelope_plus_secrets_and_framing(endpoint):
    adapter = Webhook(
        endpoint.url + "/orders/{target}/credits?notify=1",
        method="put",
        headers={"X-Shop": "eu"},
        secret_headers={"Authorization": "Bearer hunter2\n"},
    )
    public = {"Content-Type": "application/json", "X-Shop": "eu", "Idempotency-Key": KEY}
    assert adapter.render(make_action("88", {})).envelope == {
        "kind": "http",
        "method": "PUT",
        "url": endpoint.url + "/orders/88/credits?notify=1",
        "headers": public,
        "secret_headers": ["Authorization"],
    }
    assert call(adapter) == Accepted("effect-1")
    [request] = endpoint.requests
    assert (request.method, request.path, request.body) == ("PUT", "/orders/88/credits?notify=1", b'{"amount":5}')
    assert dict(request.headers) == {
        **public,
        "Authorization": "Bearer hunter2",
        "Host": f"127.0.0.1:{endpoint.port}",
        "Connection": "close",
        "Content-Length": "12",
        "User-Agent": "exactsend",
    }


def test_numbers_and_text_keep_their_value(endpoint):
    draft = {"big": 10**40 + 1, "fine": Decimal("0.10000000000000000000001"), "far": Decimal("1E+400"), "é\0": "\u2028"}
    call(Webhook(endpoint.url), draft=draft)
    assert endpoint.requests[0].json() == draft


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE"])
def test_a_reset_after_reading_leaves_one_request(endpoint, method):
    endpoint.always = "reset"
    with pytest.raises(CannotTell):
        call(Webhook(endpoint.url, method=method))
    assert [request.method for request in endpoint.requests] == [method]


@pytest.mark.parametrize(
    "target",
    ["a/b", "%2fa", "?", "a?b=c#d", "a b", "//evil.test", "@evil.test", "é😀", "{target}", "a\\b", "a..b", "v1.2"],
)
def test_a_target_fills_exactly_one_segment(endpoint, target):
    call(Webhook(endpoint.url + "/orders/{target}/credits"), target)
    _, before, segment, after = endpoint.requests[0].path.split("/")
    assert (before, unquote(segment), after) == ("orders", target, "credits")
    assert not set(segment) & set("?#\\@ ")


@pytest.mark.parametrize(
    "target",
    ["", " ", "/", ".", "..", "../admin", "a/../b", "..\\a", "%2e%2E", "..%2fa", "..;", "a\r\nX: y", "a\0", "a" * 2001],
    ids=lambda target: repr(target[:12]),
)
def test_a_target_that_could_leave_its_segment_is_refused(target):
    with pytest.raises(InvalidDraft) as raised:
        Webhook(URL).render(make_action(target, {}))
    assert raised.value.path == "target"


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        (" HTTPS://Shop.TEST\n", "https://shop.test/"),
        ("https://faß.test/ü ber/{target}.json", "https://xn--fa-hia.test/%C3%BC%20ber/88.json"),
        ("http://[::1]:81/a%2Fb?x=1", "http://[::1]:81/a%2Fb?x=1"),
        ("http://order_service:8000/x", "http://order_service:8000/x"),
    ],
)
def test_a_url_is_settled_before_it_is_approved(typed, url):
    assert Webhook(typed).render(make_action("88", {})).envelope["url"] == url


def test_the_reference_field_carries_the_key_and_cannot_be_forged():
    adapter = Webhook(URL, reference_field="ref")
    assert adapter.render(make_action("88", {"a": 1})).payload == f'{{"a":1,"ref":"{KEY}"}}'.encode()
    with pytest.raises(InvalidDraft) as raised:
        adapter.render(make_action("88", {"ref": "mine"}))
    assert raised.value.path == "draft.ref"


def test_signatures_satisfy_the_reference_library(endpoint):
    call(Webhook(endpoint.url, signing_secret=SIGNING_SECRET))
    [request] = endpoint.requests
    assert standardwebhooks.Webhook(SIGNING_SECRET).verify(request.body, dict(request.headers)) == {"amount": 5}
    assert request.headers["webhook-id"] == KEY


def test_a_signature_matches_a_known_vector():
    headers = signature_headers(SIGNING_SECRET, "msg_1", b'{"a":1}', timestamp=1800000000)
    assert headers["webhook-signature"] == "v1,phm7mOHwFDU6jBwBkmhF3Cqd0H0Nz7MaiOdih/irqbk="


def test_a_token_function_runs_for_each_attempt_and_never_for_rendering(endpoint):
    tokens = iter(["one", "two"])
    adapter = Webhook(endpoint.url, secret_headers=lambda: {"Authorization": next(tokens)})
    adapter.render(make_action("88", {}))
    call(adapter)
    call(adapter)
    assert [request.headers["Authorization"] for request in endpoint.requests] == ["one", "two"]


@pytest.mark.parametrize("headers", [{"idempotency-key": "x"}, {"x-shop": "us"}, {"Host": "x"}, {"A": "b\nC: d"}, None])
def test_a_token_function_cannot_change_what_was_approved(headers):
    with pytest.raises(InvalidAdapter, match="secret_headers"):
        Webhook(URL, headers={"X-Shop": "eu"}, secret_headers=lambda: headers).credentials()


def test_a_password_in_the_url_signs_in_and_is_never_shown(endpoint):
    adapter = Webhook(f"http://kim:hunter%402@127.0.0.1:{endpoint.port}/")
    endpoint.script(Answer(403, b"hunter@2 is wrong"))
    with pytest.raises(Refused, match=r"^HTTP 403: \[secret\] is wrong$"):
        call(adapter)
    assert endpoint.requests[0].headers["Authorization"] == "Basic " + base64.b64encode(b"kim:hunter@2").decode()
    assert "hunter" not in f"{adapter!r} {adapter.render(make_action('88', {}))}"


@pytest.mark.parametrize(
    ("body", "reference"),
    [({"id": 7}, "7"), ({"id": "a\0b"}, "a b"), ({"id": {}}, None), ({"id": True}, None), ([1], None), (b"\xff", None)],
)
def test_any_successful_reply_is_accepted_and_its_id_kept(endpoint, body, reference):
    endpoint.script(Answer(201, body))
    assert call(Webhook(endpoint.url)) == Accepted(reference)


def test_a_private_authority_can_be_trusted(certified, ca_file):
    with FakeHttp(tls=certified("127.0.0.1")) as server:
        assert call(Webhook(server.url, ca_file=ca_file)) == Accepted("effect-1")


@pytest.mark.parametrize(
    ("change", "same"),
    [
        ({"url": URL + "/v2"}, False),
        ({"method": "PUT"}, False),
        ({"headers": {"X-Shop": "us"}}, False),
        ({"secret_headers": {"Authorization": "rotated"}}, True),
    ],
)
def test_a_new_destination_is_noticed_but_a_rotated_secret_is_not(change, same):
    arguments, action = {"url": URL, "secret_headers": {"Authorization": "first"}}, make_action("88", {})
    envelope = Webhook(**arguments).render(action).envelope
    assert Webhook(**arguments | change).points_at(action, envelope) is same


HARMLESS = (
    "author=1&keywords=refund,late-delivery&account_code=DE893704004405320&design=3&code=4&project_key=PAYMENTS-TEST"
)
SECRET_NAMES = [
    "token",
    "API_KEY",
    "key",
    "sig",
    "subscription-key",
    "auth",
    "X-Amz-Signature",
    "AWSAccessKeyId",
    "pwd",
    "access_code",
]


@pytest.mark.parametrize("name", SECRET_NAMES)
def test_a_secret_is_refused_among_the_headers_that_are_shown(name):
    with pytest.raises(InvalidAdapter, match="in secret_headers"):
        Webhook("https://shop.test/", headers={name: "hunter2"})


@pytest.mark.parametrize("name", SECRET_NAMES)
def test_a_secret_in_the_query_is_sent_but_never_shown(endpoint, name):
    def hook(secret, shop="eu"):
        return Webhook(f"{endpoint.url}/{{target}}?{HARMLESS}&{name}={secret}&shop={shop}")

    adapter, action = hook("hunter%2F2"), make_action("88", {})
    envelope = adapter.render(action).envelope
    endpoint.script(Answer(403, b"hunter/2 or hunter%2F2"))
    with pytest.raises(Refused, match=r"\[secret] or \[secret]"):
        call(adapter)

    assert envelope["url"] == f"{endpoint.url}/88?{HARMLESS}&{name}=[secret]&shop=eu"
    assert endpoint.requests[0].path == f"/88?{HARMLESS}&{name}=hunter%2F2&shop=eu"
    assert "hunter" not in repr(adapter)
    assert hook("rotated").points_at(action, envelope)
    assert not hook("rotated", shop="us").points_at(action, envelope)


@pytest.mark.parametrize("said", ["a/b+c=d", "a%2Fb%2Bc%3Dd", r"a\/b+c=d", "42"])
def test_a_secret_is_removed_in_the_forms_in_which_it_comes_back(endpoint, said):
    endpoint.script(Answer(403, f"bad key '{said}'".encode()))
    with pytest.raises(Refused, match=r"bad key '\[secret]'"):
        call(Webhook(endpoint.url, secret_headers={"Authorization": "Bearer a/b+c=d", "X-Tenant": "42"}))


def test_a_short_secret_does_not_spoil_a_reference_that_happens_to_hold_it(endpoint):
    endpoint.script(Answer(200, b'{"id": "cr_9421"}'))
    assert call(Webhook(endpoint.url, secret_headers={"X-Tenant": "42"})) == Accepted("cr_9421")


def test_hooks_are_used():
    def deny(action):
        raise ActionDenied("closed")

    adapter = Webhook(
        URL, validate=deny, recover=lambda send: Absent(), verify=lambda send, replayed: Verdict(replayed)
    )
    send = make_send(adapter, make_action("88", {}))
    assert (adapter.recover(send), adapter.verify(send, replayed=True)) == (Absent(), Verdict(True))
    with pytest.raises(ActionDenied):
        adapter.validate(send.action)
    assert not any(Webhook(URL).has(hook) for hook in ("validate", "recover", "verify"))


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        ("url", None),
        ("url", "shop.test/orders"),
        ("url", "ftp://shop.test/"),
        ("url", "https://{target}/orders"),
        ("url", "https://shop.test{target}"),
        ("url", "https://shop.test:{target}/"),
        ("url", "https://shop.test/?id={target}"),
        ("url", "https://shop.test/{id}"),
        ("url", "https://shop.test/#top"),
        ("url", "https://shop .test/"),
        ("url", "https://kim:hunter2/x@shop.test/"),
        ("method", "GET"),
        ("headers", ["X-Shop"]),
        ("headers", {"Authorization": "hunter2"}),
        ("headers", {"X-API-Key": "hunter2"}),
        ("headers", {"Content-Length": "1"}),
        ("headers", {"Idempotency-Key": "fixed"}),
        ("headers", {"A": "1", "a": "2"}),
        ("headers", {"A B": "1"}),
        ("secret_headers", "Bearer hunter2"),
        ("secret_headers", {"Authorization": "hunter2\r\nX: y"}),
        ("secret_headers", {"Authorization": None}),
        ("signing_secret", "hunter2"),
        ("reference_field", ""),
        ("dedupes_for", 24),
        ("timeout", timedelta(0)),
        ("ca_file", "/no/such/file"),
        ("verify", False),
        ("timeot", timedelta(seconds=1)),
    ],
)
def test_a_bad_argument_is_named_without_its_secret(argument, value):
    with pytest.raises(InvalidAdapter, match=f"adapter.{argument}:") as raised:
        Webhook(**{"url": URL, argument: value})
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("name", ["code", "x-functions-key", "session_id"])
def test_a_long_value_under_a_doubtful_name_is_taken_for_a_secret(name):
    assert Webhook(f"https://shop.test/?{name}={'k' * 16}").url == f"https://shop.test/?{name}=[secret]"
    with pytest.raises(InvalidAdapter, match="in secret_headers"):
        Webhook("https://shop.test/", headers={name: "k" * 16})
