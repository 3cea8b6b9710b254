import pytest

from tests.api.conftest import ROOT, Api, problem
from tests.cast import DAY, START
from tests.statements import recorded


def targets(response):
    assert response.status_code == 200, response.content
    return "".join(each["target"] for each in response.json()["results"])


def test_pages_run_newest_first_and_neither_skip_nor_repeat_while_proposals_arrive(api, gate):
    for target in "abcdefg":
        gate.propose(target=target)
        gate.clock.advance(target in "be")
    pages, path = [], "proposals/?limit=3&status=pending,approved"
    while path:
        pages.append(targets(response := api.get(path)))
        gate.approved(target="z")
        path = (response.json()["next"] or "").partition(ROOT)[2]
    assert pages == ["gfe", "dcb", "a"]


def test_filters_take_input_as_people_type_it(gate):
    gate.define()
    gate.define("Order.credit")
    api = Api(gate, types=["hook", "Order.credit"])
    gate.propose(target="a", group="März 1", key="order-88")
    gate.clock.advance(DAY)
    gate.vote(gate.propose(target="b"), decision="request_changes", comment="No")
    api.act(gate.propose("Order.credit", target="c"), "cancel")
    expected = {
        "": "cba",
        "status=&type=&limit=": "cba",
        "status=Changes+requested": "b",
        "status=changes-requested,+CANCELLED,": "cb",
        "status=pending&status=canceled": "ca",
        "type=+order.CREDIT": "c",
        "group=M%C3%A4rz+1+": "a",
        "key=order-88": "a",
        "key=never": "",
        f"created_after={START + DAY}": "cb",
        f"created_before={START + DAY}": "a",
        "created_after=2027-01-16": "cb",
        "created_after=2027-01-16T09:00:00+01:00": "cb",
        "created_after=2027-01-16T09:00:00.001+01:00": "",
        "created_before=2027-01-16 08:00:00z&status=expired,pending": "a",
    }
    assert {query: targets(api.get(f"proposals/?{query}")) for query in expected} == expected


def test_a_bad_filter_is_refused_by_name(api):
    queries = ["status=done", "state=pending", "type=nonsense", "limit=0", "limit=501", "limit=ten", "limit=²"]
    queries += ["cursor=abc", f"cursor={'9' * 30}-{'0' * 32}", "group=a&group=b", "created_after=01/02/2027"]
    queries += ["created_after=2027-02-30", "created_before=2027-01-16T09:00:00", f"created_after={START // 1000}"]
    for query in queries:
        assert problem(api.get(f"proposals/?{query}")) == (400, "invalid-parameter", query.partition("=")[0])


@pytest.mark.parametrize("size", [1, 20])
def test_a_list_takes_a_fixed_number_of_statements_and_loads_no_content(api, gate, size):
    for _ in range(size):
        gate.approved()
    with recorded() as captured:
        results = api.get("proposals/").json()["results"]
    assert len(results) == size
    assert "draft" not in results[0]["revision"]
    assert len(captured) <= 5
    assert not any(word in query for query in captured for word in ('"draft"', '"payload"', "COUNT("))
