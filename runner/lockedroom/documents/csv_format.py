"""How a CSV or TSV file divides into cells, for both the verifier and the object loader."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple, TextIO

from lockedroom.documents.views import CELL

SAMPLE_LINES = 200
SAMPLE_CHARS = 1 << 20
MAX_CELL = 64 << 20

NumberedRow = tuple[int, list[str]]


class CsvFormat(NamedTuple):
    delimiter: str
    is_quoted: bool

    def rows(self, lines: Iterable[str]) -> Iterator[NumberedRow]:
        """Yield each row that is not empty, with its line number. Raises csv.Error."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
        quote = '"' if self.is_quoted else None
        reader = csv.reader(
            lines, delimiter=self.delimiter, quotechar=quote, strict=True, skipinitialspace=True
        )
        line = 1
        try:
            for row in reader:
                if "".join(row).strip():
                    yield line, row
                line = reader.line_num + 1
        except csv.Error as error:
            raise csv.Error(f"line {line} has a stray or unclosed quote ({error})") from None

    def mark_cells(self, text: str, *, unquote: bool) -> str:
        """Put `CELL` in place of each delimiter, and optionally undo the quoting of cells."""
        if not self.is_quoted or '"' not in text:
            return text.replace(self.delimiter, CELL)
        parts = re.split(rf'("(?<![^{re.escape(self.delimiter)}\n ]")(?:[^"]++|"")*+")', text)
        parts[::2] = (plain.replace(self.delimiter, CELL) for plain in parts[::2])
        if unquote:
            parts[1::2] = (quoted[1:-1].replace('""', '"') for quoted in parts[1::2])
        return "".join(parts)


def read_sample(text: TextIO) -> list[str]:
    """Read the lines from which the format is guessed: fewer of them if they are long."""
    lines, size = [], 0
    for line in itertools.islice(text, SAMPLE_LINES):
        lines.append(line)
        size += len(line)
        if size > SAMPLE_CHARS and len(lines) >= 10:
            break
    return lines


def guess_format(file: str, sample: list[str]) -> CsvFormat:
    """Guess the format, preferring the delimiter that gives the most rows the same width."""

    def fit(candidate: CsvFormat) -> tuple[int, bool, int]:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):
            widths.update(len(row) for _, row in candidate.rows(sample))
        # Commas are common inside cells, and the others are not, so a comma loses a tie.
        wins_ties = candidate.delimiter != ","
        fits = ((count, wins_ties, width) for width, count in widths.items() if width > 1)
        return max(fits, default=(0, False, 0))

    delimiters = _possible_delimiters(file, sample)
    return max((CsvFormat(each, _is_quoted(file, sample, each)) for each in delimiters), key=fit)


def _possible_delimiters(file: str, sample: list[str]) -> str:
    if sample and (declared := re.match(r'"?sep=([^"\n ])"?\s*$', sample[0])):
        return declared[1]
    header, *body = [line.strip() for line in sample if line.strip()] or [""]
    if body and "," not in header and all(re.fullmatch(r"-?[\d.]+(,\d+)?", n) for n in body):
        # One column of numbers, in which a comma is a decimal mark.
        return ";"
    return "\t;,|" if file.lower().endswith(".tsv") else ",;\t|"


def _is_quoted(file: str, sample: list[str], delimiter: str) -> bool:
    """Guess whether the file uses quoting.

    Many programs write TSV without it, and a cell may then begin with a lone quote.
    """
    # The sample may end inside a cell of several lines.
    lines = [line for line in sample[: SAMPLE_LINES - 1] if line.strip()]
    is_tsv = delimiter == "\t" and file.lower().endswith(".tsv")
    if not is_tsv or len({line.count("\t") for line in lines}) > 1:
        return True
    every_cell = (cell.strip() for line in lines for cell in line.split("\t"))
    return all(re.fullmatch(r'"([^"]|"")*"', cell) for cell in every_cell if cell[:1] == '"')
