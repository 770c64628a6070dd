"""Pictures of a PDF's pages, with the place of each word, for showing a quote where it stands."""

import io
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from lockedroom.common.settings import SandboxSettings
from lockedroom.documents.workers import NotRead, Workers, core_count

MAX_REPLY = 4 << 20
MAX_SIDE = 4000

_Pixels = Annotated[int, Field(ge=0, le=MAX_SIDE)]


class Word(NamedTuple):
    """A word and its box, in pixels from the picture's top left corner."""

    text: str
    x: _Pixels
    y: _Pixels
    width: _Pixels
    height: _Pixels


class PagePicture(NamedTuple):
    image: bytes
    media_type: str
    width: int
    height: int
    #: In reading order.
    words: list[Word]


class _Answer(BaseModel):
    """The first line of a reply. The picture's bytes follow it."""

    media_type: Literal["image/jpeg"]
    width: _Pixels = Field(ge=1)
    height: _Pixels = Field(ge=1)
    words: list[Word]
    #: The page is scanned, and its words can be found only in the larger image.
    needs_libraries: bool


class _Reply(io.BytesIO):
    def write(self, data: object) -> int:
        if not isinstance(data, bytes) or self.tell() + len(data) > MAX_REPLY:
            raise NotRead("the picture is too large")
        return super().write(data)


def page_pictures(
    requests: Sequence[tuple[Path, int]], settings: SandboxSettings
) -> list[PagePicture | None]:
    """Draw each (PDF, page from 1) in a sandbox. None stands for one that cannot be drawn.

    Raises IsolationBroken.
    """
    distinct = list(dict.fromkeys(requests))
    with ThreadPoolExecutor(core_count()) as threads, Workers(settings) as workers:
        drawn = threads.map(lambda request: _picture(workers, *request), distinct)
        pictures = dict(zip(distinct, drawn, strict=True))
    return [pictures[request] for request in requests]


def _picture(workers: Workers, path: Path, page: int) -> PagePicture | None:
    picture = None
    for libraries in (False, True) if page >= 1 else ():
        reply = _Reply()
        try:
            workers.run({"job": "picture", "page": page}, path, reply, libraries=libraries)
            line, _, image = reply.getvalue().partition(b"\n")
            answer = _Answer.model_validate_json(line)
        except (NotRead, OSError, ValidationError):
            break
        if image.startswith(b"\xff\xd8\xff"):
            size = answer.width, answer.height
            picture = PagePicture(image, answer.media_type, *size, answer.words)
        if not answer.needs_libraries:
            break
    return picture
