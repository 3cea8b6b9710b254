import approvals.audit.console
import approvals.callbacks.console  # noqa: F401
from approvals.console import administration, proposals  # noqa: F401
