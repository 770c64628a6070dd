"""Models, behind one small interface. The openai SDK is imported only when one is connected to."""

from lockedroom.models.base import (
    ContextOverflow,
    Message,
    Model,
    ModelRefused,
    OutOfTime,
    OutOfTurns,
    Prompt,
    ToolCall,
    ToolOutput,
    ToolSpec,
    Turn,
    Usage,
)

__all__ = [
    "ContextOverflow",
    "Message",
    "Model",
    "ModelRefused",
    "OutOfTime",
    "OutOfTurns",
    "Prompt",
    "ToolCall",
    "ToolOutput",
    "ToolSpec",
    "Turn",
    "Usage",
]
