"""The built-in verdict schemas: an answer, a review's answers, and a detective's verdict."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from lockedroom.cases.answers import answer_words
from lockedroom.records.columns import Value

Score = Annotated[float, Field(ge=0, le=100, strict=True)]
Text = Annotated[str, Field(min_length=1)]
_NULL_AS_EMPTY = BeforeValidator(lambda given: [] if given is None else given)


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, str_strip_whitespace=True)


class Quoted(_Part):
    source: str = Field(description="The file, or the id of the object, that holds the quote.")
    quote: str | None = Field(
        default=None, description="One unbroken passage, copied exactly. Empty for a picture."
    )
    page: int | None = Field(default=None, description="In a document with pages, from 1.")

    @model_validator(mode="after")
    def _has_quote_or_page(self) -> Self:
        if self.quote is None and self.page is None:
            raise ValueError("Give a quote, or a page for what only its picture shows")
        return self


class Computed(_Part):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    command: str
    output: str = Field(description="All that it prints, exactly.")


Computations = Annotated[
    list[Computed],
    _NULL_AS_EMPTY,
    Field(description="For totals and counts, which no quote can show."),
]


class Sought(_Part):
    terms: list[str] = Field(description="Words or phrases. Each is searched for by itself.")
    within: str | None = Field(default=None, description="A file, folder or glob. By default, all.")


Searches = Annotated[
    list[Sought],
    _NULL_AS_EMPTY,
    Field(description="To show an absence. The host searches the text of every file."),
]


class Claimed(_Part):
    text: Text
    evidence: Annotated[list[Quoted], _NULL_AS_EMPTY] = []
    computations: Computations = []
    searches: Searches = []


class Abstention(_Part):
    reason: Text = Field(description="What is missing.")
    searches: Searches = []


class Answer(_Part):
    answer: Text = Field(description="The answer alone, as briefly as it can be put.")
    confidence: Score
    evidence: list[Quoted] = []
    computations: Computations = []
    searches: Searches = []
    claims: Annotated[list[Claimed], _NULL_AS_EMPTY] = Field(
        default=[], description="For an answer with several parts: each, with its own evidence."
    )
    explanation: str | None = Field(default=None, description="Reasoning and caveats go here.")


def _as_words(answer: object) -> object:
    """Take a number, true or false, or a list of strings as the text that it stands for."""
    if isinstance(answer, list) and all(isinstance(each, str) for each in answer):
        return "; ".join(answer)
    if isinstance(answer, bool):
        return "Yes" if answer else "No"
    return str(answer) if isinstance(answer, int | float) else answer


class NumberedAnswer(_Part):
    question: int = Field(description="The question's number.")
    answer: Annotated[Text | None, BeforeValidator(_as_words)] = Field(
        description="Brief, with any condition that changes it. null if the files do not say."
    )
    evidence: Annotated[list[Quoted], _NULL_AS_EMPTY] = []
    computations: Computations = []
    searches: Searches = []
    explanation: str | None = Field(default=None, description="Any reasoning goes here.")


class Answers(_Part):
    answers: list[NumberedAnswer]


class TypedAnswer(NumberedAnswer):
    value: Value | None = Field(default=None, description="If the question asks for one.")
    currency: str | None = Field(default=None, description="An amount's ISO code, such as USD.")


class TypedAnswers(_Part):
    answers: list[TypedAnswer]


class Accusation(_Part):
    murderer: Text = Field(description="The full name alone.")
    confidence: Score
    motive: Text


class Clue(Quoted):
    item: Text
    implicates: str
    significance: Text


class Suspect(_Part):
    name: Text
    suspicion_score: Score
    alibi_status: Literal["verified", "unverified", "broken"]
    motive: str | None = None


class DetectiveVerdict(_Part):
    verdict: Accusation
    evidence_chain: list[Clue] = Field(min_length=1)
    suspect_rankings: list[Suspect] = Field(min_length=1)
    key_deductions: list[str]
    computations: Computations = []
    searches: Searches = []

    @model_validator(mode="after")
    def _murderer_ranks_first(self) -> Self:
        top = max(self.suspect_rankings, key=lambda suspect: suspect.suspicion_score)
        if answer_words(top.name) != answer_words(self.verdict.murderer):
            raise ValueError(
                f"The murderer is {self.verdict.murderer}, but the top-ranked suspect is "
                f"{top.name}. They must be one person, under the same name"
            )
        return self
