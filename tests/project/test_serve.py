"""`exactsend serve`, in real processes."""

from tests.servers import eventually, is_running


def test_children_are_restarted_and_none_outlives_a_killed_supervisor(installation):
    installation.start()
    for name in ("web", "worker", "beat"):
        installation.child(name).kill()
    eventually(lambda: installation.log.count("Started the") == 6)
    installation.wait_until("/healthz")

    family = installation.family()
    installation.process.kill()
    eventually(lambda: not any(map(is_running, family)))
