import pytest

from tests.embedding.conftest import ROOT
from tests.servers import Form, Person, eventually

pytestmark = pytest.mark.real_servers


@pytest.fixture
def billing(empty):
    empty.env |= {"BILLING_DATA": str(empty.folder / "data"), "BILLING_PORT": str(empty.installation.port)}
    # Its queue has Celery's default name, so it keeps to its own broker.
    empty.env.pop("CELERY_BROKER_URL", None)
    empty.folder = ROOT / "examples/billing"
    return empty


def test_its_own_tests_pass(billing):
    assert "Ran 15 tests" in billing.manage("test")


def test_one_command_starts_it_and_the_readmes_tour_works(billing):
    with billing.running("manage.py", "demo") as demo:
        billing.installation.wait_until("/admin/login/")
        sam, ada, grace, otto = (
            Person(billing.url).sign_in(name, "billing-demo") for name in ("sam", "ada", "grace", "otto")
        )

        def refund(amount):
            form = Form(sam.get("/admin/billing/invoice/INV-1001/change/"), "amount")
            return {"review_url": sam.submit(form, {"amount": amount, "reason": "Outage"}).headers["Location"]}

        refund("20.00")
        assert "EUR 20.00" in sam.get("/admin/billing/invoice/").text
        large = refund("1200.00")
        ada.decide(large)
        grace.decide(large)
        eventually(lambda: "EUR 1,220.00" in sam.get("/admin/billing/invoice/").text)
        assert "invoice.refunded" in otto.get("/admin/approvals/auditevent/").text

        demo.terminate()
        assert demo.wait(90) == 0
    assert "Traceback" not in billing.installation.log
