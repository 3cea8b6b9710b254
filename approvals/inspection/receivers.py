from collections.abc import Sequence
from typing import Any

from django.dispatch import receiver

from approvals.inspection import sightings
from approvals.lifecycle.case import Case
from approvals.signals import changed


@receiver(changed)
def remember_emails(cases: Sequence[Case], **_: Any) -> None:
    sightings.remember(cases)
