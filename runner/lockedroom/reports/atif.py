"""Exporting a trace in the Agent Trajectory Interchange Format (ATIF)."""

import hashlib
from datetime import UTC, datetime

from lockedroom.agent.outcome import Outcome
from lockedroom.common.errors import InputError
from lockedroom.common.jsonish import Json
from lockedroom.records.events import Event, JudgeEvent, PromptEvent, ResultEvent, TurnEvent
from lockedroom.records.trace import Trace

VERSION = "ATIF-v1.6"


def trajectory(trace: Trace) -> Json:
    results = {event.call_id: event for event in trace.all(ResultEvent)}
    steps = [
        _agent_step(event, results)
        if isinstance(event, TurnEvent)
        else {"source": event.role, "message": event.text, **_timestamp(event)}
        for event in trace.events
        if isinstance(event, PromptEvent | TurnEvent)
    ]
    if not steps:
        raise InputError(
            f"{trace.path} ended before its first message, so there is nothing to export."
        )
    questions = trace.by_question()
    start, usage = questions[0].start, trace.usage
    exported = {
        "schema_version": VERSION,
        "session_id": hashlib.sha256(start.model_dump_json().encode()).hexdigest()[:32],
        "agent": {
            "name": start.program[0] if start.program else "lockedroom",
            "version": "unknown" if start.program else start.lockedroom,
            "model_name": trace.settings.get("model"),
        },
        "steps": [{"step_id": number, **step} for number, step in enumerate(steps, 1)],
        "final_metrics": {
            "total_prompt_tokens": usage.input_tokens,
            "total_completion_tokens": usage.output_tokens,
            "total_cached_tokens": usage.cached_tokens,
            **({} if usage.cost is None else {"total_cost_usd": usage.cost}),
            "total_steps": len(steps),
        },
        "extra": {
            "case": start.case.name,
            **_answer(trace),
            "earlier_answers": [_answer(part) for part in questions[:-1]],
        },
    }
    if start.replayed:
        notes = "A replay: the agent's turns came from a recording, and the results are live."
        if trace.judged_claims:
            notes += " The judge's findings are the recorded ones."
        if trace.has_follow_up:
            notes += " The follow-ups were answered by a model."
        exported["notes"] = notes
    if start.program:
        exported["notes"] = "Recorded by lockedroom's gateway. Results are as the agent gave them."
    return exported


def _answer(trace: Trace) -> Json:
    outcome = Outcome.of(trace).model_dump(mode="json", exclude={"trace"})
    # The judge is no part of the agent's conversation, so its requests are not steps.
    judge = [
        each.model_dump(mode="json", exclude={"event"}) for each in trace.current.all(JudgeEvent)
    ]
    return {"question": trace.start.question, **outcome, "judge_requests": judge}


def _agent_step(event: TurnEvent, results: dict[str, ResultEvent]) -> Json:
    turn = event.turn
    step: Json = {"source": "agent", "message": turn.text, **_timestamp(event)}
    thoughts = "".join(block.get("thinking", "") for block in turn.carry.get("content", []))
    reasoning = turn.carry.get("reasoning_content") or turn.carry.get("reasoning") or thoughts
    if reasoning and isinstance(reasoning, str):
        step["reasoning_content"] = reasoning
    if turn.calls:
        step["tool_calls"] = [
            {"tool_call_id": call.id, "function_name": call.name, "arguments": call.arguments}
            for call in turn.calls
        ]
    if answered := [results[call.id] for call in turn.calls if call.id in results]:
        observed = [{"source_call_id": a.call_id, "content": a.result.content} for a in answered]
        step["observation"] = {"results": observed}
    if turn.usage.total_tokens:
        step["metrics"] = {
            "prompt_tokens": turn.usage.input_tokens,
            "completion_tokens": turn.usage.output_tokens,
            "cached_tokens": turn.usage.cached_tokens,
            **({} if turn.usage.cost is None else {"cost_usd": turn.usage.cost}),
            "extra": {"estimated": turn.usage.estimated},
        }
    return step


def _timestamp(event: Event) -> Json:
    return {"timestamp": datetime.fromtimestamp(event.time, UTC).isoformat()}
