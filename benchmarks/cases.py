"""Large folders and large files."""

import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.measuring import row, seconds, seconds_and_growth
from lockedroom.cases import open_case
from lockedroom.cases.staging import SETTLING_SECONDS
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

    time.sleep(SETTLING_SECONDS)

    def open_it() -> float:
        with ExitStack() as stack:
            return seconds(lambda: stack.enter_context(open_case(folder, SandboxSettings())))

    grep = seconds(lambda: subprocess.run(["grep", "-rE", "ghp_[0-9a-zA-Z]{36}", folder]))
    copy = seconds(lambda: subprocess.run(["cp", "-r", folder, f"{folder}-copy"], check=True))
    shutil.rmtree(f"{folder}-copy")
    first, again = open_it(), open_it()
    row(
        f"{files:,} files",
        f"grep {grep:.2f} s",
        f"cp {copy:.2f} s",
        f"first open {first:.2f} s, {first / grep:.1f} times grep",
        f"unchanged {again:.2f} s, {again / grep:.1f} times grep",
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
