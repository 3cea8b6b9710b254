import random
import re
import tracemalloc

import pytest
from django.contrib.auth.models import Group
from django.db import connection, transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.inspection import mail, previews, review
from approvals.inspection.mail import MOST_HTML_READ
from approvals.models import Revision
from exactsend.actions import Transactional
from tests.cast import tampering
from tests.inspection.conftest import email, file, rendered, said, warned


def reviewed(gate, *args):
    return review.of(gate.reload(gate.propose(*args)))


def test_nothing_of_a_padded_email_to_sixty_people_is_cut():
    body = "Hello" + "\n" * 401 + "x" * 5000 + " IBAN DE02 1203"
    people = [f"p{n}@example.test" for n in range(60)]
    preview = email(", ".join(people[:40]), cc=people[40:50], bcc=people[50:], body=body)
    assert preview.text == body
    assert [each.address for each in preview.recipients] == people
    assert [each.address for each in preview.bcc] == people[50:]


_LINE = st.text(
    st.characters(exclude_categories=["Cc", "Cs"]) | st.sampled_from(list(" \"'=?%;,<@(\u2028")), max_size=60
)


@settings(derandomize=True, database=None, deadline=None)
@given(line=_LINE, body=st.text().map(lambda text: text.replace("\r", "") + "."), data=st.binary())
def test_an_email_reads_back_as_it_was_drafted(line, body, data):
    name = "a" + re.sub(r"[/\\]", "", line) + "z"
    target = '"{}" <kim@example.test>'.format(name.replace('"', '\\"'))
    stored = rendered(target, subject=line, body=body, html=body, attachments=[file("a.txt"), file(name, data)])
    preview = previews.parse(stored.payload, stored.envelope)

    assert (preview.subject, preview.text, preview.html) == (line, body, body)
    assert (preview.to, preview.bcc) == ([mail.Address(name, "kim@example.test")], [])
    assert [(each.filename, each.size) for each in preview.attachments] == [("a.txt", 4), (name, len(data))]
    assert mail.attachment(stored.payload, 1)[1] == data
    assert mail.attachment(stored.payload, 2) is None


@pytest.mark.parametrize(
    "text", ["=?utf-8?q?a=0D=0ABcc:_x@b.test?=", "<a.pdf>", '"a.pdf"', "'a'b'.pdf", " two  spaces"]
)
def test_a_subject_or_file_name_is_decoded_only_once(text):
    preview = email(subject=text, attachments=[file(text)])
    assert (preview.subject, preview.attachments[0].filename) == (text, text.strip())


def test_a_large_attachment_is_reviewed_in_little_memory():
    stored = rendered(attachments=[file("scan.pdf", random.Random(1).randbytes(8_000_000))])
    tracemalloc.start()
    preview = previews.parse(stored.payload, stored.envelope)
    assert (warned(preview), preview.attachments[0].size) == ({}, 8_000_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * len(stored.payload)


def test_the_frame_has_the_words_and_nothing_that_runs_loads_or_hides():
    frame = email(
        html="""<script>alert(1)</script><style>p { display: none }</style><base href="//t.test">
        <form action="//t.test"><input value="Password"></form><img src="//t.test/p" onerror="go()" alt="Logo">
        <details><p hidden style="font-size:0" dir="rtl">Small &lt;print&gt;\u202e</p></details><mark>U+0041</mark>
        <a href="https://b.test/x">Pay</a><svg onload="go()"></svg><iframe src="//t.test"></iframe>"""
    ).frame
    body = frame.partition('<div dir="auto">')[2]
    assert set(re.findall(r"<([^/][^>]*)>", body)) == {"div", "p", "small", "mark"}
    for shown in ("Small &lt;print&gt;<mark>U+202E</mark>", "Password", "Logo", "link to https://b.test/x"):
        assert shown in body
    assert "alert" not in body
    assert body.count("<mark>") == 1


@pytest.mark.parametrize("tags", ["<sub>", "<blockquote>", "<blockquote><table></blockquote></table><ul>"])
def test_nesting_cannot_push_text_out_of_the_frame(tags):
    frame = email(html=tags * 500 + "IBAN").frame
    depths = [0]
    for closes in re.findall(r"<(/?)(?:sub|blockquote|ul)>", frame):
        depths.append(depths[-1] + (-1 if closes else 1))
    assert max(depths) <= 4
    assert "IBAN" in frame


@pytest.mark.parametrize(
    "piece",
    ["<div>", "&amp;", "<!--[if a]><xml>-->", "<b><p>x", "&#" + "9" * 5000, "<a href=//a.b>"],
    ids=lambda piece: piece[:8],
)
def test_a_megabyte_of_tangled_html_is_shown_to_its_end(piece):
    assert "IBAN" in email(html=piece * ((MOST_HTML_READ - 5) // len(piece)) + " IBAN").frame


def test_json_numbers_are_as_written_and_text_is_told_from_them():
    payload = b'{"a":{"b":[1.10,"1.10",1e400,12345678901234567890123]},"a.b":null,"":{},"c":[],"c":true}'
    assert list(map(tuple, previews.parse(payload, {"kind": "json"}).fields)) == [
        ("a.b[0]", "1.10", "number"),
        ("a.b[1]", "1.10", "text"),
        ("a.b[2]", "1e400", "number"),
        ("a.b[3]", "12345678901234567890123", "number"),
        ('"a.b"', "null", "literal"),
        ('""', "{}", "literal"),
        ("c", "[]", "literal"),
        ("c", "true", "literal"),
    ]


def test_a_large_document_is_shown_whole_as_text():
    payload = b"[" + b"1.10," * 300_000 + b'"end"]'
    assert previews.parse(payload, {"kind": "json"}).text.replace(" ", "").encode() == payload


@pytest.mark.parametrize("kind", ["email", "json", "database", "stripe-refund", "sms", None])
@pytest.mark.parametrize(
    ("payload", "shown_as"),
    [(b"Hi Kim", "text"), (b"[" * 9999, "text"), (b"\xff\x00", "opaque")],
    ids=["words", "brackets", "binary"],
)
def test_other_bytes_fall_back_whatever_their_kind(kind, payload, shown_as):
    assert previews.parse(payload, {"kind": kind}).kind == shown_as


@pytest.mark.parametrize(("currency", "money"), [("jpy", "JPY 700"), ("usd", "USD 7.00"), ("huf", "HUF 7.00")])
def test_a_refund_is_money(gate, stripe, currency, money):
    charge = stripe.add_charge(5000, currency)
    shown = reviewed(gate, "refund", charge, {"amount": 700, "currency": currency})
    assert shown.sentence == f"Refund {money} of the payment {charge}; this cannot be undone."
    assert not shown.warnings


def test_a_refund_for_fraud_says_that_it_blocks_the_card(gate, stripe):
    draft = {"amount": 700, "currency": "usd", "reason": "fraudulent"}
    shown = reviewed(gate, "refund", stripe.add_charge(5000, "usd"), draft)
    assert "block the customer's card" in shown.sentence
    assert list(said(shown.warnings)) == ["blocks-card"]


def test_the_sentence_says_what_to_whom_and_how_much(gate, mailbox):
    gate.define(reversible=True, amount=lambda action: (action.draft["amount"], "EUR"))
    assert reviewed(gate).sentence == "Ask 127.0.0.1 to run hook for EUR 40.00 on “42”; this can be undone."
    draft = {"subject": "Hi” to me", "body": "Hello", "bcc": "eve@other.test", "attachments": [file("a.pdf")]}
    assert reviewed(gate, "mail", "Kim <kim@example.test>, lee@example.test", draft).sentence == (
        "Email kim@example.test and lee@example.test and, as a blind copy, eve@other.test, "
        'with 1 attachment and the subject “Hi" to me”; this cannot be undone.'
    )


def wallet(gate, preview):
    gate.define("wallet", adapter=Transactional(lambda action: None, event="wallet.adjusted", preview=preview))
    return gate.reload(gate.propose("wallet", "w1", {"amount": 5}))


def test_a_database_action_shows_before_and_after_and_changes_nothing(gate):
    def preview(action):
        Group.objects.create(name="written by a preview")
        return {action.target: (10, 10 + action.draft["amount"])}

    shown = review.of(wallet(gate, preview)).preview
    assert (shown.target, shown.fields, shown.changes) == ("w1", [("amount", "5", "number")], [("w1", "10", "15")])
    assert not Group.objects.filter(name="written by a preview").exists()


def test_a_preview_that_raises_leaves_the_page_and_its_transaction_working(gate):
    case = wallet(gate, lambda action: connection.cursor().execute("SELECT * FROM missing"))
    with transaction.atomic():
        shown = review.of(case).preview
    assert "could not be worked out" in shown.problem
    assert shown.fields


def test_the_preview_follows_the_payload_and_not_the_draft(gate):
    gate.define()
    case = gate.propose()
    with tampering():
        Revision.objects.update(draft=b'{"amount":1}')
    assert review.of(gate.reload(case)).preview.fields == [("amount", "4000", "number")]


@pytest.mark.parametrize("manifest", [b"", b"garbled", b'{"envelope":7}'])
def test_erased_or_garbled_content_still_has_a_review(gate, manifest):
    gate.define()
    case = gate.propose()
    with tampering():
        Revision.objects.update(manifest=manifest, draft=b"", payload=b"")
    assert review.of(gate.reload(case)).sentence == "Run hook on “42”; this cannot be undone."
