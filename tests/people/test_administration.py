import re

import pytest
from django.contrib import admin
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from approvals.actors import Actor
from approvals.lifecycle import people, services
from approvals.models import ActionType, AuditEvent, Service, Token
from tests.cast import DAY, HOUR, MINUTE, race
from tests.people.steps import NEW_PASSWORD, add_app, choose_password, history, is_inside, link_in, sign_in

PEOPLE, TYPES, SERVICES = "/admin/auth/user/", "/admin/approvals/actiontype/", "/admin/approvals/service/"
HOOK = f"{TYPES}hook/change/"
BOB = {"name": "bob", "email": "bob@example.test", "roles": ["finance"]}


@pytest.fixture(autouse=True)
def hook(gate):
    gate.define(max_batch=5)


def page_of(user):
    return f"{PEOPLE}{user.pk}/change/"


def approved_for_later(gate):
    return gate.approved(window=gate.window(opens_in=MINUTE))


@pytest.mark.parametrize(("role", "reads"), [("finance", 403), ("auditor", 200)])
def test_only_administrators_change_anything_and_auditors_read(gate, client, role, reads):
    service = gate.agent().service
    client.force_login(me := gate.person("kim", roles=[role]))
    events = AuditEvent.objects.count()
    for path in (PEOPLE, f"{PEOPLE}invite/", page_of(me), TYPES, HOOK, SERVICES, f"{SERVICES}{service.pk}/change/"):
        assert client.get(path).status_code == reads
        assert client.post(path, {"do": "pause", "types": ["hook"], **BOB}).status_code == 403
    assert AuditEvent.objects.count() == events
    assert (f'href="{PEOPLE}"' in client.get("/accounts/").text) == (reads == 200)


class TestPeople:
    def test_with_mail_the_link_goes_only_to_the_person(self, root, smtp):
        page = root.post(f"{PEOPLE}invite/", BOB, follow=True)
        assert "/invitation/" not in page.text
        assert smtp.messages[0].recipients == ["bob@example.test"]
        assert choose_password(link_in(smtp.messages[0].parsed.get_content()))
        assert is_inside(sign_in("bob", NEW_PASSWORD))
        by_root = [(name, "person:root") for name in ("added", "roles_changed", "invited")]
        assert history(people.find("bob")) == [*by_root, ("password_set", "person:bob")]

    def test_a_mail_that_fails_is_reported_and_can_be_sent_again(self, root, smtp):
        smtp.script(451)
        assert "may not have gone out" in root.post(f"{PEOPLE}invite/", BOB, follow=True).text
        root.post(page_of(people.find("bob")), {"do": "invite"})
        assert len(smtp.messages) == 1

    def test_without_mail_the_link_is_shown_once_and_the_log_says_so(self, root):
        link = link_in(root.post(f"{PEOPLE}invite/", BOB).text)
        bob = page_of(people.find("bob"))
        assert "shown to the administrator" in root.get(bob).text
        assert root.post(bob, {"do": "invite"}).status_code == 422
        assert choose_password(link)

    def test_with_single_sign_on_no_link_is_shown_either(self, root, settings):
        settings.EXACTSEND_OIDC_ISSUER = "https://id.example.test"
        page = root.post(f"{PEOPLE}invite/", BOB, follow=True).text
        assert ("can now sign in with" in page, "/invitation/" in page) == (True, False)

    def test_an_invitation_lasts_three_days(self, root, clock):
        link = link_in(root.post(f"{PEOPLE}invite/", BOB).text)
        clock.advance(3 * DAY + 1000)
        assert not choose_password(link)

    def test_deactivating_ends_an_invitation(self, root):
        link = link_in(root.post(f"{PEOPLE}invite/", BOB).text)
        root.post(page_of(people.find("bob")), {"do": "deactivate"})
        assert not choose_password(link)

    @pytest.mark.parametrize("taken", [{"name": "ADA"}, {"email": "Ada@example.test"}, {"name": "ada@example.test"}])
    def test_an_existing_account_cannot_be_invited_again(self, gate, root, taken):
        gate.person()
        page = root.post(f"{PEOPLE}invite/", BOB | taken)
        assert (page.status_code, "already belongs to the account ada" in page.text) == (422, True)

    def test_an_administrator_cannot_take_over_an_approver(self, gate, root, smtp):
        ada = gate.person()
        add_app(sign_in())
        before = User.objects.values().get(pk=ada.pk)
        fields = {"username": "eve", "email": "eve@example.test", "password1": NEW_PASSWORD, "post": "yes"}
        fields |= {"password2": NEW_PASSWORD, "action": "delete_selected", "_selected_action": ada.pk}
        for tail in ("", "add/", *(f"{ada.pk}/{page}" for page in ("", "change/", "password/", "delete/"))):
            for do in ("", "invite", "access", "deactivate", "reactivate"):
                root.post(PEOPLE + tail, fields | {"do": do, "roles": ["finance"]})
        assert User.objects.values().get(pk=ada.pk) == before
        assert (User.objects.count(), ada.authenticator_set.count(), smtp.messages) == (2, 2, [])

    def test_no_stock_page_of_django_or_allauth_is_left(self):
        assert [model for model in admin.site._registry if model._meta.app_label != "approvals"] == [User]

    def test_nobody_gives_themselves_a_role_or_deactivates_themselves(self, root):
        me = people.find("root")
        for change in ({"do": "access", "roles": ["finance"], "admin": "on"}, {"do": "access"}, {"do": "deactivate"}):
            assert root.post(page_of(me), change).status_code == 403
        assert history(me) == []

    def test_two_administrators_cannot_remove_each_other_at_once(self, gate):
        one, two = (gate.person(name, is_superuser=True) for name in ("one", "two"))
        race(
            lambda: people.set_active(one, active=False, actor=Actor.person(two)),
            lambda: people.set_active(two, active=False, actor=Actor.person(one)),
        )
        assert User.objects.filter(is_active=True).count() == 1

    @pytest.mark.parametrize("change", [{"do": "deactivate"}, {"do": "access", "roles": ["director"]}])
    def test_a_vote_falls_with_its_voters_authority_and_never_returns(self, gate, root, change):
        case = approved_for_later(gate)
        root.post(page_of(gate.person()), change)
        gate.work()
        assert gate.status(case) == "pending"
        root.post(page_of(gate.person()), {"do": "reactivate"})
        root.post(page_of(gate.person()), {"do": "access", "roles": ["finance"]})
        gate.work(after=MINUTE)
        assert gate.endpoint.requests == []

    def test_reactivating_brings_no_session_back(self, gate, root):
        ada = gate.person()
        client = sign_in()
        for do in ("deactivate", "reactivate"):
            root.post(page_of(ada), {"do": do})
        assert (is_inside(client), is_inside(root), is_inside(sign_in())) == (False, True, True)
        assert history(ada) == [("deactivated", "person:root"), ("reactivated", "person:root")]

    def test_the_list_is_searched_in_a_fixed_number_of_queries(self, gate, root):
        def search():
            with CaptureQueriesContext(connection) as queries:
                return root.get(PEOPLE, {"q": " Finance "}).text.count("@example.test"), len(queries)

        gate.person()
        _, few = search()
        for number in range(5):
            gate.person(f"p{number}")
        assert search() == (6, few)
        assert root.get(PEOPLE, {"q": "\0", "page": "x"}).status_code == 200


class TestTypes:
    def tighten(self, root, **fields):
        return root.post(HOOK, {"do": "tighten", "approver_roles": ["finance", "director"], **fields})

    def test_tightening_and_lifting_are_audited(self, root):
        self.tighten(root, ttl=" 1.5 ", ttl_unit="minutes", max_batch="2", approver_roles=["finance"])
        assert ActionType.objects.get().overrides == {"ttl": 90_000, "max_batch": 2, "approver_roles": ["finance"]}
        assert root.get(HOOK).context["typed"] == {"ttl": "90", "ttl_unit": "seconds", "max_batch": 2}
        assert "ttl: 1 minute 30 seconds" in root.get(HOOK).text
        root.post(HOOK, {"do": "lift"})
        assert ActionType.objects.get().overrides == {}
        assert [each.content["actor"] for each in AuditEvent.objects.filter(name="policy.overridden")] == [
            "person:root"
        ] * 2

    @pytest.mark.parametrize(
        ("fields", "code"),
        [
            *[({"ttl": ttl}, "ttl-not-tightened") for ttl in ("11", "0", "-1", "nan", "1e400", "soon")],
            *[({"max_batch": most}, "batch-not-tightened") for most in ("6", "0", "1.5", "9" * 5000)],
            ({"approver_roles": ["intern"]}, "role-not-registered"),
            ({"approver_roles": []}, "role-not-registered"),
            ({"max_window": "1"}, "unknown-override-key"),
        ],
    )
    def test_loosening_shows_its_refusal_code(self, root, fields, code):
        page = self.tighten(root, **fields)
        assert (page.status_code, code in page.text, ActionType.objects.get().overrides) == (422, True, {})

    def test_a_pause_holds_sends_until_it_ends(self, gate, root):
        root.post(HOOK, {"do": "pause"})
        case = gate.approved()
        gate.work()
        assert gate.reload(case).proposal.blocked == "paused"
        root.post(HOOK, {"do": "resume"})
        gate.work()
        assert gate.status(case) == "executed"


class TestServices:
    def test_a_token_is_shown_once(self, root):
        page = root.post(SERVICES, {"name": "<b>agent", "types": ["hook"]})
        token = re.search(r"xst_\w{48}", page.text)[0]
        assert "no-store" in page["Cache-Control"]
        assert "<b>" not in page.text
        service = services.authenticate(token).service
        assert token not in root.get(f"{SERVICES}{service.pk}/change/").text

    def test_a_service_with_no_type_is_not_made(self, root):
        assert root.post(SERVICES, {"name": "agent"}).status_code == 422
        assert not Service.objects.exists()

    def test_revoking_cancels_what_the_token_proposed(self, gate, root):
        case, token = approved_for_later(gate), Token.objects.get()
        path = f"{SERVICES}{token.service_id}/change/"
        assert root.post(path, {"do": "revoke", "token": "x"}).status_code == 422
        root.post(path, {"do": "revoke", "token": token.pk})
        gate.work(after=HOUR // 30)
        assert (gate.status(case), gate.endpoint.requests) == ("canceled", [])
        assert AuditEvent.objects.get(name="token.revoked").content["actor"] == "person:root"

    def test_a_callback_url_shows_its_secret_or_its_fault(self, gate, root):
        path = f"{SERVICES}{gate.agent().service.pk}/change/"
        assert root.post(path, {"do": "callback", "url": "ftp://x"}).status_code == 422
        assert "whsec_" in root.post(path, {"do": "callback", "url": gate.endpoint.url}).text
        root.post(path, {"do": "callback", "url": ""})
        assert Service.objects.get().callback_url == ""

    def test_a_post_without_a_csrf_token_changes_nothing(self, gate):
        client = Client(enforce_csrf_checks=True)
        client.force_login(gate.person("root", is_superuser=True))
        assert client.post(SERVICES, {"name": "agent", "types": ["hook"]}).status_code == 403


@pytest.mark.parametrize(
    ("stock", "ours"),
    [
        ("/admin/approvals/", "/admin/approvals/proposal/"),
        ("/admin/auth/", "/admin/auth/user/"),
        ("/admin/password_change/done/", "/accounts/password/"),
    ],
)
def test_the_admins_stock_pages_lead_to_ours(root, stock, ours):
    assert root.get(stock).url == ours
