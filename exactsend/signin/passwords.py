"""Invitations, and changing and resetting a password. Only the person themselves ever sets one."""

import logging
import threading
from contextlib import suppress
from typing import Any

from django.contrib import messages
from django.contrib.auth import views
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import connections
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.urls import reverse_lazy

from adapters.base import CannotTell, NotSent, Refused
from approvals.lifecycle import invitations, people
from approvals.notifications import mail
from exactsend.signin import forms, throttle

log = logging.getLogger(__name__)


class ChangePassword(views.PasswordChangeView):
    form_class = forms.ChangePasswordForm
    template_name = "signin/change_password.html"
    success_url = reverse_lazy("mfa_index")

    def form_valid(self, form: Any) -> HttpResponse:
        messages.success(self.request, "Your password is changed, and your other sessions have ended.")
        response = super().form_valid(form)
        throttle.remember_browser(response, form.user)
        return response


class SetPassword(views.PasswordResetConfirmView):
    """It signs nobody in, so a second factor is still asked for."""

    form_class = forms.SetPasswordForm
    template_name = "signin/set_password.html"
    success_url = reverse_lazy("account_login")

    def get_user(self, uidb64: str) -> Any:
        with suppress(OverflowError):
            if (user := super().get_user(uidb64)) and user.is_active:
                return user
        return None

    def form_valid(self, form: Any) -> HttpResponse:
        messages.success(self.request, f"Your password is set. Sign in as {form.user.get_username()}.")
        response = super().form_valid(form)
        # So a reset also lets a person in while strangers are guessing at their account.
        throttle.remember_browser(response, form.user)
        return response


def forgotten(request: HttpRequest) -> HttpResponse:
    form = forms.ForgottenPasswordForm(request.POST if request.method == "POST" else None)
    if mail.server() and form.is_valid():
        email = form.cleaned_data["email"]
        try:
            throttle.spend(throttle.Limit(f"reset {email.casefold()}", 3, 15), *throttle.on_address(request))
        except ValidationError as error:
            form.add_error(None, error)
        else:
            # On a thread, so that the time taken does not tell who has an account.
            threading.Thread(target=_mail_reset_link, args=[email], name="exactsend-reset", daemon=True).start()
    context = {"form": form, "has_mail": mail.server() is not None, "sent": form.is_valid()}
    return render(request, "signin/forgotten_password.html", context)


def _mail_reset_link(email: str) -> None:
    try:
        for user in people.with_email(email):
            # Somebody who has only single sign-on must not gain a way in that outlasts it.
            if user.is_active and user.has_usable_password():
                _mail(user, "Reset your exactsend password", "reset", invitations.reset_link(user))
    except (CannotTell, NotSent, Refused) as error:
        log.warning("A password reset could not be mailed", extra={"reason": str(error)})
    finally:
        connections.close_all()


def mail_invitation(user: User) -> None:
    _mail(user, "You are invited to exactsend", "invitation", invitations.link(user))


def _mail(user: User, subject: str, template: str, link: str | None) -> None:
    mail.send(user.email, subject, render_to_string(f"signin/{template}.txt", {"person": user, "link": link}))
