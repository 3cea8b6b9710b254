"""The lists: who sees what, in which order, and at what cost."""

import re
from datetime import timedelta
from html import unescape

import pytest

from approvals.actors import OPERATOR
from approvals.console import listing, queue
from approvals.lifecycle import govern, revise
from tests.cast import HOUR, MINUTE
from tests.console.conftest import assert_refused
from tests.console.scenes import CONSOLE, page
from tests.statements import recorded


def test_the_admin_opens_on_the_queue(ada):
    assert "Waiting for me" in ada.get("/admin/", follow=True).text


def test_the_most_urgent_comes_first_across_the_types_that_my_roles_cover(gate, ada):
    gate.define()
    gate.define("other")
    gate.define("legal", approver_roles=["legal"])
    for name, target, hours in [("hook", "c", 3), ("other", "b", 2), ("hook", "a", 1), ("legal", "x", 1)]:
        gate.propose(name, target, group="g", window=gate.window(0, hours * HOUR))
    assert ada.listed(CONSOLE) == ["a", "b", "c"]
    assert "Waiting 3" in ada.read(CONSOLE)
    assert ada.listed(CONSOLE + "?type=other") == ["b"]
    assert ada.listed(CONSOLE + "all/?type=legal") == ada.listed(CONSOLE + "all/?type=legal&group=g") == []
    assert ada.listed(CONSOLE + "?group=g") == ["a", "b", "c"]
    assert sorted(ada.listed(CONSOLE + "all/?group=g&q=g")) == ["a", "b", "c"]


def test_what_i_cannot_approve_is_not_waiting_for_me(gate, ada, sign_in):
    gate.define(quorum=2)
    gate.propose(target="for-me", requested_by="ada")
    gate.propose(target="by-me", actor=gate.actor())
    revise.revise(gate.propose().id, {"target": "edited"}, actor=gate.actor())
    gate.approved(target="voted")
    assert ada.listed(CONSOLE) == []
    assert len(sign_in("bo").listed(CONSOLE)) == 4
    assert sorted(ada.listed(CONSOLE + "mine/")) == ["by-me", "for-me"]


def test_a_request_waits_only_for_those_who_would_fill_a_seat(gate, sign_in):
    roles = {"bo": ["finance"], "cy": ["director"], "di": ["finance", "director"], "ed": ["vice director"]}
    people = {name: sign_in(name, roles=held) for name, held in roles.items()}
    gate.define(approver_roles=["finance", "director", "vice director"], quorum={"finance": 1, "director": 1})

    def waiting():
        return [name for name, person in people.items() if person.listed(CONSOLE)]

    case = gate.propose()
    assert waiting() == ["bo", "cy", "di"]
    gate.vote(case, "ada")
    assert waiting() == ["cy", "di"]
    assert "No open seat fits your roles" in people["bo"].read(page(case))
    assert "No open seat" not in people["cy"].read(page(case))
    gate.work(11 * MINUTE)
    # Whichever seat di takes, di can move to the other.
    gate.vote(case, "di")
    assert waiting() == ["bo", "cy"]


def test_a_request_returns_when_my_vote_lapses_under_a_tighter_policy(gate, ada):
    gate.define(quorum=2)
    gate.approved()
    govern.override("hook", {"ttl": timedelta(minutes=1)}, actor=OPERATOR)
    gate.work(2 * MINUTE)
    assert ada.listed(CONSOLE) == ["42"]


@pytest.mark.parametrize("tab", ["", "all/", "all/?q=order"])
def test_pages_skip_and_repeat_nothing_among_equal_times(gate, ada, monkeypatch, tab):
    monkeypatch.setattr(queue, "PAGE", 2)
    for name in ("hook", "other"):
        gate.define(name)
    targets = [gate.propose(("hook", "other")[n % 2], f"order-{n}").proposal.target for n in range(5)]
    url, seen = CONSOLE + tab, []
    while url:
        seen += ada.listed(url)
        link = re.search(r'rel="next" href="(.*?)"', ada.get(url).text)
        url = link and url.partition("?")[0] + unescape(link[1])
    assert sorted(seen) == targets


def test_search_and_filters(gate, ada):
    gate.define()
    case = gate.propose(target="Müller-7", reason="Parcel was 100% lost", group="march")
    gate.approved(target="other")
    for query in (
        "q=+MÜLLER+",
        "q=lost+parcel",
        "q=%25",
        f"q={case.id}",
        f"q={case.key}",
        "group=march",
        "status=pending",
    ):
        assert ada.listed(f"{CONSOLE}all/?{query}") == ["Müller-7"], query
    assert "Nothing matches" in ada.read(CONSOLE + "all/?q=absent")


def test_a_whole_target_is_found_beyond_the_rows_that_are_searched_for_words(gate, ada, monkeypatch):
    monkeypatch.setattr(listing, "MOST_SEARCHED", 2)
    gate.define()
    for number in range(3):
        gate.propose(target=f"order-{number}")
        gate.clock.advance(1)
    assert ada.listed(CONSOLE + "all/?q=order") == ["order-2", "order-1"]
    assert "Words are looked for in the first 2 of this list." in ada.read(CONSOLE + "all/?q=order")
    assert ada.listed(CONSOLE + "all/?q=ORDER-0") == ["order-0"]


@pytest.mark.parametrize("query", ["after=x", f"after={10**30}.{'0' * 32}", "status=done", "q=%00", "group=%00"])
def test_a_bad_filter_is_refused(ada, query):
    assert_refused(ada.get(f"{CONSOLE}all/?{query}"), 422, "invalid-field")


def test_a_requester_with_no_role_cancels_their_own_request(gate, sign_in):
    gate.define()
    kim = sign_in("kim", roles=[])
    case = gate.propose(requested_by="kim")
    assert page(case, "cancel/") in kim.get(CONSOLE + "mine/").text
    assert "The request is canceled." in kim.read(kim.post(page(case, "cancel/")).url)
    assert gate.status(case) == "canceled"


def test_a_cancel_that_comes_too_late_says_so(gate, ada):
    gate.define()
    case = gate.approved()
    gate.work()
    assert_refused(ada.post(page(case, "cancel/")), 409, "already-consumed")


def statements(person, url):
    with recorded() as seen:
        assert person.get(url).status_code == 200
    return seen


@pytest.mark.parametrize(("url", "most"), [("", 16), ("all/", 16), ("all/?q=42", 17), ("batch/", 21)])
def test_a_list_takes_a_fixed_number_of_statements(gate, ada, url, most):
    gate.define(quorum=2, max_batch=50)
    gate.vote(gate.propose(), "bo")
    ada.get(CONSOLE + url)
    few = statements(ada, CONSOLE + url)
    gate.define("other", max_batch=50)
    for number in range(8):
        gate.propose("other", draft={"number": number})
    assert len(statements(ada, CONSOLE + url)) == len(few) <= most
    assert url == "batch/" or not any('"payload"' in sql or '"draft"' in sql for sql in few)
    assert all("LIMIT" in sql for sql in few if "COUNT(" in sql)


def test_the_review_page_takes_a_fixed_number_of_statements(gate, ada):
    gate.define(quorum=9)
    case = gate.vote(gate.propose(), "ed")
    ada.get(page(case))
    few = statements(ada, page(case))
    for name in ("bo", "cy", "di"):
        gate.vote(case, name)
    assert len(statements(ada, page(case))) == len(few) <= 21
