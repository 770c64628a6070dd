"""What a setting declares beside its type and default: its flag, and its traits."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Literal

from pydantic import Field

#: The headings of `--help`, in order.
Heading = Literal[
    "Question", "Model", "Budget", "Output", "Files", "Sandbox", "Sandbox limits", "Other"
]


@dataclass(frozen=True)
class Flag:
    """How a setting appears on the command line."""

    heading: Heading
    help: str
    metavar: str | None = None
    #: Only where the flag is not the setting's name with hyphens.
    name: str | None = None


class Trait(Enum):
    #: Someone else's trace may set it, as it cannot weaken the sandbox or show it more files.
    HARMLESS = auto()
    #: It changes the model or the tools' text, which a provider's signature on reasoning covers.
    SIGNED = auto()
    #: A batch's run that used it up goes on when it is changed.
    BUDGET = auto()
    #: It affects what a review's cell means, so it cannot change within a table.
    FIXED_IN_REVIEW = auto()


def declare(
    default: object,
    heading: Heading,
    about: str,
    metavar: str | None = None,
    *,
    name: str | None = None,
    traits: Sequence[Trait] = (),
    **constraints: Any,
) -> Any:
    """Make a setting's field. `constraints` are pydantic's, such as `ge=1`."""
    field: Any = Field(default, **constraints)
    field.metadata += [Flag(heading, about, metavar, name), *traits]
    return field
