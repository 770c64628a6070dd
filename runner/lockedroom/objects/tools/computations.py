"""Checking a computation that cites an object tool's call, by running the call again."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

from lockedroom.common.jsonish import Json
from lockedroom.common.text import shorten, well_formed
from lockedroom.objects.tools.commands import parse_call, strict_json
from lockedroom.objects.tools.session import LEFT_SETS, ObjectCall, Session, sets_in

MAX_OUTPUT = 2000
_AGGREGATES = ("sum", "min", "max")
_SIZES = ("count", "total", "matched", "sampledFrom", "unmatched", "unordered", "tiesLeftOut")
# Fields that describe a result, and are not findings from the files.
_NOT_FINDINGS = ("truncated", "note", "id")
_NUMBER = re.compile(r"-?(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?", re.ASCII)
_PICKED = "A size that comes from your own list of ids, limit or sample cannot be cited."


class Recomputed(NamedTuple):
    matches: bool
    #: The real result, without handles, or sizes that the caller itself decided.
    output: str
    #: The calls that made the handles it used, one on each line.
    definitions: str
    #: Of the call, and of those in `definitions`.
    files_read: list[str]


def recompute(session: Session, command: str, claimed_output: str) -> Recomputed:
    """Run a call again, and compare its result with a claim. Raises ObjectError."""
    call, session = parse_call(command), session.copy()
    result = session.run(call)
    findings = _findings(session, call, result)
    matches = _matches(claimed_output.strip(), result, findings)
    if not matches and _matches(claimed_output.strip(), result, result):
        findings = {"refused": _PICKED, **findings}
    origins = {handle: session.origins[handle] for handle in session.handles_behind(call)}
    definitions = (
        f"{handle} = {origin.call}{origin.part and ', '}{origin.part}"
        for handle, origin in origins.items()
    )
    calls = [call, *(origin.call for origin in origins.values())]
    files = session.files_of(name for each in calls for name in each.inputs())
    return Recomputed(matches, _compact(findings), "\n".join(definitions), files)


def _findings(session: Session, call: ObjectCall, result: Json) -> Json:
    """Return a copy of the result without its handles, or the sizes that the caller decided."""
    findings: Json = json.loads(json.dumps(result))
    if session.any_picked(call.inputs()):
        for name in _SIZES:
            # A join's own total is judged with its handle, below.
            if (call.name, name) != ("join", "total"):
                findings.pop(name, None)
    for _, each in list(sets_in(findings)):
        if session.origins[each.pop("handle")].is_picked:
            each.pop("total", None)
    return findings


def _matches(claimed: str, result: Json, findings: Json) -> bool:
    if _NUMBER.fullmatch(claimed):
        number = Decimal(claimed.replace(",", ""))
        return any(_is_part(number, figure) for figure in _figures(findings))
    if claimed and claimed in _figures(findings):
        return True
    with suppress(ValueError, ArithmeticError, RecursionError):
        claim = strict_json(Decimal).decode(claimed)
        if not isinstance(claim, dict):
            return any(_is_part(claim, figure) for figure in _figures(findings))
        for each in _claimed_sets(claim):
            # A second run numbers its handles afresh.
            if re.fullmatch(r"#\d+", str(each.get("handle"))):
                del each["handle"]
        return _is_part(claim, result) and _states_a_finding(claim, findings)
    return False


def _figures(findings: Json) -> list[Any]:
    """Return what a bare value may stand for: the count, the total or a sole aggregate."""
    groups = findings.get("groups", [findings])
    aggregates = [each[name] for each in groups for name in _AGGREGATES if name in each]
    is_sole = len(aggregates) == 1 and not findings.get("truncated")
    sizes = [findings[name] for name in ("count", "total") if name in findings]
    return sizes + aggregates if is_sole else sizes


def _claimed_sets(claim: Json) -> Iterator[Json]:
    groups = claim.get("groups")
    parts = [claim, *map(claim.get, LEFT_SETS), *(groups if isinstance(groups, list) else ())]
    return (part for part in parts if isinstance(part, dict))


def _is_part(claim: Any, real: Any) -> bool:
    """Return whether `claim` is `real`, perhaps with some fields of its objects left out."""
    if isinstance(real, dict):
        return (
            isinstance(claim, dict)
            and bool(claim or not real)
            and all(name in real and _is_part(part, real[name]) for name, part in claim.items())
        )
    if isinstance(real, list):
        is_as_long = isinstance(claim, list) and len(claim) == len(real)
        return is_as_long and all(map(_is_part, claim, real))
    if type(real) in (int, float):
        return type(claim) in (int, Decimal) and bool(claim == Decimal(repr(real)))
    return type(claim) is type(real) and bool(claim == real)


def _states_a_finding(claim: Json, findings: Json) -> bool:
    """Return whether a claim holds anything that the call's arguments did not supply."""
    for name in claim.keys() & findings.keys() - set(_NOT_FINDINGS):
        if name in LEFT_SETS:
            if _states_a_finding(claim[name], findings[name]):
                return True
        elif name == "groups" and claim[name]:
            if any(map(_states_a_finding, claim[name], findings[name])):
                return True
        else:
            return True
    return False


def _compact(findings: Json) -> str:
    """Return the result as short JSON, with its figures ahead of the lists that may be cut."""
    ordered = sorted(findings.items(), key=lambda item: isinstance(item[1], list))
    text = json.dumps(dict(ordered), ensure_ascii=False, separators=(",", ":"))
    return shorten(well_formed(text), MAX_OUTPUT)
