import signal
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command
from django.db import transaction

from billing import samples
from billing.models import Plan

PASSWORD = "billing-demo"


class Command(BaseCommand):
    help = "Migrate, add sample data, then run the web server and a Celery worker with beat."

    def handle(self, **_: Any) -> None:
        call_command("migrate", verbosity=0)
        with transaction.atomic():
            if not Plan.objects.exists():
                samples.create(PASSWORD)
        people = ", ".join(f"{name} ({role})" for name, role in samples.PEOPLE.items())
        self.stdout.write(f"Open {settings.EXACTSEND_URL}/ and sign in as {people}. The password is {PASSWORD}.")
        self.stdout.flush()

        commands = [
            ["manage.py", "runserver", "--noreload", settings.EXACTSEND_URL.removeprefix("http://")],
            ["-m", "celery", "--quiet", "--app=project", "worker", "--beat", "--concurrency=2"],
        ]
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        children = [subprocess.Popen([sys.executable, *words], cwd=settings.BASE_DIR) for words in commands]
        try:
            with suppress(KeyboardInterrupt):
                while all(child.poll() is None for child in children):
                    time.sleep(0.5)
                raise CommandError("The web server or the worker has stopped. If the port is taken, set BILLING_PORT.")
        finally:
            for child in children:
                child.terminate()
            for child in children:
                child.wait()
