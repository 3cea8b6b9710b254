from django.db import models


class Strike(models.Model):
    """One try at signing in that counts against a limit until it expires."""

    # A keyed hash of what the limit is on.
    key = models.CharField(max_length=64, db_index=True)
    expires_at = models.BigIntegerField(db_index=True)

    def __str__(self) -> str:
        return self.key
