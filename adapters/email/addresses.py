"""Address lists as people type them.

`email.utils.getaddresses` guesses at what it cannot parse, and a guess here sends mail to the wrong person.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import idna

from adapters.base import InvalidDraft
from adapters.email.headers import display_name, one_line, quoted

MAX_RECIPIENTS = 100
_LONGEST_FIELD = 100_000
# With every character escaped, a name still shares one line of 998 with the longest address.
_LONGEST_NAME = 350

# Full-width separators count only after an @, because names hold them too.
_ENTRY = re.compile(r'(?:"(?:[^"\\]|\\.)*+"?|[^,;\r\n@])*+(?:@[^,;\r\n\uff0c\uff1b\u3001]*+)?+(?:.|\Z)', re.DOTALL)
_SEPARATORS = ",;\r\n\uff0c\uff1b\u3001"
_NAMED = re.compile(r'(?:"(?P<quoted>(?:[^"\\]|\\.)*+)"\s*+|(?P<name>[^<>:]*+))<(?P<address>[^<>]*+)>')
_COMMENTED = re.compile(r"(?P<address>[^\s()]++)\s*+\((?P<name>[^()]*+)\)")
# RFC 5322's atom less % and !, which ask a relay to pass the message on to another host.
_LOCAL_PART = re.compile(r"[\w#$&'*+/=?^`{|}~-]+(\.[\w#$&'*+/=?^`{|}~-]+)*", re.ASCII)


@dataclass(frozen=True)
class Mailbox:
    name: str
    address: str
    """In ASCII, with the domain in lower case."""

    def __str__(self) -> str:
        return f"{display_name(self.name)} <{self.address}>" if self.name else self.address


def parse(field: str | Sequence[str], path: str) -> list[Mailbox]:
    """The distinct mailboxes in a string or a list of strings. Raises `InvalidDraft`."""
    texts = {path: field} if isinstance(field, str) else {f"{path}.{n}": text for n, text in enumerate(field)}
    if sum(map(len, texts.values())) > _LONGEST_FIELD:
        raise InvalidDraft(f"An address field can hold {_LONGEST_FIELD:,} characters.", path=path)
    return distinct((mailbox for at, text in texts.items() for mailbox in _mailboxes(text, at)), path)


def distinct(mailboxes: Iterable[Mailbox], path: str) -> list[Mailbox]:
    """The first spelling of each address, whatever its letter case, up to the limit."""
    found: dict[str, Mailbox] = {}
    for mailbox in mailboxes:
        found.setdefault(mailbox.address.lower(), mailbox)
        if len(found) > MAX_RECIPIENTS:
            raise InvalidDraft(f"An email can have {MAX_RECIPIENTS} recipients, counting To, Cc and Bcc.", path=path)
    return list(found.values())


def _mailboxes(text: str, path: str) -> Iterator[Mailbox]:
    for found in _ENTRY.finditer(text.removeprefix("\ufeff")):
        entry = found[0].rstrip(_SEPARATORS).strip()
        if match := _NAMED.fullmatch(entry) or _COMMENTED.fullmatch(entry):
            yield _named(match.groupdict(), path)
        elif all("@" in word and "<" not in word for word in entry.split()):
            yield from (Mailbox("", _address(word, path)) for word in entry.split())
        else:
            raise InvalidDraft(
                f"{quoted(entry)} is not an email address. Write kim@example.com or Kim <kim@example.com>, with "
                'commas between addresses, and quotes around a name that holds punctuation: "Lee, Kim" <…>.',
                path=path,
            )


def _named(parts: dict[str, str | None], path: str) -> Mailbox:
    address = (parts["address"] or "").strip()
    name = re.sub(r"[ \t]+", " ", parts["name"] or "").strip()
    if "@" in name and name.strip("'").lower() != address.lower():
        raise InvalidDraft(
            f"It is unclear whether {quoted(name)} is a name or a recipient. Add quotes or a comma.", path=path
        )
    name = name or re.sub(r"\\(.)", r"\1", parts.get("quoted") or "").strip()
    if len(one_line(name, path).encode()) > _LONGEST_NAME:
        raise InvalidDraft(f"The name {quoted(name)} is over {_LONGEST_NAME} bytes long.", path=path)
    return Mailbox(name, _address(address, path))


def _address(text: str, path: str) -> str:
    def refuse(why: str) -> InvalidDraft:
        return InvalidDraft(f"{quoted(text)} is not a usable email address: {why}.", path=path)

    local, at, domain = re.sub(r"(?i)\Amailto:", "", text).rpartition("@")
    if not (local and at and domain):
        raise refuse("it needs a name, an @ and a domain")
    if not local.isascii():
        raise refuse("the part before the @ must be ASCII")
    # Some servers decode an encoded word even here, and then deliver to the address inside it.
    if not _LOCAL_PART.fullmatch(local) or "=?" in local:
        raise refuse("the part before the @ has a character or a dot where none is allowed")
    try:
        # IDNA 2008. Python's own codec would turn faß.example into fass.example, which is somebody else's.
        domain = idna.encode(domain, uts46=True).decode().removesuffix(".")
    except UnicodeError:
        raise refuse("the domain is not valid") from None
    # A server completes a short name with a domain of its own choice, which the approver would not have seen.
    if domain != "localhost" and not re.search(r"\.[a-z][^.]*\Z", domain):
        raise refuse("the domain needs an ending such as .com")
    if len(local) > 64 or len(local) + len(domain) > 253:
        raise refuse("SMTP allows 64 characters before the @ and 254 in all")
    return f"{local}@{domain}"
