import json
import logging
import sys
import uuid

from django.urls import ResolverMatch

from exactsend.logs import JsonFormatter, TextFormatter


def record(message, *args, error=None, name="approvals", **extra):
    exc_info = None
    if error:
        try:
            raise error
        except Exception:
            exc_info = sys.exc_info()
    return logging.getLogger(name).makeRecord(name, logging.ERROR, "", 0, message, args, exc_info, extra=extra)


def test_a_line_carries_the_proposal_and_no_objects():
    proposal = uuid.uuid4()
    line = json.loads(JsonFormatter().format(record("Sent %d", 1, proposal=proposal, draft={"iban": "DE89"})))
    assert line.pop("time").endswith("+00:00")
    assert line == {"level": "error", "logger": "approvals", "message": "Sent 1", "proposal": str(proposal)}


def test_an_exception_is_logged_by_type_and_place_but_not_quoted():
    line = JsonFormatter().format(record("Failed", error=ValueError("bad token sk_live_123")))
    assert "ValueError" in line
    assert "test_logs.py" in line
    assert "sk_live_123" not in line


def test_a_failed_task_is_not_quoted_either():
    error = KeyError("sk_live_123")
    failed = record("Task raised %r", error, error=error, name="celery.app.trace", data={"name": "approvals.sweep"})
    line = JsonFormatter().format(failed)
    assert "approvals.sweep" in line
    assert "sk_live_123" not in line


def test_a_failed_request_is_logged_by_route_since_a_path_may_hold_a_token(rf):
    request = rf.get("/invite/s3cret/")
    request.resolver_match = ResolverMatch(print, (), {}, route="invite/<token>/")
    line = json.loads(JsonFormatter().format(record("Internal Server Error: %s", request.path, request=request)))
    assert line["message"] == "Internal Server Error: /invite/<token>/"


def test_text_cannot_forge_a_line_or_steer_the_terminal():
    line = TextFormatter().format(record("a\nb\x1b[2J", proposal="p1"))
    assert line.endswith(r"error approvals a\nb\x1b[2J proposal=p1")
