"""`Conversation` and `investigate`: the public ways to run the agent."""

from typing import Self, Unpack

from lockedroom.agent.executor import Approver
from lockedroom.agent.investigation import Investigation
from lockedroom.agent.outcome import Outcome
from lockedroom.cases import CaseSource
from lockedroom.common.settings import PathLike, RunOptions
from lockedroom.runtime.workspace import WorkOutputs
from lockedroom.verdicts.schema import SchemaSource


class Conversation:
    """Asks a model one question after another about a case, in one sandbox and one trace.

    It takes the arguments of `investigate`, apart from `schema`, which belongs to a question. The
    sandbox starts at the first question. Close it, or use it in a `with` block: that is when
    `patch` and `save` are written.

    Raises:
        InputError: The case or a setting cannot be used.
    """

    def __init__(
        self,
        case: CaseSource | None = None,
        *,
        trace: PathLike | None = None,
        resume: PathLike | None = None,
        approve: Approver | None = None,
        patch: PathLike | None = None,
        save: PathLike | None = None,
        **options: Unpack[RunOptions],
    ) -> None:
        self._investigation = Investigation(
            case,
            options,
            trace=trace,
            resume_from=resume,
            approve=approve,
            outputs=WorkOutputs.of(patch, save),
        )

    def ask(self, question: str | None = None, *, schema: SchemaSource | None = None) -> Outcome:
        """Ask a question, with a whole budget of its own, and check its verdict by itself.

        Args:
            question: The first may be left out, for the case's own or to finish a resumed run.
            schema: The shape of this verdict. A later question does not inherit it.

        Raises:
            InputError: The question or the schema cannot be used. Another may still be asked.
            SandboxError: The engine or the sandbox failed.
            ModelError: The endpoint failed. Like any error in the middle of an answer, it closes
                the conversation, and its `trace` can be resumed.
        """
        return self._investigation.ask(question, schema)

    def close(self) -> None:
        """Save the work, and remove the sandbox. Closing again does nothing."""
        self._investigation.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def investigate(
    case: CaseSource | None = None,
    *,
    schema: SchemaSource | None = None,
    trace: PathLike | None = None,
    resume: PathLike | None = None,
    approve: Approver | None = None,
    patch: PathLike | None = None,
    save: PathLike | None = None,
    **options: Unpack[RunOptions],
) -> Outcome:
    """Let a model explore `case` in a sandbox, and check its verdict.

    Args:
        case: A bundled case's name, or a folder, an archive or a file. By default, the
            `workspace` folder.
        schema: The verdict's shape: a pydantic model, a JSON Schema, or the path of one.
        trace: Where to write the trace. By default, a new file under `traces/`.
        resume: The trace of an unfinished run to continue or, with `question`, of a finished
            one to ask something more.
        approve: Sees each tool call first. It returns True to allow the call, new arguments to
            change it, or False to refuse it.
        patch: Where to write the changes to /workspace, however the run ends.
        save: A new or empty folder to copy /workspace into, however the run ends.
        options: The command's flags, such as `model`, `question` and `max_steps`. With no model,
            a bundled case's recording is replayed.

    Raises:
        InputError: The case or a setting cannot be used.
        SandboxError: The engine or the sandbox failed.
        ModelError: The endpoint failed. The error's `trace` can be resumed.
    """
    with Conversation(
        case, trace=trace, resume=resume, approve=approve, patch=patch, save=save, **options
    ) as chat:
        return chat._investigation.ask(None, schema, is_last=True)
