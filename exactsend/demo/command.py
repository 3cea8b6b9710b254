"""`exactsend demo`."""

import ipaddress
import json
import shutil
import sys
from argparse import REMAINDER, Namespace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import django
from django.conf import settings
from django.core.management import CommandError, call_command

from exactsend import cli
from exactsend.demo import place
from exactsend.serve import command as serve

WELCOME = """
exactsend's demo is at {url}/admin/

  Sign in with the password {password} as
{people}

  Approve the email to Kim Müller as ada, then see those same bytes arrive:
    {url}/arrivals/

  Propose an email of your own:

curl {url}/api/v1/proposals/ \\
  -H 'Authorization: Bearer {token}' \\
  -H 'Idempotency-Key: {key}' -H 'Content-Type: application/json' \\
  -d '{body}'

  Check the audit log with `{program} demo verify_audit`.
  Start again with `{program} demo --reset`.
  Ctrl-C stops the demo. Its data stays in {home}.
"""


def main(arguments: list[str]) -> int:
    parser = serve.make_parser("demo", "Run a demo installation, with sample proposals, accounts and local receivers.")
    parser.add_argument("--reset", action="store_true", help="throw away the demo's data first")
    parser.add_argument("command", nargs=REMAINDER, help="run another command on the demo's data, such as verify_audit")
    options = parser.parse_args(arguments)
    home = place.enter()
    if options.command:
        django.setup()
        if not place.is_furnished():
            raise CommandError("There is no demo yet. Start it with `exactsend demo`.")
        cli.manage(options.command[0], options.command[1:])
        return 0
    with place.occupied(home):
        return _run(home, options)


def _run(home: Path, options: Namespace) -> int:
    listener = serve.listen(options)
    if not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
        listener.close()
        raise CommandError("The demo prints its passwords, so it listens only on loopback, such as 127.0.0.1:8000.")
    if options.reset:
        place.State.new().save()
    django.setup()
    if is_new := not place.is_furnished():
        place.start_afresh(home)
    call_command("migrate", verbosity=0)

    from exactsend.demo import receivers, samples
    from exactsend.serve.processes import supervise

    demo = place.State.load()
    if is_new:
        samples.add_people(demo.password)
        demo.token = samples.add_service()
        demo.save()
    with receivers.listening():  # A refund is checked against its charge as it is proposed.
        samples.top_up(demo.token)
    print(_welcome(demo, samples.PEOPLE), flush=True)
    return supervise(listener, options, {"receivers": receivers.run})


def _welcome(demo: place.State, people: dict[str, list[str]]) -> str:
    now = datetime.now(UTC).replace(microsecond=0)
    body = {
        "type": "email.send",
        "target": "you@example.com",
        "draft": {"subject": "Hello", "body": "My first proposal."},
        "window": {"not_before": now.isoformat(), "not_after": (now + timedelta(days=1)).isoformat()},
    }
    return WELCOME.format(
        url=settings.EXACTSEND_URL,
        password=demo.password,
        people="\n".join(f"    {name:7}{', '.join(roles) or 'administrator'}" for name, roles in people.items()),
        token=demo.token,
        key=f"hello-{now:%Y%m%d-%H%M%S}",
        body=json.dumps(body),
        home=settings.EXACTSEND_HOME,
        # `make demo` runs a copy that is not on the PATH.
        program="exactsend" if shutil.which("exactsend") else Path(sys.executable).with_name("exactsend"),
    )
