"""The tests that any adapter should pass. Subclass `AdapterContract` under a name that starts with `Test`."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any, ClassVar

import jsonschema
import pytest
import rfc8785

from adapters.base import Accepted, Action, Adapter, CannotTell, Deadline, NotSent, Refused, Send
from exactsend.testing.http import FakeHttp
from exactsend.testing.smtp import FakeSmtp

KEY = "5d0c7a52-1f6e-4c0b-9a43-7be2d18f60c9"
_PATIENT = timedelta(seconds=30)


def make_action(target: str, draft: Mapping[str, Any], *, key: str = KEY) -> Action:
    return Action("test.action", target, draft, key, proposer="test", drafted_at=1_800_000_000_000)


def make_send(adapter: Adapter, action: Action, *, timeout: timedelta = _PATIENT) -> Send:
    """Render the action and fetch credentials, as exactsend does before an attempt."""
    rendered = adapter.render(action)
    credentials = adapter.credentials()
    return Send(
        action, rendered.payload, rendered.envelope, action.key, Deadline.after(timeout), credentials=credentials
    )


class AdapterContract:
    """Give the subclass an `adapter` fixture and an `action` fixture.

    `provider` is a `FakeHttp` unless that fixture is overridden too. The faults below are words of its script.
    """

    lost_reply: ClassVar[str] = "reset"
    stalled_replies: ClassVar[Sequence[str]] = ("silence", "drip", "never-end")
    not_now: ClassVar[int] = 429
    never: ClassVar[int] = 400

    @pytest.fixture
    def provider(self) -> Iterator[Any]:
        with FakeHttp(dedupes=True) as endpoint:
            yield endpoint

    @pytest.fixture
    def send(self, adapter: Adapter, action: Action) -> Send:
        return make_send(adapter, action)

    def effects(self, provider: Any) -> list[bytes]:
        """The payload of each thing that the provider has really done."""
        if isinstance(provider, FakeSmtp):
            return [mail.data for mail in provider.messages]
        return [request.body for request in provider.effects]

    def test_the_draft_fits_the_schema(self, adapter: Adapter, action: Action) -> None:
        jsonschema.Draft202012Validator.check_schema(dict(adapter.schema))
        jsonschema.Draft202012Validator(adapter.schema).validate(action.draft)

    def test_rendering_is_repeatable_and_offline(self, adapter: Adapter, action: Action, provider: Any) -> None:
        assert adapter.render(action) == adapter.render(action)
        assert provider.connections == 0

    def test_the_envelope_survives_storage(self, adapter: Adapter, send: Send) -> None:
        assert adapter.points_at(send.action, json.loads(rfc8785.dumps(dict(send.envelope))))

    def test_another_destination_is_noticed(self, adapter: Adapter, send: Send, provider: Any) -> None:
        here = json.dumps(dict(send.envelope))
        elsewhere = here.replace(f":{provider.port}", f":{provider.port - 1}")
        assert elsewhere != here, "The envelope must say where the bytes go."
        assert not adapter.points_at(send.action, json.loads(elsewhere))

    def test_no_secret_is_stored_or_shown(self, adapter: Adapter, send: Send) -> None:
        shown = f"{send.payload!r} {send.envelope} {adapter!r} {adapter.where_to_look(send.key, send.envelope)}"
        assert not [secret for secret in (*adapter.secrets(), *send.credentials.values()) if secret in shown]

    def test_validating_has_no_effect(self, adapter: Adapter, action: Action, provider: Any) -> None:
        adapter.validate(action)
        assert self.effects(provider) == []

    def test_the_stored_bytes_arrive_once(self, adapter: Adapter, send: Send, provider: Any) -> None:
        # With the draft gone, only the approved bytes are left to send.
        assert isinstance(adapter.send(replace(send, action=replace(send.action, draft={}))), Accepted)
        assert self.effects(provider) == [send.payload]

    def test_nothing_is_sent_once_a_bound_has_closed(self, adapter: Adapter, send: Send, provider: Any) -> None:
        with pytest.raises(NotSent):
            adapter.send(replace(send, bounds_open=lambda: False))
        assert self.effects(provider) == []

    def test_nothing_is_sent_once_the_time_is_spent(self, adapter: Adapter, send: Send, provider: Any) -> None:
        with pytest.raises(NotSent):
            adapter.send(replace(send, deadline=Deadline.after(timedelta(0))))
        assert self.effects(provider) == []

    def test_no_connection_proves_not_sent(self, adapter: Adapter, send: Send, provider: Any) -> None:
        provider.stop()
        with pytest.raises(NotSent):
            adapter.send(send)

    def test_a_passing_refusal_is_left_to_the_caller(self, adapter: Adapter, send: Send, provider: Any) -> None:
        provider.script(self.not_now)
        with pytest.raises(NotSent):
            adapter.send(send)
        assert self.effects(provider) == []
        adapter.send(send)
        assert self.effects(provider) == [send.payload]

    def test_a_final_refusal_is_refused(self, adapter: Adapter, send: Send, provider: Any) -> None:
        provider.script(self.never)
        with pytest.raises(Refused):
            adapter.send(send)
        assert self.effects(provider) == []

    def test_a_lost_reply_is_doubt_and_not_retried(self, adapter: Adapter, send: Send, provider: Any) -> None:
        provider.script(self.lost_reply)
        _assert_doubt(adapter, send)
        assert self.effects(provider) == [send.payload]

    def test_a_stalled_reply_ends_at_the_deadline(self, adapter: Adapter, send: Send, provider: Any) -> None:
        for fault in self.stalled_replies:
            provider.script(fault)
            started = time.monotonic()
            _assert_doubt(adapter, replace(send, deadline=Deadline.after(timedelta(seconds=1))))
            assert time.monotonic() - started < 10, f"The fault {fault!r} held the attempt past its deadline."

    def test_a_promised_repeat_has_one_effect(self, adapter: Adapter, send: Send, provider: Any) -> None:
        adapter.send(send)
        if adapter.dedupes_for:
            adapter.send(send)
        assert self.effects(provider) == [send.payload]

    def test_look_ups_neither_invent_nor_cause_an_effect(self, adapter: Adapter, send: Send, provider: Any) -> None:
        with suppress(CannotTell):
            assert not isinstance(adapter.recover(send), Accepted)
        with suppress(CannotTell):
            verdict = adapter.verify(send, replayed=False)
            assert not (verdict and verdict.verified)
        assert self.effects(provider) == []

    def test_look_ups_find_an_effect_whose_reply_was_lost(self, adapter: Adapter, send: Send, provider: Any) -> None:
        provider.script(self.lost_reply)
        _assert_doubt(adapter, send)
        if adapter.has("recover"):
            found = adapter.recover(send)
            assert isinstance(found, Accepted)
            send = replace(send, provider_ref=found.provider_ref)
        if adapter.has("verify"):
            verdict = adapter.verify(send, replayed=False)
            assert verdict is not None
            assert verdict.verified
        assert self.effects(provider) == [send.payload]


def _assert_doubt(adapter: Adapter, send: Send) -> None:
    try:
        outcome: object = adapter.send(send)
    except (NotSent, Refused) as claim:
        outcome = claim
    except Exception:
        return
    pytest.fail(f"The provider gave no proper answer, yet the adapter reported {outcome!r}.")
