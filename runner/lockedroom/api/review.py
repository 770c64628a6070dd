"""Asking the same questions of every file in a case."""

from pathlib import Path
from typing import Any, Unpack

from lockedroom.batch.runner import Batch
from lockedroom.cases import CaseSource
from lockedroom.common.settings import PathLike, RunOptions
from lockedroom.reviews.questions import QuestionSource
from lockedroom.reviews.reviewer import run_review
from lockedroom.reviews.table import Review


def review(
    case: CaseSource,
    *,
    questions: QuestionSource,
    out: PathLike,
    each: str | None = None,
    jobs: int = 4,
    total_tokens: int | None = None,
    ray: str | None = None,
    **options: Unpack[RunOptions],
) -> Review:
    """Ask every question of every file in `case`, and check each answer by itself.

    It writes review.csv, review.xlsx, review.html and results.jsonl. Called again, it runs only
    what the folder lacks. A row that fails has `failed` cells, and raises nothing.

    Args:
        case: A folder, an archive or a file.
        questions: A list of questions, the path of a file with one on each line, or the path of a
            TOML file of typed columns.
        out: The review's folder.
        each: Make a row of each file or folder that matches this pattern, such as `deals/*`.
        jobs: How many rows to run at a time.
        total_tokens: Stop when the table's runs have used this many. `max_cost` too bounds the
            whole table, while `max_tokens`, `max_steps` and `deadline` bound each row.
        ray: The address of a Ray cluster to run on.
        options: The command's flags, such as `model` and `strict`.

    Raises:
        InputError: The case, the questions, the folder or a setting cannot be used.
        SandboxError: The engine failed.
        ModelError: The endpoint refused the key or the model.
    """
    given: dict[str, Any] = dict(options)
    batch = Batch(Path(out).expanduser(), jobs, total_tokens, ray, given.pop("max_cost", None))
    return run_review(case, questions, each, batch, given)[0]
