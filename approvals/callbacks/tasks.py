from celery import shared_task


@shared_task(name="approvals.call_back", ignore_result=True)
def call_back() -> None:
    pass
