"""What a notification says. It never holds the draft, the payload or the proposer's reasons."""

from collections.abc import Mapping
from dataclasses import dataclass

from django.urls import reverse

from adapters.currencies import money
from approvals import clock, conf, links
from approvals.lifecycle.case import Case
from approvals.models import Attention
from approvals.models.notices import WANTS_A_VOTE, Topic

LISTED = 10
_LONGEST_TEXT = 150
_LABELS = dict(Topic.choices) | dict(Attention.choices)


@dataclass(frozen=True)
class Item:
    lines: list[str]
    url: str


@dataclass(frozen=True)
class Message:
    """Only the items' lines hold users' text."""

    headline: str
    items: list[Item]
    more: int
    queue_url: str


def message(news: Mapping[Case, str], *, details: bool) -> Message:
    """`news` gives each proposal's topic. Trouble is listed first, then what closes soonest."""
    cases = sorted(news, key=lambda case: (news[case] in WANTS_A_VOTE, case.proposal.closes_at))
    items = [Item(_lines(case, news[case], details), links.review(case.id)) for case in cases[:LISTED]]
    headline = items[0].lines[0] if len(cases) == 1 else _totals(list(news.values()))
    queue_url = conf.public_url() + reverse("admin:approvals_proposal_changelist")
    return Message(headline, items, len(cases) - len(items), queue_url)


def _totals(topics: list[str]) -> str:
    votes = sum(topic in WANTS_A_VOTE for topic in topics)
    counts = [
        (len(topics) - votes, "outcome needs attention", "outcomes need attention"),
        (votes, "request is waiting for a decision", "requests are waiting for a decision"),
    ]
    return ", and ".join(f"{count:,} {one if count == 1 else many}" for count, one, many in counts if count)


def _lines(case: Case, topic: str, details: bool) -> list[str]:
    row = case.proposal
    lines = [f"{_LABELS[topic]}: {row.type_id}"]
    if details:
        lines += [f"From: {_plain(row.proposer)}", f"Target: {_plain(row.target)}"]
        if row.amount is not None:
            lines.append(f"Amount: {money(row.amount, row.currency)}")
    if topic in WANTS_A_VOTE:
        if (opens := case.approvable_from) > case.now:
            lines.append(f"Can be approved from: {_time(opens)}")
        lines.append(f"Decide by: {_time(row.closes_at)}")
    return lines


def _time(moment: int) -> str:
    return f"{clock.to_datetime(moment):%a %d %b %Y, %H:%M} UTC"


def _plain(text: str) -> str:
    """One short line that hides nothing, and holds no URL that could pass for the console's."""
    shown = "".join(char if char.isprintable() else f"[U+{ord(char):04X}]" for char in text[:_LONGEST_TEXT])
    return shown.replace("://", "[:]//") + "…" * (len(text) > _LONGEST_TEXT)
