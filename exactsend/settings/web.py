"""How the installation is reached over HTTP."""

from urllib.parse import urlsplit

from exactsend.settings.environment import env

EXACTSEND_URL = env.str("EXACTSEND_URL", default="http://127.0.0.1:8000").rstrip("/")
ALLOWED_HOSTS = [urlsplit(EXACTSEND_URL).hostname, "localhost", "127.0.0.1", "[::1]"]

DATA_UPLOAD_MAX_MEMORY_SIZE = 40 * 1024 * 1024
DATA_UPLOAD_MAX_NUMBER_FIELDS = 5000

STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True
