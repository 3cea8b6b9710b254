from datetime import timedelta

import pytest

from approvals import registry
from approvals.actors import OPERATOR
from approvals.lifecycle import advance, govern, revise
from approvals.models import ActionType, AuditEvent
from exactsend.actions import Direct, InvalidActionType, Rate, Webhook, define_action_type
from tests.cast import MINUTE, refused

GOOD = {
    "adapter": Webhook("http://127.0.0.1:9/{target}"),
    "reversible": False,
    "ttl": timedelta(minutes=10),
    "max_window": timedelta(hours=1),
    "approver_roles": ["finance"],
}


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("adapter", Webhook),
        ("reversible", "no"),
        ("ttl", 600),
        ("ttl", timedelta(0)),
        ("max_window", timedelta(minutes=9)),
        ("approver_roles", "finance"),
        ("approver_roles", []),
        ("max_batch", 0),
        ("max_batch", True),
        ("quorum", 0),
        ("quorum", {"director": 1}),
        ("quorum", {"finance": 0}),
        ("amount", 5),
        ("expire_after", timedelta(seconds=-1)),
        ("direct", Direct(when=True)),
        ("direct", Direct(when=bool, limit=0)),
        ("draft_schema", {"type": "nonsense"}),
        ("concurrency", 0),
        ("rate", Rate(0)),
        ("tll", timedelta(minutes=1)),
    ],
)
def test_a_bad_definition_names_the_field(field, value):
    with pytest.raises(InvalidActionType, match=f"invalid-action-type: 'hook': {field} "):
        define_action_type("hook", **GOOD | {field: value})
    assert registry.find("hook") is None


@pytest.mark.parametrize("field", GOOD)
def test_a_missing_option_is_named(field):
    with pytest.raises(InvalidActionType, match=f"{field} is required"):
        define_action_type("hook", **{name: value for name, value in GOOD.items() if name != field})


@pytest.mark.parametrize("name", ["hook", "HOOK"])
def test_a_name_is_defined_once(name):
    define_action_type("hook", **GOOD)
    with pytest.raises(InvalidActionType, match="duplicate-action-type"):
        define_action_type(name, **GOOD)


def test_a_row_alone_runs_nothing(gate):
    definition = gate.define()
    case = gate.approved()
    del registry.definitions["hook"]

    with refused("unknown-action-type"):
        gate.propose()
    with refused("unknown-action-type"):
        advance.execute_now(case.id, actor=gate.agent())
    assert gate.reload(case).proposal.blocked == "unknown-action-type"

    registry.definitions["hook"] = definition
    gate.work(after=1000)
    assert gate.status(case) == "executed"


@pytest.mark.parametrize(
    ("overrides", "code"),
    [
        ({"ttl": timedelta(minutes=10, milliseconds=1)}, "ttl-not-tightened"),
        ({"ttl": timedelta(0)}, "ttl-not-tightened"),
        ({"approver_roles": ["finance", "intern"]}, "role-not-registered"),
        ({"approver_roles": []}, "role-not-registered"),
        ({"max_batch": 6}, "batch-not-tightened"),
        ({"max_window": timedelta(minutes=30)}, "unknown-override-key"),
        ({"reversible": True}, "unknown-override-key"),
    ],
)
def test_an_override_cannot_loosen(gate, overrides, code):
    gate.define(max_batch=5)
    with refused(code):
        govern.override("hook", overrides, actor=OPERATOR)
    assert ActionType.objects.get().overrides == {}


def test_a_row_loosened_with_sql_does_not_loosen_the_code(gate):
    gate.define()
    case = gate.propose()
    row = ActionType.objects.get()
    ActionType.objects.update(definition=row.definition | {"ttl": 99 * MINUTE, "approver_roles": ["intern", "finance"]})
    gate.person("ivo", roles=["intern"])

    with refused("role-not-allowed"):
        gate.vote(case, "ivo")
    assert gate.vote(case).votes[0].expires_at == gate.clock.now() + 10 * MINUTE


@pytest.mark.parametrize("lifted", [False, True])
def test_a_tighter_ttl_binds_an_approval_already_given_even_once_lifted(gate, lifted):
    gate.define()
    case = gate.approved()
    govern.override("hook", {"ttl": timedelta(minutes=1)}, actor=OPERATOR)
    if lifted:
        govern.override("hook", {}, actor=OPERATOR)
    gate.clock.advance(MINUTE + 1)

    with refused("approval-expired"):
        advance.execute_now(case.id, actor=gate.agent())


def test_a_looser_definition_does_not_extend_an_approval(gate):
    gate.define()
    case = gate.approved()
    del registry.definitions["hook"]
    gate.define(ttl=timedelta(hours=1))
    gate.clock.advance(10 * MINUTE + 1)

    with refused("approval-expired"):
        advance.execute_now(case.id, actor=gate.agent())


def test_a_vote_given_after_an_override_is_lifted_has_the_full_ttl(gate):
    gate.define()
    govern.override("hook", {"ttl": timedelta(minutes=1)}, actor=OPERATOR)
    govern.override("hook", {}, actor=OPERATOR)
    case = gate.approved()
    gate.work(after=10 * MINUTE)
    assert gate.status(case) == "executed"


def test_narrower_roles_void_a_vote_for_good(gate):
    gate.define()
    case = gate.approved(window=gate.window(opens_in=MINUTE))
    govern.override("hook", {"approver_roles": ["director"]}, actor=OPERATOR)
    govern.override("hook", {}, actor=OPERATOR)

    gate.work()
    assert gate.status(case) == "pending"
    gate.work(after=MINUTE)
    assert gate.endpoint.requests == []


def test_a_raised_quorum_holds_the_send_until_a_revision_takes_it_up(gate):
    gate.define()
    case = gate.approved()
    del registry.definitions["hook"]
    gate.define(quorum=2)
    gate.work()

    assert gate.reload(case).proposal.blocked == "quorum-raised"
    assert revise.revise(case.id, {}, actor=gate.agent()).case.quorum == 2
    assert gate.endpoint.requests == []


def test_a_paused_type_waits_with_one_event_and_goes_when_resumed(gate):
    gate.define()
    case = gate.approved()
    govern.pause("hook", paused=True, actor=OPERATOR)
    for _ in range(4):
        gate.work(after=MINUTE)
    assert gate.reload(case).proposal.blocked == "paused"
    assert gate.history(case).count("execution.blocked") == 1
    assert gate.reload(case).votes[0].consumed_at is None

    govern.pause("hook", paused=False, actor=OPERATOR)
    gate.work()
    assert len(gate.endpoint.requests) == 1


def test_each_change_of_policy_is_one_event(gate):
    gate.define(max_batch=5)
    for _ in range(2):
        govern.mirror()
        govern.override("hook", {"max_batch": 2}, actor=OPERATOR)
        govern.pause("hook", paused=True, actor=OPERATOR)

    events = AuditEvent.objects.filter(subject="type:hook").order_by("position")
    assert [event.name for event in events] == ["policy.defined", "policy.overridden", "policy.paused"]
