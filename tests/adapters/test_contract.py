from datetime import timedelta

import pytest

from adapters.email import Email
from adapters.stripe import StripeRefund
from adapters.webhook import Webhook
from exactsend.testing.contract import AdapterContract, make_action


class TestEmail(AdapterContract):
    lost_reply, not_now, never = "drop-after-storing", 451, 554

    @pytest.fixture
    def provider(self, mail_server):
        return mail_server

    @pytest.fixture
    def adapter(self, provider):
        return Email(provider.url, sender="Billing <billing@shop.test>")

    @pytest.fixture
    def action(self):
        return make_action("kim@client.test", {"subject": "Your invoice", "body": ".\n..\nHello"})


class TestWebhook(AdapterContract):
    @pytest.fixture
    def adapter(self, provider):
        return Webhook(
            provider.url + "/orders/{target}/credits",
            secret_headers={"Authorization": "Bearer hunter2"},
            dedupes_for=timedelta(hours=1),
        )

    @pytest.fixture
    def action(self):
        return make_action("88", {"amount": 1250})


class TestStripeRefund(AdapterContract):
    @pytest.fixture
    def provider(self, fake_stripe):
        return fake_stripe

    @pytest.fixture
    def adapter(self, provider):
        return StripeRefund(provider.api_key, base_url=provider.url)

    @pytest.fixture
    def action(self, provider):
        return make_action(provider.add_charge(5000), {"amount": 1250, "currency": "EUR"})
