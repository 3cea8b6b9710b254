"""Hosts that share the database and the keys, and no folder."""

import shutil

import pytest

from approvals.audit import log, outside, restore, status, tasks
from approvals.audit.verifier.notes import Checkpoint, Signer
from approvals.models.log import LogHead, LogTile
from exactsend.actions import Direct
from tests.audit.helpers import back_up, fails, proved, published, put_back, run, write_event
from tests.audit.test_restore import ACTIONS
from tests.cast import MINUTE, SECOND, race
from tests.guarantees.provider import Killed, die
from tests.servers import Installation, eventually


@pytest.fixture
def on(gate, settings, tmp_path):
    """Move to the named host, which is new the first time."""
    gate.define()
    gate.define("direct", direct=Direct(when=lambda action: True, limit=None))
    gate.agent("direct"), gate.person()
    keys = settings.EXACTSEND_HOME / "keys"

    def move(name):
        shutil.copytree(keys, tmp_path / name / "keys", dirs_exist_ok=True)
        settings.EXACTSEND_HOME = tmp_path / name

    return move


@pytest.fixture
def joined(on, clock):
    """Host a has begun the log and vouched for it, and we are on host b."""
    on("a")
    tasks.checkpoint()
    on("b")
    assert halted()
    clock.advance(3 * SECOND)
    on("a")
    tasks.checkpoint()
    on("b")
    assert not halted()


@pytest.fixture
def restored(gate, on, joined, clock, tmp_path):
    """An action that host a sent after the backup, while host b was not looking."""
    on("a")
    case = gate.approved()
    log.advance()
    back_up(tmp_path / "backup")
    gate.work()
    log.advance()
    clock.advance(MINUTE)
    put_back(tmp_path / "backup")
    return case


def halted():
    return status.current().halted


def test_a_host_that_has_joined_sends_proves_and_verifies(gate, on, joined):
    direct, approved = gate.propose("direct"), gate.approved()
    assert direct.status == "executed"
    gate.work()
    for host in "ba":
        on(host)
        assert [proved(case)["status"] for case in (direct, approved)] == ["executed"] * 2
        assert "verifies" in run("verify_audit")
        assert (status.current().alarm, status.lag()) == ("", 0)


def test_a_worker_carries_on_when_the_host_that_signed_last_is_lost(on, joined, clock):
    on("a")
    write_event()
    log.advance()
    clock.advance(MINUTE)
    on("b")
    tasks.checkpoint()
    assert halted()
    clock.advance(5 * SECOND)
    tasks.checkpoint()
    assert not halted()


def test_a_web_host_whose_checkpoint_is_the_backups_does_not_repeat_a_direct_run(gate, on, joined, clock, tmp_path):
    back_up(tmp_path / "backup")
    on("a")
    gate.propose("direct", key="refund-7")
    log.advance()
    clock.advance(MINUTE)
    put_back(tmp_path / "backup")
    on("b")
    replay = gate.propose("direct", key="refund-7")
    assert (gate.reload(replay).proposal.blocked, len(gate.endpoint.requests)) == ("database-restored", 1)


def test_a_restore_onto_only_new_hosts_stays_halted(gate, on, restored):
    for host in "cdcd":
        on(host)
        tasks.checkpoint()
        gate.work(after=3 * SECOND)
        assert halted()
    assert len(gate.endpoint.requests) == 1


def test_a_date_written_without_the_keys_vouches_for_nothing(on, restored, clock):
    on("c")
    assert halted()
    clock.advance(SECOND)
    LogHead.objects.update(signed_at=clock.now())
    assert halted()


def test_a_host_that_has_missed_checkpoints_does_not_send_on_its_own_word(gate, on, restored):
    on("b")
    tasks.checkpoint()
    gate.propose("direct")
    gate.work()
    assert (gate.reload(restored).proposal.blocked, len(gate.endpoint.requests)) == ("database-restored", 1)


@pytest.mark.parametrize("notice", ["sequencing", "sending"])
@pytest.mark.parametrize(("operator", "other"), ["ab", "ba"])
def test_one_host_halts_all_and_one_acknowledgement_frees_all(gate, on, restored, notice, operator, other):
    tasks.checkpoint() if notice == "sequencing" else gate.work()
    on("b")
    tasks.checkpoint()
    gate.work(after=MINUTE)
    assert "was restored" in status.current().alarm
    assert "was restored" in fails("verify_audit")

    on(operator)
    assert "Events lost" in run("acknowledge_restore")
    on(other)
    fresh = gate.approved(target="fresh")
    gate.work()
    assert [proved(case)["status"] for case in (restored, fresh)] == ["outcome_unknown", "executed"]
    assert len(gate.endpoint.requests) == 2
    for host in "ab":
        on(host)
        assert "A restore on" in run("verify_audit")


def test_a_home_that_served_another_installation_stops_only_its_own_host(gate, on, joined):
    stranger = Signer("exactsend/trial", bytes(32)).sign(str(Checkpoint("exactsend/log/trial", 3, bytes(32))))
    outside.publish(stranger)
    tasks.checkpoint()
    assert "has served another installation" in status.current().alarm
    assert "has served another installation" in fails("acknowledge_restore")
    on("a")
    assert gate.propose("direct").status == "executed"


def test_a_checkpoint_under_a_key_that_was_lost_with_the_database_halts_all(gate, on, joined, clock, tmp_path):
    on("a")
    gate.approved()
    log.advance()
    back_up(tmp_path / "backup")
    run("rotate_keys")
    gate.work()
    log.advance()
    put_back(tmp_path / "backup")
    shutil.copytree(tmp_path / "a" / "checkpoints", tmp_path / "rebuilt" / "checkpoints")
    for host in ("rebuilt", "b", "b"):
        on(host)
        clock.advance(MINUTE)
        tasks.checkpoint()
    gate.work()
    assert (halted(), len(gate.endpoint.requests)) == (True, 1)


@pytest.fixture
def lost_first_commit(on, monkeypatch):
    """Host a published an empty log that the database never had, and host b then began the real one."""
    on("a")
    with monkeypatch.context() as patch, pytest.raises(Killed):  # noqa: PT012
        patch.setattr(LogHead, "seal", die)
        tasks.checkpoint()
    on("b")
    tasks.checkpoint()


def test_a_host_whose_log_never_began_joins_the_one_that_did(gate, on, lost_first_commit, clock):
    for host in "aba":
        on(host)
        tasks.checkpoint()
        clock.advance(3 * SECOND)
    for host in "ab":
        on(host)
        assert gate.propose("direct").status == "executed"
        assert "verifies" in run("verify_audit")


def test_a_host_whose_log_never_began_cannot_vouch(on, lost_first_commit, clock):
    on("a")
    for _ in range(3):
        clock.advance(MINUTE)
        tasks.checkpoint()
        assert halted()
    assert "Sending has resumed" in run("acknowledge_restore")


@pytest.mark.parametrize("hashes", [b"", bytes(8192)], ids=["missing", "altered"])
def test_a_damaged_tree_is_not_taken_for_a_restore(on, joined, hashes):
    on("a")
    write_event()
    log.advance()
    sound = LogTile.objects.get().hashes
    LogTile.objects.update(hashes=hashes)
    on("b")
    assert "tree is damaged" in status.current().alarm
    LogTile.objects.update(hashes=sound)
    assert not halted()


@pytest.mark.parametrize("size", [256, 257])
def test_nor_is_damage_to_an_upper_tile_on_which_a_hosts_checkpoint_ends(on, joined, size):
    on("a")
    for _ in range(size - Checkpoint.parse(LogHead.objects.get().checkpoint).size):
        write_event()
    log.advance()
    on("b")
    assert not halted()
    on("a")
    write_event()
    log.advance()
    upper = LogTile.objects.filter(level=1)
    sound = upper.get().hashes
    upper.update(hashes=bytes(32))
    on("b")
    assert "tree is damaged" in status.current().alarm
    upper.update(hashes=sound)
    assert not halted()


def test_a_damaged_checkpoint_halts_only_its_own_host(on, joined, settings):
    on("b")
    file = settings.EXACTSEND_HOME / "checkpoints" / "latest.checkpoint"
    sound = file.read_text()
    file.write_text(sound.replace(sound.splitlines()[2], "A" * 43 + "="))
    assert "checkpoint is damaged" in status.current().alarm
    on("a")
    assert not halted()
    on("b")
    file.write_text(sound)
    assert not halted()


def test_a_damaged_checkpoint_that_is_ahead_of_the_database_halts_every_host(gate, on, restored, settings):
    file = settings.EXACTSEND_HOME / "checkpoints" / "latest.checkpoint"
    file.write_text(file.read_text().replace(file.read_text().splitlines()[2], "A" * 43 + "="))
    assert halted()
    on("b")
    for _ in range(4):
        tasks.checkpoint()
        gate.work(after=5 * SECOND)
    assert (halted(), len(gate.endpoint.requests)) == (True, 1)


def test_a_page_does_not_wait_for_a_worker_that_is_stuck_while_publishing(on, joined):
    on("a")
    write_event()
    log.advance()
    on("b")
    with outside._turn(wait=True):
        assert not halted()


def test_silent_workers_are_no_ground_for_acknowledging_a_restore(gate, joined, clock):
    case = gate.propose()
    clock.advance(MINUTE)
    assert "no worker has vouched" in fails("acknowledge_restore")
    assert gate.status(case) == "pending"
    run("acknowledge_restore", "--since", "2027-01-01")
    assert gate.status(case) == "outcome_unknown"


def test_a_checkpoint_never_moves_back_while_threads_catch_up(joined):
    old = outside.latest()

    def sequence():
        for _ in range(10):
            write_event()
            log.advance()

    def look():
        sizes = []
        for _ in range(40):
            assert restore.detect() is None
            sizes.append(published().size)
        assert sizes == sorted(sizes)

    assert not any(race(sequence, look, look, look))
    outside.publish(old, replacing=old)
    assert outside.latest() == LogHead.objects.get().checkpoint


def test_two_served_hosts_start_together_and_either_carries_on(installation, endpoint, tmp_path):
    if "DATABASE_URL" not in installation.env or "CELERY_BROKER_URL" not in installation.env:
        pytest.skip("Several hosts need PostgreSQL and a broker.")
    installation.define(ACTIONS % endpoint.url)
    service = installation.add_service("agent", "hook")
    with Installation(tmp_path / "second") as second:
        second.env = installation.env | {"EXACTSEND_HOME": str(second.home), "EXACTSEND_URL": second.url}
        second.home.mkdir(mode=0o700)
        shutil.copytree(installation.home / "keys", second.home / "keys")
        hosts = [host.start("--web-processes=1", wait=False) for host in (installation, second)]
        eventually(lambda: all((host.home / "checkpoints" / outside.LATEST).exists() for host in hosts))
        second.wait_until("/healthz")
        installation.stop()

        service.url = f"{second.url}/api/v1/"
        proposal = service.propose("hook", "42", {"amount": 1})
        second.add_approver("ada", "finance").decide(proposal)
        service.wait_for(proposal, "executed")
        assert service.get(f"proposals/{proposal['id']}/receipt/").ok
        assert len(endpoint.requests) == 1

        shutil.rmtree(installation.home / "checkpoints")
        assert "verifies" in installation.run("verify_audit").stdout
