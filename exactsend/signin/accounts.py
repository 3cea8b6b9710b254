"""Changes to an account that reach its sessions and second factors."""

from allauth.mfa.models import Authenticator
from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.db import transaction
from django.utils import timezone

from approvals.actors import OPERATOR, Actor
from approvals.lifecycle import people
from exactsend.signin import factors, throttle


def deactivate(user: User, *, actor: Actor) -> None:
    people.set_active(user, active=False, actor=actor)
    if not user.has_usable_password():
        user.set_unusable_password()  # A new one, which ends an invitation's link for good.
        user.save(update_fields=["password"])
    # Django only ignores the sessions, so reactivating would bring a stolen one back.
    live = Session.objects.filter(expire_date__gt=timezone.now()).iterator()
    theirs = [session.pk for session in live if session.get_decoded().get(SESSION_KEY) == str(user.pk)]
    Session.objects.filter(pk__in=theirs).delete()


@transaction.atomic
def reset_sign_in(user: User) -> None:
    """Back to an open invitation. Never offered in the console: whoever gets the link gets the account."""
    for authenticator in Authenticator.objects.filter(user=user):
        factors.record_removal(user, authenticator, actor=OPERATOR)
        authenticator.delete()
    people.set_password(user, None, actor=OPERATOR)  # Which also ends every session.
    throttle.forgive(*throttle.on_code(user))
    user.last_login = None
    user.save(update_fields=["last_login"])
