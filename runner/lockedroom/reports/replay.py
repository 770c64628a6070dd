"""A replay, laid out for a terminal."""

from rich.console import Console

from lockedroom.agent.replay import CheckedAnswer, Replay
from lockedroom.common.jsonish import dumps
from lockedroom.common.text import counted, shorten
from lockedroom.reports.diffs import show_diff, side_by_side
from lockedroom.reports.steps import describe_call, describe_result
from lockedroom.reports.terminal import one_line, plain
from lockedroom.reports.verdict import UNASKED, describe_evidence


def show_replay(console: Console, replay: Replay) -> None:
    heading = f"Replayed {counted(replay.calls, 'tool call')} on {replay.shell}, with no model."
    console.print(heading, style="bold")
    for change in replay.case_changes:
        console.print(one_line(f"The case differs from the recording: {change}.", "yellow"))
    for difference in replay.differences:
        call = describe_call(difference.tool, difference.arguments)
        console.print()
        console.print(plain(f"Step {difference.step}: {shorten(call, 300)}", "bold"))
        both = difference.recorded, difference.now
        rows = side_by_side(*(describe_result(data) + "\n" for data in both))
        rows = rows or side_by_side(*map(dumps, both))
        show_diff(console, rows, "recorded", "now")
    console.print(
        f"\n{len(replay.differences)} of {replay.calls} results differ from the recording."
    )
    for number, answer in enumerate([*replay.earlier_answers, replay], 1):
        if replay.earlier_answers:
            console.print()
            console.print(one_line(f"Question {number}: {answer.question or UNASKED}", "bold"))
        _show_answer(console, answer)


def _show_answer(console: Console, answer: CheckedAnswer) -> None:
    style = "green" if answer.status == "accepted" else "red"
    evidence = describe_evidence(answer.citations, answer.computations) or "Citations: none."
    ruled = f"The verdict, checked afresh: {answer.status}. {evidence}"
    console.print(ruled if answer.verdict else "The trace has no verdict to check.", style=style)
    if answer.unbacked_figures:
        console.print(one_line(f"Unbacked figures: {'; '.join(answer.unbacked_figures)}", "yellow"))
    for citation in answer.citations:
        if citation.status == "observed":
            console.print(one_line(f"{citation.source}: {citation.reason}", "yellow"))
    for problem in answer.problems:
        console.print(one_line(problem, "red"))
