"""Large folders and large files."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.measuring import row, seconds, seconds_and_growth
from lockedroom import Sandbox
from lockedroom.cases import open_case
from lockedroom.common.settings import SandboxSettings
from lockedroom.documents.catalog import Sources
from lockedroom.verdicts.citations import CitationChecker

LINE = b"The butler said that nothing at all had happened in the library that night.\n"


def main() -> None:
    with tempfile.TemporaryDirectory() as top:
        for files in (10_000, 100_000):
            opening(Path(top, str(files)), files)
        quoting(Path(top, "large"))


def opening(folder: Path, files: int) -> None:
    for number in range(files):
        path = folder / str(number // 200) / f"note-{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(LINE * 140)
    subprocess.run(["sync"], check=True)

    def to_first_result(case: Path | str) -> tuple[float, float]:
        boxes = []
        measured = seconds_and_growth(lambda: boxes.append(Sandbox(case)) or boxes[0].run("ls"))
        boxes[0].close()
        return measured

    find = ["find", folder, "-printf", "%s %m\n"]
    rounds = [
        (
            seconds(lambda: subprocess.run(find, stdout=subprocess.DEVNULL, check=True)),
            to_first_result("thornwood")[0],
            *to_first_result(folder),
        )
        for _ in range(7)
    ]
    found, start, opened, growth = map(median, zip(*rounds, strict=True))
    ratio = f"{(opened - start) / found:.1f} times find"
    row(
        f"{files:,} files",
        f"open {opened:.2f} s",
        f"start {start:.2f} s",
        f"find {found:.2f} s",
        ratio,
        f"+{growth:.1f} MB",
    )


def quoting(folder: Path) -> None:
    folder.mkdir()
    for size in (50, 500):
        with (folder / "log.txt").open("wb") as file:
            for _ in range(size):
                file.write(LINE * ((1 << 20) // len(LINE)))
            file.write(b"Then the cardigan was found.\n")
        with open_case(folder, SandboxSettings()) as case:
            checker = CitationChecker(Sources(case))
            taken, growth = seconds_and_growth(partial(check, checker, ["the cardigan was found"]))
        row(f"a quote at the end of {size} MB", f"{taken:.2f} s", f"+{growth:.1f} MB")
    lines = [f"Entry {n} says that the café’s keeper paid {n * 7:,} euros." for n in range(18_000)]
    (folder / "log.txt").write_text("\n".join(lines))
    with open_case(folder, SandboxSettings()) as case:
        taken = seconds(partial(check, CitationChecker(Sources(case)), lines[::90]))
    row("200 quotes from 1 MB", f"{taken:.2f} s")


def check(checker: CitationChecker, quotes: list[str]) -> None:
    assert all(checker.check("log.txt", quote).status == "verified" for quote in quotes)
