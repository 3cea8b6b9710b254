"""The review page tells the truth about the stored bytes."""

import gc
import json
import re
import tracemalloc
import weakref
from html import unescape

import pytest

from approvals.actors import OPERATOR
from approvals.console import frame, stream
from approvals.lifecycle import erase, revise
from approvals.models import Proposal, Revision
from tests.cast import DAY, HOUR, MINUTE, tampering
from tests.console import scenes
from tests.console.conftest import assert_refused
from tests.console.scenes import CONSOLE, page


@pytest.fixture
def email(gate):
    scenes.define_email(gate, max_batch=5)
    return lambda *args, **options: scenes.propose_email(gate, *args, **options)


def warnings(reply):
    return set(re.findall(r'class="notice warn" data-code="(.*?)"', reply.text))


def shown_bytes(reply):
    blocks = re.findall(r'<pre class="bytes[ a-z]*">\n(.*?)</pre>', reply.getvalue().decode(), re.DOTALL)
    return unescape("".join(blocks)).encode()


def test_the_page_has_the_sentence_the_bytes_the_envelope_and_the_claims(ada, email):
    case = email(bcc="audit@example.test", fields={"reason": "<b>Trust me</b>"})
    text = ada.read(page(case))
    assert re.search("Email kim@example.test.*blind copy.* audit@example.test.*; this cannot be undone", text)
    assert "Their claim, not checked and not sent Reason<b>Trust me</b>" in text
    assert "recipients[1]audit@example.test" in text
    assert case.revision.digest in text
    assert "Lines end in CRLF." in text
    assert shown_bytes(ada.get(page(case))) == case.revision.payload.replace(b"\r\n", b"\n")


def test_padding_hides_nothing(ada, email):
    line = "word " * 1000 + "Pay to IBAN DE02 1203"
    everyone = [f"reader-{number}@example.test" for number in range(60)]
    reply = ada.get(page(email(", ".join(everyone), body="Hello" + "\n" * 400 + line)))
    assert "Hello" + "\n" * 400 + line in reply.text
    assert all(f">{address}</bdi>" in reply.text for address in everyone)
    assert "padding" in warnings(reply)


@pytest.mark.parametrize("character", ["\u200b", "\u202e", "\u2028", "\U000e0041", "\U000e0100"])
def test_unseen_characters_are_marked_in_every_view(gate, ada, email, character):
    text, mark = f"a{character}b", f"U+{ord(character):04X}"
    gate.define(max_batch=2)
    hook = gate.propose(target=text, draft={text: 1}, reason=text, group=text)
    revise.revise(hook.id, {"draft": {text: text}}, actor=gate.agent())
    mail = email(subject=text, attachments=[scenes.attachment(b"x", f"{text}.pdf")])
    for url in (page(hook), page(hook, "revisions/1/"), page(hook, "cancel/"), page(mail), CONSOLE, CONSOLE + "batch/"):
        html = ada.get(url).text
        assert mark in html, url
        assert character not in html, url
    assert ada.get(page(hook, "revisions/1/payload/")).content == hook.revision.payload


def test_ordinary_text_in_any_script_raises_no_alarm(ada, email):
    reply = ada.get(page(email("kim@müller.test", subject="👩‍👩‍👧 ❤️", body="می‌خواهم क्‍ष")))
    assert not warnings(reply)
    assert "<mark" not in reply.text


def test_a_look_alike_domain_is_shown_as_punycode(ada, email):
    reply = ada.get(page(email("kim@p\N{CYRILLIC SMALL LETTER A}ypal.test")))
    assert ">kim@xn--pypal-4ve.test</bdi>" in reply.text
    assert "look-alike-domain" in warnings(reply)


def test_html_that_misleads_is_pointed_out(ada, email):
    html = '<a href="https://b.test/">a.test</a> Our bank has changed. Send all further payments to account 4411 today.'
    assert warnings(ada.get(page(email(body="See a.test", html=html)))) == {"misleading-link", "html-says-more"}


@pytest.mark.parametrize(("currency", "shown"), [("jpy", "JPY 700"), ("usd", "USD 7.00")])
def test_a_refund_reads_as_money(gate, ada, currency, shown):
    assert f'<p class="amount">{shown}</p>' in ada.get(page(scenes.propose_refund(gate, 700, currency))).text


def test_a_database_action_shows_before_and_after(gate, ada):
    assert "Balance12001500" in ada.read(page(scenes.propose_adjustment(gate)))


def test_what_a_page_showed_is_freed_without_waiting_for_the_collector(rf):
    revision = Revision()
    alive = weakref.ref(revision)
    gc.disable()
    try:
        frame.html(rf.get("/"), "approvals/review/addresses.html", {"revision": revision})
        del revision
        assert alive() is None
    finally:
        gc.enable()


def test_downloads_are_exact_and_never_rendered(ada, email):
    case = email(attachments=[scenes.attachment(b"<script>1</script>", "résumé.html")])
    reply = ada.get(page(case, "revisions/1/attachments/0/"))
    assert (reply.content, reply["Content-Type"]) == (b"<script>1</script>", "application/octet-stream")
    assert reply["Content-Disposition"] == "attachment; filename*=utf-8''r%C3%A9sum%C3%A9.html"
    assert ada.get(page(case, "revisions/1/payload/")).content == case.revision.payload
    assert str(case.id) in json.dumps(json.loads(ada.get(page(case, "receipt/")).content))
    for rest in ("revisions/1/attachments/1/", "revisions/0/payload/", f"revisions/{10**30}/"):
        assert ada.get(page(case, rest)).status_code == 404


def test_bounds_are_in_the_readers_zone_across_a_change_of_the_clocks(gate, ada):
    gate.define()
    case = gate.propose(window={"not_before": "2027-10-31T00:30:00Z", "not_after": "2027-10-31T01:30:00Z"})
    assert "OpensSun 31 Oct 2027, 00:30:00 UTC" in ada.read(page(case))
    ada.cookies["exactsend_browser_zone"] = "Europe%2FBerlin"
    assert "OpensSun 31 Oct 2027, 02:30:00 CEST ClosesSun 31 Oct 2027, 02:30:00 CET" in ada.read(page(case))
    assert ada.post(f"{CONSOLE}zone/?next={page(case)}", {"zone": "Asia/Dubai"}).url == page(case)
    assert "OpensSun 31 Oct 2027, 04:30:00 UTC+04" in ada.read(page(case))


@pytest.mark.parametrize("zone", ["Mars/Olympus", "../../etc/passwd", "Europe", "%00", "x" * 400])
def test_an_unknown_zone_is_ignored_or_refused(ada, zone):
    ada.cookies["exactsend_browser_zone"] = zone
    assert "Times are in UTC." in ada.read(CONSOLE)
    assert_refused(ada.post(CONSOLE + "zone/", {"zone": zone}), 422, "invalid-field")


def test_choosing_a_zone_never_leads_to_another_site(ada):
    assert ada.post(CONSOLE + "zone/?next=//b.test/", {"zone": "UTC"}).url == CONSOLE


def test_the_life_of_a_vote_is_shown_without_waiting_for_the_sweep(gate, ada):
    gate.define(quorum=2)
    case = gate.propose()
    assert "on Fri 15 Jan 2027, 08:10:00 UTC, which is before the window closes." in ada.read(page(case))
    ada.decide(case)
    assert "Lapses Fri 15 Jan 2027, 08:10:00 UTC" in ada.read(page(case))
    gate.clock.advance(11 * MINUTE)
    assert "adaLapsed" in ada.read(page(case))
    assert 'value="approve"' in ada.get(page(case)).text
    gate.clock.advance(HOUR)
    assert 'name="decision"' not in ada.get(page(case)).text
    assert gate.status(case) == "pending"


@pytest.mark.parametrize(
    ("model", "change"),
    [
        (Revision, {"payload": b'{"amount":9}'}),
        (Revision, {"draft": b"["}),
        (Revision, {"manifest": b"\xff"}),
        (Revision, {"manifest": b'{"window": 1, "envelope": 2}'}),
        (Proposal, {"amount": 1, "currency": "EUR"}),
    ],
)
def test_tampering_is_announced_and_no_approval_is_offered(gate, ada, model, change):
    gate.define(max_batch=2)
    case = gate.propose()
    with tampering():
        model.objects.update(**change)
    assert "Do not trust this page." in ada.read(page(case))
    for url in (page(case), CONSOLE + "batch/", CONSOLE, CONSOLE + "all/"):
        assert 'value="approve"' not in ada.get(url).text
    assert ada.get(page(case, "edit/")).status_code == 409


def test_an_erased_proposal_keeps_its_votes_and_its_digest(gate, ada):
    gate.define()
    case = gate.approved(draft={"secret": "marzipan"})
    gate.work()
    gate.work(DAY)
    erase.erase([case.id], actor=OPERATOR)
    text = ada.read(page(case))
    assert "has been erased" in text
    assert "adaApproved" in text
    assert case.revision.digest in text
    assert "marzipan" not in text
    assert "Do not trust" not in text
    assert ada.listed(CONSOLE + "all/") == ["Content erased"]
    assert_refused(ada.get(page(case, "revisions/1/payload/")), 410, "content-erased")


@pytest.mark.parametrize("filler", ["é😀<", "a line\n"])
def test_a_long_text_arrives_whole_in_pieces(gate, ada, monkeypatch, filler):
    monkeypatch.setattr(stream, "PIECE", 1000)
    gate.define()
    case = gate.propose(draft={"text": filler * 2000})
    assert shown_bytes(ada.get(page(case))) == case.revision.payload
    pieces = re.findall(r'<span class="part">(.*?)</span>', ada.get(page(case)).getvalue().decode(), re.DOTALL)
    assert unescape("".join(pieces)) == filler * 2000


@pytest.mark.parametrize("piece", ["<p>" + "word " * 200, "word "], ids=["tags", "no tags"])
def test_html_past_the_limit_is_shown_as_source_under_a_warning(ada, email, piece):
    source = piece * (1_400_000 // len(piece)) + "<b>the\u202e end</b>"
    html = ada.get(page(email(html=source))).getvalue().decode()
    preview = html.partition('id="bytes"')[0]
    assert "The HTML part is too long to check" in preview
    assert '&lt;b&gt;the<mark class="unseen">U+202E</mark> end&lt;/b&gt;' in preview
    assert preview.partition("srcdoc=")[2].count("word ") == source.count("word ")


@pytest.mark.parametrize("bulk", ["attachments", "html"])
def test_a_large_email_needs_less_than_eight_times_its_size(ada, email, bulk):
    ada.get(page(email(subject="😀")))
    if bulk == "html":
        case = email(subject="😀", html=f"<p>{'word ' * 100}</p>\n" * 25_000 + "😀")
    else:
        case = email(subject="😀", attachments=[scenes.attachment(bytes(range(256)) * 16_000)])
    tracemalloc.start()
    try:
        sent = sum(map(len, ada.get(page(case)).streaming_content))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert sent > 0.95 * case.revision.payload_size
    assert peak < 8 * case.revision.payload_size
