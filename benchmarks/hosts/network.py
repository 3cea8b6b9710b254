"""A private network. The bridge and the shared servers are in a namespace too, and nothing has a route out."""

import os
import signal
import subprocess
from contextlib import ExitStack, contextmanager, suppress

HUB = "10.77.0.1"
ADDRESSES = {"web-1": "10.77.0.11", "web-2": "10.77.0.12", "worker-1": "10.77.0.21", "worker-2": "10.77.0.22"}


def _ip(words):
    return subprocess.run(["ip", *words.split()], check=True, stdout=subprocess.PIPE, text=True).stdout


class Network:
    def __init__(self, prefix):
        self.prefix = prefix

    def enter(self, host):
        """The words that run a command on a host, or on the "hub"."""
        return ["ip", "netns", "exec", f"{self.prefix}-{host}"]

    def plug(self, host, *, connected):
        """A port that is off the bridge drops packets without a word, as a real partition does."""
        _ip(f"-n {self.prefix}-hub link set {host} {'master switch' if connected else 'nomaster'}")

    @contextmanager
    def built(self):
        with ExitStack() as stack:
            for host in ("hub", *ADDRESSES):
                _ip(f"netns add {self.prefix}-{host}")
                stack.callback(_remove, f"{self.prefix}-{host}")
                _ip(f"-n {self.prefix}-{host} link set lo up")
            hub = f"-n {self.prefix}-hub"
            _ip(f"{hub} link add switch address 02:00:00:00:00:01 up type bridge")
            _ip(f"{hub} address add {HUB}/24 dev switch")
            for host, address in ADDRESSES.items():
                _ip(f"{hub} link add {host} up type veth peer name eth0 netns {self.prefix}-{host}")
                _ip(f"-n {self.prefix}-{host} address add {address}/24 dev eth0")
                _ip(f"-n {self.prefix}-{host} link set eth0 up")
                self.plug(host, connected=True)
            yield self


def _remove(namespace):
    # Erlang's port mapper detaches itself from the node that started it.
    for pid in _ip(f"netns pids {namespace}").split():
        with suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)
    _ip(f"netns delete {namespace}")
