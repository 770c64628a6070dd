"""case.toml: what to ask about a case, and its answer key."""

import tomllib
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from lockedroom.cases.answers import is_same_answer
from lockedroom.common.errors import InputError, suggest
from lockedroom.common.text import read_text

MANIFEST_NAME = "case.toml"
FORMAT = 1


class Declared(BaseModel):
    """What case.toml says of one collection of objects."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    key: str | None = None
    # A field, and the `collection` or `collection.field` that its values refer to.
    relations: dict[str, str] = {}


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    format: int = FORMAT
    title: str | None = None
    briefing: str | None = None
    question: str | None = None
    schema_file: str | None = Field(default=None, alias="schema")
    answer: str | None = None
    aliases: tuple[str, ...] = ()
    answer_field: str | None = None
    evidence: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    objects: dict[str, Declared] = {}

    def accepts(self, answer: str) -> bool:
        """Whether `answer` is the key or an alias, whatever its case, accents and punctuation."""
        accepted = [] if self.answer is None else [self.answer, *self.aliases]
        return any(is_same_answer(key, answer) for key in accepted)


def load_manifest(path: Path) -> Manifest:
    """Read and validate a case.toml. Raises InputError if it is unreadable or invalid."""
    try:
        fields = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that line.") from None
    if fields.get("format", FORMAT) != FORMAT:
        raise InputError(f"{path} has format {fields['format']}. Upgrade lockedroom to read it.")
    try:
        return Manifest.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden" and len(first["loc"]) == 1:
            known = (field.alias or name for name, field in Manifest.model_fields.items())
            raise InputError(f"{path} has an unknown key '{key}'. {suggest(key, known)}") from None
        reason = first["msg"].replace("valid tuple", 'list, such as ["a", "b"]')
        raise InputError(f"{path}, key '{key}': {reason}.") from None
