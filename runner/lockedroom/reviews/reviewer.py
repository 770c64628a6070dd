"""Filling a review's table: working out which cells are missing, and running only those."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from lockedroom.agent.investigation import HOW_TO_NAME_A_MODEL
from lockedroom.batch.folder import (
    TRACES,
    OutputFolder,
    changed_keys,
    read_header,
    require_outside,
    trace_with_steps,
)
from lockedroom.batch.runner import Batch
from lockedroom.batch.worker import RunRequest, RunResult, safe_name, short_hash
from lockedroom.cases import Case
from lockedroom.cases.opening import CaseSource, open_case
from lockedroom.cases.parts import Part
from lockedroom.common import progress
from lockedroom.common.declarations import Trait
from lockedroom.common.errors import InputError
from lockedroom.common.settings import RunSettings, flag_of, settings_with
from lockedroom.common.stored import upgraded, with_checks_of
from lockedroom.common.text import shorten, well_formed
from lockedroom.documents.extraction import extract_ahead
from lockedroom.models.providers import Endpoint
from lockedroom.records.columns import Column
from lockedroom.records.environment import Unread
from lockedroom.records.events import StartEvent
from lockedroom.records.findings import Cell, CellStatus
from lockedroom.records.turns import Usage
from lockedroom.reviews.decisions import DecisionLog, now
from lockedroom.reviews.questions import Questions, QuestionSource, is_path, load_questions
from lockedroom.reviews.reports.files import write_outputs
from lockedroom.reviews.rows import find_rows, hashes_of
from lockedroom.reviews.signoff import SignOff, replaced_edits
from lockedroom.reviews.store import KIND, Header, add_checksums, cell_for, read_rows, review_of
from lockedroom.reviews.table import Review, Row
from lockedroom.verdicts.tasks import task_recorded_in
from lockedroom.verdicts.tasks.question import Task
from lockedroom.verdicts.tasks.review import make_review_task


@dataclass(frozen=True)
class _Assignment:
    """A run, and the cells of a row that it fills."""

    request: RunRequest
    row: Row
    questions: set[str]


class Reviewer:
    """Holds a table as it fills. It starts with what the folder already has for these rows."""

    def __init__(
        self,
        case: Case,
        parts: Sequence[Part],
        questions: Questions,
        settings: RunSettings,
        folder: OutputFolder,
    ) -> None:
        self._case, self._parts, self._questions = case, parts, questions
        self._settings, self._folder = settings, folder
        earlier = read_header(folder.path, KIND, Header)
        # While a review runs, a row's later line replaces its earlier one.
        stored = {(row.file, row.digest): row for row in read_rows(folder.path)}
        self._header = header = Header(
            settings=settings.model_dump(include=set(settings_with(Trait.FIXED_IN_REVIEW))),
            case=case.identity.name,
            source=well_formed(case.identity.source),
            columns=questions.columns,
            instructions=questions.instructions,
        )
        header.settings["extract"] = settings.extract is not False
        changed = changed_keys(upgraded(earlier.settings), header.settings) if earlier else []
        has_answers = any(_is_final(cell) for row in stored.values() for cell in row.cells)
        if changed and (has_answers or folder.has_replies_in_traces()):
            folder.refuse_changes([flag_of(name) for name in changed])
        folder.write_header(header)
        self._rows = [
            self._row_for(part, stored.get((well_formed(part.path), part.digest or "")))
            for part in parts
        ]
        for decision in replaced_edits(stored.values(), self._rows):
            DecisionLog(folder.path).append(decision)

    def table(self) -> Review:
        """Return the table with people's decisions, which may have been added to meanwhile."""
        return review_of(self._header, self._rows, DecisionLog(self._folder.path).read())

    def fill(self, batch: Batch, endpoint: Endpoint, judge: Endpoint | None) -> None:
        """Run what is missing. However it ends, results.jsonl then has one line for each row."""
        todo = {each.request.id: each for each in self._assignments(endpoint, judge)}
        requests = [each.request for each in todo.values()]
        # The batch counts what these have used, from their traces.
        unfinished = {str(request.trace) for request in requests}
        finished = (u for row in self._rows for t, u in row.runs.items() if t not in unfinished)
        spent = sum(finished, Usage())
        self._folder.write_results(row for row in self._rows if row.runs)
        try:
            if not batch.ray:
                names = {name for each in requests if each.part for name in each.part.files}
                extract_ahead(self._case.root, sorted(names), self._settings)
            with progress.showing("Rows") as report:

                def record(result: RunResult) -> None:
                    self._record(todo.pop(result.id), result)
                    report(len(requests) - len(todo), len(requests))

                report(0, len(requests))
                batch.run(requests, {KIND: self._case}, spent, record)
        finally:
            self._folder.write_results(self._rows)

    def _row_for(self, part: Part, stored: Row | None) -> Row:
        assert part.digest
        row = Row(file=well_formed(part.path), digest=part.digest, cells=[])
        row.unread = list(map(well_formed, part.left_out))
        row.sha256 = hashes_of(self._case, part)
        final = [cell for cell in stored.cells if _is_final(cell)] if stored else []
        for column in self._questions.columns:
            cell = cell_for(column, self._questions.instructions, final)
            if not part.files and cell.status == "pending":
                cell.status = "unread"
            row.cells.append(_unless_unread(cell, _left_out(part)))
        if stored:
            row.runs, row.date = stored.runs, stored.date
            # With no cell kept, new runs report what is unread. An unread file may be gone.
            row.unread += [each for each in stored.unread if final and _is_of(part, each)]
        add_checksums(row)
        return row

    def _assignments(self, endpoint: Endpoint, judge: Endpoint | None) -> Iterator[_Assignment]:
        """Yield a row's earlier runs that hold missing answers, and then a run for the rest."""
        traces: dict[str, list[Path]] = defaultdict(list)
        for path in sorted(self._folder.path.glob(f"{TRACES}/*.jsonl")):
            traces[path.stem.rpartition("-")[0]].append(path)
        for part, row in zip(self._parts, self._rows, strict=True):
            # An unsupported answer may be corrected by its run, if that has a larger budget now.
            missing = [cell for cell in row.cells if cell.status in ("pending", "unsupported")]
            row_id = f"{safe_name(part.path)}-{short_hash(part.path, row.digest, length=20)}"
            for run_id, task_for, fills in self._runs_for(row_id, traces[row_id], missing):
                request = RunRequest(run_id, KIND, self._settings, endpoint, task_for, part, judge)
                yield _Assignment(request, row, fills)

    def _runs_for(
        self, row_id: str, traces: list[Path], missing: list[Cell]
    ) -> Iterator[tuple[str, Callable[[Case], Task], set[str]]]:
        """Yield the id and the task of each run that is needed, and the questions that it fills."""
        left = {cell.question: cell for cell in missing}
        for path in traces:
            if not (left and (trace := trace_with_steps(path))):
                continue
            variants = _variants_in(trace.start)
            if fills := {text for text, cell in left.items() if (text, cell.variant) in variants}:
                yield path.stem, partial(task_recorded_in, trace.start), fills
                left = {text: cell for text, cell in left.items() if text not in fills}
        pending = {text: cell for text, cell in left.items() if cell.status == "pending"}
        if not pending:
            return
        asked = {n: c for n, c in enumerate(self._questions.columns, 1) if c.question in pending}
        task_for = partial(
            make_review_task,
            {number: column.question for number, column in asked.items()},
            columns={number: column for number, column in asked.items() if column.is_typed},
            instructions=self._questions.instructions,
        )
        names = (text + (cell.variant or "") for text, cell in pending.items())
        yield f"{row_id}-{short_hash(*names, length=12)}", task_for, set(pending)

    def _record(self, assignment: _Assignment, result: RunResult) -> None:
        row, part = assignment.row, assignment.request.part
        assert part
        if result.outcome.trace:
            if row.runs.get(str(result.outcome.trace)) != result.outcome.usage:
                row.date = now()
            row.runs[str(result.outcome.trace)] = result.outcome.usage
        row.unread = list(dict.fromkeys([*row.unread, *map(str, result.unread)]))
        unread = [*_left_out(part), *result.unread]
        answered = {cell.question: cell for cell in _cells_of(result, self._settings)}
        row.cells = [
            _unless_unread(_cell_after(result, cell, answered.get(cell.question)), unread)
            if cell.question in assignment.questions
            else cell
            for cell in row.cells
        ]
        add_checksums(row)
        if result.outcome.trace:
            self._folder.append_result(row)


def _is_final(cell: Cell) -> bool:
    """Whether the cell is kept when the review is run again, even with its traces deleted."""
    return cell.is_accepted or cell.status in ("unsupported", "edited")


def _variants_in(start: StartEvent) -> set[tuple[str, str | None]]:
    """Return each question that a run was asked, with its variant."""
    columns = (start.columns.get(n) or Column(question=q) for n, q in start.questions.items())
    return {(column.question, column.variant(start.instructions)) for column in columns}


def _is_of(part: Part, unread: str) -> bool:
    """Whether `unread` names one of the part's files, or a page or a member of one."""
    return any(f"{unread}/".startswith((f"{name}/", f"{name}, ")) for name in part.files)


def _cells_of(result: RunResult, settings: RunSettings) -> list[Cell]:
    """Return a run's cells. A `not_found` has a warning if the model's search was cut short."""
    cells = list(result.ruling.cells.values()) if result.ruling else []
    if not result.calls and settings.tools != "none":
        doubt = "The model answered without opening any file."
    elif result.was_hurried:
        doubt = "The model was made to finish, and may not have looked everywhere."
    else:
        return cells
    return [
        cell.model_copy(update={"reason": f"{cell.reason or ''} {doubt}".strip()})
        if cell.status == "not_found"
        else cell
        for cell in cells
    ]


def _cell_after(result: RunResult, pending: Cell, answered: Cell | None) -> Cell:
    # A run that will be resumed may yet correct a rejected answer.
    will_resume = result.failed_on_infrastructure or result.obstacle == "stopped"
    if answered and (answered.is_accepted or not will_resume):
        return answered.model_copy(update={"variant": pending.variant})
    if result.obstacle == "stopped":
        return pending
    status: CellStatus = "unread" if result.obstacle == "no_text" else "failed"
    reason = result.outcome.reason
    return Cell(question=pending.question, variant=pending.variant, status=status, reason=reason)


def _unless_unread(cell: Cell, unread: Sequence[Unread]) -> Cell:
    """Change `not_found` to `unread` if the answer may be in a part that was not read."""
    if not unread or cell.status not in ("not_found", "unread"):
        return cell
    listed = [f"{shorten(str(each), 200)}: {each.reason.rstrip('.')}." for each in unread[:3]]
    if len(unread) > 3:
        listed.append(f"And {len(unread) - 3:,} more.")
    if cell.status == "not_found":
        listed.append("The model saw no answer in the rest.")
    return cell.model_copy(update={"status": "unread", "reason": " ".join(listed)})


def _left_out(part: Part) -> list[Unread]:
    return [
        Unread(source=well_formed(name), reason=f"left out ({why})")
        for name, why in part.left_out.items()
    ]


def run_review(
    source: CaseSource,
    question_source: QuestionSource,
    each: str | None,
    batch: Batch,
    options: Mapping[str, Any],
) -> tuple[Review, list[Path]]:
    """Return the table, and its files. `batch` then tells which runs failed or ran out."""
    settings = RunSettings.of(options)
    if settings.question:
        raise InputError("A review takes its questions from questions=. Leave out question=.")
    if settings.workspace:
        raise InputError("A row sees only its own files, so a review has no workspace. Omit it.")
    questions = load_questions(question_source)
    endpoint = batch.endpoint(settings)
    if endpoint is None:
        raise InputError(f"A review needs a model. {HOW_TO_NAME_A_MODEL}")
    require_outside(batch.folder, source)
    if earlier := read_header(batch.folder, KIND, Header):
        settings = with_checks_of(earlier.settings, settings)
    # If it is damaged, say so before anything is paid for.
    DecisionLog(batch.folder).read()
    judge = batch.judge(settings, endpoint)
    with open_case(source, settings) as case:
        parts = find_rows(case, each, Path(question_source) if is_path(question_source) else None)
        with OutputFolder(batch.folder, KIND) as folder:
            reviewer = Reviewer(case, parts, questions, settings, folder)
            try:
                reviewer.fill(batch, endpoint, judge)
            finally:
                table = reviewer.table()
                written = write_outputs(SignOff(table), folder.path)
    return table, written
