"""MIME parts as streams of bytes: 7-bit, CRLF only, and no line over 998 octets.

Large content passes through in blocks, so that a message costs little more memory than its own size.
"""

import base64
import binascii
import hashlib
import mimetypes
import re
import string
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import PurePosixPath

from adapters.base import InvalidDraft
from adapters.email import headers

Part = Iterator[bytes]

_LINE, _BYTES_A_LINE = 76, 57
_BLOCK = _BYTES_A_LINE * _LINE * 64
_PRINTABLE = bytes(range(32, 127)) + b"\t\n"
_LONG_LINE = re.compile(rb"^[^\n]{999}", re.MULTILINE)
_ALPHABET = f"{string.ascii_letters}{string.digits}+/".encode()
_LAST_LINE = re.compile(rb"(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")
# A path such as /tmp/invoice happens to be valid base64.
_LOCATION = re.compile(r"\s*(?:[A-Za-z]{1,10}:|[.~]+/|/(?:app|data|dev|etc|home|mnt|opt|proc|root|srv|tmp|usr|var)/)")
_CONTENT_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+", re.ASCII)
_TYPE_PARAMETER = re.compile(r'(charset|method|header|format|codecs)=("[\w .,+-]+"|[\w.+-]+)', re.ASCII | re.IGNORECASE)
# Neither quoted-printable nor base64 can produce this, and `text` encodes anything that holds it.
_BOUNDARY_MARK = "=_"


def text(pieces: Iterable[str], subtype: str) -> Part:
    data = b"".join(map(str.encode, pieces)).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not data.endswith(b"\n"):
        data += b"\n"
    yield f"Content-Type: text/{subtype}; charset=utf-8\r\nContent-Transfer-Encoding: ".encode()
    unprintable = len(data.translate(None, _PRINTABLE))
    if not unprintable and f"--{_BOUNDARY_MARK}".encode() not in data and not _LONG_LINE.search(data):
        yield b"7bit\r\n\r\n"
        yield from _with_crlf(data)
    elif len(data) < _BLOCK and unprintable + data.count(b"=") < len(data) / 4:
        # Approvers can still read this. It takes three bytes for each that it escapes, and cannot be made in blocks.
        yield b"quoted-printable\r\n\r\n"
        yield binascii.b2a_qp(data).replace(b"\n", b"\r\n")
    else:
        yield b"base64\r\n\r\n"
        yield from _base64(_with_crlf(data))


def attachment(given: Mapping[str, str], path: str) -> Part:
    filename = headers.one_line(given["filename"], f"{path}.filename").strip(" \t")
    if not filename.strip(".") or re.search(r"[/\\]", filename):
        raise InvalidDraft("A file name cannot be blank or hold a / or a \\.", path=f"{path}.filename")
    content_type = _content_type(given.get("content_type", ""), filename, f"{path}.content_type")
    yield headers.listed("Content-Type", content_type, ";").encode()
    yield headers.listed("Content-Disposition", ["attachment", *headers.parameter("filename", filename)], ";").encode()
    yield b"Content-Transfer-Encoding: base64\r\n\r\n"
    yield from _rewrapped(given["content_base64"], f"{path}.content_base64")


def multipart(subtype: str, parts: Sequence[Part], key: str) -> Part:
    """The parts together, or the only one alone."""
    if len(parts) == 1:
        yield from parts[0]
        return
    boundary = _BOUNDARY_MARK + hashlib.sha256(f"{subtype} {key}".encode()).hexdigest()[:24]
    yield f'Content-Type: multipart/{subtype}; boundary="{boundary}"\r\n'.encode()
    for part in parts:
        yield f"\r\n--{boundary}\r\n".encode()
        yield from part
    yield f"\r\n--{boundary}--\r\n".encode()


def _rewrapped(encoded: str, path: str) -> Part:
    """Check base64 and give it lines of the right length, without decoding it."""
    if _LOCATION.match(encoded):
        raise InvalidDraft("Give the file's own bytes in base64. A URL or a path is never fetched.", path=path)
    invalid = InvalidDraft("This is not base64 (A-Z, a-z, 0-9, + and /, padded with = to a multiple of 4).", path=path)
    held = b""
    for at in range(0, len(encoded), _BLOCK):
        held += encoded[at : at + _BLOCK].encode().translate(None, b" \t\r\n")
        # The last line is held back, since it alone may be padded.
        whole = max(0, len(held) - 1) // _LINE * _LINE
        lines, held = held[:whole], held[whole:]
        if lines.translate(None, _ALPHABET):
            raise invalid
        yield _lines(lines)
    if not _LAST_LINE.fullmatch(held):
        raise invalid
    yield _lines(held)


def _with_crlf(data: bytes) -> Iterator[bytes]:
    return (data[at : at + _BLOCK].replace(b"\n", b"\r\n") for at in range(0, len(data), _BLOCK))


def _base64(blocks: Iterable[bytes]) -> Part:
    held = b""
    for block in blocks:
        held += block
        whole = len(held) // _BYTES_A_LINE * _BYTES_A_LINE
        yield _lines(base64.b64encode(held[:whole]))
        held = held[whole:]
    yield _lines(base64.b64encode(held))


def _lines(encoded: bytes) -> bytes:
    return b"\r\n".join([*[encoded[at : at + _LINE] for at in range(0, len(encoded), _LINE)], b""])


def _content_type(given: str, filename: str, path: str) -> list[str]:
    # MIME forbids base64 for containers, and readers disagree about what is in one that uses it.
    containers = ("multipart/", "message/")
    if not given.strip():
        guess = _known_types().get(PurePosixPath(filename).suffix.lower())
        return ["application/octet-stream" if not guess or guess.startswith(containers) else guess]
    media_type, *parameters = (piece.strip() for piece in given.strip().rstrip(";").split(";"))
    # Only known parameters pass: `name`, for one, would give the file a second name that approvers are not shown.
    if not _CONTENT_TYPE.fullmatch(media_type) or not all(map(_TYPE_PARAMETER.fullmatch, parameters)):
        raise InvalidDraft(
            f"{headers.quoted(given)} is not a type such as application/pdf or text/csv; charset=utf-8.", path=path
        )
    if media_type.lower().startswith(containers):
        raise InvalidDraft(f"A file cannot be attached as {media_type}. Use application/octet-stream.", path=path)
    return [media_type.lower(), *parameters]


@cache
def _known_types() -> Mapping[str, str]:
    """Python's own table, not the host's, so that every host renders the same bytes."""
    return mimetypes.MimeTypes().types_map[True]
