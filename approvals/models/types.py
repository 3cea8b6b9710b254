from django.db import models


class ActionType(models.Model):
    """The mirror of a definition in code, and what administrators have tightened. A row alone runs nothing."""

    name = models.CharField(primary_key=True, max_length=100)
    definition = models.JSONField()
    overrides = models.JSONField(default=dict)
    paused = models.BooleanField(default=False)
    version = models.PositiveIntegerField(default=1)
    # Earlier policies that still bind a living vote, so that loosening never extends an approval.
    superseded = models.JSONField(default=list)
    # When the latest sends began, for types with a rate.
    recent_starts = models.JSONField(default=list)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name
