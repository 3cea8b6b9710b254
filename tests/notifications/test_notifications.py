import re
from datetime import timedelta

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import connection
from django.test import Client

from approvals.actors import OPERATOR
from approvals.lifecycle import govern, people, resolve, revise, sweep
from approvals.models import Status
from approvals.models.notices import Notice
from approvals.notifications import audience, outbox
from approvals.notifications.tasks import notify
from exactsend.actions import Verdict
from exactsend.testing.http import FakeHttp
from tests.cast import DAY, HOUR, MINUTE, SECOND, race
from tests.statements import recorded


@pytest.fixture
def slack(settings):
    with FakeHttp() as server:
        settings.EXACTSEND_SLACK_WEBHOOK_URL = f"finance={server.url}/finance"
        yield server


@pytest.fixture
def hook(gate):
    gate.person()
    gate.define(amount=lambda action: (4000, "EUR"))


def tick(gate, after=0):
    gate.work(after)
    notify()


def subjects(smtp):
    return [message.parsed["Subject"] for message in smtp.messages]


def body(message):
    return message.parsed.get_content().replace("\r\n", "\n")


def test_a_request_is_told_with_a_link_and_no_payload(gate, hook, smtp, slack):
    case = gate.propose(draft={"iban": "DE-SECRET"}, reason="PRIVATE")
    tick(gate)
    assert subjects(smtp) == ["New request: hook"]
    for text in (body(smtp.messages[0]), slack.requests[0].body.decode()):
        assert all(part in text for part in (f"/proposal/{case.id}/change/", "From: agent", "Target: 42", "EUR 40.00"))
        assert not re.search("SECRET|PRIVATE", text)


def test_nobody_is_asked_for_a_vote_that_would_fill_no_seat(gate, smtp):
    gate.person("ada", roles=["finance"])
    gate.person("bo", roles=["director"])
    gate.define(quorum={"director": 1})
    gate.propose()
    tick(gate)
    assert [message.parsed["To"] for message in smtp.messages] == ["bo@example.test"]


def test_no_link_decides_anything(gate, hook, smtp, slack):
    cases = [gate.propose(target=str(number)) for number in range(11)]
    tick(gate)
    links = set(re.findall(r"http://[^\s|]+", body(smtp.messages[0]) + slack.requests[0].body.decode()))
    signed_in = Client()
    signed_in.force_login(gate.person())
    assert len(links) == 11
    for link in links:
        assert [signed_in.get(link).status_code, signed_in.head(link).status_code] == [200, 200]
        assert [Client().get(link).status_code, Client().head(link).status_code] == [302, 302]
    assert {(each.status, len(each.votes)) for each in map(gate.reload, cases)} == {("pending", 0)}


def test_only_people_who_could_still_approve_are_told(gate, hook, smtp):
    gate.define("pair", quorum=2)
    gate.person("outsider", roles=["marketing"], is_superuser=True)
    gate.person("gone", is_active=False)
    gate.person("auditor", roles=["auditor", "finance"])
    gate.person("requester")
    gate.person("bob", roles=["director"])
    gate.vote(gate.propose("pair", requested_by="Requester@example.test"), "ada")
    tick(gate)
    assert [message.recipients for message in smtp.messages] == [["bob@example.test"]]


def test_a_role_lost_while_a_notice_waits_ends_it(gate, hook, smtp):
    smtp.script(451)
    gate.propose()
    tick(gate)
    people.set_access(gate.person(), roles=[], admin=False, actor=OPERATOR)
    tick(gate, MINUTE)
    assert smtp.messages == []


def test_each_slack_channel_hears_only_what_its_readers_may_see(gate, hook, slack, settings):
    settings.EXACTSEND_SLACK_WEBHOOK_URL = f"{slack.url}/all, Ops Lead={slack.url}/ops;DIRECTOR = {slack.url}/director"
    gate.propose(target="customer-7")
    tick(gate)
    assert {each.path: b"customer-7" in each.body for each in slack.requests} == {"/all": False, "/director": True}


def test_users_text_stays_plain_text(gate, hook, smtp, slack):
    text = "<!here> <https://b.test|a.test> *x* & \u202e"
    gate.propose(actor=gate.agent(service=text + "\nBcc: x@b.test"))
    tick(gate)
    sent = slack.requests[0].json()
    holders = [block["text"] for block in sent["blocks"] if "here" in block["text"]["text"]]
    assert [each["type"] for each in holders] == ["plain_text"]
    assert "&lt;!here&gt; &lt;https[:]//b.test|a.test&gt; *x* &amp; [U+202E][U+000A]Bcc" in holders[0]["text"]
    assert "here" not in sent["text"]
    message = smtp.messages[0]
    assert (message.parsed.get_content_type(), message.recipients) == ("text/plain", ["ada@example.test"])
    assert "From: <!here> <https[:]//b.test|a.test> *x* & [U+202E][U+000A]Bcc: x@b.test\n" in body(message)


def test_a_burst_is_gathered_into_one(gate, hook, smtp, slack):
    gate.propose()
    tick(gate)
    for number in range(25):
        gate.propose(target=str(number))
        tick(gate, SECOND)
    tick(gate, outbox.QUIET)
    assert subjects(smtp) == ["New request: hook", "25 requests are waiting for a decision"]
    assert "And 15 more" in body(smtp.messages[1])
    assert len(slack.requests) == 2


def test_what_is_settled_meanwhile_is_skipped(gate, hook, smtp):
    gate.approved()
    gate.vote(gate.propose(target="43"), decision="reject")
    tick(gate)
    tick(gate, HOUR)
    assert (smtp.messages, Notice.objects.count()) == ([], 0)


def test_a_reminder_comes_with_a_quarter_of_the_time_left(gate, hook, smtp):
    gate.propose()
    tick(gate)
    tick(gate, 45 * MINUTE - 1)
    assert len(smtp.messages) == 1
    tick(gate, 1)
    assert subjects(smtp)[1:] == ["Expires soon: hook"]


def test_a_new_window_moves_the_reminder(gate, hook, smtp):
    case = gate.propose()
    revise.revise(case.id, {"window": gate.window(closes_in=4 * HOUR)}, actor=gate.agent())
    for after in (0, 45 * MINUTE, 135 * MINUTE):
        tick(gate, after)
    assert subjects(smtp) == ["Revised request: hook", "Expires soon: hook"]


def test_people_hear_again_when_a_later_window_can_be_approved(gate, hook, smtp):
    gate.propose(window=gate.window(opens_in=HOUR, closes_in=2 * HOUR))
    tick(gate)
    tick(gate, 50 * MINUTE)
    assert "Can be approved from" in body(smtp.messages[0])
    assert subjects(smtp)[1:] == ["Open for votes: hook"]


def test_a_lapsed_vote_is_told_and_a_pause_is_not(gate, hook, smtp):
    govern.pause("hook", paused=True, actor=OPERATOR)
    gate.approved()
    for after in (0, 2 * MINUTE, 9 * MINUTE):
        tick(gate, after)
    assert subjects(smtp) == ["An approval lapsed: hook"]


@pytest.mark.parametrize(("fault", "subject"), [("reset", "Outcome unknown"), (400, "Failed"), (429, "Blocked")])
def test_trouble_is_told_once_to_approvers_and_the_requester(gate, hook, smtp, fault, subject):
    gate.person("kim", roles=[])
    gate.endpoint.always = fault
    gate.approved(requested_by="kim")
    for _ in range(4):
        tick(gate, MINUTE)
    assert subjects(smtp) == [f"{subject}: hook"] * 2
    assert {message.recipients[0] for message in smtp.messages} == {"ada@example.test", "kim@example.test"}


def test_votes_are_said_to_be_open_only_once_a_shorter_ttl_lets_them(gate, smtp):
    gate.person()
    gate.define(ttl=timedelta(hours=2))
    case = gate.propose(window=gate.window(4 * HOUR, 9 * HOUR))
    tick(gate)
    govern.override("hook", {"ttl": timedelta(minutes=10)}, actor=OPERATOR)
    tick(gate, 230 * MINUTE - 1)
    assert subjects(smtp) == ["New request: hook"]
    tick(gate, 1)
    assert (subjects(smtp)[1:], gate.vote(case).status) == (["Open for votes: hook"], "approved")


def test_an_approved_action_that_expires_unsent_is_told(gate, hook, smtp):
    govern.pause("hook", paused=True, actor=OPERATOR)
    gate.approved(window=gate.window(closes_in=2 * MINUTE))
    for _ in range(4):
        tick(gate, MINUTE)
    assert subjects(smtp) == ["Approved, but expired unsent: hook"]


def test_a_provider_that_changes_its_mind_later_is_told(gate, smtp):
    agrees = [True]
    adapter = gate.webhook(verify=lambda send, replayed: Verdict(agrees[0]))
    adapter.watch_for = timedelta(days=9)
    gate.define(adapter=adapter)
    case = gate.approved()
    tick(gate)
    assert (gate.status(case), smtp.messages) == ("executed", [])
    agrees[0] = False
    tick(gate, 3 * DAY)
    assert subjects(smtp) == ["The provider disagrees: hook"]


def test_a_late_result_that_contradicts_the_record_is_told(gate, smtp):
    def meanwhile(request):
        gate.clock.advance(MINUTE)
        sweep.sweep()
        resolve.resolve(case.id, Status.FAILED, actor=gate.actor(), reason="Not in the shop.")
        connection.close()

    with FakeHttp(on_arrival=meanwhile) as gate.endpoint:
        gate.define()
        case = gate.approved()
        tick(gate)
    assert subjects(smtp) == ["A late result contradicts the record: hook"]


def test_a_channel_that_is_down_is_retried_and_holds_up_nothing(gate, hook, smtp, slack):
    smtp.stop()
    slack.script(500)
    gate.propose()
    sent = gate.approved(target="43")
    tick(gate)
    assert gate.status(sent) == "executed"
    smtp.start()
    tick(gate, SECOND)
    assert (len(smtp.messages), len(slack.requests)) == (0, 1)
    tick(gate, 5 * SECOND)
    tick(gate, MINUTE)
    assert (len(smtp.messages), len(slack.requests)) == (1, 2)


def test_a_refusal_for_good_is_logged_without_the_url_and_not_repeated(gate, hook, slack, caplog):
    slack.always = 404
    gate.propose()
    tick(gate)
    tick(gate, 10 * MINUTE)
    assert len(slack.requests) == 1
    assert [(each.levelname, "/finance" in each.reason) for each in caplog.records if hasattr(each, "inbox")] == [
        ("ERROR", False)
    ]


def test_retrying_ends_after_a_day(gate, hook, slack):
    gate.endpoint.always, slack.always = 400, 500
    gate.approved()
    tick(gate)
    tick(gate, DAY + HOUR)
    assert not Notice.objects.exists()


def test_workers_that_race_send_one_message(gate, hook, smtp):
    gate.propose()
    race(*[outbox.run] * 4)
    assert len(smtp.messages) == 1


def test_without_a_channel_nothing_is_written_or_read(gate, hook):
    gate.agent()
    with recorded() as queries:
        gate.approved()
        notify()
    assert not [each for each in queries if "notice" in each]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("EXACTSEND_EMAIL_URL", "mail.example.test:hush"),
        ("EXACTSEND_EMAIL_URL", "smtp://user:hush@mail.example.test"),
        *[("EXACTSEND_SLACK_WEBHOOK_URL", url) for url in ("hush", "http://a.test/hush", "ops https://a.test/hush")],
    ],
)
def test_a_bad_setting_is_named_without_its_secret(settings, name, value):
    setattr(settings, name, value)
    with pytest.raises(ImproperlyConfigured, match=name) as raised:
        audience.has_channels()
    assert "hush" not in str(raised.value)
