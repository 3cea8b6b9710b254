"""Tables and constraints, with no workflow. Every time is in epoch milliseconds."""

from approvals.models import callbacks, log, notices, sightings, strikes
from approvals.models.decisions import Approval, Decision
from approvals.models.events import AuditEvent
from approvals.models.executions import Attempt, Execution, Outcome
from approvals.models.heartbeats import Heartbeat
from approvals.models.proposals import Attention, Proposal, Revision, Status
from approvals.models.services import Service, Token
from approvals.models.types import ActionType

__all__ = [
    "ActionType",
    "Approval",
    "Attempt",
    "Attention",
    "AuditEvent",
    "Decision",
    "Execution",
    "Heartbeat",
    "Outcome",
    "Proposal",
    "Revision",
    "Service",
    "Status",
    "Token",
    "callbacks",
    "log",
    "notices",
    "sightings",
    "strikes",
]
