"""The shared servers. They run in the hub's namespace, so listening on every address reaches only its hosts."""

import signal

from benchmarks.hosts.network import HUB
from tests import backends


class Postgres(backends.Postgres):
    def __init__(self):
        super().__init__(listen_addresses=HUB)
        self.url = f"postgres://postgres@{HUB}:{self.port}/postgres"

    def install(self):
        super().install()
        with (self.folder / "data/pg_hba.conf").open("a") as rules:
            rules.write(f"host all all {HUB}/24 trust\n")


class Redis(backends.Backend):
    def __init__(self):
        super().__init__()
        self.url = f"redis://{HUB}:{self.port}/0"

    def command(self):
        return [backends.find_program("redis-server"), "--port", str(self.port), "--save", "", "--protected-mode", "no"]


class RabbitMQ(backends.Backend):
    """A node that reads none of the machine's own configuration or data."""

    crash_signal = signal.SIGTERM  # Its start script passes only this on.

    def __init__(self):
        super().__init__()
        self.url = f"amqp://guest:guest@{HUB}:{self.port}/"

    def install(self):
        (self.folder / "rabbitmq.conf").write_text(f"listeners.tcp.1 = 0.0.0.0:{self.port}\nloopback_users = none\n")

    def command(self):
        paths = {"CONFIG_FILE": "rabbitmq.conf", "CONF_ENV_FILE": "env.conf", "ENABLED_PLUGINS_FILE": "plugins"}
        paths |= {"MNESIA_BASE": "data", "LOG_BASE": "logs"}
        settings = [f"RABBITMQ_{name}={self.folder / path}" for name, path in paths.items()]
        node = [f"HOME={self.folder}", "RABBITMQ_NODENAME=hosts@localhost"]
        # The one on PATH would switch to the machine's rabbitmq account.
        return ["env", *settings, *node, "/usr/lib/rabbitmq/bin/rabbitmq-server"]


BROKERS = {"redis": Redis, "rabbitmq": RabbitMQ}
