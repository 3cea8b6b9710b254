"""One SMTP transaction, step by step, because the step at which it stops decides what is proved.

Before the final dot nothing can have been delivered. After it, only a proper reply settles the matter.
"""

import base64
import smtplib
from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import timedelta
from io import BufferedReader
from socket import socket
from typing import cast

from adapters.arguments import Url
from adapters.base import Accepted, CannotTell, Deadline, NotSent, Refused, Send
from adapters.wire import Wire, excerpt, is_loopback

_LONGEST_REPLIES = 2**20
_SIGN_IN_REQUIRED = 530
_GOODBYE = timedelta(seconds=1)


def deliver(send: Send, server: Url, *, user: str, ca_file: str | None) -> Accepted:
    """Hand `send.payload` to the server for every recipient of the envelope, or for none."""
    try:
        wire = Wire.connect(server.host, server.port or 0, send.deadline, budget=_LONGEST_REPLIES)
    except OSError as error:
        raise NotSent(f"No connection to {server.origin}: {error}.") from error
    with closing(_Session(wire, send)) as session:
        try:
            session.open(server, ca_file)
            session.sign_in(user)
            session.address(send.envelope["sender"], send.envelope["recipients"])
            session.write_message()
        except OSError as error:
            raise NotSent(f"The session with {server.origin} failed before the message was sent: {error}.") from error
        send.last_check()
        return session.commit()


class _Session:
    def __init__(self, wire: Wire, send: Send) -> None:
        self._wire = wire
        self._send = send
        self._secrets = list(send.credentials.values())
        self._awaits_command = False
        self._smtp = smtplib.SMTP(local_hostname=send.envelope["sender"].rpartition("@")[2])
        self._smtp.sock = cast(socket, wire)

    def open(self, server: Url, ca_file: str | None) -> None:
        if server.scheme == "smtps":
            self._wire.start_tls(server.host, ca_file)
        self._expect(220, self._smtp.getreply(), "the connection")
        self._hello()
        if server.scheme == "smtps":
            return
        if self._smtp.has_extn("starttls"):
            self._expect(220, self._command("STARTTLS"), "STARTTLS", final=False)
            self._awaits_command = False
            # Whatever was read ahead came in the clear, and must not pass for an answer under TLS.
            cast(BufferedReader, self._smtp.file).detach()
            self._smtp.file = None
            self._wire.start_tls(server.host, ca_file)
            self._hello()
        elif not is_loopback(server.host):
            raise NotSent(f"{server.origin} does not offer STARTTLS, and mail leaves this host only under TLS.")

    def sign_in(self, user: str) -> None:
        if not self._send.credentials:
            return
        password, token = self._send.credentials.get("password"), self._send.credentials.get("token")
        offered = self._smtp.esmtp_features.get("auth", "").upper().split()
        if token and "XOAUTH2" in offered:
            # A refusal comes as one more challenge, which wants an empty answer.
            mechanism, answers = "XOAUTH2", [f"user={user}\1auth=Bearer {token}\1\1", ""]
        elif password and "PLAIN" in offered:
            mechanism, answers = "PLAIN", [f"\0{user}\0{password}"]
        elif password and "LOGIN" in offered:
            mechanism, answers = "LOGIN", [user, password]
        else:
            raise NotSent(f"The server does not offer sign-in by {'XOAUTH2' if token else 'PLAIN or LOGIN'}.")
        # smtplib's own login cannot carry a password beyond ASCII, and tries a wrong one again by each mechanism.
        encoded = [base64.b64encode(answer.encode()).decode() for answer in answers]
        self._secrets += encoded
        reply = self._command(f"AUTH {mechanism}" if mechanism == "LOGIN" else f"AUTH {mechanism} {encoded.pop(0)}")
        while reply[0] == 334 and encoded:
            reply = self._command(encoded.pop(0))
        self._expect(235, reply, "the sign-in", final=False)

    def address(self, sender: str, recipients: Sequence[str]) -> None:
        size = f" SIZE={len(self._send.payload)}" if self._smtp.has_extn("size") else ""
        self._expect(250, self._command(f"MAIL FROM:<{sender}>{size}"), f"the sender {sender}")
        for recipient in recipients:
            code, words = self._command(f"RCPT TO:<{recipient}>")
            # 251 and 252 accept an address that the server will forward or cannot check.
            self._expect(250, (250 if code in (251, 252) else code, words), f"the recipient {recipient}")

    def write_message(self) -> None:
        self._expect(354, self._command("DATA"), "the message")
        # From here a QUIT would be read as text. Hanging up is the only way to abandon the message.
        self._awaits_command = False
        self._wire.sendall(self._send.payload.replace(b"\n.", b"\n.."))

    def commit(self) -> Accepted:
        try:
            code, words = self._command(".")
        except OSError as error:
            raise CannotTell(f"The whole message was sent, but the server did not confirm it: {error}.") from error
        if code != 250 and not 400 <= code < 600:
            raise CannotTell("The whole message was sent, but the server's answer makes no sense.")
        self._expect(250, (code, words), "the message")
        return Accepted(excerpt(words, self._secrets) or None)

    def close(self) -> None:
        if self._awaits_command:
            # The outcome is settled, so a failed or slow goodbye must not change or delay it.
            self._wire.deadline = Deadline(min(self._wire.deadline.at, Deadline.after(_GOODBYE).at))
            with suppress(OSError):
                self._command("QUIT")
        self._smtp.close()

    def _hello(self) -> None:
        reply = self._smtp.ehlo()
        self._expect(250, self._smtp.helo() if reply[0] >= 500 else reply, "the greeting", final=False)

    def _command(self, line: str) -> tuple[int, bytes]:
        self._awaits_command = False
        reply = self._smtp.docmd(line)
        self._awaits_command = True
        return reply

    def _expect(self, wanted: int, reply: tuple[int, bytes], what: str, *, final: bool = True) -> None:
        code, words = reply
        if code == wanted:
            return
        said = f"SMTP {code} {excerpt(words, self._secrets)}".strip()
        if final and 500 <= code < 600 and code != _SIGN_IN_REQUIRED:
            raise Refused(f"The server refused {what}, so nobody got the email: {said}")
        raise NotSent(f"The server did not accept {what}: {said}")
