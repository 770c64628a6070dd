"""Opening a sandbox that shows the text of its case's documents, if the settings ask for it."""

from contextlib import ExitStack

from lockedroom.cases.case import Case
from lockedroom.cases.opening import CaseSource, empty_case, open_case
from lockedroom.common.settings import SandboxSettings
from lockedroom.runtime.session import SandboxSession


def open_session(case: CaseSource | Case | None, settings: SandboxSettings) -> SandboxSession:
    if not settings.extract:
        return SandboxSession(case, settings)
    # The readers load slowly, and most sandboxes do not need them.
    from lockedroom.documents.collecting import open_sources

    with ExitStack() as stack:
        if not isinstance(case, Case):
            case = stack.enter_context(empty_case() if case is None else open_case(case, settings))
        sources = stack.enter_context(open_sources(case, settings))
        return SandboxSession(sources.case, settings, stack.pop_all())
