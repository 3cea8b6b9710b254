import socket
import threading
import tracemalloc
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from adapters import http
from adapters.base import CannotTell, Deadline, NotSent, Refused
from exactsend.testing.http import Answer, FakeHttp
from exactsend.testing.loopback import LoopbackServer, stay_silent


class Raw(LoopbackServer):
    """Hands each connection to a function."""

    def __init__(self, serve):
        super().__init__()
        self._serve = serve


def replying(data, *, then=b""):
    def serve(connection):
        connection.recv(65536)
        connection.sendall(data)
        while then:
            connection.sendall(then)

    return Raw(serve)


def post(url, *, seconds=30, **options):
    if not isinstance(url, str):
        url = f"http://127.0.0.1:{url.port}/"
    return http.request("POST", url, deadline=Deadline.after(timedelta(seconds=seconds)), **options)


@pytest.mark.parametrize(
    ("statuses", "outcome"),
    [
        ([400, 403, 404, 409, 410, 413, 422], Refused),
        ([401, 429], NotSent),
        ([301, 302, 303, 304, 307, 308, 408, 500, 502, 503, 504, 600], CannotTell),
    ],
)
def test_each_status_proves_what_the_table_says_after_one_request(endpoint, statuses, outcome):
    endpoint.script(*statuses)
    for status in statuses:
        with pytest.raises(outcome, match=f"HTTP {status}"):
            post(endpoint.url + "/x").raise_unless_accepted()
    assert [request.path for request in endpoint.requests] == ["/x"] * len(statuses)


@pytest.mark.parametrize(
    ("value", "pause"),
    [("7", 7), (" 0 ", 0), ("9" * 5000, 86400), ("Sun, 06 Nov 1994 08:49:37 GMT", 0), ("-1", None), ("soon", None)],
    ids=lambda value: str(value)[:20],
)
def test_retry_after_is_read_and_bounded(endpoint, value, pause):
    endpoint.script(Answer(429, headers={"Retry-After": value}))
    with pytest.raises(NotSent) as raised:
        post(endpoint.url).raise_unless_accepted()
    assert raised.value.retry_after == (None if pause is None else timedelta(seconds=pause))


def test_retry_after_also_delays_a_repeat_after_doubt(endpoint):
    endpoint.script(Answer(503, headers={"Retry-After": "7"}))
    with pytest.raises(CannotTell) as raised:
        post(endpoint.url).raise_unless_accepted()
    assert raised.value.retry_after == timedelta(seconds=7)


def test_retry_after_may_be_a_date(endpoint):
    in_an_hour = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    endpoint.script(Answer(429, headers={"Retry-After": in_an_hour}))
    assert timedelta(minutes=55) < post(endpoint.url).retry_after <= timedelta(hours=1)


def test_a_refusal_quotes_one_short_printable_line_with_no_part_of_a_secret(endpoint):
    endpoint.script(Answer(400, b"no\0such\r\norder \xff" + b"." * 175 + b"topsecrettoken" + b"!" * 9000))
    with pytest.raises(Refused, match=r"^HTTP 400: no such order") as raised:
        post(endpoint.url).raise_unless_accepted(["Bearer topsecrettoken"])
    assert "tops" not in str(raised.value)
    assert len(str(raised.value)) < 220


@pytest.mark.parametrize(
    "reply",
    [
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\no\r\n1\r\nk\r\n0\r\n\r\n",
        b"HTTP/1.0 200 OK\r\n\r\nok",
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok",
        b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok",
    ],
)
def test_every_framing_of_a_reply_is_read(reply):
    with replying(reply) as server:
        got = post(server)
    assert (got.status, got.body) == (200, b"ok")


@pytest.mark.parametrize(
    "reply",
    [
        b"",
        b"hello\r\n",
        b"HTTP/1.1 2",
        b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nok",
        b"HTTP/1.1 400 Bad\r\nTransfer-Encoding: chunked\r\n\r\n9\r\nok",
    ],
)
def test_a_broken_reply_is_doubt(reply):
    with replying(reply) as server, pytest.raises(CannotTell):
        post(server)


@pytest.mark.parametrize(
    ("start", "for_ever"),
    [
        (b"HTTP/1.1 200 OK\r\n\r\n", b"x" * 65536),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", b"1\r\nx\r\n" * 9999),
        (b"HTTP/1.1 200 OK\r\n", b"X: y\r\n" * 9999),
        (b"HTTP/1.1 200 ", b"O" * 65536),
        (b"", b"HTTP/1.1 100 Continue\r\n\r\n" * 999),
    ],
    ids=["body", "chunks", "headers", "status", "continue"],
)
def test_an_endless_reply_ends_in_bounded_memory(start, for_ever):
    with replying(start, then=for_ever) as server:
        tracemalloc.start()
        try:
            with pytest.raises(CannotTell):
                post(server, seconds=0.5)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peak < 8 * 2**20


def test_a_large_reply_is_accepted_and_only_its_start_is_kept(endpoint):
    endpoint.script(Answer(200, b"x" * 5_000_000))
    reply = post(endpoint.url, keep=10)
    assert (reply.ok, reply.body) == (True, b"x" * 10)


def test_a_peer_that_never_reads_cannot_hold_a_large_request():
    done = threading.Event()
    with Raw(lambda connection: done.wait(30)) as server, pytest.raises(CannotTell, match="timed out"):
        post(server, seconds=0.5, body=bytes(30_000_000))
    done.set()


@pytest.mark.parametrize(("status", "outcome"), [(413, Refused), (200, CannotTell)])
def test_an_answer_to_half_a_request_can_refuse_it_but_not_accept_it(status, outcome):
    with replying(bytes(Answer(status))) as server, pytest.raises(outcome, match=str(status)):
        post(server, body=bytes(30_000_000)).raise_unless_accepted()


def test_the_last_check_runs_after_connecting_and_before_any_byte():
    connected, received = threading.Event(), []

    def serve(connection):
        connected.set()
        server._record(connection.recv(1))

    def last_check():
        received.append(connected.wait(30))
        raise NotSent("too late")

    with Raw(serve) as server:
        with pytest.raises(NotSent, match="too late"):
            post(server, last_check=last_check)
        assert (received, server.wait_for(1)) == ([True], [b""])


def test_a_stalled_name_lookup_ends_at_the_deadline_and_holds_up_no_other_host(monkeypatch, endpoint):
    resolve, released = socket.getaddrinfo, threading.Event()

    def getaddrinfo(host, *rest, **options):
        if host == "stalled.test":
            released.wait(30)
        return resolve("127.0.0.1", *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    for _ in range(10):
        with pytest.raises(NotSent, match="name timed out"):
            post(f"http://stalled.test:{endpoint.port}/", seconds=0.02)
    assert post(f"http://fine.test:{endpoint.port}/").ok
    released.set()
    assert [request.headers["Host"] for request in endpoint.requests] == [f"fine.test:{endpoint.port}"]


def test_an_unknown_name_proves_not_sent(monkeypatch):
    def getaddrinfo(*arguments, **options):
        raise socket.gaierror("Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    with pytest.raises(NotSent, match=r"nowhere\.test: Name or service not known"):
        post("http://nowhere.test/")


def test_the_next_address_is_tried_when_one_refuses(monkeypatch, endpoint):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        found = [(socket.AF_INET, 0, 0, "", at) for at in (closed.getsockname(), ("127.0.0.1", endpoint.port))]
        monkeypatch.setattr(socket, "getaddrinfo", lambda *arguments, **options: found)
        assert post("http://two.test/").ok


def test_proxies_in_the_environment_are_ignored(monkeypatch, endpoint):
    with FakeHttp() as proxy:
        for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
            monkeypatch.setenv(name, proxy.url)
        monkeypatch.setenv("no_proxy", "")
        post(endpoint.url)
    assert (proxy.connections, len(endpoint.requests)) == (0, 1)


@pytest.mark.parametrize(("path", "headers"), [("/a b", {}), ("/é", {}), ("/", {"A": "b\r\nC: d"}), ("/", {"A": "\0"})])
def test_nothing_can_be_smuggled_into_the_request_head(endpoint, path, headers):
    with pytest.raises(NotSent, match="cannot carry"):
        post(endpoint.url + path, headers=headers)
    assert endpoint.connections == 0


def test_tls_carries_a_large_body_intact(certified, ca_file):
    body = bytes(range(256)) * 20_000
    with FakeHttp(tls=certified("127.0.0.1")) as server:
        assert post(server.url, body=body, ca_file=str(ca_file)).ok
    assert server.requests[0].body == body


@pytest.mark.parametrize(("name", "trusted"), [("127.0.0.1", False), ("other.test", True)])
def test_a_bad_certificate_proves_not_sent(certified, ca_file, name, trusted):
    with FakeHttp(tls=certified(name)) as server, pytest.raises(NotSent, match="CERTIFICATE_VERIFY_FAILED"):
        post(server.url, ca_file=str(ca_file) if trusted else None)
    assert server.requests == []


def test_a_stalled_handshake_proves_not_sent():
    with Raw(stay_silent) as server, pytest.raises(NotSent, match="timed out"):
        post(f"https://127.0.0.1:{server.port}/", seconds=0.3)


def test_a_name_lookup_that_gets_no_thread_has_sent_nothing(monkeypatch):
    def out_of_threads(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", out_of_threads)
    with pytest.raises(NotSent, match="no thread"):
        post("http://threadless.test/")
