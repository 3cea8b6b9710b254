"""Propose actions to an exactsend server, and learn what became of them."""

from exactsend_client import errors
from exactsend_client.clients import AsyncClient, Client
from exactsend_client.errors import ExactsendError, Refused, Unavailable, WaitTimeout
from exactsend_client.models import ActionType, Approval, Event, Execution, NewProposal, Proposal, Revision

__all__ = [
    "ActionType",
    "Approval",
    "AsyncClient",
    "Client",
    "Event",
    "ExactsendError",
    "Execution",
    "NewProposal",
    "Proposal",
    "Refused",
    "Revision",
    "Unavailable",
    "WaitTimeout",
    "errors",
]
