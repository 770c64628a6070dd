"""What a tool returned."""

import base64
import hashlib
import json
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from lockedroom.common.jsonish import Json, dumps

# Added to a result whose call was changed by the approver, to tell the model so.
CHANGED_BY_USER = "argumentsChangedByUser"


@dataclass(frozen=True)
class TextPart:
    text: str


class Picture(BaseModel, frozen=True):
    """A page, a slide or an image file, as a model sees it."""

    #: From its content, so that a trace stores it once.
    id: str
    media_type: Literal["image/jpeg"] = "image/jpeg"
    width: int
    height: int
    base64: str = Field(repr=False)

    @classmethod
    def of(cls, jpeg: bytes, width: int, height: int) -> Self:
        name, encoded = hashlib.sha256(jpeg).hexdigest()[:32], base64.b64encode(jpeg).decode()
        return cls(id=name, width=width, height=height, base64=encoded)

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


#: One piece of what a model is shown.
Part = TextPart | Picture


class ToolResult(BaseModel):
    #: What the tool returned. Code reads this, and never `content`.
    data: Json = Field(exclude=True)
    #: The text that the model is shown. It holds no timings or random ids, so runs can be replayed.
    content: str
    failed: bool = False
    exit_code: int | None = None
    timed_out: bool = False
    truncated: bool = False
    #: It opened more files than `files_read` lists.
    read_more: bool = False
    #: Its caller gave up on it, so there is nothing to repeat.
    cancelled: bool = False
    #: The ids of the objects that it showed.
    touched: list[str] = []
    files_read: list[str] | None = None
    #: What the model is shown after the text. A trace stores it in an event of its own.
    picture: Picture | None = Field(default=None, exclude=True)
    picture_id: str | None = None

    @property
    def parts(self) -> tuple[Part, ...]:
        text = TextPart(self.content)
        return (text, self.picture) if self.picture else (text,)

    @classmethod
    def of(cls, data: Json, **flags: Any) -> Self:
        return cls(data=data, content=dumps(data), **flags)

    @classmethod
    def error(cls, message: str, **flags: Any) -> Self:
        return cls.of({"error": message}, failed=True, **flags)

    def with_changed_arguments(self, arguments: Json) -> Self:
        return self.model_copy(update={"content": dumps({**self.data, CHANGED_BY_USER: arguments})})

    @model_validator(mode="before")
    @classmethod
    def _load_stored(cls, fields: Any) -> Any:
        """Recover the data of a result from a trace, which stores only what the model saw."""
        if not isinstance(fields, dict) or "data" in fields:
            return fields
        try:
            data = dict(json.loads(fields["content"]))
        except (ValueError, TypeError, KeyError):
            data = {"content": fields.get("content")}
        data.pop(CHANGED_BY_USER, None)
        return {**fields, "data": data}
