import json
from hashlib import sha256

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from approvals.audit.verifier import Invalid
from approvals.audit.verifier.webauthn import EDDSA, ES256, RS256, batch, challenge, encode, verify_assertion

DIGESTS = [sha256(b"%d" % number).hexdigest() for number in range(500)]
KEYS = {
    ES256: (lambda: ec.generate_private_key(ec.SECP256R1()), [ec.ECDSA(SHA256())]),
    RS256: (lambda: rsa.generate_private_key(65537, 2048), [padding.PKCS1v15(), SHA256()]),
    EDDSA: (ed25519.Ed25519PrivateKey.generate, []),
}


def signed(digests=DIGESTS[:1], algorithm=ES256, flags=0b101, site="gate.example.test", **client):
    make, how = KEYS[algorithm]
    key, origin = make(), "https://gate.example.test"
    asked = {"type": "webauthn.get", "challenge": encode(challenge("approve", digests, "n1")), "origin": origin}
    client_json, data = json.dumps(asked | client).encode(), sha256(site.encode()).digest() + bytes([flags, 0, 0, 0, 1])
    return {
        "public_key": encode(key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)),
        "algorithm": algorithm,
        "rp_id": "gate.example.test",
        "origin": origin,
        "authenticator_data": encode(data),
        "client_data_json": encode(client_json),
        "signature": encode(key.sign(data + sha256(client_json).digest(), *how)),
        "nonce": "n1",
        "batch": batch(digests[0], digests),
    }


@pytest.mark.parametrize("algorithm", KEYS)
def test_an_assertion_holds_for_its_own_decision_and_digest_only(algorithm):
    assertion = signed(algorithm=algorithm)
    verify_assertion(assertion, digest=DIGESTS[0], decision="approve")
    for digest, decision in [(DIGESTS[1], "approve"), (DIGESTS[0], "reject")]:
        with pytest.raises(Invalid, match="something other"):
            verify_assertion(assertion, digest=digest, decision=decision)
    forged = assertion | {"public_key": signed(algorithm=algorithm)["public_key"]}
    with pytest.raises(Invalid, match="signature is wrong"):
        verify_assertion(forged, digest=DIGESTS[0], decision="approve")


def test_one_signature_covers_a_batch_of_500_and_each_vote_stays_small():
    assertion = signed(DIGESTS)
    for digest in DIGESTS[::50]:
        vote = assertion | {"batch": batch(digest, DIGESTS[::-1])}
        verify_assertion(vote, digest=digest, decision="approve")
        assert len(json.dumps(vote)) < 1200


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"flags": 0b001}, "did not verify its user"),
        ({"flags": 0b100}, "did not verify its user"),
        ({"site": "other.example.test"}, "another site"),
        ({"origin": "https://other.example.test"}, "another site"),
        ({"crossOrigin": True}, "another site"),
        ({"type": "webauthn.create"}, "something other"),
    ],
)
def test_an_assertion_made_in_another_way_is_refused(change, reason):
    with pytest.raises(Invalid, match=reason):
        verify_assertion(signed(**change), digest=DIGESTS[0], decision="approve")


def test_any_malformed_member_is_refused_with_a_reason():
    assertion = signed()
    for name in assertion:
        for wrong in (None, 7, "", "é", [], {}):
            with pytest.raises(Invalid):
                verify_assertion(assertion | {name: wrong}, digest=DIGESTS[0], decision="approve")
