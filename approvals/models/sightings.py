from django.db import models

from approvals.models.proposals import Proposal


class Sighting(models.Model):
    """That an email had a certain recipient or wording. It only informs warnings, and holds neither of them."""

    pk = models.CompositePrimaryKey("proposal", "tag")
    proposal = models.ForeignKey(Proposal, models.CASCADE, db_index=False, related_name="+")
    # Keyed, because a plain hash of an address can be undone by guessing.
    tag = models.CharField(max_length=32)
    # The proposal's own, so that the index gives the nearest in time.
    created_at = models.BigIntegerField()

    class Meta:
        indexes = [models.Index(fields=["tag", "created_at"], name="sighting_of_tag")]

    def __str__(self) -> str:
        return f"sighting in {self.proposal_id}"
