"""Loading Markdown and other text files, each as one object."""

import posixpath
import re
from typing import Any
from urllib.parse import unquote

import yaml

from lockedroom.common.jsonish import Json
from lockedroom.objects.loaders.table import CannotLoad

_FRONT_MATTER = re.compile(r"---[ \t]*\n(.{0,65536}?\n)(?:---|\.\.\.)[ \t]*(?:\n|$)", re.DOTALL)
# Tildes right below a line of text underline it.
_FENCED = re.compile(r"^(`{3,}+|(?:\A|(?<=\n\n))~{3,}+)[^`\n]*+\n.*?^\1", re.MULTILINE | re.DOTALL)
_HEADING = re.compile(r"^#{1,6}[ \t]+(.+)|^(.+)\n={3,}[ \t]*$", re.MULTILINE)
# [text](target), or the definition [label]: target. One that starts with ^ is a footnote.
_LINK = re.compile(
    r"(?:\]\(|^\[[^]^\n]{1,99}\]: +(?=\S{1,500}+(?: +[\"'(].*| *)$)(?=\S*[./]\w))"
    r"(?:<([^>\n]{1,500})>|([^)\s]{1,500}))",
    re.MULTILINE,
)
_PLAIN_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}


def load(file: str, text: str, *, has_front_matter: bool = True) -> Json:
    front: Json = {}
    is_markdown = file.lower().endswith((".md", ".markdown"))
    found = _FRONT_MATTER.match(text) if is_markdown and has_front_matter else None
    if found and (front := _front_matter(found[1])):
        text = text[found.end() :]
    prose = _FENCED.sub("", text) if is_markdown else ""
    heading = _HEADING.search(prose)
    title = (
        (heading[1] or heading[2]).strip() if heading else text.lstrip().partition("\n")[0][:120]
    )
    own = {"path": file, "body": text, "links": _links(file, prose)}
    return {
        "title": title,
        **{f"front_matter.{name}" if name in own else name: value for name, value in front.items()},
        **own,
    }


def is_external(link: str) -> bool:
    return re.match(r"[a-zA-Z][\w+.-]*:|//", link) is not None


def _links(file: str, text: str) -> list[str]:
    """Return the text's link targets. A link within the case becomes its target's id."""
    links = []
    for bracketed, bare in _LINK.findall(text):
        target = bracketed or bare
        if is_external(target):
            links.append(target)
        elif path := unquote(target.partition("#")[0]):
            links.append(
                posixpath.normpath(posixpath.join(posixpath.dirname(file), path)).lstrip("/")
            )
    return list(dict.fromkeys(links))


def _front_matter(source: str) -> Json:
    try:
        node = yaml.compose(source, yaml.BaseLoader)
    except yaml.YAMLError as error:
        reason = getattr(error, "problem", "") or "bad characters"
        raise CannotLoad(f"it is not valid YAML ({reason}). Correct it") from None
    return _data(node, set()) if isinstance(node, yaml.MappingNode) else {}


def _data(node: yaml.Node, seen: set[int]) -> Any:
    """Convert a YAML node to plain data, with stricter typing than YAML's own.

    That would turn 9:15 into 555, 007 into 7 and `no` into false.
    """
    if id(node) in seen:
        raise CannotLoad("it uses an alias, which can expand without end. Spell it out")
    seen.add(id(node))
    if isinstance(node, yaml.MappingNode):
        return {
            str(key.value): _data(value, seen) for key, value in node.value if key.id == "scalar"
        }
    if isinstance(node, yaml.SequenceNode):
        return [_data(item, seen) for item in node.value]
    assert isinstance(node, yaml.ScalarNode)
    if not node.style and re.fullmatch(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?", node.value):
        return float(node.value) if "." in node.value else int(node.value)
    return node.value if node.style else _PLAIN_WORDS.get(node.value.lower(), node.value)
