"""The pages on which administrators invite people, give roles and deactivate.

No page here changes a name, an email address, a password or a second factor: each would hand over the account.
"""

import json
from typing import Any

from allauth.mfa.models import Authenticator
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import Group, User
from django.db.models import Exists, OuterRef, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from adapters.base import CannotTell, NotSent, Refused
from approvals.console import frame
from approvals.console.administration import pages
from approvals.errors import Refusal
from approvals.lifecycle import fields, invitations, people
from approvals.notifications import mail
from exactsend.signin import accounts, factors, passwords


def everyone(request: HttpRequest) -> HttpResponse:
    query = fields.printable(request.GET.get("q", "").strip())
    matches = Q(username__icontains=query) | Q(email__icontains=query)
    in_role = Exists(Group.objects.filter(user=OuterRef("pk"), name__iexact=query))
    found = (
        User.objects.filter(matches | in_role)
        .annotate(has_factor=Exists(Authenticator.objects.filter(user=OuterRef("pk"))))
        .prefetch_related("groups")
        .order_by("-is_active", "username")
    )
    return render(request, "signin/people.html", {"title": "People", "page": pages.paged(request, found), "q": query})


def invite(request: HttpRequest) -> HttpResponse:
    typed, refusal = request.POST, None
    if request.method == "POST":
        try:
            if mail.server() and not typed.get("email", "").strip():
                raise Refusal("invalid-field", "Give the email address to which the invitation goes.", path="email")
            access = _access(request)
            user = people.add(typed.get("name", ""), email=typed.get("email", ""), **access, actor=frame.actor(request))
        except Refusal as error:
            refusal = error
        else:
            return _hand_over(request, user)
    context = {"title": "Invite a person", "typed": typed, "has_mail": mail.server() is not None}
    choices = _choices(typed.getlist("roles"), admin="admin" in typed)
    return frame.refused(request, refusal, "signin/invite.html", context | choices)


def _hand_over(request: HttpRequest, user: User) -> HttpResponse:
    """An administrator sees a link only where there is no other way, and only for an account that they just made."""
    if mail.server():
        _mail_invitation(request, user)
    elif user.email and settings.EXACTSEND_OIDC_ISSUER:
        # They would never open the link, and so never notice that somebody else had.
        messages.success(request, f"{user} can now sign in with {settings.EXACTSEND_OIDC_NAME}.")
    else:
        people.record(user, "person.invited", actor=frame.actor(request), link="shown to the administrator")
        context = {"title": f"Pass this link to {user}", "person": user, "link": invitations.link(user)}
        return render(request, "signin/invited.html", context)
    return redirect("admin:auth_user_change", user.pk)


def _mail_invitation(request: HttpRequest, user: User) -> None:
    try:
        passwords.mail_invitation(user)
    except (CannotTell, NotSent, Refused) as error:
        messages.error(request, f"The invitation may not have gone out. {error}")
    else:
        people.record(user, "person.invited", actor=frame.actor(request), link="mailed")
        messages.success(request, f"The invitation is on its way to {user.email}.")


def person(request: HttpRequest, user_id: int) -> HttpResponse:
    user, refusal = get_object_or_404(User, pk=user_id), None
    can_mail = bool(invitations.is_open(user) and user.email and mail.server())
    if request.method == "POST":
        try:
            _change(request, user, can_mail=can_mail)
            return redirect(request.path)
        except Refusal as error:
            refusal = error
    context = {
        "title": user.username,
        "person": user,
        "is_invited": invitations.is_open(user),
        "can_mail": can_mail,
        "seen": _standing(user),
        "factors": sorted({factors.describe(each.type) for each in factors.of(user)}),
        "history": pages.history(people.subject(user.pk)),
    }
    choices = _choices(people.roles_of(user), admin=user.is_superuser)
    return frame.refused(request, refusal, "signin/person.html", context | choices)


def _change(request: HttpRequest, user: User, *, can_mail: bool) -> None:
    actor = frame.actor(request)
    match request.POST.get("do"):
        case "access" if request.POST.get("seen", _standing(user)) != _standing(user):
            raise Refusal("not-resolvable", "Their roles have changed since you opened the page. Look again, and save.")
        case "access":
            people.set_access(user, **_access(request), actor=actor)
            messages.success(request, "The roles are saved.")
        case "deactivate":
            accounts.deactivate(user, actor=actor)
            messages.success(request, f"{user} is deactivated, and their unspent approvals no longer count.")
        case "reactivate":
            people.set_active(user, active=True, actor=actor)
            messages.success(request, f"{user} can sign in again.")
        case "invite" if can_mail:
            _mail_invitation(request, user)
        case _:
            raise pages.no_such_change()


def _standing(user: User) -> str:
    """The form posts every role, so an old page would give back one that has since been taken."""
    return json.dumps([user.is_superuser, people.roles_of(user)])


def _access(request: HttpRequest) -> dict[str, Any]:
    return {"roles": request.POST.getlist("roles"), "admin": "admin" in request.POST}


def _choices(held: list[str], *, admin: bool) -> dict[str, Any]:
    return {"roles": [(role, role in held) for role in sorted({*people.roles_in_use(), *held})], "is_admin": admin}
