"""Running Poppler's programs and Tesseract."""

import os
import signal
from typing import NamedTuple

from extractors.result import ENCRYPTED, Unreadable

# Tesseract's own threads only slow it down when every core has a page.
_ENV = {"OMP_THREAD_LIMIT": "1", "HOME": "/tmp"}


class Word(NamedTuple):
    text: str
    x: float
    y: float
    width: float
    height: float
    confidence: float
    #: The numbers of its block, paragraph and line.
    line: tuple[int, ...] = ()

    def scaled(self, factor: float) -> "Word":
        x, y, width, height = (side * factor for side in self[1:5])
        return self._replace(x=x, y=y, width=width, height=height)


class Program:
    """A running program. It writes to files, so it never waits for its output to be read."""

    def __init__(self, *argv: object) -> None:
        self._files = [os.memfd_create("stdout"), os.memfd_create("stderr")]
        words = list(map(str, argv))
        streams = [(os.POSIX_SPAWN_DUP2, file, n) for n, file in enumerate(self._files, 1)]
        self._pid = os.posix_spawn(f"/usr/bin/{words[0]}", words, _ENV, file_actions=streams)
        self._status: int | None = None

    def wait(self) -> None:
        if self._status is None:
            self._status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])

    def result(self) -> tuple[bytes, bytes]:
        """Return its output and its complaints. Raises Unreadable if it fails."""
        self.wait()
        output, errors = (os.pread(file, os.fstat(file).st_size, 0) for file in self._files)
        for file in self._files:
            os.close(file)
        if self._status == -signal.SIGKILL:
            raise MemoryError
        if self._status:
            is_locked = b"Incorrect password" in errors or b"security handler" in errors
            raise Unreadable(ENCRYPTED if is_locked else "it is damaged, or is not what it seems")
        return output, errors


def run(*argv: object) -> bytes:
    return Program(*argv).result()[0]


def words_in(table: bytes) -> list[Word]:
    """Return the words in the TSV that both Tesseract and pdftotext write."""
    words = []
    for line in table.decode(errors="replace").split("\n"):
        cells = line.split("\t", 11)
        if len(cells) == 12 and cells[0] == "5" and cells[11].strip():
            x, y, width, height, confidence = map(float, cells[6:11])
            place = tuple(map(int, cells[2:5]))
            words.append(Word(cells[11].strip(), x, y, width, height, confidence, place))
    return words
