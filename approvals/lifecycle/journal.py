"""An execution's provider references, each durable as soon as it is written."""

from collections import UserDict
from uuid import UUID

from django.db import transaction

from approvals.lifecycle.desk import Desk
from approvals.models import Execution


class Journal(UserDict[str, str]):
    def __init__(self, execution: Execution, desk: Desk) -> None:
        self.data = dict(execution.journal)
        self._proposal_id, self._desk = execution.proposal_id, desk

    def __setitem__(self, name: str, reference: str) -> None:
        self._desk.call(lambda: _write(self._proposal_id, name, reference))
        self.data[name] = reference


def _write(proposal_id: UUID, name: str, reference: str) -> None:
    with transaction.atomic():
        row = Execution.objects.filter(pk=proposal_id)
        row.update(journal={**row.select_for_update().values_list("journal", flat=True).get(), name: reference})
