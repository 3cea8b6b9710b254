"""`exactsend verify_receipt`: what a receipt proves and what it does not, in plain words."""

import os.path
import sys
from argparse import ArgumentParser
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from pathlib import Path
from typing import Any

from adapters import jsontext
from adapters.currencies import money
from approvals.audit.verifier import Invalid, receipt, webauthn
from approvals.audit.verifier.notes import PublicKey

# A payload of 40 MB, at the worst rate at which JSON escapes it.
_LARGEST_FILE = 256 * 2**20
_OUTCOMES = {
    None: "had not ended",
    "accepted": "was accepted by the provider",
    "refused": "was refused by the provider",
    "not_sent": "did not reach the provider",
}


def main(argv: list[str]) -> int:
    parser = ArgumentParser("exactsend verify_receipt", description="Check a receipt, with no database or network.")
    parser.add_argument("file", metavar="FILE", help="the receipt")
    key_help = "what `exactsend public_key` prints, or a file that holds it; repeat for several keys"
    parser.add_argument("--key", action="append", required=True, help=key_help)
    options = parser.parse_args(argv)
    try:
        keys = [key for given in options.key for key in _keys(given)]
        proved = receipt.verify(_read(options.file), keys)
    except Invalid as error:
        print(f"NOT VERIFIED. {printable(str(error))}", file=sys.stderr)
        return 1
    print("VERIFIED. This receipt proves that:")
    print(*(f"  - {printable(line)}" for line in _proves(proved)), sep="\n")
    print("It does not prove that:")
    print(*(f"  - {line}" for line in _leaves_open(proved.receipt)), sep="\n")
    return 0


def printable(text: str) -> str:
    """Text that cannot move a terminal's cursor, start a line of its own or hide a character."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _read(path: str) -> bytes:
    try:
        with Path(path).open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > _LARGEST_FILE:
        raise Invalid(f"{path} is larger than any receipt.")
    return content


def _keys(given: str) -> list[PublicKey]:
    # Unlike Path.exists, this takes text that is too long to be a file's name.
    text = _read(given).decode("utf-8-sig", "replace") if os.path.exists(given) else given  # noqa: PTH110
    return [PublicKey.parse(word) for word in text.split() or [""]]


def _time(moment: int) -> str:
    when = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=moment)
    return when.isoformat(" ", "milliseconds").replace("+00:00", " UTC")


def _proves(proved: receipt.Proved) -> Iterator[str]:
    facts, log = proved.receipt, proved.checkpoint
    amount = "" if facts["amount"] is None else f" for {money(facts['amount'], facts['currency'])}"
    yield f"{facts['proposer']} proposed {facts['type']}{amount} at {_time(facts['proposed_at'])}: {facts['proposal']}."
    yield f"Its newest revision, number {facts['revision']}, has the digest {facts['digest']}."
    if manifest := facts["manifest"]:
        yield f"That digest covers the payload in this file, whose SHA-256 is {manifest['payload_sha256']}."
        yield f"It covers the target {manifest['target']}."
        yield f"It covers the envelope {jsontext.dumps(manifest['envelope'], sort_keys=True).decode()}."
    else:
        yield f"Its content was erased at {_time(facts['erased_at'])}."
    yield from map(_vote, facts["votes"])
    yield from _sending(facts)
    yield f"Its status was {facts['status']} when the receipt was made."
    yield f"All {len(facts['events'])} of its events are in the signed log {log.origin}, of {log.size:,} events."


def _vote(vote: Mapping[str, Any]) -> str:
    verb = {"approve": "approved", "reject": "rejected"}.get(vote["decision"], "asked for changes to")
    who = f"{vote['approver']} ({', '.join(vote['roles'])})" if vote["roles"] else "The direct-run policy"
    line = f"{who} {verb} revision {vote['revision']} at {_time(vote['decided_at'])}"
    if vote["expires_at"]:
        line += f", valid until {_time(vote['expires_at'])}"
    if assertion := vote["assertion"]:
        fingerprint = sha256(webauthn.decode(assertion["public_key"])).hexdigest()[:16]
        line += f", and signed that on {assertion['origin']} with the passkey {fingerprint}"
    return f"{line}."


def _people(facts: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    return [vote for vote in facts["votes"] if vote["roles"]]


def _sending(facts: Mapping[str, Any]) -> Iterator[str]:
    for attempt in facts["attempts"]:
        outcome = _OUTCOMES.get(attempt["outcome"], "ended in doubt")
        yield f"Attempt {attempt['number']} began at {_time(attempt['started_at'])} and {outcome}."
    if facts["attempts"]:
        quorum = facts["quorum"]
        seats = quorum if isinstance(quorum, int) else ", ".join(f"{count} {role}" for role, count in quorum.items())
        # A direct run can be repeated on people's votes, once the policy's decision has lapsed.
        grounds = {"the policy's decision": facts["direct"], f"a quorum ({seats})": _people(facts)}
        decision = " or ".join(name for name, applies in grounds.items() if applies) + " was fresh"
        window = f"{_time(facts['window']['not_before'])} to {_time(facts['window']['not_after'])}"
        yield f"Every attempt began while {decision}, and inside the window from {window}."
    else:
        yield "The log records no attempt to send it."
    confirmation = facts["confirmation"]
    if confirmation["provider_ref"]:
        yield f"The provider's reference is {confirmation['provider_ref']}."
    if confirmation["verified"] is not None:
        yield f"The provider's own state was read, and {'agreed' if confirmation['verified'] else 'DID NOT AGREE'}."
    if confirmation["resolved_by"]:
        yield f"The outcome was recorded by hand, by {confirmation['resolved_by']}."


def _leaves_open(facts: Mapping[str, Any]) -> Iterator[str]:
    if not facts["manifest"]:
        yield "any particular bytes or recipients were meant: only their digest is left."
    people = _people(facts)
    if facts["direct"] and not people:
        yield "any person looked at it: it was a direct run."
    if any(not vote["assertion"] for vote in people):
        yield "the approvers themselves voted: without a passkey, that is the server's word."
    if any(vote["assertion"] for vote in people):
        yield "each passkey belongs to the person named, or that their screen showed these bytes."
    if facts["confirmation"]["verified"] is not True:
        yield "the action took effect: the provider's own state did not confirm it."
    yield "the server told the truth: times and the provider's answers are as the holder of the key recorded them."
    yield "nothing has happened to this proposal since the receipt was made."
