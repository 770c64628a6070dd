"""A trace in memory, and reading one from disk."""

import itertools
import json
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from lockedroom.common.errors import InputError
from lockedroom.common.jsonish import Json
from lockedroom.common.stored import upgraded
from lockedroom.common.text import as_text
from lockedroom.records.environment import Unread
from lockedroom.records.events import (
    EVENT_TYPES,
    FOLLOW_UP_FORMAT,
    FORMAT,
    AbstainEvent,
    DocumentsEvent,
    EndEvent,
    Event,
    JudgeEvent,
    PictureEvent,
    PromptEvent,
    ResultEvent,
    ResumeEvent,
    RulingEvent,
    StartEvent,
    TurnEvent,
)
from lockedroom.records.findings import Claim, Ruling
from lockedroom.records.results import Picture
from lockedroom.records.turns import Usage

E = TypeVar("E", bound=Event)


class Trace:
    """A run's events. Its start, end and verdict are those of its last question.

    Events are only ever appended. So whatever a step needs of them, here or elsewhere, is brought
    up to date from the new ones alone, and a step costs the same however long the run is.
    """

    def __init__(self, path: Path, events: Iterable[Event]) -> None:
        self.path = path
        self.usage = Usage()
        #: By id.
        self.pictures: dict[str, Picture] = {}
        self._events: list[Event] = []
        self._by_kind: dict[type[Event], list[Any]] = defaultdict(list)
        self._follow_up: Trace | None = None
        for event in events:
            self.append(event)

    def add(self, event: Event) -> None:
        """Record an event that happens now."""
        event.time = round(time.time(), 3)
        self.append(event)

    def add_picture(self, picture: Picture) -> None:
        """Record a picture, unless the trace has it already."""
        if picture.id not in self.pictures:
            self.add(PictureEvent(picture=picture))

    def append(self, event: Event) -> None:
        """Add an event that has its time, in memory alone."""
        if isinstance(event, StartEvent) and self._events:
            self._follow_up = Trace(self.path, [])
        if self._follow_up:
            self._follow_up.append(event)
        if isinstance(event, TurnEvent | JudgeEvent):
            self.usage += event.turn.usage
        if isinstance(event, PictureEvent):
            self.pictures[event.picture.id] = event.picture
        self._events.append(event)
        self._by_kind[type(event)].append(event)

    @property
    def events(self) -> Sequence[Event]:
        return self._events

    def all(self, kind: type[E]) -> Sequence[E]:
        """Return the events of one kind. It is not a copy, and grows with the trace."""
        return self._by_kind[kind]

    @property
    def start(self) -> StartEvent:
        return self.all(StartEvent)[-1]

    @property
    def current(self) -> "Trace":
        """The last question's events alone."""
        return self._follow_up or self

    @property
    def has_follow_up(self) -> bool:
        return self._follow_up is not None

    def by_question(self) -> list["Trace"]:
        """Return each question's events, in order. Step numbers run on from one to the next."""
        starts = [n for n, event in enumerate(self.events) if isinstance(event, StartEvent)]
        bounds = itertools.pairwise([*starts, len(self.events)])
        return [Trace(self.path, self.events[first:last]) for first, last in bounds]

    @property
    def end(self) -> EndEvent | None:
        """None while the run goes on, and if it was killed."""
        last = self.events[-1]
        return last if isinstance(last, EndEvent) else None

    @property
    def settings(self) -> Json:
        last = next(e for e in reversed(self.events) if isinstance(e, StartEvent | ResumeEvent))
        return upgraded(last.settings)

    @property
    def is_finished(self) -> bool:
        """It ran to its end, with or without a verdict."""
        return self.end is not None and self.end.status != "error"

    @property
    def steps(self) -> int:
        return len(self.all(TurnEvent))

    @property
    def calls(self) -> list[ResultEvent]:
        """Those that were run to their end."""
        return [
            event for event in self.all(ResultEvent) if event.ran and not event.result.cancelled
        ]

    @property
    def seconds(self) -> float:
        """Without the time between a stop and a resumption or a follow-up."""
        spans = itertools.pairwise(self.events)
        return sum(b.time - a.time for a, b in spans if not isinstance(b, StartEvent | ResumeEvent))

    @property
    def is_accepted(self) -> bool:
        return any(event.ruling.accepted for event in self.current.all(RulingEvent))

    @property
    def has_final_ruling(self) -> bool:
        return any(event.ruling.is_final for event in self.current.all(RulingEvent))

    @property
    def abstention(self) -> str | None:
        """The model's reason for giving no verdict, unless it had one accepted."""
        reasons = [event.reason for event in self.current.all(AbstainEvent)]
        return reasons[-1] if reasons and not self.is_accepted else None

    @property
    def unread(self) -> list[Unread]:
        return next((event.unread for event in reversed(self.all(DocumentsEvent))), [])

    @property
    def was_hurried(self) -> bool:
        """The host's last word to the model was to give its verdict at once."""
        return any(event.last_step for event in self.all(PromptEvent)[-1:])

    @property
    def judged_claims(self) -> list[Claim]:
        """Every claim that the judge has ruled on, oldest first."""
        found = [event.ruling for event in self.all(RulingEvent)]
        return [c for each in [*found, *self.all(AbstainEvent)] for c in each.claims if c.judged]

    @property
    def best_ruling(self) -> Ruling | None:
        """The last that accepts or, failing that, the last on a verdict that fits the schema."""
        rulings = [event.ruling for event in self.current.all(RulingEvent)]
        sound = [ruling for ruling in rulings if ruling.well_formed]
        return max(reversed(sound), key=lambda ruling: ruling.accepted, default=None)


def read_trace(path: Path) -> Trace:
    """A last line that was cut off by a kill is passed over. Raises InputError."""
    try:
        with path.open("rb") as file:
            events = list(_parse(path, as_text(file) or iter(())))
    except OSError as error:
        raise InputError(
            f"Cannot read the trace {path}: {error.strerror}. Check the path."
        ) from None
    if not events or not isinstance(events[0], StartEvent):
        raise InputError(f"{path} is not a trace. `lockedroom investigate` writes them to traces/.")
    return Trace(path, events)


def _parse(path: Path, lines: Iterator[str]) -> Iterator[Event]:
    is_first = True
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            fields = json.loads(line)
            name = fields["event"]
            if name == "start" and fields["format"] > (FORMAT if is_first else FOLLOW_UP_FORMAT):
                raise InputError(
                    f"{path} has format {fields['format']}. Upgrade lockedroom to read it."
                )
            if name == "start" and not is_first and fields["format"] < FOLLOW_UP_FORMAT:
                raise InputError(
                    f"Line {number} of {path} begins another run. Keep each trace in its own file."
                )
            if name in EVENT_TYPES:
                yield EVENT_TYPES[name].model_validate(fields)
        except (ValueError, ValidationError, LookupError, TypeError, RecursionError):
            if is_first or not line.endswith("\n"):
                return
            raise InputError(f"Line {number} of {path} is damaged. Restore the file.") from None
        is_first = False
