import html
import random
import re
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.inspection import alignment, diffs
from approvals.lifecycle import revise
from approvals.models import Revision
from tests.cast import HOUR
from tests.inspection.conftest import file
from tests.inspection.corpus import ORDINARY


def revised(gate, case, **changes):
    new = revise.revise(case.id, changes, actor=gate.agent(case.type.name)).case
    return diffs.between(*Revision.objects.filter(proposal=new.id).order_by("number"))


def edits(tag, markup):
    return [html.unescape(text) for text in re.findall(f"<{tag}>(.*?)</{tag}>", markup, re.DOTALL)]


def prose(seed, words=170_000):
    chance = random.Random(seed)
    return " ".join(f"w{chance.randrange(9999)}" for _ in range(words))


def test_an_email_is_compared_as_it_reads(gate, mailbox):
    draft = {"subject": "Grüße", "body": "Wir zahlen 1,500.00 für Sie.", "attachments": [file("a.pdf", b"one")]}
    case = gate.propose("mail", "kim@example.test", draft)
    gate.clock.advance(5000)
    draft |= {"body": "Wir zahlen 7,500.00 für Sie.", "bcc": "eve@other.test", "attachments": [file("a.pdf", b"two")]}
    diff = revised(gate, case, draft=draft)

    content = dict(diff.content)
    assert list(content) == ["Bcc", "Text", "Attachments"]
    assert content["Text"] == "Wir zahlen <del>1,500.00 </del><ins>7,500.00 </ins>für Sie."
    assert edits("ins", dict(diff.envelope)["Recipients"]) == ["\neve@other.test"]
    assert not diff.window


def test_a_new_target_and_window_leave_the_content_alone(gate):
    gate.define()
    case = gate.propose()
    diff = revised(gate, case, target="43", window=gate.window(closes_in=2 * HOUR))
    assert not diff.content
    assert {label: edits("ins", markup) for label, markup in diff.envelope} == {"Target": ["43"], "URL": ["43"]}
    assert diff.window == [("Closes", case.not_after, case.not_after + HOUR)]


def test_a_number_that_becomes_text_is_a_change(gate):
    gate.define()
    assert edits("ins", revised(gate, gate.propose(), draft={"amount": "4000"}).content[0].html) == ['"', '"']


def test_a_change_that_no_preview_shows_is_still_a_change(gate):
    gate.define()
    diff = revised(gate, gate.propose(draft={"a": "x", "b": "y"}), draft={"a": 'x"\nb: "y'})
    assert diff.content


def test_an_erased_revision_cannot_be_compared():
    assert not diffs.between(Revision(manifest=b""), Revision(manifest=b"")).readable


def test_changes_are_escaped_and_marked():
    assert diffs.inline("a b", "a <i>\u202eb") == 'a <ins>&lt;i&gt;<mark class="unseen">U+202E</mark></ins>b'
    assert diffs.inline("a;b", "a;\nb") == "a;<ins>↵\n</ins>b"


def test_cutting_ordinary_text_into_changes_marks_nothing():
    texts = list(ORDINARY.values())
    for old, new in pairwise(texts):
        assert "<mark" not in diffs.inline(old, new)
    for text in texts:
        assert "<mark" not in diffs.inline(f"a {text * 40} a", f"b {text * 40} b")


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from("abc"), max_size=150), st.lists(st.sampled_from("abc"), max_size=150))
def test_the_differences_turn_one_sequence_into_the_other(old, new):
    built, done = [], 0
    for a, b, c, d in alignment.differences(old, new):
        built += old[done:a] + new[c:d]
        done = b
    assert built + old[done:] == new


def test_small_changes_in_one_line_of_a_megabyte_are_found_exactly():
    old, block = prose(1), prose(2, 3000)
    first, second = old.index(" ", 300_000), old.index(" ", 700_000)
    markup = diffs.inline(old, f"{old[:first]} {block}{old[first:second]} IBAN{old[second:]}")
    assert (edits("del", markup), edits("ins", markup)) == ([], [f"{block} ", "IBAN "])
    assert len(markup) < len(block) + 2000


@pytest.mark.parametrize(
    "make",
    [
        lambda: (prose(1), prose(2)),
        lambda: ("a\n" * 500_000, ("a\n" * 99 + "b\n") * 5000),
        lambda: ("🇩" * 250_000, "x" + "🇩" * 250_000),
    ],
    ids=["different", "repetitive", "flags"],
)
def test_no_change_is_lost_between_large_texts(make):
    old, new = make()
    markup = diffs.inline(old, new)
    assert sum(map(len, edits("ins", markup))) - sum(map(len, edits("del", markup))) == len(new) - len(old)
    assert "".join(edits("ins", markup)).count("b") == new.count("b")
