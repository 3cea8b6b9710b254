"""The pages of sign-in and administration, and passkeys, in Chromium."""

import subprocess
import sys

import pytest

from approvals.actors import OPERATOR
from approvals.audit import receipts, signing
from approvals.lifecycle import invitations, people
from tests.browser import DESKTOP, PHONE, on_one_database
from tests.cast import PASSWORD
from tests.people.steps import code_for, history


@pytest.fixture(autouse=True)
def at_localhost(settings, live_server):
    settings.EXACTSEND_URL = live_server.url


def sign_in(tab, name="ada", password=PASSWORD, path="/admin/"):
    tab.goto(path)
    tab.get_by_label("Name or email").fill(name)
    tab.get_by_label("Password").fill(password)
    press(tab, "Sign in")


def press(tab, name, role="button"):
    with tab.expect_navigation():
        tab.get_by_role(role, name=name, exact=True).first.click()


def add_passkey(tab):
    """Gives the tab a virtual authenticator and enrols it. Returns a function that counts its signatures."""
    devtools = tab.context.new_cdp_session(tab.page)
    devtools.send("WebAuthn.enable")
    able = dict.fromkeys(["hasResidentKey", "hasUserVerification", "isUserVerified"], True)
    device = devtools.send(
        "WebAuthn.addVirtualAuthenticator", {"options": {"protocol": "ctap2", "transport": "internal", **able}}
    )
    tab.goto("/accounts/passkeys/add/")
    press(tab, "Add the passkey")
    return lambda: devtools.send("WebAuthn.getCredentials", device)["credentials"][0]["signCount"]


def sign_out(tab):
    tab.goto("/accounts/sign-out/")
    tab.locator("main").get_by_role("button", name="Sign out").click()
    tab.wait_for_url("**/login/")


@on_one_database
def test_every_page_is_fit_to_use(gate, browse):
    gate.define(max_batch=5)
    gate.person("ada", is_superuser=True)
    bob, service = people.add("bob", email="bob@example.test", roles=["finance"], actor=OPERATOR), gate.agent().service
    tab = browse()

    def look(path=None):
        if path:
            assert tab.goto(path).ok, path
        tab.check_each([(DESKTOP, "light"), (PHONE, "dark")])

    sign_in(tab, password="wrong")
    look()
    look("/accounts/password/forgotten/")
    look(invitations.link(bob))
    sign_in(tab)
    look("/accounts/password/")
    look("/accounts/app/add/")
    tab.get_by_label("Code", exact=True).fill(code_for(tab.locator("#key").inner_text()))
    press(tab, "Add the app")
    look()
    look("/accounts/passkeys/add/")
    add_passkey(tab)
    look()
    press(tab, "Remove Passkey 1", "link")
    look()
    for page in ("confirm/code/", "confirm/passkey/"):
        look(f"/accounts/{page}")
    for page in ("", f"{bob.pk}/change/", "invite/"):
        look(f"/admin/auth/user/{page}")
    tab.get_by_label("Name to sign in with").fill("kim")
    press(tab, "Invite")
    look()
    for page in ("actiontype/", "service/", f"service/{service.pk}/change/", "actiontype/hook/change/"):
        look(f"/admin/approvals/{page}")
    tab.get_by_label("An approval lasts").fill("11")
    press(tab, "Save")
    assert "ttl-not-tightened" in tab.get_by_role("alert").inner_text()
    look()
    sign_out(tab)
    sign_in(tab)
    look()


def test_signing_in_needs_no_javascript(gate, browse):
    gate.person()
    sign_in(tab := browse(width=PHONE, javascript=False))
    assert "/admin/approvals/proposal/" in tab.url


def test_a_passkey_signs_in_alone_or_after_the_password(gate, browse, factor_required):
    ada, wanted = gate.person(), "/admin/approvals/proposal/zone/"
    sign_in(tab := browse())
    add_passkey(tab)
    sign_out(tab)
    sign_in(tab, path=wanted)
    press(tab, "Use your passkey")
    assert tab.url.endswith(wanted)
    sign_out(tab)
    tab.goto(wanted)
    press(tab, "Sign in with a passkey")
    assert tab.url.endswith(wanted)
    tab.goto("/accounts/")
    press(tab, "Remove Passkey 1", "link")
    press(tab, "Remove the passkey")
    assert "Add another before" in tab.content()
    assert [name for name, _ in history(ada)] == ["passkey_enrolled", "factor_added"]


def test_a_signed_vote_goes_into_a_receipt_that_verifies(gate, browse, tmp_path):
    gate.define(require_passkey=True, max_batch=5)
    gate.person()
    cases = [gate.propose(target=str(number)) for number in range(4)]
    review = f"/admin/approvals/proposal/{cases[0].id}/change/"
    sign_in(tab := browse(), path=review)
    tab.locator("button[value=approve]").first.click()
    tab.get_by_text("You have no passkey yet").wait_for()

    touches = add_passkey(tab)
    before = touches()
    for page in (review, "/admin/approvals/proposal/batch/"):
        tab.goto(page)
        with tab.expect_navigation():
            tab.locator("button[value=approve]").first.click()
        tab.check()
    gate.work()
    assert ([gate.status(case) for case in cases], touches() - before) == (["executed"] * 4, 2)

    (receipt := tmp_path / "receipt.json").write_bytes(receipts.build(cases[2].id))
    command = [sys.executable, "-m", "exactsend", "verify_receipt", receipt, "--key", str(signing.public_keys()[0])]
    assert "passkey" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
