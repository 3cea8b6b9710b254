"""An HTTP call whose body is the draft as JSON."""

import base64
import os
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Unpack
from urllib.parse import quote, unquote

from adapters import http, jsontext
from adapters.arguments import Options, Url, header_fields, known, parse_url, trusted_file
from adapters.base import (
    Accepted,
    Action,
    Adapter,
    Envelope,
    InvalidAdapter,
    InvalidDraft,
    Rendered,
    Send,
    positive_span,
)
from adapters.signing import signature_headers, signing_key
from adapters.wire import excerpt

_METHODS = ("POST", "PUT", "PATCH", "DELETE")
_OUR_HEADERS = ("idempotency-key", "webhook-id", "webhook-timestamp", "webhook-signature")
_SECRET_NAME = re.compile(
    r"auth(?!or(?!i[sz]))|cookie|credential|hmac|jwt|passphrase|passw|pwd|secret|signature|token"
    r"|(?:access|api|app|client|private|subscription)[-_]?key|(?:access|function|pass|security)[-_]?code"
    r"|^key$|(?<![a-z])(?:sig|pass)(?![a-z])",
    re.IGNORECASE,
)
# These as often say where a request goes, as `project_key=EU` does, and that must stay under the digest.
_SECRET_IF_LONG, _LONG = re.compile("key(?!word)|^code$|session", re.IGNORECASE), 16
_PARAMETER = re.compile(r"(?<![^&])([^&=]+)=([^&]+)")
_URL_SAFE = "/?%:@!$&'()*+,;=[]"
# Common servers refuse a request line of 8 KB.
_LONGEST_SEGMENT = 2000


class Webhook(Adapter):
    """Call `url` with the draft as JSON. `{target}` in its path stands for the proposal's target."""

    schema = {"type": "object", "description": "The JSON body of the request, sent as it is."}
    target_help = "The id of the record that the call is about, such as an order number. Not a URL."

    def __init__(
        self,
        url: str,
        *,
        method: str = "POST",
        headers: Mapping[str, str] | None = None,
        secret_headers: Mapping[str, str] | Callable[[], Mapping[str, str]] | None = None,
        signing_secret: str | None = None,
        reference_field: str | None = None,
        dedupes_for: timedelta | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(**known(options))
        parsed = parse_url("url", url, ("https", "http"))
        # The proposer reads the envelope, and with a key from its URL could call the endpoint unapproved.
        self._query = quote(parsed.query, _URL_SAFE)
        shown = _PARAMETER.sub(
            lambda pair: f"{pair[1]}=[secret]" if _is_secret(*pair.groups()) else pair[0], self._query
        )
        self.url = _with_query(_template(parsed), shown)
        self.method = str(method).strip().upper()
        if self.method not in _METHODS:
            raise InvalidAdapter("method", f"must be one of {', '.join(_METHODS)}")
        if reference_field is not None and not (isinstance(reference_field, str) and reference_field):
            raise InvalidAdapter("reference_field", "must be the name of a JSON field")
        self.reference_field = reference_field
        self.dedupes_for = None if dedupes_for is None else positive_span("dedupes_for", dedupes_for)
        self.headers = _public_headers(headers or {})
        self._ca_file = trusted_file(ca_file)
        self._signing_secret = _checked_signing_secret(signing_secret)
        in_query = [value for name, value in _PARAMETER.findall(self._query) if _is_secret(name, value)]
        self._url_secrets = [parsed.password or parsed.user, *in_query, *map(unquote, in_query)]
        self._fixed_secrets = _basic_authorization(parsed)
        self._fetch_secrets = secret_headers if callable(secret_headers) else None
        if secret_headers is not None and not callable(secret_headers):
            self._fixed_secrets = self._with_fixed_secrets(secret_headers)

    def __repr__(self) -> str:
        return f"<Webhook {self.method} {self.url}>"

    def render(self, action: Action) -> Rendered:
        body = dict(action.draft)
        if field := self.reference_field:
            if field in body:
                raise InvalidDraft(f"Leave out {field}: the execution key goes there.", path=f"draft.{field}")
            body[field] = action.key
        return Rendered(jsontext.dumps(body), self._envelope(action))

    def points_at(self, action: Action, envelope: Envelope) -> bool:
        try:
            return self._envelope(action) == envelope
        except InvalidDraft:
            return False

    @property
    def fetches_credentials(self) -> bool:
        return self._fetch_secrets is not None

    def credentials(self) -> Mapping[str, str]:
        return self._with_fixed_secrets(self._fetch_secrets()) if self._fetch_secrets else self._fixed_secrets

    def secrets(self) -> Sequence[str]:
        return list(filter(None, [*self._fixed_secrets.values(), *self._url_secrets, self._signing_secret]))

    def send(self, send: Send) -> Accepted:
        headers = {**send.envelope["headers"], **send.credentials}
        if self._signing_secret:
            headers |= signature_headers(self._signing_secret, send.key, send.payload)
        reply = http.request(
            send.envelope["method"],
            _with_query(send.envelope["url"], self._query),
            headers=headers,
            body=send.payload,
            deadline=send.deadline,
            last_check=send.last_check,
            ca_file=self._ca_file,
        )
        secrets = [*send.credentials.values(), *self.secrets()]
        reply.raise_unless_accepted(secrets)
        reference = reply.json().get("id")
        return Accepted(excerpt(str(reference), secrets) or None if type(reference) in (str, int) else None)

    def where_to_look(self, key: str, envelope: Envelope) -> str:
        where = f"{envelope['method']} {envelope['url']}"
        also = f" The body has the same value in {self.reference_field}." if self.reference_field else ""
        return f"Search the endpoint's logs for {where} with the header Idempotency-Key: {key}.{also}"

    def _envelope(self, action: Action) -> Envelope:
        return {
            "kind": "http",
            "method": self.method,
            "url": self.url.replace("{target}", _segment(action.target)) if "{target}" in self.url else self.url,
            "headers": {**self.headers, "Idempotency-Key": action.key},
            "secret_headers": sorted(self._fixed_secrets),
        }

    def _with_fixed_secrets(self, headers: object) -> dict[str, str]:
        # A secret header that replaced an approved one would change the request unseen.
        taken = [*_OUR_HEADERS, *(name.lower() for name in (*self.headers, *self._fixed_secrets))]
        return self._fixed_secrets | header_fields("secret_headers", headers, taken=taken)


def _template(url: Url) -> str:
    pieces = url.path.split("{target}")
    if re.search(r"[{}]", "".join(pieces) + url.query):
        raise InvalidAdapter("url", "the only placeholder is {target}, and it belongs in the path")
    return url.origin + ("{target}".join(quote(piece, _URL_SAFE) for piece in pieces) or "/")


def _with_query(url: str, query: str) -> str:
    return f"{url.partition('?')[0]}?{query}" if query else url


def _segment(target: str) -> str:
    # Proxies decode %2F, some twice, and then resolve dot segments, so encoding alone does not keep these in place.
    pieces = [piece.partition(";")[0].strip() for piece in re.split(r"[/\\]", unquote(target))]
    if not any(pieces) or "." in pieces or ".." in pieces:
        raise InvalidDraft("The target must name one record; it cannot be blank or hold a . or .. step.", path="target")
    if re.search(r"[\x00-\x1f\x7f]", target):
        raise InvalidDraft("The target cannot hold a line break or another control character.", path="target")
    segment = quote(target, safe="")
    if len(segment) > _LONGEST_SEGMENT:
        raise InvalidDraft(f"The target is over {_LONGEST_SEGMENT} characters once encoded for a URL.", path="target")
    return segment


def _is_secret(name: str, value: str) -> bool:
    return bool(_SECRET_NAME.search(name) or (_SECRET_IF_LONG.search(name) and len(unquote(value)) >= _LONG))


def _public_headers(given: object) -> dict[str, str]:
    headers = header_fields("headers", given, taken=_OUR_HEADERS)
    if secret := next((name for name, value in headers.items() if _is_secret(name, value)), None):
        raise InvalidAdapter("headers", f"these are stored and shown to approvers, so put {secret} in secret_headers")
    if any(name.lower() == "content-type" for name in headers):
        return headers
    return {"Content-Type": "application/json", **headers}


def _basic_authorization(url: Url) -> dict[str, str]:
    if not url.user and not url.password:
        return {}
    return {"Authorization": f"Basic {base64.b64encode(f'{url.user}:{url.password}'.encode()).decode()}"}


def _checked_signing_secret(secret: str | None) -> str | None:
    if secret is not None:
        try:
            signing_key(secret if isinstance(secret, str) else "")
        except ValueError as error:
            raise InvalidAdapter("signing_secret", str(error)) from None
    return secret
