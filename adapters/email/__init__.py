"""Email over SMTP: the approved bytes are the whole MIME message."""

from adapters.email.adapter import Email

__all__ = ["Email"]
