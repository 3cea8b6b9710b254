import socket
import ssl

import pytest
import trustme

from exactsend.testing.smtp import FakeSmtp
from exactsend.testing.stripe import FakeStripe


@pytest.fixture
def mail_server():
    with FakeSmtp() as server:
        yield server


@pytest.fixture
def fake_stripe():
    with FakeStripe() as server:
        yield server


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture(scope="session")
def ca_file(authority, tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "ca.pem"
    authority.cert_pem.write_to_path(path)
    return path


@pytest.fixture(scope="session")
def certified(authority):
    """A server's TLS context with a certificate for the given name."""

    def context_for(name):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(name).configure_cert(context)
        return context

    return context_for


@pytest.fixture
def names_are_local(monkeypatch):
    """Every host name resolves to loopback, so that a test can name a remote host and reach its own server."""
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *rest, **options: resolve("127.0.0.1", *rest, **options))
