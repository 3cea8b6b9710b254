"""A mail server on loopback that keeps the exact bytes it is given, and fails on request."""

import email.policy
import io
import socket
from collections.abc import Iterable
from dataclasses import dataclass, field
from email.message import EmailMessage
from functools import cached_property
from typing import Literal, get_args

from exactsend.testing.loopback import LoopbackServer, stay_silent

_Mishap = Literal["drop-before-data", "drop-after-storing", "failed-quit", "garbage", "silence", "drip", "never-end"]
Fault = _Mishap | int
"""What goes wrong in one session.

A number, such as 451 or 554, answers the final dot and nothing is stored. `drop-before-data` hangs up at DATA. With the
others the message is stored: `failed-quit` hangs up after its 250, and the rest never give a proper answer.
"""


@dataclass(frozen=True)
class Mail:
    """One stored message: its envelope, and its bytes with SMTP's dot-stuffing undone."""

    sender: str
    recipients: list[str]
    data: bytes = field(repr=False)

    @cached_property
    def parsed(self) -> EmailMessage:
        return email.message_from_bytes(self.data, policy=email.policy.default)


class FakeSmtp(LoopbackServer[Mail, Fault]):
    """Use as `with FakeSmtp() as server:`, and give `server.url` to `Email`."""

    @property
    def url(self) -> str:
        return f"{'smtps' if self._tls else 'smtp'}://127.0.0.1:{self.port}"

    @property
    def messages(self) -> list[Mail]:
        """What was stored, oldest first."""
        return self._arrivals

    @cached_property
    def refuse(self) -> dict[str, int]:
        """The code with which to answer a recipient, as in `server.refuse["gone@example.test"] = 550`."""
        return {}

    def _serve(self, connection: socket.socket) -> None:
        fault = self._next_fault()
        if isinstance(fault, str) and fault not in get_args(_Mishap):
            raise ValueError(f"{fault!r} is not one of {get_args(_Mishap)}.")
        sender, recipients = "", list[str]()
        connection.sendall(b"220 fake ESMTP\r\n")
        with connection.makefile("rb") as lines:
            for line in lines:
                verb, address = line[:4].upper(), line.decode(errors="replace").partition("<")[2].rpartition(">")[0]
                answer: bytes | None = b"250 OK"
                if verb == b"MAIL":
                    sender, recipients = address, []
                elif verb == b"RCPT" and address in self.refuse:
                    answer = b"%d Mailbox unavailable" % self.refuse[address]
                elif verb == b"RCPT":
                    recipients.append(address)
                elif verb == b"DATA" and fault != "drop-before-data":
                    connection.sendall(b"354 Go ahead\r\n")
                    answer = self._take(connection, Mail(sender, recipients, _read_message(lines)), fault)
                elif verb == b"QUIT" and fault != "failed-quit":
                    answer = b"221 Bye"
                elif verb in (b"DATA", b"QUIT"):
                    answer = None
                elif verb not in (b"EHLO", b"HELO", b"RSET", b"NOOP"):
                    answer = b"502 Not implemented"
                if answer is None:
                    return
                connection.sendall(answer + b"\r\n")

    def _take(self, connection: socket.socket, mail: Mail, fault: Fault | None) -> bytes | None:
        """The answer to the final dot, or `None` to hang up."""
        if isinstance(fault, int):
            return b"%d Not accepted" % fault
        self._record(mail)
        number = len(self._arrivals)
        self._before_answering(mail)
        match fault:
            case None | "failed-quit":
                return b"250 Queued as %d" % number
            case "garbage":
                return b"What a lovely day"
            case "silence":
                stay_silent(connection)
            case "drip":
                self._repeat(connection, b"2", pause=0.05)
            case "never-end":
                self._repeat(connection, b"250-More to come\r\n" * 1000, pause=0)
        return None


def _read_message(lines: Iterable[bytes]) -> bytes:
    message = io.BytesIO()
    for line in lines:
        if line == b".\r\n":
            return message.getvalue()
        message.write(line.removeprefix(b"."))
    raise ConnectionError("The client hung up before the final dot.")
