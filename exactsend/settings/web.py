"""How the installation is reached over HTTP. Everything follows from EXACTSEND_URL."""

from contextlib import suppress
from urllib.parse import SplitResult, urlsplit

from django.core.exceptions import ImproperlyConfigured

from exactsend.settings.environment import text


def _host_header(url: SplitResult) -> str:
    """The host as a browser names it, without the port."""
    host = (url.hostname or "").encode("idna").decode()
    return f"[{host}]" if ":" in host else host


def _other_host(typed: str) -> str:
    """Django compares bare names, so one that was given with its scheme or port would never match."""
    with suppress(ValueError):
        if host := _host_header(urlsplit(typed if "//" in typed else f"//{typed}")):
            return host
    raise ImproperlyConfigured("EXACTSEND_ALLOWED_HOSTS must list whole host names, such as a.example, b.example.")


def _origin(typed: str) -> tuple[str, str]:
    """The URL as a browser writes it in an Origin header, and its host."""
    try:
        url = urlsplit(typed)
        host = _host_header(url)
        port = "" if url.port in (None, {"http": 80, "https": 443}[url.scheme]) else f":{url.port}"
        if host and not (url.path.strip("/") or url.query or url.fragment or url.username):
            return f"{url.scheme}://{host}{port}", host
    except (KeyError, ValueError):
        pass
    raise ImproperlyConfigured(
        "EXACTSEND_URL must be the address at which people reach the server, with http:// or https:// and no path, "
        "such as https://approvals.example.com."
    )


EXACTSEND_URL, _host = _origin(text("EXACTSEND_URL", "http://127.0.0.1:8000"))
_other_hosts = map(_other_host, text("EXACTSEND_ALLOWED_HOSTS").replace(",", " ").replace(";", " ").split())
ALLOWED_HOSTS = [_host, "localhost", "127.0.0.1", "[::1]", *_other_hosts]
CSRF_TRUSTED_ORIGINS = [EXACTSEND_URL]

if EXACTSEND_URL.startswith("https:"):
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = EXACTSEND_URL.removeprefix("https://")
    SECURE_HSTS_SECONDS = 365 * 24 * 60 * 60
    SECURE_HSTS_INCLUDE_SUBDOMAINS = True

# Joining the browsers' HSTS preload list is for the owner of the whole domain to decide.
SILENCED_SYSTEM_CHECKS = ["security.W021"]

DATA_UPLOAD_MAX_MEMORY_SIZE = 40 * 1024 * 1024

STATIC_URL = "/static/"
# Serve each app's files from where they are installed, so that there is no collectstatic step.
WHITENOISE_USE_FINDERS = True
