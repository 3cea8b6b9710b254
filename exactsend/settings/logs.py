"""One line an event on standard error: text at a terminal, and JSON elsewhere."""

import sys

from exactsend.settings.environment import choice

_format = choice("EXACTSEND_LOG_FORMAT", "auto", "json", "text")
_level = choice("EXACTSEND_LOG_LEVEL", "info", "debug", "warning", "error").upper()
_as_text = _format == "text" or (_format == "auto" and sys.stderr.isatty())

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"line": {"()": "exactsend.logs.TextFormatter" if _as_text else "exactsend.logs.JsonFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
    # Libraries stay at WARNING whatever the setting: their debug output holds queries, headers and bodies.
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "adapters": {"level": _level},
        "approvals": {"level": _level},
        "exactsend": {"level": _level},
        "django": {"handlers": [], "level": "WARNING"},
        # A 4xx is the caller's news, and the caller has been told.
        "django.request": {"level": "ERROR"},
    },
}
