"""The arguments and descriptions of the seven object tools."""

from typing import Literal

from pydantic import Field

from lockedroom.common.jsonish import Json
from lockedroom.tools.toolbox import Arguments

_A_SET = "A handle such as #3, a collection's name, or a list of ids or handles."
_A_SOURCE = "A collection's name, or a handle to narrow that set."


class ListArguments(Arguments):
    collection: str = Field(description=_A_SOURCE)
    where: Json = Field(
        default={},
        description='Field to value, or to MongoDB operators: {"age": {"$gt": 30}}. There are $eq, '
        "$ne, $gt, $gte, $lt, $lte, $in, $nin, $exists, $regex, $not, $and, $or and $nor. "
        'null, "" and a missing field are three different things.',
    )
    order_by: str | None = Field(default=None, description="A field. Smallest first by default.")
    descending: bool = False
    limit: int | None = Field(default=None, ge=1, description="Keep this many, and show them.")
    fields: list[str] = Field(default=[], description="Show these fields, for up to 50 objects.")


class GrepArguments(Arguments):
    collection: str = Field(description=_A_SOURCE)
    pattern: str = Field(description="An RE2 regular expression. Begin with (?i) to ignore case.")
    fields: list[str] = Field(default=[], description="By default, every text field.")


class GetArguments(Arguments):
    id: str | list[str] = Field(description="An id. A handle or a list of ids gets several.")
    fields: list[str] = Field(default=[], description="By default, all.")


class CountArguments(Arguments):
    ids: str | list[str] = Field(description=_A_SET)


class GroupArguments(CountArguments):
    key: str | None = Field(default=None, description="The field to split by.")
    sum: str | None = Field(default=None, description="A field to add up.")
    min: str | None = Field(default=None, description="A field whose least value is wanted.")
    max: str | None = Field(default=None, description="A field whose greatest value is wanted.")
    order_by: Literal["total", "sum", "min", "max"] = Field(
        default="total", description="What orders the groups. `total` is a group's size."
    )
    descending: bool = True


class SampleArguments(CountArguments):
    n: int = Field(ge=0)


class JoinArguments(Arguments):
    left_ids: str | list[str] = Field(description=_A_SET)
    right_collection: str = Field(description=_A_SOURCE)
    on: str | dict[str, str] = Field(
        description='A relation\'s field, a field of both sides, or {"left field": "right field"}.'
    )


OPERATORS: dict[str, tuple[type[Arguments], str]] = {
    "list": (ListArguments, "The objects that meet a condition, in any order you ask for."),
    "grep": (GrepArguments, "The objects whose text matches a pattern."),
    "get": (GetArguments, "An object's fields, and where it came from."),
    "group": (
        GroupArguments,
        "Split a set by a field's values, largest group first. Also gives a field's sum, minimum "
        "and maximum: for each group or, with no key, for the whole set.",
    ),
    "count": (CountArguments, "The size of a set."),
    "sample": (SampleArguments, "n objects of a set, at random."),
    "join": (JoinArguments, "The right-hand objects that match some left-hand one."),
}
