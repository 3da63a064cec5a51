"""Language models behind one interface: choosing one, fitting a request to it, and outlasting its faults."""

from flowrun.models.errors import ModelError, ModelHalt, OverBudget
from flowrun.models.hub import Models
from flowrun.models.providers import Choice, Provider
from flowrun.models.request import (
    LEFT_OUT,
    PASSAGE_FORMAT,
    Allowance,
    Item,
    Material,
    Message,
    Reasoning,
    Reply,
    Request,
    ToolCall,
    ToolSpec,
    Usage,
)

__all__ = [
    "LEFT_OUT",
    "PASSAGE_FORMAT",
    "Allowance",
    "Choice",
    "Item",
    "Material",
    "Message",
    "ModelError",
    "ModelHalt",
    "Models",
    "OverBudget",
    "Provider",
    "Reasoning",
    "Reply",
    "Request",
    "ToolCall",
    "ToolSpec",
    "Usage",
]
