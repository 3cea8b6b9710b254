"""The tools that a model gets, whatever the framework."""

from exactsend_client.agents.replies import INSTRUCTIONS, Reply
from exactsend_client.agents.schemas import Tool
from exactsend_client.agents.toolbox import Toolbox

__all__ = ["INSTRUCTIONS", "Reply", "Tool", "Toolbox"]
