from celery import shared_task
from django.core.management import call_command
from django.db import connection

from approvals.models import Proposal

# Statistics from a nearly empty table would talk the planner into scans.
ENOUGH_TO_ANALYSE = 5000


@shared_task(name="exactsend.tidy")
def tidy() -> None:
    """Clear expired sessions, and gather the statistics that SQLite, unlike PostgreSQL, does not gather itself."""
    call_command("clearsessions")
    if connection.vendor == "sqlite" and Proposal.objects.order_by()[ENOUGH_TO_ANALYSE - 1 :].exists():
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA analysis_limit = 1000")
            cursor.execute(f"ANALYZE {Proposal._meta.db_table}")
