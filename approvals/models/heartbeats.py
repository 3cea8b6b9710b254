from django.db import models


class Heartbeat(models.Model):
    """When a periodic job last ran. Its age shows a dead worker or beat."""

    name = models.CharField(primary_key=True, max_length=40)
    at = models.BigIntegerField()

    def __str__(self) -> str:
        return self.name
