"""The standing cast, and short ways to take a proposal through its life."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

import pytest
from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group
from django.db import connections

from approvals import triggers
from approvals.actors import OPERATOR, Actor
from approvals.errors import Refusal
from approvals.lifecycle import decide, govern, propose, services, store, sweep
from approvals.lifecycle.dispatch import dispatcher
from approvals.models import AuditEvent, Decision
from exactsend.actions import Webhook, define_action_type

START = 1_800_000_000_000
SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000
PASSWORD = "tide-marble-violin-42"


class Gate:
    """An installation inside the test's process. Its default type, "hook", posts to `endpoint`."""

    def __init__(self, clock, endpoint):
        self.clock, self.endpoint = clock, endpoint
        self._agents = {}

    def webhook(self, **options):
        return Webhook(self.endpoint.url + "/{target}", **{"timeout": timedelta(seconds=5), **options})

    def define(self, name="hook", **options):
        defaults = {"reversible": False, "ttl": timedelta(minutes=10), "max_window": timedelta(days=1)}
        options = {"adapter": self.webhook(), "approver_roles": ["finance", "director"], **defaults, **options}
        definition = define_action_type(name, **options)
        govern.mirror([definition])
        return definition

    def person(self, name="ada", roles=("finance",), **fields):
        """The user of this name, made on first use."""
        users = get_user_model().objects
        if (user := users.filter(username=name).first()) is None:
            user = users.create_user(name, f"{name}@example.test", PASSWORD, **{"is_staff": True, **fields})
            user.groups.set([Group.objects.get_or_create(name=role)[0] for role in roles])
        return user

    def actor(self, name="ada", **options):
        return Actor.person(self.person(name, **options))

    def token(self, service="agent", types=("hook",)):
        return services.issue_token(service, types, actor=OPERATOR)

    def agent(self, type="hook", service="agent"):  # noqa: A002
        if (service, type) not in self._agents:
            self._agents[service, type] = services.authenticate(self.token(service, [type]))
        return self._agents[service, type]

    def window(self, opens_in=0, closes_in=HOUR):
        return {"not_before": self.clock.now() + opens_in, "not_after": self.clock.now() + closes_in}

    def request(self, type="hook", target="42", draft=None, **fields):  # noqa: A002
        draft = {"amount": 4000} if draft is None else draft
        return {"type": type, "target": target, "draft": draft, "window": self.window(), **fields}

    def propose(self, type="hook", target="42", draft=None, *, key=None, actor=None, **fields):  # noqa: A002
        submission = propose.Submission(self.request(type, target, draft, **fields), key)
        return propose.propose(submission, actor=actor or self.agent(type)).case

    def vote(self, case, name="ada", decision="approve", comment=""):
        ballot = decide.Ballot(case.id, case.revision.digest)
        return decide.decide(ballot, Decision(decision), actor=self.actor(name), comment=comment).case

    def approved(self, *args, **fields):
        return self.vote(self.propose(*args, **fields))

    def work(self, after=0):
        """Move the clock on, then do what beat and a worker would."""
        self.clock.advance(after)
        sweep.sweep()
        dispatcher.run_until_idle()

    def reload(self, case):
        return store.get(case.id)

    def status(self, case):
        return self.reload(case).status

    def history(self, case):
        return list(AuditEvent.objects.filter(subject=case.id).order_by("position").values_list("name", flat=True))


@contextmanager
def refused(code, path=None):
    with pytest.raises(Refusal) as raised:
        yield raised
    assert raised.value.code == code, raised.value
    assert path in (None, raised.value.path)


def tampering():
    """For changing protected rows, as somebody who owns the database can."""
    return triggers.lifted()


def race(*works):
    """Run these at the same moment, each on its own connection. A refusal is returned as a result."""
    barrier = threading.Barrier(len(works))

    def run(work):
        try:
            connections["default"].ensure_connection()
            barrier.wait(60)
            return work()
        except Refusal as refusal:
            return refusal
        finally:
            connections.close_all()

    with ThreadPoolExecutor(len(works)) as pool:
        return list(pool.map(run, works))
