"""The Merkle log over the events. Only the sequencer writes here, so writers of events never wait for it."""

from django.db import models

from adapters import jsontext
from approvals import keys
from approvals.models.fields import BytesField


class Sealed(models.Model):
    """A table's only row, with a MAC over its other columns."""

    id = models.PositiveSmallIntegerField(primary_key=True)
    mac = models.CharField(max_length=80)

    class Meta:
        abstract = True

    def seal(self) -> None:
        self.id = 1
        self.mac = keys.mac(type(self).__name__, self._signed_bytes())
        self.save()

    @property
    def authentic(self) -> bool:
        return keys.is_authentic(type(self).__name__, self._signed_bytes(), self.mac)

    def _signed_bytes(self) -> bytes:
        names = [field.attname for field in self._meta.concrete_fields if field.name != "mac"]
        # Empty columns are left out, so that adding one does not break the MACs that are already stored.
        return jsontext.dumps({name: value for name in names if (value := getattr(self, name))}, sort_keys=True)


class LogHead(Sealed):
    """The newest checkpoint, and how far the sequencer has read."""

    checkpoint = models.TextField()
    signed_at = models.BigIntegerField()
    last_event = models.BigIntegerField(default=0)
    # Ids below `last_event` that may yet commit: the first, the last, and the transactions that could hold them.
    gaps = models.JSONField(default=list)

    def __str__(self) -> str:
        return self.checkpoint


class LogHalt(models.Model):
    """One host's word to the others that the log is behind its checkpoint. It can only stop sends, so it has no MAC."""

    origin = models.TextField()
    checkpoint = models.TextField()

    def __str__(self) -> str:
        return self.checkpoint


class LogRun(models.Model):
    """Events with consecutive ids that are consecutive leaves. Only a rollback or a late commit starts a new run."""

    first_event = models.BigIntegerField(primary_key=True)
    first_leaf = models.BigIntegerField(unique=True)
    length = models.BigIntegerField()

    def __str__(self) -> str:
        return f"{self.length} leaves from {self.first_leaf}"


class LogTile(models.Model):
    """Up to 256 neighbouring hashes. Level 0 holds the leaves, and each level above the roots of full tiles below."""

    pk = models.CompositePrimaryKey("level", "index")
    level = models.PositiveSmallIntegerField()
    index = models.BigIntegerField()
    hashes = BytesField()

    def __str__(self) -> str:
        return f"tile {self.level}/{self.index}"


class Verification(Sealed):
    """What the latest check of the whole log found, and when a worker should make the next."""

    verified_at = models.BigIntegerField(null=True)
    damage = models.TextField(blank=True)
    due_at = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return self.damage or "verified"
