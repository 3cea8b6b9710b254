"""Reading a request's body and headers. What the fields mean is for the lifecycle to check."""

import re
from typing import Any
from uuid import UUID

from django.http import HttpRequest

from adapters import jsontext
from approvals.errors import Refusal
from approvals.lifecycle import fields, store

MAX_REQUEST_BYTES = 40_000_000
KEY_HEADER = "Idempotency-Key"


def json_body(request: HttpRequest, *, optional: bool = False) -> Any:
    if not (body := _body(request)):
        if optional:
            return {}
        raise Refusal("invalid-json", "The request has no body. Send a JSON object.")
    media_type = request.META.get("CONTENT_TYPE", "").partition(";")[0].strip().lower()
    if media_type != "application/json" and not media_type.endswith("+json"):
        raise Refusal("unsupported-media-type", "Send the header Content-Type: application/json.", path="Content-Type")
    try:
        text = body.decode(jsontext.ENCODING)
        del body
        return jsontext.parse(text)
    except UnicodeDecodeError as error:
        raise Refusal("invalid-json", f"The body is not UTF-8: see byte {error.start}.") from None
    except ValueError as error:
        raise Refusal("invalid-json", f"The body is not valid JSON: {error}.") from None


def _body(request: HttpRequest) -> bytes:
    """Not `request.body`, which obeys the project's upload limit and keeps a copy until the request ends."""
    if (declared := declared_length(request)) > MAX_REQUEST_BYTES:
        raise _too_large()
    stream: Any = request
    if not declared and "HTTP_TRANSFER_ENCODING" in request.META and "wsgi.input" in request.META:
        # Under WSGI, Django takes a chunked body for an empty one.
        if not request.META.get("wsgi.input_terminated"):
            raise Refusal("length-required", "This server cannot read a chunked body. Send a Content-Length.")
        stream = request.META["wsgi.input"]
    try:
        body: bytes = stream.read(MAX_REQUEST_BYTES + 1)
    except OSError:
        raise Refusal("invalid-json", "The body was cut short.") from None
    if len(body) > MAX_REQUEST_BYTES:
        raise _too_large()
    return body


def declared_length(request: HttpRequest) -> float:
    digits = str(request.META.get("CONTENT_LENGTH", ""))
    return float(digits) if digits.isdecimal() else 0


def _too_large() -> Refusal:
    return Refusal("too-large", f"A request may hold at most {MAX_REQUEST_BYTES:,} bytes.", limit=MAX_REQUEST_BYTES)


def header_key(request: HttpRequest) -> str:
    """Bare or, as the IETF draft writes it, in quotes. It equals the same text as a bulk item's `key`."""
    raw = request.META.get("HTTP_IDEMPOTENCY_KEY", "")
    try:
        text = raw.encode("latin-1").decode().strip()
    except UnicodeError:
        text = raw.strip()
    if len(text) > 1 and text[0] == text[-1] == '"':
        text = re.sub(r'\\(["\\])', r"\1", text[1:-1])
    return key(text, path=KEY_HEADER)


def key(given: object, *, path: str) -> str:
    try:
        text = fields.text(given, "key")
    except Refusal as refusal:
        raise Refusal(refusal.code, refusal.message, path=path) from None
    if not text:
        message = f"{path} is required. Name the action, as in order-88-refund, so that a retry cannot repeat it."
        raise Refusal("idempotency-key-required", message, path=path)
    return text


def proposal_id(text: str) -> UUID:
    try:
        return UUID(text.strip())
    except ValueError:
        raise store.unknown(f"{fields.printable(text)!r}: an id is a UUID") from None
