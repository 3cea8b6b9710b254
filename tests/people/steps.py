"""What people do at the sign-in pages."""

import base64
import re
import time
from urllib.parse import urlsplit

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.test import Client

from approvals.models import AuditEvent
from tests.cast import PASSWORD

NEW_PASSWORD = "quartz-meadow-lantern-7"


def sign_in(name="ada", password=PASSWORD, client=None, **request):
    client = client or Client()
    client.reply = client.post("/admin/login/", {"username": name, "password": password}, **request)
    return client


def is_inside(client):
    return client.get("/admin/approvals/proposal/").status_code == 200


def code_for(key, steps_ahead=0):
    return TOTP(base64.b32decode(key), 6, SHA1(), 30).generate(time.time() + 30 * steps_ahead).decode()


def add_app(client):
    """Returns the app's key and the recovery codes."""
    key = re.search('id="key">(\\w+)', client.get("/accounts/app/add/").text)[1]
    page = client.post("/accounts/app/add/", {"code": code_for(key)}, follow=True)
    return key, re.findall(r"<li>(\d{8})</li>", page.text)


def give_code(client, code):
    return client.post("/accounts/sign-in/second-factor/", {"code": code})


def link_in(text):
    return urlsplit(re.search(r"http://[^\s<]+/accounts/[^\s<]+", text)[0]).path


def choose_password(link, password=NEW_PASSWORD, client=None):
    """Whether the link took the password."""
    client = client or Client()
    form = client.get(link, follow=True).request["PATH_INFO"]
    return client.post(form, {"new_password1": password, "new_password2": password}).status_code == 302


def history(user):
    events = AuditEvent.objects.filter(subject=f"person:{user.pk}").order_by("position")
    return [(event.name.removeprefix("person."), event.content["actor"]) for event in events]
