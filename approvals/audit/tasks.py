from celery import shared_task


@shared_task(name="approvals.checkpoint", ignore_result=True)
def checkpoint() -> None:
    pass


@shared_task(name="approvals.housekeep", ignore_result=True)
def housekeep() -> None:
    pass
