import pytest
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.core import signing
from django.core.cache import cache
from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from tests.cast import HOUR, MINUTE, PASSWORD, race
from tests.people.steps import (
    NEW_PASSWORD,
    add_app,
    choose_password,
    code_for,
    give_code,
    history,
    is_inside,
    link_in,
    sign_in,
)


@pytest.fixture(autouse=True)
def ada(gate):
    return gate.person()


def behind_proxy(address):
    return {"REMOTE_ADDR": "10.0.0.1", "HTTP_X_FORWARDED_FOR": address}


def guess(name="ada", times=5, **request):
    return [sign_in(name, "wrong", **request).reply.status_code for _ in range(times)]


def test_the_admin_leads_to_a_password_form_under_the_strict_policy(client):
    page = client.get("/admin/", follow=True)
    assert 'name="username"' in page.text
    assert 'type="password"' in page.text
    assert "default-src 'none'" in page["Content-Security-Policy"]


@pytest.mark.parametrize("typed", ["ada", " ADA ", "Ada@Example.test"])
def test_a_name_or_address_signs_in_however_it_is_typed(typed):
    assert is_inside(sign_in(typed))


def test_a_name_beyond_ascii_signs_in_in_any_case(gate):
    gate.person("Émile")
    assert is_inside(sign_in("émile"))


@pytest.mark.parametrize(("name", "password"), [("ada", "wrong"), ("nobody", PASSWORD), ("ada", ""), ("a\0", "b\0")])
def test_wrong_details_sign_nobody_in(name, password):
    client = sign_in(name, password)
    assert (client.reply.status_code, is_inside(client)) == (200, False)


@pytest.mark.parametrize("lacks", ["is_active", "is_staff"])
def test_only_active_staff_sign_in(lacks):
    User.objects.update(**{lacks: False})
    assert "_auth_user_id" not in sign_in().session


@pytest.mark.parametrize("elsewhere", ["https://evil.test/", "//evil.test/", "http://localhost:9/"])
def test_signing_in_leads_only_to_our_own_pages(client, elsewhere):
    assert client.post("/admin/login/", {"username": "ada", "password": PASSWORD, "next": elsewhere}).url == "/admin/"


@pytest.mark.parametrize("path", ["signup/", "email/", "password/set/", "3rdparty/", "login/code/", "sso/login/"])
def test_nobody_signs_up_or_changes_their_own_address(path):
    assert sign_in().post(f"/accounts/{path}", {"email": "other@example.test"}).status_code == 404


def test_a_signed_in_request_costs_one_query_for_the_session_and_one_for_the_person(factor_required):
    add_app(client := sign_in())
    with CaptureQueriesContext(connection) as queries:
        assert client.get("/admin/password_change/").status_code == 302
    assert len(queries) == 2


def test_an_expired_session_is_signed_out():
    client = sign_in()
    Session.objects.update(expire_date=timezone.now())
    assert not is_inside(client)


class TestThrottle:
    def test_five_failures_stop_even_the_right_password_for_five_minutes(self, clock):
        assert guess(times=6) == [200] * 5 + [429]
        assert "Try again in 5 minutes" in sign_in("ADA@example.test").reply.text
        clock.advance(5 * MINUTE)
        assert is_inside(sign_in())

    def test_a_name_that_has_no_account_is_answered_alike(self):
        assert guess("nobody", 6) == [200] * 5 + [429]

    def test_successes_do_not_count(self):
        assert all(sign_in().reply.status_code == 302 for _ in range(7))

    def test_parallel_guesses_cannot_pass_the_limit(self):
        assert sorted(race(*[lambda: guess(times=1)[0]] * 8)) == [200] * 5 + [429] * 3

    def test_a_stranger_cannot_lock_out_a_browser_that_has_signed_in_before(self):
        own = sign_in()
        own.post("/admin/logout/")
        for last in range(7):
            guess(**behind_proxy(f"8.8.8.{last}"))
        assert sign_in(**behind_proxy("9.9.9.9")).reply.status_code == 429
        assert is_inside(sign_in(client=own))

    def test_one_persons_known_browser_earns_no_guesses_at_another(self, gate):
        gate.person("bob")
        guess()
        assert sign_in("ada", client=sign_in("bob")).reply.status_code == 429

    def test_a_browser_known_under_an_old_password_is_a_strangers_again(self, ada):
        former = sign_in()
        ada.set_password(NEW_PASSWORD)
        ada.save()
        guess()
        assert sign_in(password=NEW_PASSWORD, client=former).reply.status_code == 429

    def test_behind_a_proxy_a_stranger_stops_only_their_own_address(self):
        for number in range(10):
            guess(f"name{number}", **behind_proxy(f"1.1.1.{number}, 8.8.8.8"))
        assert sign_in(**behind_proxy("8.8.8.8")).reply.status_code == 429
        assert is_inside(sign_in(**behind_proxy("9.9.9.9")))

    def test_behind_a_proxy_that_names_no_client_others_still_sign_in(self):
        for number in range(11):
            guess(f"name{number}")
        assert is_inside(sign_in())

    def test_a_public_peer_cannot_name_another_address(self):
        guess(REMOTE_ADDR="8.8.8.8")
        assert sign_in(REMOTE_ADDR="8.8.8.8", HTTP_X_FORWARDED_FOR="9.9.9.9, junk").reply.status_code == 429


class TestSecondFactor:
    def test_a_password_alone_is_not_enough(self, ada):
        key, _ = add_app(sign_in())
        client = sign_in()
        assert not is_inside(client)
        code = code_for(key, 1)
        give_code(client, f" {code[:3]} {code[3:]} ")
        assert is_inside(client)
        assert history(ada) == [("factor_added", "person:ada")] * 2

    def test_a_code_works_once(self):
        code = code_for(add_app(sign_in())[0], 1)
        assert give_code(sign_in(), code).status_code == 302
        cache.clear()  # As in another process.
        assert "has been used" in give_code(sign_in(), code).text

    def test_guessing_codes_is_throttled(self):
        key, _ = add_app(sign_in())
        for _ in range(5):
            give_code(sign_in(), "abcdef")
        assert "Too many tries" in give_code(sign_in(), code_for(key, 1)).text

    def test_a_recovery_code_works_once_and_is_shown_once(self, ada, clock):
        _, codes = add_app(first := sign_in())
        assert codes[0] not in first.get("/accounts/recovery-codes/").text
        assert give_code(sign_in(), codes[0]).status_code == 302
        clock.advance(HOUR)
        assert give_code(sign_in(), codes[0]).status_code == 200
        assert history(ada)[-1] == ("recovery_code_used", "person:ada")

    def test_no_secret_is_stored_in_the_clear_even_while_it_is_being_scanned(self, ada):
        client = sign_in()
        client.get("/accounts/app/add/")
        stored = Session.objects.get().session_data
        with pytest.raises(ValueError, match="Expecting value"):
            signing.loads(stored, salt=client.session.key_salt)
        key, codes = add_app(client)
        rows = [each.data for each in ada.authenticator_set.all()]
        assert len(codes) == 10
        assert all((row.get("secret") or row["seed"]).startswith("v1:") for row in rows)
        assert not any(secret in str(rows) for secret in (key, *codes))

    def test_factors_and_sessions_outlive_a_rotation_of_the_keys(self, settings, tmp_path):
        settings.EXACTSEND_HOME = tmp_path
        key, _ = add_app(client := sign_in())
        call_command("rotate_keys")
        assert is_inside(client)
        assert give_code(sign_in(), code_for(key, 1)).status_code == 302

    def test_a_session_with_only_the_password_cannot_remove_the_factor(self, ada):
        thief = sign_in()
        add_app(sign_in())
        thief.post("/accounts/confirm/password/", {"password": PASSWORD})
        assert thief.post("/accounts/app/remove/").url.startswith("/accounts/confirm/code/")
        assert ada.authenticator_set.count() == 2

    @pytest.mark.parametrize(
        "credential", ["", "1", "[1]", '"x"', '{"response": 1}', '{"response": {"userHandle": "_w"}}']
    )
    def test_a_garbled_passkey_answer_is_refused(self, ada, credential):
        add_app(inside := sign_in())
        pages = {"sign-in/passkey/": Client(), "sign-in/second-factor/": sign_in(), "passkeys/add/": inside}
        for page, client in pages.items():
            assert client.post(f"/accounts/{page}", {"credential": credential}, follow=True).status_code == 200
            assert is_inside(client) == (client is inside)
        assert ada.authenticator_set.count() == 2

    def test_an_older_sign_in_is_confirmed_before_a_factor_is_added(self, settings):
        client = sign_in()
        settings.ACCOUNT_REAUTHENTICATION_TIMEOUT = 0
        asked = client.get("/accounts/app/add/").url
        assert "do not match" in client.post(asked, {"password": "wrong"}).text
        assert client.post(asked, {"password": PASSWORD}).url == "/accounts/app/add/"

    def test_somebody_with_only_single_sign_on_confirms_by_signing_in_again(self, ada, client):
        ada.set_unusable_password()
        ada.save()
        client.force_login(ada)
        assert "needs a fresh sign-in" in client.get("/accounts/app/add/", follow=True).text

    def test_removing_is_audited(self, ada):
        add_app(client := sign_in())
        client.post("/accounts/app/remove/")
        assert history(ada)[2:] == [("factor_removed", "person:ada")] * 2

    def test_when_required_nothing_is_decided_before_one_is_added(self, gate, factor_required):
        gate.define()
        case, client = gate.propose(), sign_in()
        vote = {"digest": case.revision.digest, "decision": "approve"}
        page = client.post(f"/admin/approvals/proposal/{case.id}/change/", vote, follow=True)
        assert "A second factor is required" in page.text
        assert gate.status(case) == "pending"
        add_app(client)
        assert is_inside(client)

    def test_when_required_an_older_session_must_show_it(self, factor_required):
        older = sign_in()
        key, _ = add_app(sign_in())
        asked = older.get("/admin/approvals/proposal/", follow=True).redirect_chain[-1][0]
        assert older.post(asked, {"code": code_for(key, 1)}).url == "/admin/approvals/proposal/"
        assert is_inside(older)

    def test_when_required_the_last_one_stays(self, factor_required):
        add_app(client := sign_in())
        assert "Add another before" in client.post("/accounts/app/remove/").text


class TestPasswords:
    def change(self, client, old=PASSWORD, new=NEW_PASSWORD):
        return client.post("/accounts/password/", {"old_password": old, "new_password1": new, "new_password2": new})

    def reset_link(self, smtp):
        Client().post("/accounts/password/forgotten/", {"email": " ADA@example.test "})
        smtp.wait_for(1)
        return link_in(smtp.messages[0].parsed.get_content())

    def test_a_change_is_audited_and_ends_other_sessions(self, ada):
        client, other = sign_in(), sign_in()
        self.change(client)
        assert (is_inside(client), is_inside(other)) == (True, False)
        assert history(ada) == [("password_set", "person:ada")]

    def test_the_admins_own_page_changes_nothing(self):
        fields = {"old_password": PASSWORD, "new_password1": NEW_PASSWORD, "new_password2": NEW_PASSWORD}
        assert sign_in().post("/admin/password_change/", fields).url == "/accounts/password/"
        assert is_inside(sign_in())

    def test_a_common_password_is_refused(self):
        assert "too common" in self.change(sign_in(), new="password123").text

    def test_guessing_the_old_password_is_throttled(self):
        client = sign_in()
        for _ in range(5):
            self.change(client, old="wrong")
        assert "Too many tries" in self.change(client).text

    def test_a_reset_link_works_once_and_lets_a_throttled_person_in(self, ada, smtp, client):
        guess()
        link = self.reset_link(smtp)
        assert choose_password(link, client=client)
        assert not choose_password(link, "another-long-password")
        assert is_inside(sign_in(password=NEW_PASSWORD, client=client))
        assert history(ada) == [("password_set", "person:ada")]

    def test_a_reset_link_lasts_an_hour(self, smtp, clock):
        link = self.reset_link(smtp)
        clock.advance(HOUR + 1000)
        assert not choose_password(link)

    def test_a_reset_leaves_the_second_factor_in_place(self, smtp, client):
        add_app(sign_in())
        assert choose_password(self.reset_link(smtp), client=client)
        assert not is_inside(sign_in(password=NEW_PASSWORD, client=client))

    def test_asking_for_a_reset_tells_nobody_who_has_an_account(self, gate, smtp, client):
        User.objects.create_user("sso", "sso@example.test", is_staff=True)
        for name in ("nobody", "sso"):
            page = client.post("/accounts/password/forgotten/", {"email": f"{name}@example.test"})
            assert "a link is on its way" in page.text
        self.reset_link(smtp)
        assert [message.recipients for message in smtp.messages] == [["ada@example.test"]]

    def test_without_mail_the_page_says_what_to_do(self, client):
        assert "reset_sign_in" in client.post("/accounts/password/forgotten/", {"email": "ada@example.test"}).text

    @pytest.mark.parametrize("tail", ["MQ/x", "%00/a-b", "OTk5OTk5OTk5OTk5OTk5OTk5OTk5OTk5/a-b", "MQ/set-password"])
    def test_a_garbled_link_says_so(self, client, tail):
        assert "no longer works" in client.get(f"/accounts/invitation/{tail}/").text
