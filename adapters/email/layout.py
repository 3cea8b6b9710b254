"""The type's own words around a proposer's: its template and its footer."""

import html
import re

from adapters.base import InvalidAdapter

_BODY_START = re.compile(r"<body\b[^<>]*+>", re.IGNORECASE)
_BODY_END = re.compile(r"</body\s*+>", re.IGNORECASE)


class Layout:
    """Plain text with `{body}` once and `{subject}` anywhere. What fills them is never read as a template."""

    def __init__(self, template: str | None, footer: str | None) -> None:
        if template is None:
            template = "{body}"
        if not isinstance(template, str) or template.count("{body}") != 1:
            raise InvalidAdapter("template", "must be text that holds {body} exactly once")
        if unknown := set(re.findall(r"\{\w+\}", template)) - {"{body}", "{subject}"}:
            raise InvalidAdapter("template", f"knows only {{body}} and {{subject}}, not {min(unknown)}")
        if footer is not None and not isinstance(footer, str):
            raise InvalidAdapter("footer", "must be text")
        self._before, _, self._after = template.partition("{body}")
        self._footer = footer or ""

    def text(self, body: str, subject: str) -> list[str]:
        """In pieces, since joining them would copy a body that may be very large."""
        before, after = self._around(subject)
        return [before, body, after]

    def html(self, markup: str, subject: str) -> list[str]:
        """Both parts of a message must say the same, so the HTML gets the same words, escaped."""
        before, after = map(_as_html, self._around(subject))
        if not before and not after:
            return [markup]
        start = found.end() if (found := _BODY_START.search(markup)) else 0
        end = found.start() if (found := _BODY_END.search(markup, start)) else len(markup)
        return [markup[:start], before, markup[start:end], after, markup[end:]]

    def _around(self, subject: str) -> tuple[str, str]:
        before, after = (words.replace("{subject}", subject) for words in (self._before, self._after))
        return before, f"{after.rstrip()}\n\n{self._footer}" if self._footer else after


def _as_html(text: str) -> str:
    lines = "<br>\n".join(html.escape(text.strip()).splitlines())
    return f"<p>{lines}</p>" if lines else ""
