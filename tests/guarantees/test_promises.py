"""Promises 1 to 5 under any order of events. PROMISES_RUNS and PROMISES_SEED ask for a longer or another search."""

import os
from contextlib import suppress
from datetime import timedelta

from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from approvals import registry
from approvals.actors import OPERATOR
from approvals.errors import Refusal
from approvals.lifecycle import advance, cancel, decide, govern, people, resolve, revise, services, store
from approvals.models import Decision, Status
from tests.cast import HOUR, MINUTE, SECOND, START, Gate
from tests.conftest import _empty_tables
from tests.guarantees.model import DEDUPES_FOR, ROLES, TTL, Wish, Witness, World
from tests.guarantees.provider import ABANDONED, TIMEOUT, Mortal, work_on

one_of = st.sampled_from
which = st.integers(0, 2)
names = one_of(["ada", "bo", "cy", "eve"])
rarely = one_of([False] * 4 + [True])
faults = st.lists(one_of(Witness.FAULTS), max_size=3)
windows = st.tuples(one_of([0, 0, 0, MINUTE, 11 * MINUTE]), one_of([HOUR, HOUR, 4 * MINUTE, 2 * SECOND]))
QUORUMS = [(1, ["anyone"]), (2, ["anyone"] * 2), ({"finance": 1, "director": 1}, ["finance", "director"])]


class Promises(RuleBasedStateMachine):
    def __init__(self, gate):
        super().__init__()
        _empty_tables(None)
        registry.definitions.pop("hook", None)
        gate.clock.at = START
        self.gate, self.clock, self.cases = Gate(gate.clock, gate.endpoint), gate.clock, []

    @initialize(quorum=one_of(QUORUMS), dedupes=st.booleans(), recovers=st.booleans(), verifies=st.booleans())
    def install(self, quorum, **abilities):
        self.world = World(self.clock, seats=quorum[1])
        self.provider = Witness(self.world, **abilities)
        self.gate.define(adapter=self.provider, quorum=quorum[0])
        self.actors = {name: self.gate.actor(name, roles=roles) for name, roles in self.world.people.items()}
        self.propose((0, HOUR), [], ["ada", "bo"])

    def pick(self, at):
        """One of the latest proposals as it stands now, and what the model knows of it."""
        case = self.gate.reload(self.cases[-1 - at % len(self.cases)])
        return case, self.world.wishes[case.key]

    def window(self, opens_in, lasts):
        return self.gate.window(opens_in, opens_in + lasts)

    @rule(window=windows, faults=faults, voters=one_of([["ada", "bo"], ["cy", "ada"], ["ada"], []]))
    def propose(self, window, faults, voters):
        if not self.world.revoked:
            wish = Wish(len(self.cases), "42", self.window(*window), faults=list(faults))
            self.cases.append(case := self.gate.propose(draft={"amount": wish.amount}, window=wish.window))
            self.world.wishes[case.key] = wish
            for name in voters:
                self.approve(0, name, stale=False)

    @rule(at=which, field=one_of(["draft", "target", "window"]), window=windows, editor=st.none() | names)
    def revise(self, at, field, window, editor):
        case, wish = self.pick(at)
        value = {"draft": {"amount": wish.amount + 100}, "target": wish.target + "0", "window": self.window(*window)}
        with suppress(Refusal):
            if revise.revise(case.id, {field: value[field]}, actor=self.actors.get(editor, self.gate.agent())).changed:
                assert not wish.tried
                setattr(wish, *(("amount", wish.amount + 100) if field == "draft" else (field, value[field])))
                wish.votes, wish.editors = {}, {*wish.editors, editor}

    @rule(at=which, name=names, stale=rarely)
    def approve(self, at, name, stale):
        case, wish = self.pick(at)
        digest = self.cases[-1 - at % len(self.cases)].revision.digest if stale else case.revision.digest
        if self.decided(case, digest, Decision.APPROVE, name):
            earlier = wish.votes.get(name)
            assert digest == case.revision.digest
            assert name not in wish.editors
            assert not (earlier and earlier.unbroken and self.world.is_fresh(earlier)), "A second click renewed a vote."
            self.world.approve(wish, name)

    @rule(at=which, name=names, decision=one_of([Decision.REJECT, Decision.REQUEST_CHANGES]))
    def decline(self, at, name, decision):
        case, wish = self.pick(at)
        if self.decided(case, case.revision.digest, decision, name):
            wish.votes, wish.stopped = {}, wish.stopped or decision == Decision.REJECT

    def decided(self, case, digest, decision, name):
        with suppress(Refusal):
            result = decide.decide(decide.Ballot(case.id, digest), decision, actor=self.actors[name], comment="So.")
            assert self.world.people[name] & self.world.allowed
            return result.recorded
        return False

    @rule(at=which)
    def cancel(self, at):
        case, wish = self.pick(at)
        wish.stopped = True
        with suppress(Refusal):
            assert cancel.cancel(case.id, actor=self.gate.agent()).status == "canceled"

    @rule(ttl=one_of([TTL, TTL, MINUTE]), roles=one_of([ROLES, ROLES, {"finance"}, {"director"}]))
    def override(self, ttl, roles):
        govern.override("hook", {"ttl": timedelta(milliseconds=ttl), "approver_roles": sorted(roles)}, actor=OPERATOR)
        self.world.override(ttl, roles)

    @rule(paused=st.booleans())
    def pause(self, paused):
        self.world.paused = govern.pause("hook", paused=paused, actor=OPERATOR).paused

    @rule(name=names, roles=st.sets(one_of(sorted(ROLES))), active=rarely.map(lambda rare: not rare))
    def change_roles(self, name, roles, active):
        people.set_access(self.gate.person(name), roles=roles, admin=False, actor=OPERATOR)
        people.set_active(self.gate.person(name), active=active, actor=OPERATOR)
        self.world.assign(name, roles if active else set())

    @rule(really=rarely)
    def revoke_the_proposer(self, really):
        if really:
            services.revoke_token(self.gate.agent().token, actor=OPERATOR)
            self.world.revoked = True

    @rule(span=one_of([1, SECOND, 3 * SECOND, ABANDONED, MINUTE, DEDUPES_FOR]), work=st.booleans())
    def wait(self, span, work):
        self.clock.advance(span)
        self.provider.deliver()
        if work:
            self.gate.work()

    @rule(nth=which, off=one_of([0, 1, -1]), at=which)
    def try_at_a_bound(self, nth, off, at):
        if ahead := sorted({bound + off for bound in self.world.bounds() if bound + off > self.clock.now()}):
            self.wait(ahead[nth % len(ahead)] - self.clock.now(), work=False)
            self.execute(at)

    @rule()
    def work(self):
        self.gate.work()

    @rule(at=which, faults=faults)
    def spoil_the_provider(self, at, faults):
        self.pick(at)[1].faults = list(faults)

    @rule(at=which, point=st.integers(0, 5))
    def crash(self, at, point):
        case, wish = self.pick(at)
        if not work_on(case, Mortal(point)) and self.gate.reload(case).execution:
            wish.tried = wish.doubted = True

    @rule(at=which)
    def execute(self, at):
        case, wish = self.pick(at)
        tried, requests = wish.tried, len(self.provider.requests)
        try:
            advance.execute_now(case.id, actor=self.gate.agent())
        except Refusal:
            assert tried or self.world.objections(wish, strictly=True)
            assert len(self.provider.requests) == requests

    @rule(at=which, by_hand=rarely)
    def reconcile(self, at, by_hand):
        case, wish = self.pick(at)
        if not by_hand:
            advance.reconcile_now(case.id, actor=self.gate.agent())
        elif not self.provider.on_their_way:
            with suppress(Refusal):
                found = Status.EXECUTED if case.key in self.provider.effects else Status.FAILED
                resolve.resolve(case.id, found, actor=self.actors["cy"], reason="I looked.")
                wish.stopped = True

    @rule()
    def left_in_peace_it_takes_effect(self):
        wishes = self.world.wishes
        for wish in wishes.values():
            wish.faults = []
        open_before = [key for key, wish in wishes.items() if not self.world.objections(wish, strictly=True)]
        for span in (ABANDONED, MINUTE, MINUTE):
            self.wait(span, work=True)
        for case in (case for case in self.cases if case.key in open_before):
            wish, case = wishes[case.key], self.gate.reload(case)
            began = case.execution.started_at if case.execution else self.clock.now()
            safe = not wish.doubted or (self.provider.dedupes_for and self.clock.now() + TIMEOUT <= began + DEDUPES_FOR)
            if safe and not (wish.ended_otherwise or self.world.objections(wish, strictly=True)):
                assert (case.status, self.provider.effects.count(case.key)) == ("executed", 1)

    @invariant()
    def only_what_was_approved_is_sent_and_only_inside_its_bounds(self):
        assert self.provider.broken == []

    @invariant()
    def nothing_takes_effect_twice(self):
        assert len(self.provider.effects) == len(set(self.provider.effects))

    @invariant()
    def the_record_is_true_and_a_refusal_spends_nothing(self):
        for case in store.load([case.id for case in self.cases]).values():
            landed = case.key in self.provider.effects
            coming = any(key == case.key for _, key in self.provider.on_their_way)
            assert any(vote.consumed_at for vote in case.votes) == self.world.wishes[case.key].tried
            if case.status == "executed":
                assert landed
            elif case.status not in ("dispatching", "outcome_unknown", "verifying", "verification_failed"):
                assert not landed
                assert not coming


def test_the_promises_hold(gate):
    search = settings(
        max_examples=int(os.environ.get("PROMISES_RUNS", "60")),
        stateful_step_count=40,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(int(os.environ.get("PROMISES_SEED", "1")))(lambda: Promises(gate)), settings=search)
