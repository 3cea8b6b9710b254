from celery import shared_task


@shared_task(name="approvals.notify", ignore_result=True)
def notify() -> None:
    pass
