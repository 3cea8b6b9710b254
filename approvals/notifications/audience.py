"""Who hears of what."""

from dataclasses import dataclass
from typing import Protocol

from django.contrib.auth import get_user_model
from django.template.loader import render_to_string

from approvals.actors import Actor
from approvals.lifecycle import access, decide, tally
from approvals.lifecycle.case import Case
from approvals.models import Status
from approvals.models.notices import WANTS_A_VOTE, Notice
from approvals.notifications import mail, slack
from approvals.notifications.wording import Message


class Reader(Protocol):
    @property
    def may_see_details(self) -> bool: ...

    def is_concerned(self, case: Case, topic: str) -> bool: ...

    def tell(self, message: Message) -> None: ...


@dataclass(frozen=True)
class Person:
    actor: Actor
    may_see_details = True

    def is_concerned(self, case: Case, topic: str) -> bool:
        approves = bool(access.approving_roles(case, self.actor))
        if topic not in WANTS_A_VOTE:
            return approves or access.is_own(case, self.actor)
        if not approves or access.against_approving(case, self.actor) or decide.has_voted(case, self.actor):
            return False
        return tally.has_seat_for(case, self.actor.user_id)

    def tell(self, message: Message) -> None:
        body = render_to_string("approvals/notifications/notice.txt", {"message": message})
        mail.send(self.actor.email, message.headline, body)


@dataclass(frozen=True)
class Channel:
    role: str
    url: str

    @property
    def may_see_details(self) -> bool:
        """A channel for every role has readers who may not see every proposal."""
        return self.role != slack.EVERY_ROLE

    def is_concerned(self, case: Case, topic: str) -> bool:
        return self.role in (slack.EVERY_ROLE, *(role.casefold() for role in case.policy.approver_roles))

    def tell(self, message: Message) -> None:
        slack.send(self.url, message)


def has_channels() -> bool:
    return any([mail.server(), slack.webhooks()])


def readers() -> dict[str, Reader]:
    """Everyone who can be reached, by the key of their inbox."""
    found: dict[str, Reader] = {f"slack:{role}": Channel(role, url) for role, url in slack.webhooks().items()}
    if mail.server():
        staff = map(Actor.person, get_user_model()._default_manager.filter(is_active=True, is_staff=True))
        found |= {actor.scope: Person(actor) for actor in staff if actor.email}
    return found


def still_holds(notice: Notice, case: Case) -> bool:
    if notice.topic not in WANTS_A_VOTE:
        return case.proposal.attention == notice.topic
    return case.status == Status.PENDING and case.revision.number == notice.revision
