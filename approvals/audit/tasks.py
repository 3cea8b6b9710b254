import logging

from celery import shared_task

from approvals.audit import log, status
from approvals.audit.verifier import Invalid
from approvals.errors import Refusal

logger = logging.getLogger(__name__)


@shared_task(name="approvals.checkpoint", ignore_result=True)
def checkpoint() -> None:
    try:
        log.advance()
    except Invalid as damage:
        status.record_damage(str(damage))
    except Refusal as refusal:
        logger.error("No checkpoint is signed. %s", refusal.message)


@shared_task(name="approvals.housekeep", ignore_result=True)
def housekeep() -> None:
    pass
