import base64
import email.policy
import random
import re
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.base import InvalidAdapter, InvalidDraft
from adapters.email import Email
from exactsend.testing.contract import KEY, make_action

ARGUMENTS = {"url": "smtp://mail.shop.test", "sender": "Billing <billing@shop.test>"}
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)
AWKWARD = [
    "=?utf-8?q?a=0D=0ABcc:_x@b.test?=",
    "=?",
    "?=",
    " ",
    "\t",
    '"',
    "\\",
    ".",
    "=",
    "é",
    "語",
    "😀",
    "\u2028",
    "a" * 80,
]
characters = st.characters(exclude_categories=["Cs", "Cc"])
header_text = st.lists(st.sampled_from(AWKWARD) | st.text(characters, max_size=5), max_size=8).map("".join)


def render(target="kim@client.test", *, options=None, **draft):
    adapter = Email(**ARGUMENTS | (options or {}))
    return adapter.render(make_action(target, {"subject": "Hello", "body": "Hi.", **draft}))


def parsed(*arguments, **draft):
    """Render, check what every message must hold, and read it back with the standard library."""
    payload = render(*arguments, **draft).payload
    assert payload.endswith(b"\r\n")
    assert all(re.fullmatch(rb"[\t -~]{0,998}", line) for line in payload.split(b"\r\n"))
    message = email.message_from_bytes(payload, policy=email.policy.default)
    assert not [part.defects for part in message.walk() if part.defects]
    return message


def refusal(*arguments, **draft):
    with pytest.raises(InvalidDraft) as raised:
        render(*arguments, **draft)
    return raised.value


def mailboxes(header):
    return [(address.display_name, address.addr_spec) for address in header.addresses]


def file(content="QUJD", filename="a.bin", **rest):
    return {"filename": filename, "content_base64": content, **rest}


def test_a_plain_email_is_readable_in_its_exact_bytes():
    rendered = render("Kim <kim@client.test>")
    assert rendered.payload.decode().split("\r\n") == [
        "From: Billing <billing@shop.test>",
        "To: Kim <kim@client.test>",
        "Subject: Hello",
        "Date: Fri, 15 Jan 2027 08:00:00 +0000",
        f"Message-ID: <{KEY}@shop.test>",
        "MIME-Version: 1.0",
        "Content-Type: text/plain; charset=utf-8",
        "Content-Transfer-Encoding: 7bit",
        "",
        "Hi.",
        "",
    ]
    assert rendered.envelope == {
        "kind": "email",
        "server": "smtp://mail.shop.test:587",
        "sender": "billing@shop.test",
        "recipients": ["kim@client.test"],
    }


class TestAddresses:
    @pytest.mark.parametrize(
        "typed",
        [
            "A <a@x.test>; b@x.test,",
            " A<a@x.test> ,, b@X.TEST ",
            '"A" < a@x.test >\r\n<b@x.test>\r\n',
            "\ufeffA\u00a0<a@x.test>\uff0cb@x.test.",
            "a@x.test (A), mailto:b@x.test",
            "A <a@x.test>, b@x.test A@X.test\tB@x.test",
        ],
    )
    def test_a_list_means_the_same_however_it_is_typed(self, typed):
        assert mailboxes(parsed(typed)["To"]) == [("A", "a@x.test"), ("", "b@x.test")]
        assert render(typed).envelope["recipients"] == ["a@x.test", "b@x.test"]

    @pytest.mark.parametrize(
        ("typed", "name"),
        [
            ('"Lee, Kim; Jr."', "Lee, Kim; Jr."),
            ('"Müller, Zoë"', "Müller, Zoë"),
            (r'"Kim \"K\" \\ Lee"', r'Kim "K" \ Lee'),
            ('Kim "K" Lee', 'Kim "K" Lee'),
            ("Dr. O'Neil (Sales)", "Dr. O'Neil (Sales)"),
            ("山田、太郎 😀", "山田、太郎 😀"),
            ("Александр Сергеевич Пушкин-Мусин", "Александр Сергеевич Пушкин-Мусин"),
            ("kim@client.test", "kim@client.test"),
            ('"boss@bank.test, <x@y.test>"', "boss@bank.test, <x@y.test>"),
            ("=?utf-8?q?x=40b=2Etest=2C?=", "=?utf-8?q?x=40b=2Etest=2C?="),
        ],
    )
    def test_a_name_parses_back(self, typed, name):
        assert mailboxes(parsed(f"{typed} <kim@client.test>")["To"]) == [(name, "kim@client.test")]

    @pytest.mark.parametrize(
        ("typed", "address"),
        [
            ("Kim+Tag@Müller.test", "Kim+Tag@xn--mller-kva.test"),
            ("a@faß.test", "a@xn--fa-hia.test"),
            ("a@p\u0430ypal.test", "a@xn--pypal-4ve.test"),
            ("o'neil@例え.テスト", "o'neil@xn--r8jz45g.xn--zckzah"),
            ("root@localhost", "root@localhost"),
        ],
    )
    def test_a_domain_goes_out_as_idna_2008(self, typed, address):
        assert (render(typed).envelope["recipients"], parsed(typed)["To"]) == ([address], address)

    @pytest.mark.parametrize(
        ("typed", "cause"),
        [
            (" ,; ", "at least one"),
            ("kim", "not an email address"),
            ("Lee, Kim <k@x.test>", "quotes"),
            ("Kim kim@x.test", "not an email address"),
            ("A <a@x.test> B <b@x.test>", "commas"),
            ("A <a@x.test", "not an email address"),
            ("a@x.test <b@x.test>", "name or a recipient"),
            ("a@x.test\r\nBcc: b@x.test", "not an email address"),
            ("a@x.test\r\nBcc: <b@x.test>", "not an email address"),
            ('"A\r\nBcc: b@x.test" <a@x.test>', "U+000D"),
            ("a@x.test> NOTIFY=NEVER", "not an email address"),
            ("team: a@x.test;", "not an email address"),
            ("A <>", "needs a name"),
            ("a@", "needs a name"),
            ("zoë@x.test", "must be ASCII"),
            ("a\u200b@x.test", "must be ASCII"),
            ("a\0@x.test", "none is allowed"),
            ("a..b@x.test", "none is allowed"),
            ("a@b.test@x.test", "none is allowed"),
            ("a%evil.test@x.test", "none is allowed"),
            ("=?utf-8?q?a=40evil?=@x.test", "none is allowed"),
            ("a@x..test", "domain is not valid"),
            ("a@[127.0.0.1]", "domain is not valid"),
            ("a@127.0.0.1", "ending"),
            ("a@client", "ending"),
            ("a" * 65 + "@x.test", "64"),
            ("é" * 176 + " <a@x.test>", "350 bytes"),
            ("a@x.test," * 20_000, "100,000"),
        ],
        ids=lambda value: ascii(value[:30]),
    )
    def test_anything_unclear_is_refused_with_its_cause(self, typed, cause):
        error = refusal(typed)
        assert (error.path, cause in str(error), len(str(error)) < 400) == ("target", True, True)

    @pytest.mark.parametrize("field", ["cc", "bcc", "reply_to"])
    def test_a_refusal_names_the_item(self, field):
        assert refusal(**{field: ["a@x.test", "nobody"]}).path == f"draft.{field}.1"
        assert refusal(**{field: "nobody"}).path == f"draft.{field}"

    @seeded
    @given(st.lists(st.sampled_from([*'<>()",;:\\@ \n', "a@x.test", "b@y.test", "Kim"]), max_size=9).map("".join))
    def test_the_header_and_the_envelope_never_disagree(self, typed):
        try:
            recipients = render(typed).envelope["recipients"]
        except InvalidDraft:
            return
        assert [address for _, address in mailboxes(parsed(typed)["To"])] == recipients

    def test_the_longest_name_and_address_fit_on_a_line(self):
        name, address = "\\" * 350, f"{'a' * 64}@{'b' * 63}.{'c' * 63}.{'d' * 56}.test"
        assert mailboxes(parsed(reply_to=f"{name} <{address}>")["Reply-To"]) == [(name, address)]

    def test_bcc_is_in_the_envelope_and_nowhere_in_the_message(self):
        rendered = render(cc="lee@client.test; KIM@client.test", bcc=["Hidden <spy@else.test>"], reply_to="r@shop.test")
        assert rendered.envelope["recipients"] == ["kim@client.test", "lee@client.test", "spy@else.test"]
        assert not re.search(rb"(?i)bcc|hidden|spy|else", rendered.payload)

    def test_a_hundred_distinct_recipients_are_the_limit(self):
        people = [f"Person {n} <p{n}@x.test>" for n in range(101)]
        assert len(parsed(", ".join(people[:100] * 2), bcc=people[:100])["To"].addresses) == 100
        assert refusal(", ".join(people)).path == "target"
        assert refusal(people[0], cc=people[1:50], bcc=people[50:]).path == "draft.bcc"


class TestHeaders:
    @seeded
    @given(header_text)
    def test_any_subject_parses_back_and_adds_no_header(self, subject):
        message = parsed(subject=subject)
        assert (message["Subject"], message.keys()) == (subject, parsed().keys())

    @pytest.mark.parametrize("subject", ["word " * 900 + "end", "x" * 3000, "語" * 3000], ids=["words", "word", "cjk"])
    def test_a_long_subject_is_folded(self, subject):
        assert parsed(subject=subject)["Subject"] == subject

    @pytest.mark.parametrize("subject", ["a\r\nBcc: x@b.test", "a\n", "a\rb", "a\0", "a\x1b", "a\x85"])
    def test_a_control_character_in_a_subject_is_refused(self, subject):
        assert refusal(subject=subject).path == "draft.subject"

    def test_a_long_message_id_is_not_encoded(self):
        long_id = f"<{'A=+' * 100}@mail.test>"
        payload = render(in_reply_to=long_id).payload
        assert f"\r\nIn-Reply-To: {long_id}\r\nReferences: {long_id}\r\n".encode() in payload

    @pytest.mark.parametrize("typed", ["<a@x> <b@x>", "<a@x><b@x>", "a@x,\r\n b@x", ["<a@x>", "b@x"]])
    def test_references_mean_the_same_however_they_are_typed(self, typed):
        assert parsed(references=typed)["References"] == "<a@x> <b@x>"

    @pytest.mark.parametrize(
        "typed", ["<a@x>\r\nBcc: b@x.test", "yesterday", "<é@x>", "<=?a?q?b?=@x>", "a" * 999 + "@x"]
    )
    def test_what_is_no_message_id_is_refused(self, typed):
        assert refusal(in_reply_to=typed).path == "draft.in_reply_to"


class TestBody:
    def test_line_ends_and_long_lines_are_settled(self):
        message = parsed(body=f"one\ntwo\rthree\r\n{'x' * 3000}")
        assert message.get_content() == f"one\r\ntwo\r\nthree\r\n{'x' * 3000}\r\n"

    @seeded
    @given(st.lists(st.sampled_from([*AWKWARD, *"\r\n\0\x0c", "x" * 998]) | st.text(characters)).map("".join))
    def test_any_text_parses_back(self, body):
        expected = re.sub(r"\r\n|\r|\n", "\r\n", body).removesuffix("\r\n") + "\r\n"
        assert parsed(body=body).get_content() == expected
        assert [part.get_content() for part in parsed(body=body, html="x").iter_parts()] == [expected, "x\r\n"]

    @pytest.mark.parametrize("line", ["plain", "naïve"])
    def test_a_long_text_parses_back(self, line):
        assert parsed(body=f"{line}\n" * 100_000).get_content() == f"{line}\r\n" * 100_000

    def test_a_body_cannot_forge_a_part_with_the_known_boundary(self):
        forged = f"--{parsed(html='x').get_boundary()}\r\nContent-Type: text/html\r\n\r\nforged\r\n"
        assert [part.get_content() for part in parsed(body=forged, html="x").iter_parts()] == [forged, "x\r\n"]

    def test_the_template_and_footer_frame_both_parts_and_text_stays_text(self):
        options = {"template": "Re <{subject}>:\n\n{body}\n\nBilling\n", "footer": "Shop & Co {body}"}
        message = parsed(subject="<b>{body}", body="{subject} \\1", html="<BODY a=b>{subject}</body>", options=options)
        assert [part.get_content().replace("\r", "") for part in message.iter_parts()] == [
            "Re <<b>{body}>:\n\n{subject} \\1\n\nBilling\n\nShop & Co {body}\n",
            "<BODY a=b><p>Re &lt;&lt;b&gt;{body}&gt;:</p>{subject}"
            "<p>Billing<br>\n<br>\nShop &amp; Co {body}</p></body>\n",
        ]


class TestAttachments:
    @pytest.mark.parametrize("size", [0, 1, 2, 56, 57, 58, 207_936, 207_937, 700_000])
    def test_content_of_any_size_and_wrapping_gives_the_same_bytes(self, size):
        content = random.Random(size).randbytes(size)
        flat = base64.b64encode(content).decode()
        [part] = parsed(attachments=[file(flat)]).iter_attachments()
        assert part.get_content() == content
        wrapped = " " + re.sub(r".{64}", "\\g<0>\r\n", flat) + "\n"
        assert render(attachments=[file(wrapped)]) == render(attachments=[file(flat)])

    @pytest.mark.parametrize(
        "content",
        ["https://x.test/a.pdf", "file:///a", "/etc/passwd", "/tmp/invoice", "../a", "C:\\a", "data:;base64,QQ=="],
    )
    def test_a_url_or_a_path_is_refused(self, content):
        error = refusal(attachments=[file(), file(content)])
        assert (error.path, "never fetched" in str(error)) == ("draft.attachments.1.content_base64", True)

    @pytest.mark.parametrize(
        "content", ["a.pdf", "QUJ", "QUJD=", "QQ==QQ==", "QU-_", "é", "QQ==" + "A" * 400_000], ids=len
    )
    def test_what_is_not_base64_is_refused(self, content):
        assert "not base64" in str(refusal(attachments=[file(content)]))

    @seeded
    @given(header_text.filter(lambda name: not re.search(r"[/\\]", name)))
    def test_any_file_name_parses_back(self, middle):
        [part] = parsed(attachments=[file(filename=f"a{middle}.pdf")]).iter_attachments()
        assert part.get_filename() == f"a{middle}.pdf"

    @pytest.mark.parametrize("name", ["../a", "a\\b", "..", " ", "a\r\nX: y", "a\0.exe"])
    def test_an_unsafe_file_name_is_refused(self, name):
        assert refusal(attachments=[file(filename=name)]).path == "draft.attachments.0.filename"

    @pytest.mark.parametrize(
        ("attachment", "content_type"),
        [
            (file(filename="A.PDF"), "application/pdf"),
            (file(filename="a.eml"), "application/octet-stream"),
            (file(filename="a"), "application/octet-stream"),
            (file(content_type=" Text/CSV ;charset=utf-8;"), 'text/csv; charset="utf-8"'),
        ],
    )
    def test_the_type_is_given_or_follows_from_the_name(self, attachment, content_type):
        [part] = parsed(attachments=[attachment]).iter_attachments()
        assert part["Content-Type"] == content_type

    @pytest.mark.parametrize("given", ["pdf", "a/b\r\nX: y", "multipart/mixed", "message/rfc822", "a/b; name=x.exe"])
    def test_an_unsafe_type_is_refused(self, given):
        assert refusal(attachments=[file(content_type=given)]).path == "draft.attachments.0.content_type"


@pytest.mark.parametrize(
    ("draft", "copies"),
    [
        ({"attachments": [file("QUJD" * 2_000_000)]}, 1.5),
        ({"body": "line\n" * 10**6}, 2.5),
        ({"html": "é" * 10**7}, 2.5),
    ],
    ids=["file", "text", "html"],
)
def test_a_large_message_is_not_copied_over_and_over(draft, copies):
    tracemalloc.start()
    try:
        payload = render(**draft).payload
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < copies * len(payload)


@pytest.mark.parametrize(
    ("change", "same"),
    [
        ({"url": "smtp://other.test"}, False),
        ({"url": "smtps://mail.shop.test:587"}, False),
        ({"sender": "sales@shop.test"}, False),
        ({"url": "smtp://kim:rotated@MAIL.shop.test:587/", "footer": "New"}, True),
    ],
)
def test_a_new_server_or_sender_is_noticed(change, same):
    assert Email(**ARGUMENTS | change).points_at(make_action("kim@client.test", {}), render().envelope) is same


@pytest.mark.parametrize(
    ("argument", "arguments"),
    [
        ("url", {"url": "mail.shop.test:587"}),
        ("url", {"url": "smtp://kim:hunter2/@mail.shop.test"}),
        ("url", {"url": "smtp://kim:hunter2@mail.shop.test?tls=off"}),
        ("url", {"url": "smtp://kim@mail.shop.test"}),
        ("sender", {"sender": "billing"}),
        ("sender", {"sender": "a@x.test, b@x.test"}),
        ("sender", {"sender": None}),
        ("password", {"password": ""}),
        ("password", {"url": "smtp://kim:hunter2@mail.shop.test", "token": lambda: "t"}),
        ("token", {"token": 7}),
        ("template", {"template": "No place for it"}),
        ("template", {"template": "Dear {name}, {body}"}),
        ("footer", {"footer": b"bytes"}),
    ],
)
def test_a_bad_argument_is_named_without_its_secret(argument, arguments):
    with pytest.raises(InvalidAdapter, match=f"adapter.{argument}:") as raised:
        Email(**ARGUMENTS | arguments)
    assert "hunter2" not in str(raised.value)
