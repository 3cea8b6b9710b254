"""The audit log at a million events: verify_audit, a receipt, and a round of the sequencer.

    python -m benchmarks.audit [--events N] [--sqlite]

It starts its own PostgreSQL on loopback. Each action is proposed, approved and recorded as sent by the lifecycle's own
functions, which makes five events. Only the call to the provider is left out.
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import timedelta
from uuid import UUID

import django
import psutil

from tests.backends import Postgres

EVENTS_PER_ACTION, BATCH = 5, 500
SMALL_LOG, ROUND, ROUNDS, RECEIPTS = 1000, 100, 15, 200


class Ledger:
    def __init__(self) -> None:
        from django.contrib.auth import get_user_model
        from django.contrib.auth.models import Group
        from django.core.management import call_command

        from approvals.actors import OPERATOR, Actor
        from approvals.lifecycle import services
        from exactsend.actions import Webhook, define_action_type

        spans = {"ttl": timedelta(hours=1), "max_window": timedelta(hours=2)}
        adapter = Webhook("https://shop.example.test/orders/{target}/credits")
        define_action_type("order.credit", adapter=adapter, reversible=False, approver_roles=["finance"], **spans)
        call_command("migrate", verbosity=0)
        ada = get_user_model().objects.create_user("ada")
        ada.groups.add(Group.objects.get(name="finance"))
        self.ada, self.ids = Actor.person(ada), list[UUID]()
        self.agent = services.authenticate(services.issue_token("agent", ["order.credit"], actor=OPERATOR))

    def add(self, events: int) -> None:
        from approvals import clock
        from approvals.actors import SYSTEM
        from approvals.lifecycle import intent, outcomes, propose, store, votes
        from approvals.models import Decision, Outcome

        now = clock.now()
        request = {"type": "order.credit", "window": {"not_before": now, "not_after": now + 3_600_000}}
        numbers = range(len(self.ids), len(self.ids) + events // EVENTS_PER_ACTION)
        submissions = [propose.Submission(request | {"target": str(n), "draft": {"amount": n}}) for n in numbers]
        ids = [each.case.id for each in propose.propose_many(submissions, actor=self.agent)]
        with store.locked(ids, people=[self.ada.user_id], leasing=True) as cases:
            for case in cases.values():
                votes.cast(case, Decision.APPROVE, actor=self.ada, roles=["finance"])
                intent.spend(case, SYSTEM)
                outcomes.finish(case, outcomes.Result(1, Outcome.ACCEPTED, provider_ref=f"credit-{case.id}"))
        self.ids += ids

    def grow_to(self, events: int) -> None:
        from approvals.audit import log

        while (missing := events - len(self.ids) * EVENTS_PER_ACTION) >= EVENTS_PER_ACTION:
            self.add(min(missing, BATCH * EVENTS_PER_ACTION))
            log.advance()
            print(f"Seeding: {len(self.ids) * EVENTS_PER_ACTION:,} events", end="\r", file=sys.stderr)

    def sequencing(self, events: int) -> float:
        """The median milliseconds to bring this many new events under a published checkpoint."""
        from approvals.audit import log

        times = []
        for _ in range(ROUNDS):
            self.add(events)
            times.append(milliseconds(log.advance))
        return statistics.median(times)


def milliseconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return 1000 * (time.perf_counter() - started)


def verify_audit() -> str:
    """Runs the command as an operator would. Its memory is sampled, since a child's own peak includes ours."""
    started, peak, cpu = time.perf_counter(), 0, 0.0
    process = psutil.Popen([sys.executable, "-m", "exactsend", "verify_audit"], stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak, cpu = max(peak, process.memory_info().rss), sum(process.cpu_times()[:2])
        time.sleep(0.02)
    if process.returncode:
        sys.exit("verify_audit failed.")
    return f"{time.perf_counter() - started:.1f} s ({cpu:.1f} s of its own CPU), {peak / 1e6:.0f} MB"


def measure(events: int) -> None:
    from django.db import connection

    from approvals.audit import receipts

    ledger = Ledger()
    ledger.grow_to(SMALL_LOG)
    small = ledger.sequencing(ROUND)
    ledger.grow_to(events)
    large, busy, idle = (ledger.sequencing(count) for count in (ROUND, 2000, 0))
    times = [milliseconds(receipts.build, each) for each in random.Random(1).choices(ledger.ids, k=RECEIPTS)]
    print(f"{connection.display_name}, {events:,} events".ljust(40))
    print(f"Sequencing {ROUND} events: {small:.1f} ms at {SMALL_LOG:,} events, {large:.1f} ms at {events:,}")
    print(f"Sequencing 2,000 events: {busy:.1f} ms; none: {idle:.1f} ms")
    print(f"A receipt: {statistics.median(times):.1f} ms at the median, {max(times):.1f} ms at worst", flush=True)
    print(f"verify_audit: {verify_audit()}")


def main() -> None:
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--sqlite", action="store_true", help="measure on SQLite")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="exactsend-audit-") as home, ExitStack() as servers:
        # The shell's settings may be a real installation's.
        for name in [name for name in os.environ if name.startswith(("EXACTSEND_", "DATABASE_URL", "CELERY_"))]:
            del os.environ[name]
        os.environ.update(EXACTSEND_HOME=home, DJANGO_SETTINGS_MODULE="exactsend.settings")
        if not options.sqlite:
            os.environ["DATABASE_URL"] = servers.enter_context(Postgres()).url
        django.setup()
        measure(options.events)


if __name__ == "__main__":
    main()
