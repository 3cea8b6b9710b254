import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.inspection import marks
from tests.inspection.corpus import ORDINARY

UNSEEN = "\u200b\u202e\u2028\U000e0041\U000e0100\u00ad\u2066\ufeff\u3164\u2800"
UNSEEN += "\x00\x1b\x7f\x85\r\u200c\u200d\u200f\ufe0f\ufff9"


@pytest.mark.parametrize("character", UNSEEN, ids=ascii)
def test_an_unseen_character_is_spelled_out(character):
    name = f"U+{ord(character):04X}"
    assert marks.html(f"a{character}<b>") == f'a<mark class="unseen">{name}</mark>&lt;b&gt;'
    assert marks.plain(f"a{character}<b>") == f"a⟨{name}⟩<b>"
    assert name in marks.exact(f"a{character}b".encode()).html


@pytest.mark.parametrize("script", ORDINARY)
def test_ordinary_text_is_left_as_it_is(script):
    assert marks.plain(ORDINARY[script]) == ORDINARY[script].replace("\r\n", "\n")


@pytest.mark.parametrize(
    "text",
    [
        "😀\ufe0f\ufe01\U000e0155",
        "😀\U000e0155",
        "😀\u200d",
        "😀\u200d\u200d😀",
        "1\ufe0f000",
        "葛\U000e0100\U000e0101",
        "葛\U000e0168",
        "می\u200c\u200d\u200cخ",
        "क्\u200d\u200dष",
        "שלום\u202e123",
        "שלום\u200f\u200e\u200f",
        "🏴" + "".join(chr(0xE0000 + ord(letter)) for letter in "pay") + "\U000e007f",
        ORDINARY["Scotland"] + "\U000e0041",
    ],
    ids=ascii,
)
def test_ordinary_characters_out_of_place_are_all_marked(text):
    marked = marks.plain(text)
    assert "⟨U+" in marked
    assert not re.search("[\u200c-\u200f\u202e\ufe00-\ufe0f\U000e0000-\U000e01ef]", marked)


def test_a_repeat_is_counted():
    assert marks.plain("a" + "\u200b" * 4000 + "b") == "a⟨U+200B \N{MULTIPLICATION SIGN}4,000⟩b"


def test_a_text_full_of_marks_has_them_all_in_few_elements():
    marked = marks.html("<\u200b" * 100_000)
    assert marked.count("U+200B") == marked.count("&lt;") == 100_000
    assert marked.count("<mark") <= 2000


@pytest.mark.parametrize(
    ("payload", "line_ends"), [(b"a\r\nb\r\n", "CRLF"), (b"a\nb", "LF"), (b"a\r\nb\n", ""), (b"a", "")]
)
def test_line_ends_are_named_or_marked(payload, line_ends):
    exact = marks.exact(payload)
    assert exact.line_ends == line_ends
    assert ("U+000D" in exact.html) == (payload == b"a\r\nb\n")


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.binary(max_size=6) | st.text("a<&\r\n\u200bé😀\ufe0f", max_size=6).map(str.encode)).map(b"".join))
def test_the_bytes_can_be_read_back_from_their_view(payload):
    exact, read = marks.exact(payload), b""
    for text, form, number, times in re.findall(r"([^<]+)|<mark[^>]*>(U\+|0x)(\w+)(?: .(\d+))?</mark>", exact.html):
        if text:
            read += html.unescape(text).encode()
        else:
            read += (chr(int(number, 16)).encode() if form == "U+" else bytes.fromhex(number)) * int(times or 1)
    assert (read.replace(b"\n", b"\r\n") if exact.line_ends == "CRLF" else read) == payload
