import re
from html import unescape

import pytest
from django.test import Client
from django.utils.html import strip_tags

from tests.browser import browse, chromium  # noqa: F401
from tests.console.scenes import page


class Person(Client):
    """Somebody who is signed in to the console."""

    def read(self, url, status=200):
        reply = self.get(url)
        assert reply.status_code == status
        return words(reply)

    def decide(self, case, decision="approve", *, url=None, **fields):
        return self.post(url or page(case), {"digest": case.revision.digest, "decision": decision, **fields})

    def listed(self, url):
        return [unescape(target) for target in re.findall(r'class="open"[^>]*>(.*?)</a>', self.get(url).text)]


def words(reply):
    """What a page says, without its markup."""
    return " ".join(unescape(strip_tags(reply.getvalue().decode())).split())


def assert_refused(reply, status, code):
    assert reply.status_code == status
    assert f"<code>{code}</code>" in reply.text


@pytest.fixture
def sign_in(gate):
    def as_person(name="ada", **options):
        person = Person()
        person.force_login(gate.person(name, **options))
        return person

    return as_person


@pytest.fixture
def ada(sign_in):
    return sign_in()
