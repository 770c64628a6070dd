"""A replay, laid out for a terminal."""

from rich.console import Console

from lockedroom.agent.replay import CheckedAnswer, Replay
from lockedroom.common.jsonish import dumps
from lockedroom.common.text import counted, shorten
from lockedroom.reports.claims import UNJUDGED, describe_evidence
from lockedroom.reports.diffs import show_diff, side_by_side
from lockedroom.reports.steps import describe_call, describe_result
from lockedroom.reports.terminal import one_line, plain
from lockedroom.reports.terminal_claims import show_claims
from lockedroom.reports.verdict import RECORDED, UNASKED, status_label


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
    is_text = {"text", "sentences"} <= (answer.verdict or {}).keys()
    show_claims(console, answer, is_recorded=True, has_shown_answer=False, is_text=is_text)
    if answer.verdict:
        console.print()
        evidence = describe_evidence(answer)
        label = status_label(answer.status, answer.judged)
        parts = [f"The verdict, checked afresh: {label}.", evidence or "Citations: none."]
        style = "green" if answer.status == "accepted" else "red"
        if any(claim.judged for claim in answer.claims):
            parts.append(RECORDED)
        elif answer.status == "accepted":
            style = "yellow"
            parts.append(UNJUDGED if evidence else "Only its shape was checked.")
        console.print(" ".join(parts), style=style)
    else:
        console.print("The trace has no verdict to check.", style="red")
    if answer.unbacked_figures:
        console.print(one_line(f"Unbacked figures: {'; '.join(answer.unbacked_figures)}", "yellow"))
    for problem in answer.problems:
        console.print(one_line(problem, "red"))
