"""The promises, stated again without the lifecycle's code, and a provider that holds each request to them."""

import json
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import permutations
from operator import contains

from exactsend.actions import Accepted
from tests.cast import MINUTE
from tests.guarantees.provider import TIMEOUT, Provider, lose, not_sent, refuse

TTL, DEDUPES_FOR = 10 * MINUTE, 5 * MINUTE
ROLES = frozenset({"finance", "director"})


@dataclass
class Vote:
    at: int
    ttl: int
    roles: frozenset
    """Those held at the vote and allowed ever since."""
    unbroken: frozenset
    """Those also held ever since. A role that was lost and given back may or may not count."""


@dataclass
class Wish:
    """What is known from outside about one proposal."""

    amount: int
    target: str
    window: dict
    votes: dict = field(default_factory=dict)
    editors: set = field(default_factory=set)
    faults: list = field(default_factory=list)
    stopped: bool = False
    tried: bool = False
    doubted: bool = False
    ended_otherwise: bool = False
    """The provider refused or lied, or a person settled it."""


class World:
    def __init__(self, clock, seats):
        self.clock, self.seats = clock, seats
        self.people = {"ada": {"finance"}, "bo": {"director"}, "cy": set(ROLES), "eve": set()}
        self.ttl, self.allowed, self.paused, self.revoked = TTL, ROLES, False, False
        self.wishes = {}

    def _votes(self):
        return [(name, vote) for wish in self.wishes.values() for name, vote in wish.votes.items()]

    def override(self, ttl, allowed):
        self.ttl, self.allowed = ttl, frozenset(allowed)
        for _, vote in self._votes():
            vote.ttl, vote.roles, vote.unbroken = min(vote.ttl, ttl), vote.roles & allowed, vote.unbroken & allowed

    def assign(self, name, roles):
        self.people[name] = roles
        for voter, vote in self._votes():
            vote.unbroken &= roles if voter == name else ROLES

    def approve(self, wish, name):
        roles = self.allowed & self.people[name]
        wish.votes[name] = Vote(self.clock.now(), self.ttl, roles, roles)

    def is_fresh(self, vote):
        return self.clock.now() <= vote.at + vote.ttl

    def bounds(self):
        windows = [bound for wish in self.wishes.values() for bound in wish.window.values()]
        return [*windows, *(vote.at + vote.ttl for _, vote in self._votes())]

    def objections(self, wish, *, strictly=False):
        """Why a send may not start now. With `strictly`, none means that it must."""
        voters = [
            vote.unbroken if strictly else vote.roles & self.people[name]
            for name, vote in wish.votes.items()
            if self.is_fresh(vote)
        ]
        seated = any(all(map(contains, order, self.seats)) for order in self._seatings(voters))
        found = {
            "no fresh quorum": not seated,
            "outside the window": not wish.window["not_before"] <= self.clock.now() <= wish.window["not_after"],
            "stopped": wish.stopped,
            "paused": self.paused,
            "proposer revoked": self.revoked,
        }
        return [name for name, stands in found.items() if stands]

    def _seatings(self, voters):
        return permutations([{"anyone", *roles} for roles in voters if roles], len(self.seats))


class Witness(Provider):
    """Notes every request that breaks a promise. An assertion here would be taken for the provider's own fault."""

    FAULTS = ("not sent", "refuse", "lose the request", "lose the reply", "arrive late", "lie")

    def __init__(self, world, *, dedupes, **options):
        super().__init__(dedupes_for=timedelta(milliseconds=DEDUPES_FOR) if dedupes else None, **options)
        self.world, self.broken = world, []
        self.on_their_way, self._remembered_until = [], {}

    def send(self, send):
        wish, now = self.world.wishes[send.key], self.world.clock.now()
        self.requests.append(send.key)
        self.broken += self.world.objections(wish)
        if (json.loads(send.payload), send.envelope) != ({"amount": wish.amount}, {"to": wish.target}):
            self.broken.append("not what was approved")
        wish.tried, fault = True, wish.faults.pop(0) if wish.faults else None
        if fault == "not sent":
            not_sent(send)
        if fault == "refuse":
            wish.ended_otherwise = True
            refuse(send)
        if fault == "lie" and self.has("verify"):
            wish.ended_otherwise = True
            return Accepted()
        if fault == "arrive late":
            self.on_their_way.append((now + TIMEOUT, send.key))
        elif fault != "lose the request":
            self._land(now, send.key)
        if fault not in (None, "lie"):
            wish.doubted = True
            lose(send)
        return Accepted()

    def deliver(self):
        while self.on_their_way and self.on_their_way[0][0] <= self.world.clock.now():
            self._land(*self.on_their_way.pop(0))

    def _land(self, at, key):
        if not (self.dedupes_for and at <= self._remembered_until.get(key, 0)):
            self.effects.append(key)
            self._remembered_until[key] = at + DEDUPES_FOR
