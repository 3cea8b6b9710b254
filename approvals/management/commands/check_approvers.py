from argparse import ArgumentParser
from collections import Counter
from typing import Any

from babel.numbers import is_currency
from django.core.management import CommandError

from adapters.currencies import money
from approvals import clock
from approvals.audit import export, typed, verify
from approvals.audit.command import AuditCommand, add_selection, selection
from approvals.audit.verifier.history import History
from approvals.models import Proposal


class Command(AuditCommand):
    help = (
        "Did every action over an amount, sent in a period, have enough approvers? Verifies the whole log, so that "
        "none can be hidden, and lists the exceptions. Exits with 1 if there are any."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_selection(parser)
        parser.add_argument("--over", default="", metavar="AMOUNT", help="as '10,000 EUR' (default: any amount)")
        parser.add_argument("--approvers", type=int, default=2, metavar="N", help="how many people (default: 2)")

    def handle(self, *, over: str, approvers: int, **options: Any) -> None:
        if approvers < 1:
            raise CommandError("--approvers must be 1 or more.")
        (period, types), floor = selection(options), typed.amount(over) if over else None
        if floor and not is_currency(floor[1]) and not Proposal.objects.filter(currency=floor[1]).exists():
            raise CommandError(f"{floor[1]} is not a currency, and no proposal uses it.")
        span, checked, exceptions, unjudged = period.span, Counter[bool](), [], Counter[str]()

        def visit(history: History) -> None:
            began, terms = history.execution, history.revisions[-1].data
            if began is None or began.at not in span or (types and history.request.data["type"] not in types):
                return
            if floor and terms["currency"] != floor[1]:
                unjudged[terms["currency"] or "no amount"] += 1
            elif not floor or abs(terms["amount"]) > floor[0]:
                # After a restore, the votes on which it may have been sent are unknown.
                people = export.approvers(history) if history.starts else ()
                checked[enough := len(people) >= approvers] += 1
                if not enough:
                    exceptions.append(_describe(history, began.at, people))

        verify.verify(self.show_progress, visit)
        which = f"{', '.join(types) or 'any type'}{f' over {money(*floor)}' if floor else ''}, sent {period}"
        self.say(f"Actions of {which}: {checked.total():,}.")
        for line in exceptions:
            self.say(line)
        if unjudged:
            counts = ", ".join(f"{currency}: {count:,}" for currency, count in sorted(unjudged.items()))
            self.say(f"Not compared, being in another currency or none: {counts}.")
        if exceptions:
            raise CommandError(f"No: {len(exceptions):,} of them had fewer than {approvers} approvers.")
        self.say(f"Yes: each had at least {approvers} approvers." if checked else "There was none to check.")


def _describe(history: History, sent_at: int, people: tuple[str, ...]) -> str:
    terms = history.revisions[-1].data
    amount = "no amount" if terms["amount"] is None else money(terms["amount"], terms["currency"])
    nobody = "a direct run" if history.direct else "votes lost in a restore"
    who = f"approved by {', '.join(people)}" if people else nobody
    facts = (history.request.subject, clock.iso(sent_at), history.request.data["type"], amount, history.status, who)
    return "  " + "  ".join(facts)
