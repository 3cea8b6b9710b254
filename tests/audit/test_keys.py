import shutil

import pytest
from django.core.exceptions import ImproperlyConfigured

from approvals.audit import log, receipts
from approvals.audit.verifier import cli
from approvals.models import AuditEvent
from tests.audit.helpers import fails, proved, published, run, write_event
from tests.cast import refused


def test_old_evidence_verifies_after_a_rotation(home, sent, gate, tmp_path):
    old_key, waiting = run("public_key"), gate.approved(target="43")
    (old := tmp_path / "old.json").write_bytes(receipts.build(sent.id))
    new_key = run("rotate_keys")
    gate.work()
    (new := tmp_path / "new.json").write_bytes(receipts.build(sent.id))

    assert run("public_key") == old_key + new_key
    assert proved(waiting)["status"] == "executed"
    assert len({mac.partition(":")[0] for mac in AuditEvent.objects.values_list("mac", flat=True)}) == 2
    assert "verifies" in run("verify_audit")
    tried = [(old, old_key), (old, old_key + new_key), (new, old_key + new_key), (new, old_key)]
    assert [cli.main([str(path), "--key", key]) for path, key in tried] == [0, 0, 0, 1]


@pytest.mark.parametrize("other_key", [None, "ab" * 32])
def test_the_wrong_or_no_keys_are_named_and_nothing_is_written(home, sent, gate, settings, tmp_path, other_key):
    settings.EXACTSEND_HOME = other = tmp_path / "other"
    if other_key:
        (other / "keys").mkdir(parents=True)
        (other / "keys" / "mac-0001.key").write_text(other_key)
    count = AuditEvent.objects.count()

    with pytest.raises(ImproperlyConfigured, match=f"not in {other / 'keys'}"):
        run("migrate")
    for work in (gate.propose, write_event, log.advance):
        with refused("keys-differ"):
            work()
    assert all("EXACTSEND_HOME" in fails(command) for command in ("verify_audit", "public_key", "rotate_keys"))
    assert (AuditEvent.objects.count(), len(list(other.glob("keys/*")))) == (count, int(bool(other_key)))


def test_a_host_that_lacks_the_newest_key_leaves_no_event_out(home, gate, settings, tmp_path):
    storage = {"BACKEND": "django.core.files.storage.FileSystemStorage", "OPTIONS": {"location": tmp_path / "shared"}}
    settings.EXACTSEND_CHECKPOINT_STORAGE = storage
    write_event()
    settings.EXACTSEND_HOME = other = shutil.copytree(home, tmp_path / "other")
    log.advance()
    settings.EXACTSEND_HOME = home
    run("rotate_keys")
    write_event()

    settings.EXACTSEND_HOME = other
    with refused("keys-differ"):
        log.advance()
    shutil.copytree(home, other, dirs_exist_ok=True)
    log.advance()
    assert published().size == 3


def test_a_garbled_key_file_is_named(home, clock):
    (home / "keys").mkdir(parents=True)
    (home / "keys" / "mac-0001.key").write_text("abcd")
    with pytest.raises(ImproperlyConfigured, match=r"mac-0001\.key must hold 64"):
        write_event()
