"""The few statements that every action runs, compiled from the models once.

Building a statement costs the ORM several times what running it does. What runs less often uses querysets.
"""

from approvals.sql.reading import Among, Columns, Prepared, Slot, among
from approvals.sql.rows import new
from approvals.sql.running import BULKY, DISCONNECTS, lock_name, run
from approvals.sql.writing import Writes, insert

__all__ = [
    "BULKY",
    "DISCONNECTS",
    "Among",
    "Columns",
    "Prepared",
    "Slot",
    "Writes",
    "among",
    "insert",
    "lock_name",
    "new",
    "run",
]
