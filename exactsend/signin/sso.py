"""Single sign-on with OpenID Connect. It signs in existing people by verified email, and links or stores nothing."""

import logging
from typing import Any

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.providers.openid_connect import views
from django.http import HttpRequest, HttpResponseBase
from django.urls import path

from approvals.lifecycle import people
from exactsend.signin.adapters import turn_away

log = logging.getLogger(__name__)


class Adapter(DefaultSocialAccountAdapter):
    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        verified = [address.email for address in sociallogin.email_addresses if address.verified]
        found = [user for email in verified for user in people.with_email(email)]
        if not verified:
            reason = "The provider did not vouch for your email address."
        elif len(found) != 1:
            reason = f"There is no account for {verified[0]}. Ask an administrator to invite you."
        else:
            # Whatever the link asked for, it never attaches an identity to the account that is signed in.
            sociallogin.user, sociallogin.state["process"] = found[0], "login"
            return
        raise ImmediateHttpResponse(turn_away(request, reason))

    def on_authentication_error(self, request: HttpRequest, provider: Any, exception: Any = None, **_: Any) -> None:
        log.warning("Single sign-on failed", exc_info=exception)
        raise ImmediateHttpResponse(turn_away(request, "Single sign-on was canceled or did not work.", 401))


def _through_provider(request: HttpRequest, provider_id: str, view: Any) -> HttpResponseBase:
    try:
        response: HttpResponseBase = view(request, provider_id)
    except (OSError, KeyError):  # No answer, or one that lacks a field. allauth lets these through.
        log.warning("The single sign-on provider did not answer properly", exc_info=True)
        return turn_away(request, "The single sign-on provider is not answering. Try again shortly.", 502)
    return response


urlpatterns = [
    path("<slug:provider_id>/login/", _through_provider, {"view": views.login}, name="openid_connect_login"),
    path("<slug:provider_id>/callback/", _through_provider, {"view": views.callback}, name="openid_connect_callback"),
]
