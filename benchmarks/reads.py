"""What it costs to ask the kernel which files a command opens."""

import dataclasses
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.measuring import row, seconds
from lockedroom import Sandbox
from lockedroom.cases import open_case
from lockedroom.common import bundled
from lockedroom.common.settings import SandboxSettings


def contest(label: str, folder: Path, command: str, rounds: int) -> None:
    def run(box: Sandbox) -> None:
        box.run(command)
        box._session.backend.take_reads()

    # Two cases, since a watch on a folder slows everyone who reads it.
    with (
        open_case(folder / "a", SandboxSettings()) as one,
        open_case(folder / "b", SandboxSettings()) as other,
        Sandbox(one) as plain,
        Sandbox(dataclasses.replace(other, watch_reads=True)) as watched,
    ):
        assert watched._session.backend.identity.reads
        taken = [
            (seconds(lambda: run(plain)), seconds(lambda: run(watched))) for _ in range(rounds)
        ]
    without, with_watch = map(median, zip(*taken, strict=True))
    row(
        label,
        f"{without * 1000:.2f} ms",
        f"{with_watch * 1000:.2f} ms",
        f"{with_watch / without:.2f}",
    )


def main() -> None:
    text = (bundled.CASES / "thornwood/files/timeline.md").read_text()
    row("", "unwatched", "watched", "ratio")
    for files, command, rounds in (
        (10, "cat 0/1", 2000),
        (500, "grep -rl zzz .", 200),
        (100_000, "grep -rl zzz .", 9),
    ):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            for path in (folder / side / f"{n // 100}/{n}" for side in "ab" for n in range(files)):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
            contest(f"`{command}`, {files:,} files", folder, command, rounds)
