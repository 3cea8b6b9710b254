"""An email, read back from the bytes that will be sent.

The standard library parses the headers. Bodies are found by offset, because its parser would copy a large attachment
line by line.
"""

import binascii
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from email.message import Message
from email.parser import HeaderParser
from email.utils import collapse_rfc2231_value, getaddresses
from functools import cached_property
from hashlib import sha256
from typing import ClassVar

from adapters.base import Envelope
from approvals.inspection import domains, markup

MOST_HTML_READ = 1_000_000
"""In characters. Markup is read tag by tag, so more of it would hold the page up for seconds."""

_HEADERS_END = re.compile(rb"\n\r?\n")
_ENCODED_WORD = re.compile(r"=\?([\w-]+)\?([bq])\?([^?\s]*)\?=(?:\s+(?==\?))?", re.IGNORECASE)
_OWN_ROWS = ("from", "to", "cc", "reply-to", "subject", "mime-version", "content-type", "content-transfer-encoding")


@dataclass(frozen=True)
class Address:
    name: str
    address: str

    @property
    def domain(self) -> str:
        return self.address.rpartition("@")[2]

    @property
    def readable(self) -> str:
        return self.address.removesuffix(self.domain) + domains.readable(self.domain)

    @property
    def look_alike(self) -> bool:
        return domains.is_look_alike(self.domain)

    @property
    def shown(self) -> str:
        return self.address.removesuffix(self.domain) + domains.shown(self.domain)

    def __str__(self) -> str:
        return f"{self.name} <{self.shown}>" if self.name else self.shown


@dataclass(frozen=True)
class _Part:
    headers: Message
    body: memoryview

    @property
    def encoding(self) -> str:
        return self.headers.get("Content-Transfer-Encoding", "").strip().lower()

    def content(self) -> bytes:
        if self.encoding == "base64":
            return binascii.a2b_base64(self.body)
        return binascii.a2b_qp(self.body) if self.encoding == "quoted-printable" else bytes(self.body)

    def opening(self, most: int) -> "_Part":
        """Whole lines, so that it still decodes."""
        if len(self.body) <= most:
            return self
        return _Part(self.headers, self.body[: bytes(self.body[:most]).rfind(b"\n") + 1])

    def text(self) -> str:
        charset = self.headers.get_content_charset("utf-8")
        return self.content().replace(b"\r\n", b"\n").removesuffix(b"\n").decode(charset, "surrogateescape")


@dataclass(frozen=True)
class Attachment:
    index: int
    filename: str
    content_type: str
    part: _Part = field(repr=False)

    @cached_property
    def size(self) -> int:
        return len(self.part.content())


@dataclass(frozen=True)
class EmailPreview:
    kind: ClassVar[str] = "email"
    sender: Address
    to: list[Address]
    cc: list[Address]
    bcc: list[Address]
    """Everyone in the envelope whom the headers do not name."""
    reply_to: list[Address]
    subject: str
    headers: list[tuple[str, str]]
    text: str
    html: str
    attachments: list[Attachment]

    @property
    def recipients(self) -> list[Address]:
        return [*self.to, *self.cc, *self.bcc]

    @cached_property
    def unread_from(self) -> int | None:
        """Where the reading of an HTML part that is too long stops: if it can, before a tag."""
        if len(self.html) <= MOST_HTML_READ:
            return None
        tag = self.html.rfind("<", MOST_HTML_READ // 2, MOST_HTML_READ)
        return MOST_HTML_READ if tag < 0 else tag

    @cached_property
    def page(self) -> markup.Page:
        return markup.read(self.html[: self.unread_from])

    @cached_property
    def frame(self) -> str:
        return self.page.frame() if self.html else ""

    def sections(self) -> dict[str, str]:
        people = {"From": [self.sender], "To": self.to, "Cc": self.cc, "Bcc": self.bcc, "Reply-To": self.reply_to}
        files = (
            f"{each.filename} ({each.content_type}, {each.size:,} bytes, "
            f"SHA-256 {sha256(each.part.content()).hexdigest()})"
            for each in self.attachments
        )
        return {
            **{label: ", ".join(map(str, addresses)) for label, addresses in people.items()},
            "Subject": self.subject,
            # Every revision has a date of its own.
            "Other headers": "\n".join(f"{name}: {value}" for name, value in self.headers if name != "Date"),
            "Text": self.text,
            "HTML": self.html,
            "Attachments": "\n".join(files),
        }


def parse(payload: bytes, envelope: Envelope, *, most: int | None = None) -> EmailPreview:
    """With `most`, the text and the HTML come from no more than that many bytes each."""
    headers, _ = _headers(payload, 0, len(payload))
    texts, files = _contents(payload)
    if most:
        texts = {kind: part.opening(most) for kind, part in texts.items()}
    to, cc, reply_to, senders = (_addresses(headers, name) for name in ("To", "Cc", "Reply-To", "From"))
    named = {each.address.lower() for each in (*to, *cc)}
    return EmailPreview(
        sender=senders[0],
        to=to,
        cc=cc,
        bcc=[Address("", address) for address in envelope["recipients"] if address.lower() not in named],
        reply_to=reply_to,
        subject=_decoded(headers.get("Subject", "")),
        headers=[(name, _decoded(value)) for name, value in headers.items() if name.lower() not in _OWN_ROWS],
        text=texts["text/plain"].text() if "text/plain" in texts else "",
        html=texts["text/html"].text() if "text/html" in texts else "",
        attachments=files,
    )


def attachment(payload: bytes, index: int) -> tuple[Attachment, bytes] | None:
    """One attachment and its content. The others are not decoded."""
    try:
        return next(((each, each.part.content()) for each in _contents(payload)[1] if each.index == index), None)
    except (ValueError, RecursionError):
        return None


def _contents(payload: bytes) -> tuple[dict[str, _Part], list[Attachment]]:
    """Whatever is not the first text or HTML part is listed as an attachment, so that no part goes unshown."""
    texts: dict[str, _Part] = {}
    files: list[Attachment] = []
    for part in _parts(payload, 0, len(payload)):
        content_type = part.headers.get_content_type()
        name = part.headers.get_param("filename", "", "Content-Disposition")
        if content_type in ("text/plain", "text/html") and content_type not in texts and not name:
            texts[content_type] = part
        else:
            filename = collapse_rfc2231_value(name) if isinstance(name, tuple) else name
            files.append(Attachment(len(files), filename or "unnamed", content_type, part))
    return texts, files


def _parts(payload: bytes, start: int, end: int) -> Iterator[_Part]:
    headers, at = _headers(payload, start, end)
    if headers.get_content_maintype() != "multipart":
        yield _Part(headers, memoryview(payload)[at:end])
        return
    delimiter = f"\r\n--{headers.get_boundary()}".encode()
    at = payload.index(delimiter, at - 2, end) + len(delimiter)
    while not payload.startswith(b"--", at):
        following = payload.index(delimiter, at, end)
        yield from _parts(payload, payload.index(b"\n", at) + 1, following)
        at = following + len(delimiter)


def _headers(payload: bytes, start: int, end: int) -> tuple[Message, int]:
    """The headers of the part at `start`, and where its body begins."""
    found = _HEADERS_END.search(payload, max(start - 1, 0), end)
    body = found.end() if found else end
    unfolded = re.sub(r"\r?\n(?=[ \t])", "", payload[start:body].decode())
    return HeaderParser().parsestr(unfolded), body


def _addresses(headers: Message, name: str) -> list[Address]:
    return [Address(_decoded(each), address) for each, address in getaddresses(headers.get_all(name, [])) if address]


def _decoded(value: str) -> str:
    """RFC 2047, once. `email.header` would also split the text at U+2028 and drop that character."""

    def word(found: re.Match[str]) -> str:
        raw = binascii.a2b_base64(found[3]) if found[2] in "bB" else binascii.a2b_qp(found[3], header=True)
        return raw.decode(found[1], "surrogateescape")

    return _ENCODED_WORD.sub(word, value)
