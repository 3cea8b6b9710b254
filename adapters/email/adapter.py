"""The `Email` adapter: its arguments, and how a draft becomes a message and an envelope."""

import io
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from email.utils import format_datetime
from typing import Unpack

from adapters.arguments import Options, Secret, Url, check_secret, known, parse_url, reveal, trusted_file
from adapters.base import Accepted, Action, Adapter, Envelope, InvalidAdapter, InvalidDraft, Rendered, Send
from adapters.email import addresses, headers, mime, schema, smtp
from adapters.email.addresses import Mailbox
from adapters.email.layout import Layout

_PORTS = {"smtp": 587, "smtps": 465}


class Email(Adapter):
    """Send mail through the server at `url`: `smtp://` for STARTTLS, or `smtps://` for TLS from the start."""

    schema = schema.DRAFT
    target_help = "The To addresses, with commas between them: 'Kim <kim@example.com>, lee@example.com'."

    def __init__(
        self,
        url: str,
        *,
        sender: str,
        password: Secret | None = None,
        token: Callable[[], str] | None = None,
        template: str | None = None,
        footer: str | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(**known(options))
        server = parse_url("url", url, _PORTS)
        if server.path.strip("/") or server.query:
            raise InvalidAdapter("url", "takes no path or query; percent-encode any / or ? in a password")
        self._server = replace(server, port=server.port or _PORTS[server.scheme])
        self._sender = _one_mailbox(sender)
        self._secret = _sign_in_secret(server, password, token)
        self._layout = Layout(template, footer)
        self._ca_file = trusted_file(ca_file)

    def __repr__(self) -> str:
        return f"<Email from {self._sender.address} through {self._server.origin}>"

    def render(self, action: Action) -> Rendered:
        to = addresses.parse(action.target, "target")
        if not to:
            raise InvalidDraft("An email needs at least one To address.", path="target")
        cc, bcc = (addresses.parse(action.draft.get(name, ""), f"draft.{name}") for name in ("cc", "bcc"))
        everyone = addresses.distinct([*addresses.distinct([*to, *cc], "draft.cc"), *bcc], "draft.bcc")
        message = io.BytesIO()
        message.write(self._headers(action, to, cc).encode())
        message.writelines(self._content(action))
        envelope = {**self._route(), "recipients": [mailbox.address for mailbox in everyone]}
        return Rendered(message.getvalue(), envelope)

    def points_at(self, action: Action, envelope: Envelope) -> bool:
        return all(envelope.get(name) == value for name, value in self._route().items())

    @property
    def fetches_credentials(self) -> bool:
        return any(map(callable, self._secret.values()))

    def credentials(self) -> Mapping[str, str]:
        return {name: reveal(name, secret) for name, secret in self._secret.items()}

    def secrets(self) -> Sequence[str]:
        return [reveal(name, secret) for name, secret in self._secret.items() if isinstance(secret, str)]

    def send(self, send: Send) -> Accepted:
        return smtp.deliver(send, self._server, user=self._server.user or self._sender.address, ca_file=self._ca_file)

    def where_to_look(self, key: str, envelope: Envelope) -> str:
        return (
            f"Search the log of {envelope['server']} for the Message-ID {_message_id(key, envelope['sender'])}, "
            "or ask a recipient whether the email arrived."
        )

    def _route(self) -> dict[str, str]:
        return {"kind": "email", "server": self._server.origin, "sender": self._sender.address}

    def _headers(self, action: Action, to: Sequence[Mailbox], cc: Sequence[Mailbox]) -> str:
        draft = action.draft
        in_reply_to = headers.message_ids(draft.get("in_reply_to", ""), "draft.in_reply_to")
        references = headers.message_ids(draft.get("references", ""), "draft.references")
        fields = [
            headers.listed("From", [self._sender], ","),
            headers.listed("To", to, ","),
            headers.listed("Cc", cc, ","),
            headers.listed("Reply-To", addresses.parse(draft.get("reply_to", ""), "draft.reply_to"), ","),
            headers.field("Subject", headers.text_words(headers.one_line(draft["subject"], "draft.subject"))),
            headers.field("Date", [format_datetime(datetime.fromtimestamp(action.drafted_at // 1000, UTC))]),
            headers.field("Message-ID", [_message_id(action.key, self._sender.address)]),
            headers.listed("In-Reply-To", in_reply_to, ""),
            headers.listed("References", references or in_reply_to, ""),
            headers.field("MIME-Version", ["1.0"]),
        ]
        return "".join(fields)

    def _content(self, action: Action) -> mime.Part:
        draft = action.draft
        texts = [mime.text(self._layout.text(draft["body"], draft["subject"]), "plain")]
        if draft.get("html"):
            texts.append(mime.text(self._layout.html(draft["html"], draft["subject"]), "html"))
        files = [mime.attachment(file, f"draft.attachments.{n}") for n, file in enumerate(draft.get("attachments", ()))]
        return mime.multipart("mixed", [mime.multipart("alternative", texts, action.key), *files], action.key)


def _message_id(key: str, sender: str) -> str:
    return f"<{key}@{sender.rpartition('@')[2]}>"


def _one_mailbox(sender: object) -> Mailbox:
    try:
        mailboxes = addresses.parse(sender, "sender") if isinstance(sender, str) else []
    except InvalidDraft as error:
        raise InvalidAdapter("sender", str(error)) from None
    if len(mailboxes) != 1:
        raise InvalidAdapter("sender", "must be one address, such as Billing <billing@example.com>")
    return mailboxes[0]


def _sign_in_secret(server: Url, password: Secret | None, token: Secret | None) -> dict[str, Secret]:
    if sum(secret is not None for secret in (server.password or None, password, token)) > 1:
        raise InvalidAdapter("password", "give only one of a password in the URL, password= and token=")
    name, secret = ("password", server.password or password) if token is None else ("token", token)
    if secret is None:
        if server.user:
            raise InvalidAdapter("url", "names a user, so it needs a password, password= or token=")
        return {}
    check_secret(name, secret)
    return {name: secret}
