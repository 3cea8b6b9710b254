"""What a signed vote must be, tried with a key in software. test_browser.py uses Chromium's authenticator."""

import json
from datetime import timedelta
from hashlib import sha256

import pytest
from cryptography.hazmat.primitives.asymmetric import ed25519
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from django.db import connection
from django.test.utils import CaptureQueriesContext

from approvals import passkeys
from approvals.audit.verifier.webauthn import EDDSA, encode
from approvals.lifecycle import decide
from approvals.models import AuditEvent, Decision
from tests.cast import MINUTE, refused, tampering
from tests.people.steps import sign_in

ORIGIN = "https://approvals.example.test"


class Key:
    def __init__(self, gate, name="ada"):
        self.actor, self.id = gate.actor(name), name.encode()
        self.private = ed25519.Ed25519PrivateKey.from_private_bytes(sha256(self.id).digest())
        public = self.private.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        passkeys.enrol(gate.person(name), credential_id=self.id, public_key=public, algorithm=EDDSA)

    def sign(self, *cases, decision="approve", origin=ORIGIN, rp_id=None, flags=0b101, asked_of=None):
        asked = passkeys.request(decision, [case.revision.digest for case in cases], asked_of or self.actor)
        client = json.dumps({"type": "webauthn.get", "challenge": asked["challenge"], "origin": origin}).encode()
        data = sha256((rp_id or asked["rp_id"]).encode()).digest() + bytes([flags, 0, 0, 0, 0])
        signature = self.private.sign(data + sha256(client).digest())
        parts = {
            "credential_id": self.id,
            "authenticator_data": data,
            "client_data_json": client,
            "signature": signature,
        }
        return json.dumps(
            {name: encode(part) for name, part in parts.items()} | {name: asked[name] for name in ("nonce", "digests")}
        )


@pytest.fixture
def key(gate, settings):
    settings.EXACTSEND_URL = ORIGIN
    gate.define(require_passkey=True, max_batch=20, ttl=timedelta(minutes=1))
    return Key(gate)


@pytest.fixture
def case(gate, key):
    return gate.propose()


@pytest.fixture
def vote(gate, case):
    def vote(assertion, decision=Decision.APPROVE):
        return decide.decide(decide.Ballot(case.id, case.revision.digest, assertion), decision, actor=gate.actor()).case

    return vote


@pytest.mark.parametrize("decision", [Decision.APPROVE, Decision.REJECT])
def test_a_signed_decision_is_recorded_with_its_signature(key, case, vote, decision):
    kept = vote(key.sign(case, decision=decision.value), decision).votes[0].assertion
    assert (kept["origin"], kept["credential_id"]) == (ORIGIN, encode(key.id))


@pytest.mark.parametrize(
    "wrong",
    [
        {"decision": "reject"},
        {"origin": "https://evil.approvals.example.test"},
        {"origin": "http://approvals.example.test"},
        {"rp_id": "example.test"},
        {"flags": 0b001},
    ],
)
def test_a_signature_on_anything_else_is_refused(key, case, vote, wrong):
    with refused("passkey-required"):
        vote(key.sign(case, **wrong))


@pytest.mark.parametrize("text", [None, "", "{", "[]", "{}", "\ud800", "[" * 100_000, '{"x":' + "[" * 100_000])
def test_no_assertion_or_a_garbled_one_is_refused(vote, text):
    with refused("passkey-required"):
        vote(text)


@pytest.mark.parametrize("name", ["credential_id", "authenticator_data", "client_data_json", "signature", "nonce"])
def test_changing_any_part_is_refused(key, case, vote, name):
    signed = json.loads(key.sign(case))
    # Decoders skip a NUL, which PostgreSQL could not store.
    for changed in ("AAAA" + signed[name], signed[name] + "\0\0\0\0"):
        with refused("passkey-required"):
            vote(json.dumps(signed | {name: changed}))


def test_a_signature_on_another_proposal_is_refused(gate, key, vote):
    with refused("passkey-required"):
        vote(key.sign(gate.propose(target="43")))


def test_another_persons_passkey_is_refused(gate, key, case, vote):
    with refused("passkey-required"):
        vote(Key(gate, "bob").sign(case, asked_of=key.actor))


def test_a_removed_passkey_is_refused(gate, key, case, vote):
    signed = key.sign(case)
    passkeys.remove(gate.person(), credential_id=key.id, actor=key.actor)
    with refused("passkey-required"):
        vote(signed)


def test_a_removal_that_this_host_cannot_check_still_counts(gate, key, case, vote):
    signed = key.sign(case)
    passkeys.remove(gate.person(), credential_id=key.id, actor=key.actor)
    with tampering():
        AuditEvent.objects.filter(id=AuditEvent.objects.latest("id").id).update(mac="0badc0de:00")
    with refused("passkey-required"):
        vote(signed)


def test_an_enrolment_moved_to_another_person_with_sql_does_not_count(gate, key, case, vote):
    bobs = Key(gate, "bob")
    signed = bobs.sign(case, asked_of=key.actor)
    with tampering():
        AuditEvent.objects.filter(subject=bobs.actor.scope).update(subject=key.actor.scope, position=2)
    with refused("passkey-required"):
        vote(signed)


def test_an_assertion_cannot_renew_the_vote_that_it_made(gate, key, case, vote, clock):
    vote(signed := key.sign(case))
    clock.advance(2 * MINUTE)
    with refused("passkey-required"):
        vote(signed)
    assert vote(key.sign(case)).status == "approved"


def test_an_assertion_cannot_be_saved_for_later(key, case, vote, clock):
    signed = key.sign(case)
    clock.advance(passkeys.TIME_TO_SIGN + 1)
    with refused("passkey-required"):
        vote(signed)


def test_a_batch_takes_one_signature_and_one_look_up(gate, key):
    cases = [gate.propose(target=str(number)) for number in range(10)]
    assertion = passkeys.Assertion(key.sign(*cases))
    ballots = [decide.Ballot(case.id, case.revision.digest, assertion) for case in cases]
    with CaptureQueriesContext(connection) as queries:
        results = decide.decide_many(ballots, Decision.APPROVE, actor=key.actor)
    assert [each.case.status for each in results] == ["approved"] * 10
    assert sum("passkey_enrolled" in str(each["sql"]) for each in queries) == 1


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("http://127.0.0.1:8000", "Passkeys cannot work at 127.0.0.1,"),
        ("https://[::1]", "Passkeys cannot work at ::1,"),
        ("http://approvals.test", "Passkeys cannot work at approvals.test without https"),
        ("http://localhost:8000", ""),
        (ORIGIN, ""),
    ],
)
def test_every_page_that_needs_a_passkey_says_where_none_can_work(gate, settings, url, said):
    settings.EXACTSEND_URL = url
    gate.define(require_passkey=True, max_batch=5)
    gate.person()
    case, ada, queue = gate.propose(), sign_in(), "/admin/approvals/proposal/"
    review, form = f"{queue}{case.id}/change/", {"digest": case.revision.digest, "decision": "approve"}
    pages = [ada.get(path) for path in ("/accounts/", "/accounts/passkeys/add/", review, f"{queue}batch/")]
    for page in (*pages, ada.post(review, form), ada.post(f"{queue}challenge/", form)):
        assert said in page.text if said else "cannot work" not in page.text
