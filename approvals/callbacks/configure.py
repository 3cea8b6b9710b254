"""What an operator does with callbacks: set a service's URL, learn its secret, and try again."""

import base64
import hmac
import secrets
from urllib.parse import quote

from django.db import transaction

from adapters.arguments import parse_url
from adapters.base import InvalidAdapter
from approvals import clock, keys
from approvals.actors import Actor
from approvals.audit import events
from approvals.callbacks.receivers import bell
from approvals.errors import Refusal
from approvals.models import Service
from approvals.models.callbacks import CallbackReceiver

_LONGEST_URL = 2000


def set_url(service: Service, url: str | None, *, actor: Actor, new_secret: bool = False) -> str | None:
    """Send the service's callbacks to `url`, and return their signing secret. "" is off, and `None` no change."""
    only_asked, url = url is None and not new_secret, service.callback_url if url is None else url
    origin, url = _checked(url) if url.strip() else ("", "")
    with transaction.atomic():
        Service.objects.filter(pk=service.pk).update(callback_url=url)
        if new_secret or not url:
            CallbackReceiver.objects.filter(service=service).delete()
        if url:
            secret = secret_of(receiver_of(service))
            if not only_asked:
                _resume(service)
        else:
            secret = None
            service.callbacks.all().delete()
        # The rest of a URL can hold a credential, and events are never erased.
        facts = {"origin": origin, "url_sha256": events.text_sha256(url), "new_secret": new_secret}
        events.append(f"service:{service.pk}", "callback.set", actor=actor, **facts)
    service.callback_url = url
    return secret


def try_again(service: Service, *, actor: Actor) -> None:
    """Send all that failed now, even if it was given up or the receiver answered 410."""
    with transaction.atomic():
        events.append(f"service:{service.pk}", "callback.retried", actor=actor, callbacks=_resume(service))


def _resume(service: Service) -> int:
    CallbackReceiver.objects.filter(service=service).update(quiet_until=0)
    transaction.on_commit(bell.ring)
    return service.callbacks.filter(error__gt="").update(due_at=clock.now(), tries=0)


def receiver_of(service: Service) -> CallbackReceiver:
    defaults = {"key_id": keys.keyring().newest[0], "salt": secrets.token_hex(16)}
    return CallbackReceiver.objects.get_or_create(service=service, defaults=defaults)[0]


def secret_of(receiver: CallbackReceiver) -> str:
    """It stays the same when the keys are rotated, since the row names the key that it came from."""
    if (key := keys.keyring().find(receiver.key_id)) is None:
        raise Refusal("keys-differ", "The signing secret comes from a key that is not in this host's EXACTSEND_HOME.")
    derived = hmac.digest(key, f"exactsend/1 callback secret\n{receiver.service_id} {receiver.salt}".encode(), "sha256")
    return f"whsec_{base64.b64encode(derived).decode()}"


def _checked(typed: str) -> tuple[str, str]:
    """The origin, and the whole URL as HTTP carries it."""
    try:
        parts = parse_url("url", typed, ("https", "http"))
    except InvalidAdapter as error:
        raise _invalid(str(error).partition("url: ")[2]) from None
    if parts.user or parts.password:
        raise _invalid("cannot hold a user name or password. Have the receiver check the signature instead")
    url = parts.origin + quote((parts.path or "/") + (parts.query and f"?{parts.query}"), "/?%:@!$&'()*+,;=[]")
    if len(url) > _LONGEST_URL:
        raise _invalid(f"is longer than {_LONGEST_URL:,} characters")
    return parts.origin, url


def _invalid(problem: str) -> Refusal:
    return Refusal("invalid-field", f"The callback URL {problem}.", path="url")
