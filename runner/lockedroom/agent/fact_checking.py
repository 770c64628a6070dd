"""Checking a text against a case: its quotations alone or, with a model, every sentence."""

import os
import re
from contextlib import closing
from pathlib import Path

from lockedroom.agent.investigation import HOW_TO_NAME_A_MODEL, choose_model
from lockedroom.agent.outcome import ending
from lockedroom.agent.run import Run
from lockedroom.agent.spec import RunSpec
from lockedroom.cases import CaseSource, open_case
from lockedroom.cases.manifest import MANIFEST_NAME
from lockedroom.common.errors import InputError
from lockedroom.common.settings import RunSettings
from lockedroom.models import providers
from lockedroom.records.events import RulingEvent
from lockedroom.records.findings import Ruling
from lockedroom.records.trace import Trace
from lockedroom.records.writer import Listener
from lockedroom.verdicts.locating import locate, problems_of
from lockedroom.verdicts.prose import quotations_in
from lockedroom.verdicts.tasks.fact_check import make_fact_check_task

MAX_CHARACTERS = 1_000_000
MAX_CHARACTERS_FOR_MODEL = 50_000
MAX_QUOTATIONS = 1000
NO_QUOTATION = (
    "The text has no quotation, so nothing was checked. To check its claims, add --model."
)


def check_text(
    source: CaseSource,
    path: Path,
    text: str,
    settings: RunSettings,
    trace_path: Path | None,
    listener: Listener | None,
) -> Trace:
    """Check `text`, which was read from `path`. With no model, the trace is only in memory."""
    _require_usable(path, text, settings)
    settings = _leaving_out(path, source, settings)
    endpoint = providers.resolve(settings) if settings.model or settings.base_url else None
    with open_case(source, settings) as case:
        spec = RunSpec(case, make_fact_check_task(text), settings, trace_path, listener)
        if endpoint is None:
            return _check_quotations(spec, text)
        spec = spec.judged_by(providers.resolve_judge(settings, endpoint))
        spec, model = choose_model(spec, endpoint, None)
        with closing(model), Run(spec) as run:
            run.answer(model)
            return run.trace


def _check_quotations(spec: RunSpec, text: str) -> Trace:
    with Run(spec) as run:
        run.trace = trace = Trace(Path(os.devnull), [])
        trace.add(spec.first_event())
        run.record_documents()
        found = locate(quotations_in(text), run.sources, spec.settings.deadline)
    problems = problems_of(found) if found else [NO_QUOTATION]
    ruling = Ruling(verdict={"text": text}, well_formed=True, problems=problems, citations=found)
    trace.add(RulingEvent(step=0, call_id=None, ruling=ruling))
    trace.add(ending(trace, spec.task, " ".join(problems) or None))
    return trace


def _require_usable(path: Path, text: str, settings: RunSettings) -> None:
    limit = MAX_CHARACTERS_FOR_MODEL if settings.model else MAX_CHARACTERS
    if not text.strip():
        raise InputError(f"{path} has no text. Check the path.")
    if len(text) > limit:
        raise InputError(f"{path} has more than {limit:,} characters. Check it in parts.")
    if len(quotations_in(text)) > MAX_QUOTATIONS:
        raise InputError(f"{path} has more than {MAX_QUOTATIONS:,} quotations. Check it in parts.")
    if settings.model and not settings.judge:
        raise InputError(
            "A text's claims need a judge. Leave out --no-judge, or leave out --model to check "
            "only its quotations."
        )
    if isinstance(settings.judge, str) and not settings.model:
        raise InputError(f"A text needs a model to gather its evidence. {HOW_TO_NAME_A_MODEL}")


def _leaving_out(path: Path, source: CaseSource, settings: RunSettings) -> RunSettings:
    """Exclude the text from the case, or it would be evidence for itself."""
    file, root = path.resolve(), Path(os.path.expanduser(source)).resolve()
    if file == root:
        raise InputError(f"{path} is the case too. Name the files to check it against.")
    root = root.parent if root.name == MANIFEST_NAME else root
    if (root / MANIFEST_NAME).is_file() and (root / "files").is_dir():
        root = (root / "files").resolve()
    if not file.is_relative_to(root):
        return settings
    glob = "/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", file.relative_to(root).as_posix())
    return settings.model_copy(update={"exclude": (*settings.exclude, glob)})
