"""All that an approver is told about a proposal's content, for one proposal or for a batch."""

from collections.abc import Collection
from dataclasses import dataclass
from uuid import UUID

from approvals.inspection import content, history, previews, sentence
from approvals.inspection.findings import SERIOUS, Finding
from approvals.lifecycle import store
from approvals.lifecycle.case import Case


@dataclass(frozen=True)
class Review:
    sentence: str
    preview: previews.Preview
    warnings: list[Finding]
    trusted: bool
    """Whether the content is what the digest covers."""


def of(case: Case) -> Review:
    return of_many([case])[case.id]


def of_many(cases: Collection[Case]) -> dict[UUID, Review]:
    """In a fixed number of statements, apart from those of the types' own `preview` functions."""
    store.fetch_content(cases)
    trusted = {case: case.content_intact for case in cases}
    for case in cases:
        # The draft was needed only for its hash, and is as large as the payload that is about to be decoded.
        vars(case.revision).pop("draft", None)
    shown = {case: previews.of(case) for case in cases}
    found = {case: list(content.findings(case.proposal, preview)) for case, preview in shown.items()}
    for case, finding in history.findings(shown):
        found[case].append(finding)
    return {
        case.id: Review(sentence.of(case, preview), preview, sorted(found[case], key=_rank), trusted[case])
        for case, preview in shown.items()
    }


def _rank(finding: Finding) -> int:
    return list(SERIOUS).index(finding.code)
