import threading

from celery import shared_task

from approvals.notifications import audience, outbox

_running = threading.Lock()


@shared_task(name="approvals.notify", ignore_result=True)
def notify() -> None:
    # One at a time, or a stalled server would soon hold every thread of the worker that also sends.
    if audience.has_channels() and _running.acquire(blocking=False):
        try:
            outbox.run()
        finally:
            _running.release()
