"""Only what is listed here is routed. allauth's sign-up, email and account-linking pages are not."""

from allauth.account import views as account
from allauth.mfa.base import views as mfa
from allauth.mfa.recovery_codes import views as codes
from allauth.mfa.totp import views as totp
from allauth.mfa.webauthn import views as webauthn
from django.apps import apps
from django.db import transaction
from django.urls import URLPattern, URLResolver, include, path, re_path
from django.views.decorators.cache import never_cache
from django.views.generic import RedirectView

from approvals.console import frame
from approvals.lifecycle import invitations
from exactsend.signin import passwords, views

_PAGES = {
    "mfa_index": ("", views.Account.as_view()),
    "account_logout": ("sign-out/", account.logout),
    "account_reauthenticate": ("confirm/password/", account.reauthenticate),
    "mfa_reauthenticate": ("confirm/code/", mfa.reauthenticate),
    "mfa_reauthenticate_webauthn": ("confirm/passkey/", webauthn.reauthenticate_webauthn),
    "second_factor": ("confirm/", views.second_factor),
    "mfa_authenticate": ("sign-in/second-factor/", mfa.authenticate),
    "mfa_login_webauthn": ("sign-in/passkey/", webauthn.login_webauthn),
    "account_change_password": ("password/", passwords.ChangePassword.as_view()),
    "account_reset_password": ("password/forgotten/", passwords.forgotten),
    "password_reset": (
        "password/reset/<uidb64>/<token>/",
        passwords.SetPassword.as_view(token_generator=invitations.reset_tokens),
    ),
    "invitation": ("invitation/<uidb64>/<token>/", passwords.SetPassword.as_view(token_generator=invitations.tokens)),
    "mfa_activate_totp": ("app/add/", totp.activate_totp),
    "mfa_deactivate_totp": ("app/remove/", totp.deactivate_totp),
    "mfa_view_recovery_codes": ("recovery-codes/", codes.view_recovery_codes),
    "mfa_generate_recovery_codes": ("recovery-codes/new/", codes.generate_recovery_codes),
    "mfa_list_webauthn": ("passkeys/", RedirectView.as_view(pattern_name="mfa_index")),
    # A passkey and the event that enrols it for votes are saved together or not at all.
    "mfa_add_webauthn": ("passkeys/add/", frame.page(transaction.atomic(webauthn.add_webauthn))),
    "mfa_remove_webauthn": ("passkeys/<int:pk>/remove/", transaction.atomic(views.RemovePasskey.as_view())),
}

urlpatterns: list[URLPattern | URLResolver] = [
    # These two stand in front of the admin's own forms, which know nothing of second factors, limits or the log.
    path("admin/login/", views.SignIn.as_view(), name="account_login"),
    re_path(r"^admin/password_change/", RedirectView.as_view(pattern_name="account_change_password")),
    path("admin/auth/", RedirectView.as_view(pattern_name="admin:auth_user_changelist")),
    path("accounts/", include([path(route, never_cache(view), name=name) for name, (route, view) in _PAGES.items()])),
]
if apps.is_installed("allauth.socialaccount"):
    urlpatterns.append(path("accounts/", include("exactsend.signin.sso")))
