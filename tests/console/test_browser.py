"""Every page in real Chromium."""

import pytest

from tests.browser import DESKTOP, PHONE, on_one_database
from tests.console import scenes
from tests.console.scenes import CONSOLE, page


@on_one_database
@pytest.mark.parametrize(
    ("javascript", "looks"),
    [(True, [(PHONE, "dark"), (DESKTOP, "light")]), (False, [(PHONE, "light"), (DESKTOP, "dark")])],
)
def test_every_page_fits_keeps_to_the_policy_and_is_accessible(gate, browse, javascript, looks):
    tab = browse(gate.person(), javascript=javascript)
    tab.goto(CONSOLE)
    tab.check_each(looks)
    for url in scenes.every_page(scenes.a_day(gate)).values():
        assert "default-src 'none'" in tab.goto(url).headers["content-security-policy"]
        tab.check_each(looks)


@pytest.mark.parametrize("javascript", [True, False])
def test_one_click_from_the_link_approves(gate, browse, javascript):
    gate.define()
    case = gate.propose()
    tab = browse(gate.person(), width=PHONE, javascript=javascript)
    tab.goto(page(case))
    tab.get_by_role("button", name="Approve", exact=True).click()
    tab.get_by_text("You have approved this revision.").wait_for()
    gate.work()
    if javascript:
        tab.get_by_role("heading", name="Executed").wait_for()
    assert [request.body for request in gate.endpoint.requests] == [case.revision.payload]


def test_html_in_an_email_neither_runs_nor_fetches(gate, browse):
    scenes.define_email(gate)
    url = gate.endpoint.url
    html = f'<p>Hi</p><script>fetch("{url}")</script><form action="{url}"><input></form><img src="{url}/p.gif">'
    tab = browse(gate.person())
    tab.goto(page(scenes.propose_email(gate, html=html)))
    inside = tab.frame_locator("iframe[sandbox='']")
    assert "Hi" in inside.locator("body").inner_text()
    assert inside.locator("script, form, img").count() == 0
    assert (tab.faults, gate.endpoint.requests) == ([], [])


def test_times_follow_the_browser_or_a_choice_made_without_javascript(gate, browse):
    gate.define()
    case = gate.propose(window={"not_before": "2027-03-28T00:30:00Z", "not_after": "2027-03-28T01:30:00Z"})
    automatic, by_hand = browse(gate.person(), zone="Europe/Berlin"), browse(gate.person(), javascript=False)
    automatic.goto(page(case))
    by_hand.goto(page(case))
    by_hand.get_by_role("link", name="UTC").click()
    by_hand.get_by_label("Show times in").select_option("Europe/Berlin")
    by_hand.get_by_role("button", name="Save").click()
    for tab in (automatic, by_hand):
        tab.get_by_text("Sun 28 Mar 2027, 01:30:00 CET").wait_for()
        assert "Sun 28 Mar 2027, 03:30:00 CEST" in tab.inner_text("main")


def test_shortcuts_take_two_keys_and_stray_typing_decides_nothing(gate, browse):
    gate.define()
    case = gate.propose()
    tab = browse(gate.person())
    tab.goto(CONSOLE)
    tab.keyboard.press("j")
    with tab.expect_navigation():
        tab.keyboard.press("Enter")
    posts = []
    tab.on("request", lambda request: request.method == "POST" and posts.append(request))
    tab.keyboard.press("Enter")
    tab.keyboard.type("a bad plan and a risk")
    tab.keyboard.press("Enter")
    tab.keyboard.press("a")
    assert (posts, gate.status(case)) == ([], "pending")
    with tab.expect_navigation():
        tab.keyboard.press("Enter")
    assert gate.status(case) == "approved"


def test_editing_and_a_batch_work_without_javascript(gate, browse):
    gate.define(editor_may_approve=True, max_batch=5)
    edited, unticked = gate.propose(target="a", draft={"note": "\nHello"}), gate.propose(target="b")
    tab = browse(gate.person(), width=PHONE, javascript=False)
    tab.goto(page(edited, "edit/"))
    tab.get_by_label("target").fill("c")
    tab.get_by_role("button", name="Save and approve").click()
    tab.get_by_text("Check the new bytes").wait_for()
    assert gate.reload(edited).revision.payload == edited.revision.payload
    tab.goto(CONSOLE)
    tab.get_by_role("link", name="Review together").click()
    tab.locator(f"[value^='{unticked.id}']").uncheck()
    tab.locator(f"[value^='{unticked.id}']").press("Enter")
    assert gate.status(edited) == "pending"
    tab.get_by_role("button", name="Approve the ticked").click()
    tab.get_by_text("recorded for 1 of 1").wait_for()
    assert (gate.status(edited), gate.status(unticked)) == ("approved", "pending")
