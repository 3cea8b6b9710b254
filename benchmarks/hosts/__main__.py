"""python -m benchmarks.hosts [--broker rabbitmq]. It needs root, iproute2 and faketime, and exits 1 on a fault."""

import argparse
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.hosts.network import ADDRESSES, HUB, Network
from benchmarks.hosts.servers import BROKERS, Postgres
from benchmarks.soak import fleet as fleets
from benchmarks.soak.judge import conclude, judge
from benchmarks.soak.providers import now
from benchmarks.soak.traffic import Traffic

# Long enough for the others to give up on an attempt that the lost host had open: its timeout and 10 s.
_PARTITION_SECONDS = 25
_REBOOT_SECONDS = 3
_RECOVERY_SECONDS = 15
_TRAFFIC_SECONDS = 120
_PORT = 8000


def parse():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--broker", choices=BROKERS, default="redis")
    parser.add_argument("--actions", type=int, default=800)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--logs", type=Path, help="keep the processes' logs in this folder")
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    return parser.parse_args()


class Host:
    """Processes in one namespace, with a home folder of their own that holds a copy of the keys."""

    def __init__(self, name, network, fleet, *, clock=None, **programs):
        self.name, self.network = name, network
        home = fleet.installation.folder / name
        home.mkdir(mode=0o700)
        shutil.copytree(fleet.installation.home / "keys", home / "keys")
        options = {"wrapper": self._wrapper(clock), "EXACTSEND_HOME": str(home)}
        self.processes = [fleet.launch(f"{name}-{role}", words, **options) for role, words in programs.items()]

    def _wrapper(self, clock):
        path = os.pathsep.join([str(Path(__file__).with_name("skew")), *sys.path])
        skewed = ["env", f"PYTHONPATH={path}", "faketime", "-m", "--exclude-monotonic", "-f", clock]
        return [*self.network.enter(self.name), *(skewed if clock else [])]

    def partition(self, seconds=_PARTITION_SECONDS, meanwhile=lambda: None):
        begin = now()
        self.network.plug(self.name, connected=False)
        time.sleep(seconds)
        meanwhile()
        self.network.plug(self.name, connected=True)
        return begin, now()

    def reboot(self, *, clock=None):
        """Unplugged first, since a host that loses power closes no connection."""
        span = self.partition(_REBOOT_SECONDS, lambda: [process.kill() for process in self.processes])
        for process in self.processes:
            process.wrapper = self._wrapper(clock)
            process.start()
        return span


def trial(options, network, fleet):
    database, broker = fleet.enter_context(Postgres()), fleet.enter_context(BROKERS[options.broker]())
    env = {"EXACTSEND_ALLOWED_HOSTS": " ".join(ADDRESSES.values())}
    fleet.install(options, database=database, broker=broker, host=HUB, **env)
    fleet.installation.run("public_key")

    webs = {name: f"{ADDRESSES[name]}:{_PORT}" for name in ("web-1", "web-2")}
    web_1, web_2 = (Host(name, network, fleet, web=fleets.web(at), beat=fleets.BEAT) for name, at in webs.items())
    worker_1 = Host("worker-1", network, fleet, worker=fleets.WORKER)
    worker_2 = Host("worker-2", network, fleet, worker=fleets.WORKER, clock="+5m")
    fleets.wait_until_ready(urls := [f"http://{address}" for address in webs.values()])

    faults = []

    def carries_on_alone(trouble):
        if not fleets.is_ready(urls[0]):
            faults.append(f"no sweep ran while the only worker {trouble}")

    traffic = Traffic(urls, fleet.token, options.seed)
    with traffic.flowing(options.actions, over_seconds=_TRAFFIC_SECONDS) as actions:
        time.sleep(_RECOVERY_SECONDS / 2)
        upsets = [worker_1.partition(meanwhile=lambda: carries_on_alone("had its clock ahead"))]
        time.sleep(_RECOVERY_SECONDS)
        upsets.append(worker_2.reboot(clock="-5m"))
        web_1.reboot()
        time.sleep(_RECOVERY_SECONDS)
        upsets.append(worker_1.partition(meanwhile=lambda: carries_on_alone("had its clock behind")))
        web_2.partition(_RECOVERY_SECONDS)
        asked = [action.result() for action in actions]
    traffic.wait_until_settled()
    worker_2.partition(meanwhile=lambda: carries_on_alone("had been cut off"))

    print(f"{options.actions:,} actions on {options.broker}, seed {options.seed}")
    return faults + judge(asked, traffic.proposals(), fleet.providers, upsets) + fleet.faults()


def main():
    options = parse()
    if options.inside:
        with fleets.Fleet() as fleet:
            return conclude(trial(options, Network(options.inside), fleet))
    with Network(f"exactsend-{os.getpid()}").built() as network:
        again = [sys.executable, "-m", "benchmarks.hosts", *sys.argv[1:], "--inside", network.prefix]
        return subprocess.run([*network.enter("hub"), *again]).returncode


if __name__ == "__main__":
    sys.exit(main())
