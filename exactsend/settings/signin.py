"""How people sign in. Every upper-case name here becomes a Django setting."""

# Installed after `approvals` and before Django's own apps.
SIGNIN_APPS: list[str] = []
# Runs after Django's session, CSRF, authentication and message middleware.
SIGNIN_MIDDLEWARE: list[str] = []

AUTHENTICATION_BACKENDS = ["django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [{"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"}]
