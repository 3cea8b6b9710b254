"""The action types under trial. The processes load this as their EXACTSEND_ACTIONS."""

import json
import os
from datetime import timedelta

from adapters import http
from exactsend.actions import Absent, Accepted, Verdict, Webhook, define_action_type

URLS = json.loads(os.environ["SOAK_PROVIDERS"])


def is_there(send):
    url = f"{URLS['readable']}/{send.key}"
    return http.request("GET", url, deadline=send.deadline).status == 200


def define(name, ttl=timedelta(minutes=30), **options):
    define_action_type(
        name,
        adapter=Webhook(URLS[name] + "/{target}", timeout=timedelta(seconds=10), **options),
        reversible=False,
        ttl=ttl,
        max_window=timedelta(hours=1),
        approver_roles=["finance"],
    )


define("dedupes", dedupes_for=timedelta(days=1))
define("plain")
define(
    "readable",
    recover=lambda send: Accepted() if is_there(send) else Absent(),
    verify=lambda send, replayed: Verdict(is_there(send)),
)
define("brief", ttl=timedelta(seconds=3), dedupes_for=timedelta(days=1))
