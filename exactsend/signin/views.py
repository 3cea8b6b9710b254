"""The few of allauth's pages that need more than a template."""

from typing import Any

from allauth.account.adapter import get_adapter
from allauth.account.views import LoginView
from allauth.mfa.adapter import get_adapter as get_factor_adapter
from allauth.mfa.base.views import IndexView
from allauth.mfa.webauthn.views import RemoveWebAuthnView
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import logout
from django.contrib.auth.decorators import login_required
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import NON_FIELD_ERRORS
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from exactsend.signin import factors, throttle


class SignIn(LoginView):
    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        # allauth would send them on to the console, and the console back here.
        if request.user.is_authenticated and (request.method == "POST" or not request.user.is_staff):
            logout(request)
        return super().dispatch(request, *args, **kwargs)

    def form_invalid(self, form: Any) -> Any:
        response = super().form_invalid(form)
        if form.has_error(NON_FIELD_ERRORS, throttle.THROTTLED):
            response.status_code = 429
        return response

    def get_context_data(self, **kwargs: Any) -> Any:
        return super().get_context_data(**kwargs) | {"sso_name": settings.EXACTSEND_OIDC_NAME}


class Account(IndexView):
    def get_context_data(self, **kwargs: Any) -> Any:
        must_enrol = settings.EXACTSEND_REQUIRE_SECOND_FACTOR and not factors.of(self.request.user).exists()
        return super().get_context_data(**kwargs) | {"must_enrol": must_enrol}


class RemovePasskey(RemoveWebAuthnView):
    def form_valid(self, form: Any) -> Any:
        # allauth asks this only before it removes an authenticator app.
        adapter = get_factor_adapter()
        if adapter.can_delete_authenticator(self.object):
            return super().form_valid(form)
        messages.error(self.request, adapter.error_messages["cannot_delete_authenticator"])
        return redirect("mfa_index")


@login_required
def second_factor(request: HttpRequest) -> HttpResponse:
    """Where a session that has shown no second factor is sent: to show one, or to add the first."""
    if not factors.of(request.user).exists():
        return redirect("mfa_index")
    method = get_adapter().get_reauthentication_methods(request.user)[0]
    return redirect_to_login(request.GET.get("next", ""), method["url"])
