"""Finding the words in quotation marks that an answer's evidence does not have."""

import re
from collections.abc import Iterable

from lockedroom.records.findings import Claim
from lockedroom.verdicts.folding import letters
from lockedroom.verdicts.gaps import pieces_of

# A mark that follows a letter or digit opens nothing: it is an apostrophe, or means inches.
_QUOTATION = re.compile(
    r"""(?<![\w"])"(?=\S)([^"]+)"|“([^“”]+)”|„([^„“”]+)[“”]|«([^«»]+)»|「([^「」]+)」"""
    r"""|(?<![\w'’.)])['‘](?=[^\W\d])((?:[^'‘’\n]|(?<=\w)['’](?=\w))++)(?<=\S)['’](?!\w)"""
)


def unbacked_quotations(texts: Iterable[str], claim: Claim) -> list[str]:
    """Return each quotation in `texts` that is in neither the claim's evidence nor its question."""
    known = [claim.question or ""]
    for cited in claim.citations:
        if cited.status != "unsupported":
            known += [cited.source, cited.quote, cited.excerpt or "", *cited.surroundings.values()]
    for computed in claim.computations:
        known += [computed.command, computed.output]
    for search in claim.searches:
        known += [*search.terms, *(hit.excerpt for hit in search.passages)]
    known = [letters(each) for each in known]
    found = ("".join(groups) for text in texts for groups in _QUOTATION.findall(text))
    return [each for each in dict.fromkeys(found) if not _is_in_any(each, known)]


def _is_in_any(quotation: str, texts: list[str]) -> bool:
    pieces = [letters(each) for each in pieces_of(quotation)]
    return any(_has_in_order(text, pieces) for text in texts)


def _has_in_order(text: str, pieces: list[str]) -> bool:
    position = 0
    for piece in pieces:
        if (position := text.find(piece, position)) < 0:
            return False
        position += len(piece)
    return True
