"""Throwaway PostgreSQL and Redis servers on free loopback ports. Needs only the standard library."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path


class NotInstalled(Exception):
    """The server's programs are not on this machine."""


def free_port():
    """From below the range of outgoing connections, so that none takes it before or between a server's runs."""
    while True:
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", 10_000 + secrets.randbelow(10_000)))
            return probe.getsockname()[1]


def find_program(name):
    """Look on PATH, and first where Debian keeps PostgreSQL's programs."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: -float(path.parent.name))
    if path := shutil.which(name, path=os.pathsep.join([*map(str, debian), os.environ["PATH"], "/usr/sbin"])):
        return path
    raise NotInstalled(f"{name} is not installed")


class Backend:
    """A server that is up inside `with`, and keeps its port and data across `stop()` and `start()`."""

    stop_signal = signal.SIGTERM
    crash_signal = signal.SIGKILL
    account = {}

    def __init__(self):
        self.port = free_port()
        self.process = None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="exactsend-backend-"))
        try:
            self.install()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self.stop(crash=True)
        shutil.rmtree(self.folder)

    def install(self):
        """Prepare the data folder."""

    def command(self):
        raise NotImplementedError

    def is_ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def start(self):
        log = self.folder / "log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self.command(), cwd=self.folder, stdout=output, stderr=output, start_new_session=True, **self.account
            )
        deadline = time.monotonic() + 120
        while not self.is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{type(self).__name__} did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.05)

    def stop(self, *, crash=False):
        if self.process:
            self.process.send_signal(self.crash_signal if crash else self.stop_signal)
            self.process.wait()
            self.process = None

    def restart(self, *, crash=False):
        self.stop(crash=crash)
        self.start()


class Postgres(Backend):
    """PostgreSQL with fsync on. Keyword arguments are server settings."""

    stop_signal = signal.SIGINT
    crash_signal = signal.SIGQUIT

    def __init__(self, **settings):
        super().__init__()
        defaults = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", "max_connections": 300}
        self.settings = defaults | {"port": self.port} | settings
        self.url = self.url_of("postgres")

    def url_of(self, database):
        return f"postgres://postgres@127.0.0.1:{self.port}/{database}"

    def install(self):
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self.account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
        options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
        command = [find_program("initdb"), *options, "data"]
        subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **self.account)

    def command(self):
        return [find_program("postgres"), "-D", "data", *(f"--{key}={value}" for key, value in self.settings.items())]

    def is_ready(self):
        return subprocess.run([find_program("pg_isready"), "--quiet", "--dbname", self.url]).returncode == 0


class Redis(Backend):
    """Redis that keeps nothing on disk, so it is empty after a restart."""

    def __init__(self):
        super().__init__()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def command(self):
        return [find_program("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
