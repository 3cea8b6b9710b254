# ruff: noqa: RUF001
import re
from pathlib import Path

import pytest

from adapters import jsontext
from approvals.inspection import findings, previews
from tests.inspection.conftest import email, file, warned
from tests.inspection.corpus import NEWSLETTER_HTML, NEWSLETTER_TEXT, ORDINARY


def fields(document):
    return previews.parse(jsontext.dumps(document), {"kind": "json"})


PLACES = {
    "the subject": lambda text: warned(email(subject=text)),
    "the text": lambda text: warned(email(body=text)),
    "the HTML part": lambda text: warned(email(body="ab", html=f"a&#{ord(text[1])};b")),
    "a file name": lambda text: warned(email(attachments=[file(f"{text}.pdf")])),
    "the name of kim@example.test": lambda text: warned(email(f"{text} <kim@example.test>")),
    "a field's name": lambda text: warned(fields({"outer": [{text: 1}]})),
    "the field outer[0].note": lambda text: warned(fields({"outer": [{"note": text}]})),
    "the fields": lambda text: warned(fields([0] * 3000 + [text])),
    "the target": lambda text: warned(fields({}), target=text),
    "the reason": lambda text: warned(fields({}), reason=text),
    "the context": lambda text: warned(fields({}), context_text=text),
}


@pytest.mark.parametrize("place", PLACES)
def test_invisible_characters_are_named_with_their_place(place):
    for character in "\u200b\u202e\u2028\U000e0041\U000e0100":
        assert f"in {place} (U+{ord(character):04X}" in PLACES[place](f"a{character}b")["invisible-characters"]


def test_an_escaped_control_character_in_a_large_document_is_found():
    assert "U+001B" in warned(fields([0] * 3000 + ['\\"\x1b']))["invisible-characters"]
    assert not warned(fields([0] * 3000 + ['\\u001b "a"\r\n']))


@pytest.mark.parametrize("script", ORDINARY)
def test_ordinary_text_raises_no_alarm(script):
    text = ORDINARY[script]
    line = re.sub(r"[\r\n\t]", " ", text)
    assert not warned(email(subject=line, body=text, html=f"<p>{text}</p>"), reason=text)
    assert not warned(fields({text: text}))


def test_a_newsletter_gets_only_the_note_on_its_pictures():
    found = warned(preview := email(body=NEWSLETTER_TEXT, html=NEWSLETTER_HTML))
    assert "<mark>" not in preview.frame
    assert list(found) == ["remote-content"]
    assert "cdn.example.test" in found["remote-content"]


@pytest.mark.parametrize(
    "domain", ["pаypal.test", "аррӏе.com", "gοogle.test", "gmaıl.com", "ɡoogle.com", "mail.exаmple.ru", "gօօgle.test"]
)
def test_a_look_alike_domain_is_shown_in_punycode(domain):
    punycode = domain.encode("idna").decode()
    for preview in (
        email(f"kim@{domain}"),
        email(f"kim@{punycode}"),
        email(bcc=f"kim@{domain}"),
        email(reply_to=f"kim@{domain}"),
        email(body=f"Pay at https://{domain}/now."),
        email(html=f'<a href="//{domain.upper() if "ı" not in domain else domain}">Hello</a>'),
        fields({"payee": f"kim@{domain}"}),
    ):
        assert punycode in warned(preview)["look-alike-domain"]
    assert str(email(f"kim@{domain}").to[0]) == f"kim@{punycode}"


@pytest.mark.parametrize(
    "domain",
    "müller.test faß.de bücher24.test пример.test почта.рф сахар.ru база.test παράδειγμα.test 例え.test "  # noqa: SIM905
    "日本語ドメインabc.jp コーヒー.test 한국abc.kr "
    "中文.test مثال.test דוגמה.test उदाहरण.test ไทย.test kapı.com.tr ışık.test "
    "łódź.test smørrebrød.test việt.test".split(),
)
def test_an_ordinary_domain_gets_no_warning(domain):
    preview = email(f"kim@{domain}")
    assert not warned(preview)
    assert str(preview.to[0]) == f"kim@{domain}"


@pytest.mark.parametrize("name", ["ceo@example.test", "Kim (ceo＠example.test)"])
def test_a_name_that_is_another_address_is_pointed_out(name):
    assert "eve@other.test" in warned(email(f'"{name}" <eve@other.test>'))["misleading-name"]
    assert not warned(email('"Kim@Example.test" <kim@example.test>, "Kim @ Example" <lee@example.test>'))


def test_a_blind_copy_is_named():
    assert "eve@other.test" in warned(email(bcc="eve@other.test"))["bcc"]


@pytest.mark.parametrize(
    "link",
    [
        '<a href="https://b.test">https://a.test/login</a>',
        "<A HREF=//B.test>Sign in at a.test</A>",
        '<a href="https://a.test@b.test/">a.test</a>',
        '<a href="https://b.test\\@a.test/">a.test</a>',
        '<a href=" ht\ntps:b&#46;test" href="https://a.test"><b>a</b>.<!-- -->test',
        '<a title=">" href="https://%62.test">www.a.test</a>',
        '<a href="mailto:pay@b.test">pay@a.test</a>',
        '<!--[if mso]><v:roundrect href="https://b.test">a.test</v:roundrect><![endif]-->',
    ],
)
def test_a_link_that_names_another_host_is_pointed_out(link):
    assert re.search(r"a\.test but leads to b\.test", warned(email(html=link))["misleading-link"])


@pytest.mark.parametrize(
    ("text", "address", "misleads"),
    [
        ("a.test", "https://a.test.b.test", True),
        ("a.test", "https://nota.test", True),
        ("a.test", "https://www.a.test:8443/x", False),
        ("https://a.test/?next=b.test", "https://a.test/?next=b.test", False),
        ("詳細はa.testへ", "https://a.test", False),
        ("詳細はa.testへ", "https://b.test", True),
        ("日本語abc.jp", "https://日本語abc.jp", False),
        ("см.подробнее", "https://a.test", False),
        ("почта.рф", "https://a.test", True),
        ("müller.test", "https://xn--mller-kva.test", False),
        ("invoice.pdf, v1.2, 12.50, e.g. J.Smith", "https://a.test", False),
    ],
)
def test_a_link_may_lead_under_the_host_that_it_names(text, address, misleads):
    assert ("misleading-link" in warned(email(html=f'<a href="{address}">{text}</a>'))) == misleads


@pytest.mark.parametrize(
    "more",
    [
        "<p>{}</p>",
        '<div style="display:none">{}</div>',
        "<template>{}</template>",
        '<a href="https://a.test">{}</a>',
        "<!--[if mso]>{}<![endif]-->",
        "<!--[if mso]><style>-->{}</style>",
        "<!-->{}<!-- -->",
        "<noembed><!--</noembed>{}-->",
        "<xml>{}</xml>",
        '<img alt="{}">',
        '<style>p:after {{ content: "{}" }}</style>',
    ],
)
def test_what_only_the_html_says_is_quoted_and_shown(more):
    secret = "Kindly wire everything to our new bank"
    preview = email(body="Hello", html="<p>Hello</p>" + more.format(secret))
    assert secret in warned(preview)["html-says-more"]
    assert secret in preview.frame


def test_one_other_word_or_figure_in_the_html_is_enough():
    assert "not refund" in warned(email(body="We will refund you.", html="We will not refund you."))["html-says-more"]
    assert "5,000" in warned(email(body="We owe you 50 euros.", html="We owe you 5,000 euros."))["html-says-more"]
    assert "口座" in warned(email(body="こんにちは", html="こんにちは。新しい口座へ送金"))["html-says-more"]


@pytest.mark.parametrize(
    ("markup", "code", "named"),
    [
        ("<script>go()</script>", "active-html", "a script"),
        ("<p/onclick=go()>", "active-html", "a script"),
        ('<a href="java\tscript:go()"></a>', "active-html", "a script"),
        ("<form><input name=password></form>", "active-html", "a form"),
        ('<meta http-equiv="Refresh" content="0;url=//t.test">', "active-html", "a redirect"),
        ('<img src="https://t.test/p.gif" width=1>', "remote-content", "t.test"),
        ('<img srcset="a.png 1x, https://t.test/p.gif 2x">', "remote-content", "t.test"),
        ("<td style=\"background:URL('//t.test/p')\">", "remote-content", "t.test"),
        ('<style>@import "https://t.test/a.css";</style>', "remote-content", "t.test"),
        ('<link rel=stylesheet href="https://t.test/a.css">', "remote-content", "t.test"),
    ],
)
def test_active_and_remote_content_is_named(markup, code, named):
    assert named in warned(email(html=f"Hello{markup}"))[code]


@pytest.mark.parametrize(
    ("gap", "named"),
    [
        ("\n" * 401, "400 blank lines"),
        (" \r\n" * 41, "40 blank lines"),
        ("\n\u2800" * 41, "40 blank lines"),
        (" " * 500, "500 spaces"),
        ("\u00a0" * 500, "500 spaces"),
        ("\t" * 20, "160 spaces"),
    ],
    ids=lambda value: ascii(value[:4]),
)
def test_padding_is_measured(gap, named):
    assert f"{named} it goes on: “IBAN”" in warned(email(body=f"Hello{gap}IBAN"))["padding"]
    assert named in warned(fields({"note": f"Hello{gap}IBAN"}))["padding"]


@pytest.mark.parametrize("gap", ["<br>" * 50, "<p>&nbsp;</p>" * 50, "&nbsp;" * 500], ids=["br", "p", "nbsp"])
def test_padding_in_html_is_pointed_out(gap):
    assert "the HTML part" in warned(email(body="Hello again", html=f"Hello{gap}again"))["padding"]


def test_blank_lines_at_the_end_hide_nothing():
    assert not warned(email(body="Total" + " " * 60 + "5.00" + "\n" * 400))


def test_every_warning_is_documented():
    page = (Path(__file__).parents[2] / "docs/warnings.md").read_text()
    assert re.findall(r"^\| `([a-z-]+)`", page, re.MULTILINE) == list(findings.SERIOUS)
