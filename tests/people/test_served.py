"""Single sign-on, throttling and notifications, through a real `exactsend serve` with two web processes."""

import re
import time

import pytest

from exactsend.testing.http import FakeHttp
from exactsend.testing.smtp import FakeSmtp
from tests.people.provider import CLIENT_ID, CLIENT_SECRET, Provider
from tests.people.steps import code_for
from tests.servers import PASSWORD, Form, Person, new_installation

pytestmark = pytest.mark.real_servers

QUEUE = "/admin/approvals/proposal/"
ACTIONS = """
from datetime import timedelta
from exactsend.actions import Webhook, define_action_type

define_action_type(
    "hook", adapter=Webhook("{url}/hook"), reversible=False, ttl=timedelta(minutes=10),
    max_window=timedelta(days=1), approver_roles=["finance"],
)
"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    with Provider() as provider, FakeSmtp() as smtp, FakeHttp() as http, new_installation(folder) as installation:
        installation.provider, installation.smtp, installation.http = provider, smtp, http
        installation.define(ACTIONS.format(url=http.url))
        installation.env |= {
            "EXACTSEND_OIDC_ISSUER": provider.url + "/",
            "EXACTSEND_OIDC_CLIENT_ID": CLIENT_ID,
            "EXACTSEND_OIDC_CLIENT_SECRET": CLIENT_SECRET,
            "EXACTSEND_EMAIL_URL": smtp.url,
            "EXACTSEND_EMAIL_FROM": "approvals@example.test",
            "EXACTSEND_SLACK_WEBHOOK_URL": http.url + "/slack",
        }
        # Before the first `serve`.
        installation.run(
            "add_approver", "ada", "--role=finance", "--email=ada@example.test", "--password-stdin", stdin=PASSWORD
        )
        installation.run("add_approver", "bob", "--role=auditor", "--email=bob@example.test")
        yield installation.start("--web-processes=2")


def through_provider(served, person=None, query="", **claims):
    served.provider.claims = {"sub": "1", "email": "ada@example.test", "email_verified": True} | claims
    person = person or Person(served.url)
    link = re.search(r'href="(/accounts/sso/login/[^"]*)"', Person(served.url).get(QUEUE).text)[1]
    return person, person.get(link + query)


def is_inside(person):
    return person.get(QUEUE, allow_redirects=False).status_code == 200


def test_a_verified_address_signs_in_and_leaves_the_password_alone(served):
    person, page = through_provider(served, email="ADA@Example.test")
    assert (page.url, is_inside(person)) == (served.url + QUEUE, True)
    assert is_inside(Person(served.url).sign_in("ada"))


@pytest.mark.parametrize(
    ("claims", "status"),
    [
        ({"email_verified": False}, 403),
        ({"email_verified": "false"}, 403),
        ({"email": "", "preferred_username": "ada"}, 403),
        ({"email": "stranger@example.test"}, 403),
        ({"aud": "another-client"}, 401),
        ({"iss": "https://another.test"}, 401),
        ({"exp": 1}, 401),
    ],
)
def test_nobody_else_gets_in(served, claims, status):
    person, page = through_provider(served, **claims)
    assert (page.status_code, is_inside(person)) == (status, False)


def test_an_identity_cannot_be_attached_to_an_account(served):
    through_provider(served, Person(served.url).sign_in("ada"), "&process=connect", sub="2", email="eve@example.test")
    assert not is_inside(through_provider(served, sub="2", email="eve@example.test")[0])


def test_a_second_factor_is_asked_for_after_the_provider_too(served):
    person, _ = through_provider(served, email="bob@example.test")
    page = person.get("/accounts/app/add/")
    key = re.search('id="key">(\\w+)', page.text)[1]
    person.submit(Form(page, "code"), {"code": code_for(key)})
    person, page = through_provider(served, email="bob@example.test")
    assert not is_inside(person)
    person.submit(Form(page, "code"), {"code": code_for(key, 1)})
    assert is_inside(person)


def test_a_provider_that_is_down_is_named(served, monkeypatch):
    monkeypatch.setattr(served.provider, "is_down", True)
    assert "not answering" in through_provider(served)[1].text


def test_failed_sign_ins_are_counted_across_processes(served):
    def guess():
        with Person(served.url) as person:
            form = Form(person.get("/admin/"), "password")
            return person.submit(form, {"username": "kim", "password": "wrong"}).status_code

    assert [guess() for _ in range(7)] == [200] * 5 + [429] * 2


def test_the_link_in_a_notification_leads_to_a_decision(served):
    now = int(time.time() * 1000)
    body = {"type": "hook", "target": "1", "draft": {}, "window": {"not_before": now, "not_after": now + 600_000}}
    served.add_service("agent", "hook").post("/api/v1/proposals/", json=body, headers={"Idempotency-Key": "1"})
    served.smtp.wait_for(1)
    link = re.search(r"http://\S+", served.smtp.messages[0].parsed.get_content())[0]
    Person(served.url).sign_in("ada").decide({"review_url": link})
    served.http.wait_for(2)
    assert [each.path for each in served.http.requests] == ["/slack", "/hook"]
