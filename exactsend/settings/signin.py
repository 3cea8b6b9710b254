"""How people sign in and are told of things. Every upper-case name here becomes a Django setting."""

from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from adapters.wire import is_loopback
from exactsend.settings.environment import flag, text

EXACTSEND_EMAIL_URL = text("EXACTSEND_EMAIL_URL")
EXACTSEND_EMAIL_FROM = text("EXACTSEND_EMAIL_FROM")
EXACTSEND_SLACK_WEBHOOK_URL = text("EXACTSEND_SLACK_WEBHOOK_URL")

# Installed after `approvals` and before Django's own apps.
SIGNIN_APPS = ["exactsend.signin", "allauth", "allauth.account", "allauth.mfa"]
# Runs after Django's session, CSRF, authentication and message middleware.
SIGNIN_MIDDLEWARE = ["allauth.account.middleware.AccountMiddleware"]

if EXACTSEND_REQUIRE_SECOND_FACTOR := flag("EXACTSEND_REQUIRE_SECOND_FACTOR"):
    SIGNIN_MIDDLEWARE.append("exactsend.signin.factors.demand_second_factor")

AUTHENTICATION_BACKENDS = ["exactsend.signin.sessions.Backend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"} for name in ("MinimumLength", "CommonPassword")
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "admin:index"
LOGOUT_REDIRECT_URL = "account_login"
SESSION_ENGINE = "exactsend.signin.sessions"
SESSION_SERIALIZER = "exactsend.signin.secrecy.SessionSerializer"

ACCOUNT_ADAPTER = "exactsend.signin.adapters.AccountAdapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_FORMS = {"login": "exactsend.signin.forms.SignInForm"}
ACCOUNT_REAUTHENTICATION_METHODS = ["password", "mfa"]
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_SIGNUP_ENABLED = False
# allauth counts in each process's memory, and lets a stranger lock an account. exactsend.signin.throttle counts.
ACCOUNT_RATE_LIMITS = MFA_RATE_LIMITS = False

MFA_ADAPTER = "exactsend.signin.adapters.FactorAdapter"
MFA_FORMS = {
    "activate_totp": "exactsend.signin.forms.ActivateAppForm",
    "authenticate": "exactsend.signin.forms.SignInCodeForm",
    "reauthenticate": "exactsend.signin.forms.ConfirmCodeForm",
}
MFA_PASSKEY_LOGIN_ENABLED = True
MFA_RECOVERY_CODES_SHOW_ONCE = True
MFA_SUPPORTED_TYPES = ["totp", "webauthn", "recovery_codes"]
MFA_TOTP_TOLERANCE = 1
MFA_WEBAUTHN_USER_VERIFICATION = "required"


def _provider(issuer: str) -> dict[str, object] | None:
    client_id, secret = text("EXACTSEND_OIDC_CLIENT_ID"), text("EXACTSEND_OIDC_CLIENT_SECRET")
    if not (issuer or client_id or secret):
        return None
    try:
        url = urlsplit(issuer)
        is_safe = url.hostname and (url.scheme == "https" or (url.scheme == "http" and is_loopback(url.hostname)))
    except ValueError:
        is_safe = False
    if not (is_safe and client_id and secret):
        raise ImproperlyConfigured(
            "Single sign-on needs all of EXACTSEND_OIDC_ISSUER (an https URL), EXACTSEND_OIDC_CLIENT_ID and "
            "EXACTSEND_OIDC_CLIENT_SECRET."
        )
    options = {"server_url": issuer.rstrip("/"), "oauth_pkce_enabled": True}
    return {"provider_id": "sso", "name": "sso", "client_id": client_id, "secret": secret, "settings": options}


EXACTSEND_OIDC_ISSUER = text("EXACTSEND_OIDC_ISSUER")
EXACTSEND_OIDC_NAME = text("EXACTSEND_OIDC_NAME", "single sign-on")
# Installed only when it is used, since every process would load it.
if _app := _provider(EXACTSEND_OIDC_ISSUER):
    SIGNIN_APPS += ["allauth.socialaccount", "allauth.socialaccount.providers.openid_connect"]
    SOCIALACCOUNT_ADAPTER = "exactsend.signin.sso.Adapter"
    SOCIALACCOUNT_LOGIN_ON_GET = True
    SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [_app]}}
