import re

import pytest
import schemathesis
from django.core.wsgi import get_wsgi_application
from django.test import Client
from hypothesis import HealthCheck, Phase, given, seed, settings
from jsonschema import Draft202012Validator
from schemathesis import GenerationMode

from approvals.api import listing, openapi, urls
from approvals.lifecycle import propose, revise
from tests.api.conftest import ROOT
from tests.browser import PHONE

EXAMPLES = 20


@pytest.fixture
def document(db):
    return Client().get(f"{ROOT}schema/").json()


@pytest.fixture
def schema(api):
    config = schemathesis.Config.from_dict(
        # No schema can say that a window must still be open, or which action types a token has.
        {"checks": {"positive_data_acceptance": {"expected-statuses": ["2xx", "304", "400", "404", "409", "422"]}}}
    )
    loaded = schemathesis.openapi.from_dict(api.get("schema/").json(), config=config)
    loaded.app = get_wsgi_application()
    return loaded


def test_the_document_is_valid_and_covers_every_call_and_field(document):
    schemathesis.openapi.from_dict(document).validate()
    assert document["servers"] == [{"url": "http://127.0.0.1:8000/api/v1"}]
    routed = {
        (method, "/" + re.sub("<(.+?)>", r"{\1}", str(route.pattern)))
        for route in urls.urlpatterns
        for method in ("get", "post")
        if route.callback.cls.authentication_classes and hasattr(route.callback.cls, method)
    }
    assert routed == {(method, path) for path, methods in document["paths"].items() for method in methods}
    objects = document["components"]["schemas"]
    assert set(objects["NewProposal"]["properties"]) == set(propose.FIELDS)
    assert set(objects["Changes"]["properties"]) == {*revise.FIELDS, "digest"}
    assert {each["name"] for each in document["paths"]["/proposals/"]["get"]["parameters"]} == set(listing.PARAMETERS)


def test_successful_replies_keep_to_the_schema(api, gate, document):
    def check(name, response):
        reference = {"$ref": f"#/components/schemas/{name}", "components": document["components"]}
        Draft202012Validator(reference).validate(response.json())

    case = gate.approved(context="Ticket 7")
    check("Proposal", api.propose())
    check("Proposal", api.act(case, "execute"))
    check("ProposalPage", api.get("proposals/?limit=1"))
    check("BulkResults", api.post("proposals/bulk/", {"proposals": [{"key": "k", **gate.request()}, {}]}))


@pytest.mark.parametrize("call", openapi.CALLS, ids=lambda call: call.name)
def test_schemathesis_finds_no_fault(api, gate, schema, call):
    method, path = call.route.split()
    operation, known = schema[path][method], [gate.propose(), gate.approved()]

    def steer(case):
        """Random ids, types and windows would meet only refusals."""
        known.reverse()
        for given_part, real in [
            (case.path_parameters, {"id": str(known[0].id), "number": 1}),
            (case.body, {"type": "hook", "window": gate.window()}),
        ]:
            if isinstance(given_part, dict):
                given_part.update({name: value for name, value in real.items() if name in given_part})

    @seed(1)
    @settings(
        max_examples=EXAMPLES,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy() | operation.as_strategy(generation_mode=GenerationMode.NEGATIVE))
    def check(case):
        if case.meta.generation.mode.is_positive:
            steer(case)
        case.call_and_validate(headers={"Authorization": f"Bearer {api.token}"})

    check()


def test_the_reference_page_needs_nothing_from_outside(browse):
    tab = browse(width=PHONE)
    assert "default-src 'none'" in tab.goto(f"{ROOT}docs/").headers["content-security-policy"]
    tab.check()
    assert tab.locator("#propose").get_by_text("Idempotency-Key").is_visible()
    assert tab.eval_on_selector_all("a[href^='#']", "links => links.filter(a => !document.querySelector(a.hash))") == []
