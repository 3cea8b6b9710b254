from django.db import models


class Service(models.Model):
    """An agent or backend that proposes. It sees only its own proposals."""

    name = models.CharField(max_length=100, unique=True)
    created_at = models.BigIntegerField()
    callback_url = models.URLField(max_length=2000, blank=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Token(models.Model):
    """A service's credential, stored as its hash. Revoking it cancels what it proposed and is still unsent."""

    service = models.ForeignKey(Service, models.PROTECT, related_name="tokens")
    sha256 = models.CharField(max_length=64, unique=True)
    hint = models.CharField(max_length=16, help_text="The token's first characters, to tell it from others.")
    types = models.JSONField(default=list)
    created_at = models.BigIntegerField()
    revoked_at = models.BigIntegerField(null=True, blank=True)

    def __str__(self) -> str:
        return f"{self.hint}…"
