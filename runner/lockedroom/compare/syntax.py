"""Splitting a shell command into statements, pipeline stages and invocations."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass

import tree_sitter
import tree_sitter_bash

_BASH = tree_sitter.Language(tree_sitter_bash.language())
# Their arguments hold another command.
_WRAPPERS = {"xargs", "env", "time", "timeout", "command", "nice", "find"}
MAX_STAGES = 50
_SEQUENCES = {"program", "list", "pipeline"}


@dataclass(frozen=True)
class Stage:
    text: str
    # The command as far as the end of this stage.
    so_far: str


def invocations(command: str) -> list[list[str]]:
    """Return the words of each simple command, at any depth."""
    found = []
    pending = [_parse(command)]
    while pending:
        node = pending.pop()
        pending += node.children
        if node.type == "command":
            parts = [node.child_by_field_name("name"), *node.children_by_field_name("argument")]
            words = [_text(part) for part in parts if part]
            starts = range(len(words)) if words and words[0] in _WRAPPERS else range(len(words[:1]))
            found += [[posixpath.basename(words[n]), *words[n + 1 :]] for n in starts]
    return found


def stages(command: str) -> list[Stage]:
    """Split a command into its top-level stages, or return `[]` if it has no pipeline.

    A stage is kept only if the command up to its end is valid by itself.
    """
    source, root = command.encode(), _parse(command)
    steps = list(_parts(root, _SEQUENCES))
    if len(steps) > MAX_STAGES or not any(
        step.parent and step.parent.type == "pipeline" for step in steps
    ):
        return []
    every = [Stage(_text(step), source[: step.end_byte].decode()) for step in steps]
    return [stage for stage in every if not _parse(stage.so_far).has_error]


def statements(command: str) -> list[str]:
    """Return the top-level pipelines, loops and simple commands."""
    return list(map(_text, _parts(_parse(command), _SEQUENCES - {"pipeline"})))


def _parts(root: tree_sitter.Node, wholes: set[str]) -> Iterator[tree_sitter.Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        body = node.child_by_field_name("body") if node.type == "redirected_statement" else None
        if node.type in wholes:
            pending += reversed(node.named_children)
        elif body and body.type in wholes:
            pending.append(body)
        elif node.type != "comment":
            yield node


def _parse(command: str) -> tree_sitter.Node:
    return tree_sitter.Parser(_BASH).parse(command.encode(errors="replace")).root_node


def _text(node: tree_sitter.Node) -> str:
    return (node.text or b"").decode(errors="replace")
