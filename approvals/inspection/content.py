"""Warnings that follow from one proposal alone."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

import regex

from approvals.inspection import domains, links, marks, unseen, wording
from approvals.inspection.findings import Finding, brief, listed
from approvals.inspection.mail import EmailPreview
from approvals.inspection.previews import JsonPreview, Preview, RefundPreview, TextPreview
from approvals.models import Proposal

Place = tuple[str, str]
"""Where a text stands, as the end of a sentence, and the text."""

BLANK_LINES, SPACES = 10, 100
_MOST_OF_A_KIND, _MOST_HOSTS = 5, 1000

_BLANK = r"\s\u2800\u200b-\u200f\u2060\u3164\ufeff"
_GAP = re.compile(rf"[{_BLANK}][{_BLANK}]{{{BLANK_LINES},}}+")
_LABEL = re.compile(r"(?:[^\s\d]{1,30}+\s*+){1,6}")
_ADDRESS = regex.compile(r"[\w.+-]{1,64}+@[\w-]++(?:\.[\w-]++)++")


def findings(proposal: Proposal, preview: Preview) -> Iterator[Finding]:
    places = [*_places(preview), *_claims(proposal)]
    yield from _invisible(places)
    yield from _padding(places)
    yield from islice(_look_alikes(places, preview), _MOST_OF_A_KIND)
    if isinstance(preview, RefundPreview) and preview.blocks_card:
        message = "The reason “fraudulent” also puts the customer's card and email address on Stripe's block lists."
        yield Finding("blocks-card", message)
    if isinstance(preview, EmailPreview):
        yield from islice(_misleading_names(preview), _MOST_OF_A_KIND)
        if preview.bcc:
            hidden = listed([each.shown for each in preview.bcc])
            yield Finding("bcc", f"A blind copy (Bcc) goes to {hidden}. The other recipients will not see that.")
        if preview.html:
            yield from _html(preview)


def _claims(proposal: Proposal) -> Iterator[Place]:
    yield "the target", proposal.target
    yield "the reason", proposal.reason
    yield "the context", f"{proposal.context_text} {proposal.context_url}"
    yield "the requester's name", proposal.requested_by
    yield "the group", proposal.group


def _places(preview: Preview) -> Iterator[Place]:
    match preview:
        case EmailPreview():
            yield "the subject", preview.subject
            for each in (preview.sender, *preview.recipients, *preview.reply_to):
                yield f"the name of {each.shown}", each.name
            yield "the text", preview.text
            if preview.html:
                yield "the HTML part", preview.page.text
                yield "a link's address", " ".join(link.address for link in preview.page.links)
            for file in preview.attachments:
                yield "a file name", file.filename
        case JsonPreview(text=""):
            for field in preview.fields:
                yield "a field's name", field.path
                yield f"the field {brief(field.path, 60)}", field.value
        case JsonPreview():
            # Read as one long string, which undoes the escapes of every key and value at once.
            unquoted = preview.text.replace("\\\\", "/").replace("\n", "").replace('\\"', "'").replace('"', "'")
            yield "the fields", json.loads(f'"{unquoted}"', strict=False)
        case TextPreview():
            yield "the text", preview.text


def _invisible(places: list[Place]) -> Iterator[Finding]:
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for place, text in places:
        for run in islice(unseen.runs(text.replace("\r\n", "\n")), 100):
            found[place].update(dict.fromkeys(run[0][:100]))
    if found:
        places_named = listed([f"{place} ({_named(characters)})" for place, characters in found.items()])
        yield Finding("invisible-characters", f"Invisible or direction-changing characters are in {places_named}.")


def _named(characters: Collection[str]) -> str:
    names = [f"{marks.name(each)} {unicodedata.name(each, '').lower()}".strip() for each in islice(characters, 2)]
    return ", ".join(names) + (" and others" if len(characters) > 2 else "")


def _padding(places: list[Place]) -> Iterator[Finding]:
    gaps = ((place, gap) for place, text in places if (gap := _first_gap(text)))
    for place, gap in islice(gaps, _MOST_OF_A_KIND):
        yield Finding("padding", f"There is padding in {place}. After {gap}")


def _first_gap(text: str) -> str:
    for gap in _GAP.finditer(text):
        lines = gap[0].count("\n") - 1
        width = max(map(len, gap[0].expandtabs().split("\n"))) if lines < BLANK_LINES else 0
        if lines >= BLANK_LINES or width >= SPACES:
            size = f"{width:,} spaces" if width else f"{lines:,} blank lines"
            return f"{size} it goes on: “{wording.passage(text, gap.end())}”" if gap.end() < len(text) else ""
    return ""


def _look_alikes(places: list[Place], preview: Preview) -> Iterator[Finding]:
    sources: list[tuple[str, Iterable[str]]] = []
    if isinstance(preview, EmailPreview):
        sources += [("a recipient's address", (each.domain for each in preview.recipients))]
        sources += [("the address for replies", (each.domain for each in preview.reply_to))]
        sources += [("a link's address", (links.host(link.address) for link in preview.page.links))]
    sources += [(place, links.written_hosts(text)) for place, text in places if domains.is_international(text)]
    seen: set[str] = set()
    for place, written in sources:
        for host in map(domains.punycode, islice(filter(domains.is_international, written), _MOST_HOSTS)):
            if host not in seen and domains.is_look_alike(host):
                seen.add(host)
                shown = domains.readable(host)
                letters = _named(dict.fromkeys(each for each in shown if not each.isascii()))
                yield Finding(
                    "look-alike-domain", f"In {place}, {shown} is really {host}: it is written with {letters}."
                )


def _misleading_names(email: EmailPreview) -> Iterator[Finding]:
    for each in (*email.recipients, *email.reply_to):
        named = _ADDRESS.findall(unicodedata.normalize("NFKC", each.name).lower())
        if any(address not in (each.address.lower(), each.readable.lower()) for address in named):
            yield Finding("misleading-name", f"The name “{each.name}” stands for another address: {each.shown}.")


def _html(email: EmailPreview) -> Iterator[Finding]:
    page = email.page
    if email.unread_from:
        yield Finding(
            "html-too-long",
            f"The HTML part is too long to check. These warnings cover only the first {email.unread_from:,} of its "
            f"{len(email.html):,} characters, and the rest is shown as source.",
        )
    wrong = ((named, links.host(link.address)) for link in dict.fromkeys(page.links) if (named := links.misnamed(link)))
    for named, actual in dict.fromkeys(islice(wrong, _MOST_OF_A_KIND)):
        yield Finding("misleading-link", f"A link reads {brief(named)} but leads to {brief(actual)}.")
    if extra := _said_only_in_html(email):
        yield Finding("html-says-more", f"The HTML part says more than the text part, for example: “{extra}”")
    if page.active:
        yield Finding(
            "active-html", f"The HTML part holds {listed(sorted(page.active))}, which the preview leaves out."
        )
    if page.remote:
        hosts = listed(sorted(page.remote))
        yield Finding("remote-content", f"Opening the email loads content from {hosts}, which the preview leaves out.")


def _said_only_in_html(email: EmailPreview) -> str:
    # A text part has the address where the HTML has a button, so a short label on a link is not more.
    labels = {link.text for link in email.page.links if _LABEL.fullmatch(link.text)}
    return wording.surplus(email.page.text, [email.text, email.subject, *labels])
