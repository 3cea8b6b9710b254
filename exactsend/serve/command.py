"""`exactsend serve`. It runs before Django is set up, because the address decides EXACTSEND_URL's default."""

import logging
import os
import socket
from argparse import ArgumentDefaultsHelpFormatter, ArgumentParser, ArgumentTypeError, Namespace

import django
from django.conf import settings
from django.core.management import CommandError, call_command

from exactsend.home import DEMO_MARKER, home_folder
from exactsend.serve import address

logger = logging.getLogger(__name__)


def _count(typed: str) -> int:
    if not typed.strip().isdecimal() or int(typed) < 1:
        raise ArgumentTypeError(f"{typed!r} is not a whole number above zero")
    return int(typed)


def make_parser(name: str, description: str) -> ArgumentParser:
    parser = ArgumentParser(f"exactsend {name}", description=description, formatter_class=ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    add("--bind", type=address.parse, default="127.0.0.1:8000", metavar="HOST:PORT", help="where to listen")
    add("--web-processes", type=_count, default=2, metavar="N", help="web processes; one a core is a good start")
    add("--web-threads", type=_count, default=8, metavar="N", help="requests that each web process handles at once")
    add("--grace", type=_count, default=120, metavar="SECONDS", help="how long a stop waits for sends in flight")
    add("--traceback", action="store_true", help="show where a start-up fault was raised")
    return parser


def listen(options: Namespace) -> socket.socket:
    listener = address.listen(options.bind)
    if not os.environ.get("EXACTSEND_URL", "").strip():
        os.environ["EXACTSEND_URL"] = options.bind._replace(port=listener.getsockname()[1]).url
    return listener


def main(arguments: list[str]) -> int:
    parser = make_parser("serve", "Migrate the database, then run the web server, the Celery worker and beat.")
    options = parser.parse_args(arguments)
    if (home_folder() / DEMO_MARKER).exists():
        raise CommandError(f"{home_folder()} is the demo's home, with its accounts. Set another EXACTSEND_HOME.")
    listener = listen(options)
    django.setup()
    call_command("migrate", verbosity=0)

    from exactsend.serve.processes import supervise

    logger.info("Serving %s from %s", settings.EXACTSEND_URL, settings.EXACTSEND_HOME)
    return supervise(listener, options, {})
