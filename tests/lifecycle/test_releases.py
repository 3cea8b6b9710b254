"""What a release has stored must open in every later one.

Each file in `releases/` holds the rows and the home folder of a small installation, as that release wrote them. A
missing file for the present version is written here, to be committed. The file of a published release never changes.
"""

import io
import json
from datetime import timedelta
from pathlib import Path

import pytest
from django.core.management import call_command

from approvals.actors import OPERATOR
from approvals.audit import log
from approvals.lifecycle import cancel, erase, govern, revise, services, store
from approvals.models import Proposal
from exactsend import __version__
from exactsend.actions import Accepted, CannotTell, Direct, Email, StripeRefund, Webhook
from tests.audit.helpers import proved, run
from tests.cast import MINUTE

RELEASES = Path(__file__).with_name("releases")
NOWHERE = "127.0.0.1:9"
DRAFTS = {
    "hook": ("42", {"amount": 4000, "rate": 0.1, "note": "Zoë\u2028"}),
    "mail": ("Zoë <zoe@example.test>", {"subject": "Grüße", "body": "Hello", "bcc": "file@example.test"}),
    "refund": ("ch_1", {"amount": 1250, "currency": "EUR"}),
}
STORED = {
    "direct": "executed",
    "erased": "executed",
    "canceled": "canceled",
    "in doubt": "outcome_unknown",
    "one seat filled": "pending",
    **dict.fromkeys(DRAFTS, "approved"),
}


class Offline:
    """The built-in adapters' own bytes and envelopes, with no provider behind them."""

    sent: list[bytes]
    answering = True

    def has(self, hook):
        return False

    def send(self, send):
        if not self.answering:
            raise CannotTell("No reply.")
        self.sent.append(send.payload)
        return Accepted("ref-1")


@pytest.fixture
def sent(monkeypatch):
    monkeypatch.setattr(Offline, "sent", [], raising=False)
    return Offline.sent


@pytest.fixture
def home(gate, settings, tmp_path):
    settings.EXACTSEND_HOME = tmp_path
    return tmp_path


def define_types(gate):
    def offline(kind, *args, **options):
        return type(kind.__name__, (Offline, kind), {})(*args, **options)

    gate.define(
        adapter=offline(Webhook, f"http://{NOWHERE}/{{target}}", dedupes_for=timedelta(days=1)),
        quorum=lambda action: {"finance": 1, "director": 1} if action.target == "seats" else 1,
        amount=lambda action: (action.draft["amount"], "EUR"),
        direct=Direct(when=lambda action: action.target == "small"),
    )
    gate.define("mail", adapter=offline(Email, f"smtp://{NOWHERE}", sender="shop@example.test"))
    gate.define("refund", adapter=offline(StripeRefund, "sk_test_1", f"http://{NOWHERE}"))


def store_a_sample(gate, home, monkeypatch):
    define_types(gate)
    govern.override("hook", {"ttl": timedelta(minutes=9)}, actor=OPERATOR)
    token = gate.token(types=list(DRAFTS))
    agent = services.authenticate(token)

    def propose(name, *args, **fields):
        return gate.propose(*args, key=name, group=name, reason="A late parcel", actor=agent, **fields)

    propose("direct", target="small")
    erased = gate.vote(propose("erased", requested_by=gate.person("kim").email), comment="Checked")
    cancel.cancel(propose("canceled").id, actor=agent)
    gate.work()
    erase.erase([erased.id], actor=OPERATOR)
    monkeypatch.setattr(Offline, "answering", False)
    gate.vote(propose("in doubt"))
    gate.work()
    gate.vote(revise.revise(propose("one seat filled").id, {"target": "seats"}, actor=gate.actor("kim")).case)
    for name, (target, draft) in DRAFTS.items():
        gate.vote(propose(name, name, target, draft))
    log.advance()
    rows = io.StringIO()
    call_command("dumpdata", "auth.group", "auth.user", "approvals", stdout=rows)
    files = {path.relative_to(home).as_posix(): path.read_text() for path in sorted(home.rglob("*")) if path.is_file()}
    return {"token": token, "home": files, "rows": json.loads(rows.getvalue())}


def test_this_release_has_left_a_sample(gate, home, sent, monkeypatch):
    if not (path := RELEASES / f"{__version__}.json").exists():
        path.write_text(json.dumps(store_a_sample(gate, home, monkeypatch)) + "\n")
        pytest.fail(f"Wrote {path}. Commit it.")


@pytest.mark.parametrize("path", sorted(RELEASES.glob("*.json")), ids=lambda path: path.stem)
def test_what_a_release_stored_still_verifies_replays_and_sends(gate, home, sent, path):
    sample = json.loads(path.read_text())
    for name, text in sample["home"].items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    dump = home / "rows.json"
    dump.write_text(json.dumps(sample["rows"]))
    call_command("loaddata", dump, verbosity=0)
    define_types(gate)

    run("verify_audit")
    loaded = store.load(Proposal.objects.values_list("id", flat=True)).values()
    cases = {"erased" if case.proposal.erased_at else case.proposal.group: case for case in loaded}
    assert {name: case.status for name, case in cases.items()} == STORED
    assert all(case.sealed and all(vote.authentic for vote in case.votes) for case in cases.values())
    for name, (target, draft) in DRAFTS.items():
        replay = gate.propose(name, target, draft, key=name, actor=services.authenticate(sample["token"]))
        assert replay.id == cases[name].id

    gate.person("lee", roles=["director"])
    gate.vote(cases["one seat filled"], "lee")
    gate.work(after=MINUTE)

    waiting = [cases[name] for name in ("in doubt", "one seat filled", *DRAFTS)]
    assert sorted(sent) == sorted(case.revision.payload for case in waiting)
    assert {gate.status(case) for case in waiting} == {"executed"}
    for case in waiting:
        proved(case)
    run("verify_audit")
