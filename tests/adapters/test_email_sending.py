import asyncio
import base64
import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest
from aiosmtpd.smtp import SMTP, AuthResult

from adapters.base import Accepted, CannotTell, NotSent, Refused
from adapters.email import Email
from exactsend.testing.contract import make_action, make_send
from exactsend.testing.loopback import LoopbackServer

pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data is deprecated")


def deliver(url, target="kim@client.test", draft=None, **options):
    adapter = Email(url, sender="billing@shop.test", **options)
    send = make_send(adapter, make_action(target, {"subject": "Hi", "body": ".\n..\n.x\n", **(draft or {})}))
    return send, adapter.send(send)


class Mailbox:
    """A handler for aiosmtpd, which shares no code with the fake."""

    def __init__(self):
        self.stored, self.sign_ins = [], []

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        secure = server.transport.get_extra_info("ssl_object") is not None
        self.stored.append(SimpleNamespace(data=envelope.original_content, secure=secure))
        return "250 2.0.0 Ok: queued as 4F2"

    async def auth_XOAUTH2(self, server, words):  # noqa: N802
        self.sign_ins.append(base64.b64decode(words[1]))
        if b"expired" not in self.sign_ins[-1]:
            return AuthResult(success=True)
        await server.challenge_auth('{"status":"401"}')
        return AuthResult(success=False, handled=False)

    def authenticate(self, server, session, envelope, mechanism, given):
        self.sign_ins.append((mechanism, given.login.decode(), given.password.decode()))
        if given.password.decode() == "pä@ss":
            return AuthResult(success=True)
        return AuthResult(success=False, handled=False, message=f"535 {given.password.decode()} is wrong")


@pytest.fixture
def real_server():
    loop, servers = asyncio.new_event_loop(), []
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()

    def start(*, implicit_tls=None, **options):
        box = Mailbox()

        def session():
            return SMTP(box, hostname="mail.test", authenticator=box.authenticate, loop=loop, **options)

        listening = loop.create_server(session, "127.0.0.1", 0, ssl=implicit_tls)
        servers.append(asyncio.run_coroutine_threadsafe(listening, loop).result())
        box.port = servers[-1].sockets[0].getsockname()[1]
        return box

    async def finish():
        for server in servers:
            server.close()
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)

    yield start
    asyncio.run_coroutine_threadsafe(finish(), loop).result()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


class Scripted(LoopbackServer):
    """Greets with the first reply, answers each command with the next, and records what it hears."""

    def __init__(self, *replies):
        super().__init__()
        self.replies = replies

    def _serve(self, connection):
        with connection.makefile("rb") as lines:
            for reply in self.replies:
                connection.sendall(reply + b"\r\n")
                line = lines.readline()
                while reply.startswith(b"354") and line not in (b".\r\n", b""):
                    line = lines.readline()
                self._record(line)


def test_every_recipient_is_named_once(mail_server):
    draft = {"cc": "Kim@client.test, lee@müller.test", "bcc": ["spy@else.test"]}
    send, outcome = deliver(mail_server.url, draft=draft)
    [mail] = mail_server.messages
    assert (mail.sender, mail.data, outcome) == ("billing@shop.test", send.payload, Accepted("Queued as 1"))
    assert mail.recipients == ["kim@client.test", "lee@xn--mller-kva.test", "spy@else.test"]


@pytest.mark.parametrize(
    ("fault", "outcome", "stored"),
    [
        ("drop-before-data", NotSent, 0),
        (451, NotSent, 0),
        (552, Refused, 0),
        ("drop-after-storing", CannotTell, 1),
        ("garbage", CannotTell, 1),
    ],
)
def test_the_step_that_fails_decides_what_is_proved(mail_server, fault, outcome, stored):
    mail_server.always = fault
    with pytest.raises(outcome):
        deliver(mail_server.url)
    assert (len(mail_server.messages), mail_server.connections) == (stored, 1)


def test_a_failed_quit_is_still_accepted(mail_server):
    mail_server.script("failed-quit")
    assert deliver(mail_server.url)[1] == Accepted("Queued as 1")


@pytest.mark.parametrize(("code", "outcome"), [(550, Refused), (450, NotSent)])
def test_one_refused_recipient_means_that_nobody_gets_it(mail_server, code, outcome):
    mail_server.refuse["gone@client.test"] = code
    with pytest.raises(outcome, match=rf"gone@client\.test.*{code} Mailbox unavailable"):
        deliver(mail_server.url, "kim@client.test, gone@client.test")
    assert mail_server.messages == []


UP_TO_THE_DOT = [b"220 hi", b"250 hi", b"250 ok", b"250 ok", b"354 go"]


@pytest.mark.parametrize(
    ("replies", "outcome"),
    [
        ([b"421 busy"], NotSent),
        ([b"HTTP/1.1 400 Bad Request"], NotSent),
        ([b"554 go away"], Refused),
        ([*UP_TO_THE_DOT[:2], b"530 sign in first"], NotSent),
        ([*UP_TO_THE_DOT[:2], b"553 not your address"], Refused),
        ([*UP_TO_THE_DOT[:4], b"250 not a 354"], NotSent),
        ([*UP_TO_THE_DOT, b"354 again"], CannotTell),
        ([*UP_TO_THE_DOT, b"250 " + b"x" * 9000], CannotTell),
    ],
)
def test_odd_replies_are_never_taken_for_more_than_they_prove(replies, outcome):
    with Scripted(*replies) as server, pytest.raises(outcome):
        deliver(f"smtp://127.0.0.1:{server.port}")


def test_an_old_server_that_forwards_is_understood():
    with Scripted(b"220 hi", b"502 what", b"250 hi", b"250 ok", b"251 forwarding", b"354 go", b"250 done") as server:
        assert deliver(f"smtp://127.0.0.1:{server.port}")[1] == Accepted("done")


def test_a_bound_that_closes_during_the_session_withholds_the_final_dot():
    with Scripted(*UP_TO_THE_DOT) as server:
        adapter = Email(f"smtp://127.0.0.1:{server.port}", sender="billing@shop.test")
        send = make_send(adapter, make_action("kim@client.test", {"subject": "Hi", "body": "."}))
        with pytest.raises(NotSent, match="ran out"):
            adapter.send(replace(send, bounds_open=lambda: b"DATA\r\n" not in server.wait_for(0)))
        assert server.wait_for(5)[3:] == [b"DATA\r\n", b""]


def test_starttls_carries_the_exact_bytes(real_server, certified, ca_file, names_are_local):
    server = real_server(tls_context=certified("mail.test"))
    draft = {"attachments": [{"filename": "a", "content_base64": "QUJD" * 100_000}]}
    send, outcome = deliver(f"smtp://mail.test:{server.port}", draft=draft, ca_file=ca_file)
    assert [(mail.data, mail.secure) for mail in server.stored] == [(send.payload, True)]
    assert outcome == Accepted("2.0.0 Ok: queued as 4F2")


def test_smtps_carries_the_exact_bytes(real_server, certified, ca_file):
    server = real_server(implicit_tls=certified("127.0.0.1"))
    send, _ = deliver(f"smtps://127.0.0.1:{server.port}", ca_file=ca_file)
    assert [(mail.data, mail.secure) for mail in server.stored] == [(send.payload, True)]


@pytest.mark.parametrize(("scheme", "option"), [("smtp", "tls_context"), ("smtps", "implicit_tls")])
@pytest.mark.parametrize(("name", "trusted"), [("127.0.0.1", False), ("other.test", True)])
def test_a_bad_certificate_gets_nothing(real_server, certified, ca_file, scheme, option, name, trusted):
    server = real_server(**{option: certified(name)})
    with pytest.raises(NotSent, match="CERTIFICATE_VERIFY_FAILED"):
        deliver(f"{scheme}://127.0.0.1:{server.port}", password="pä@ss", ca_file=ca_file if trusted else None)
    assert (server.stored, server.sign_ins) == ([], [])


def test_a_remote_server_without_tls_gets_nothing(real_server, names_are_local):
    server = real_server(auth_require_tls=False)
    with pytest.raises(NotSent, match="STARTTLS"):
        deliver(f"smtp://mail.test:{server.port}", password="pä@ss")
    assert (server.stored, server.sign_ins) == ([], [])


def test_replies_slipped_in_before_the_handshake_are_discarded(certified, ca_file):
    class Injecting(LoopbackServer):
        def _serve(self, connection):
            for reply in (b"220 hi\r\n", b"250-hi\r\n250 STARTTLS\r\n"):
                connection.sendall(reply)
                connection.recv(999)
            connection.sendall(b"220 go\r\n" + b"250 forged\r\n" * 3 + b"354 forged\r\n250 forged\r\n")
            with certified("127.0.0.1").wrap_socket(connection, server_side=True) as secure:
                secure.recv(999)
                secure.sendall(b"421 genuine\r\n")

    with Injecting() as server, pytest.raises(NotSent, match="genuine"):
        deliver(f"smtp://127.0.0.1:{server.port}", ca_file=ca_file)


@pytest.mark.parametrize(("mechanism", "hidden"), [("PLAIN", []), ("LOGIN", ["PLAIN"])])
def test_a_password_from_the_url_signs_in_under_tls(real_server, certified, ca_file, mechanism, hidden):
    server = real_server(tls_context=certified("127.0.0.1"), auth_required=True, auth_exclude_mechanism=hidden)
    send, _ = deliver(f"smtp://kim%40shop.test:pä%40ss@127.0.0.1:{server.port}", ca_file=ca_file)
    assert (server.sign_ins, len(server.stored)) == ([(mechanism, "kim@shop.test", "pä@ss")], 1)
    assert send.envelope["server"] == f"smtp://127.0.0.1:{server.port}"


def test_a_wrong_password_is_tried_once_and_not_repeated_in_the_reason(real_server):
    server = real_server(auth_require_tls=False)
    with pytest.raises(NotSent, match=r"sign-in: SMTP 535 \[secret\] is wrong"):
        deliver(f"smtp://127.0.0.1:{server.port}", password=lambda: "hunter2\n")
    assert (server.sign_ins, server.stored) == ([("PLAIN", "billing@shop.test", "hunter2")], [])


def test_a_token_function_signs_in_by_xoauth2(real_server):
    server, tokens = real_server(auth_require_tls=False), iter(["expired", "fresh"])
    with pytest.raises(NotSent, match="sign-in"):
        deliver(f"smtp://kim@127.0.0.1:{server.port}", token=lambda: next(tokens))
    deliver(f"smtp://kim@127.0.0.1:{server.port}", token=lambda: next(tokens))
    assert (server.sign_ins[1], len(server.stored)) == (b"user=kim\1auth=Bearer fresh\1\1", 1)


def test_a_server_that_offers_no_sign_in_gets_nothing(mail_server):
    with pytest.raises(NotSent, match="does not offer sign-in"):
        deliver(mail_server.url, password="hunter2")
    assert mail_server.messages == []


def test_a_message_over_the_servers_size_is_refused_before_it_is_written(real_server):
    server = real_server(data_size_limit=1000)
    with pytest.raises(Refused, match=r"sender.*552"):
        deliver(f"smtp://127.0.0.1:{server.port}", draft={"body": "x" * 2000})
