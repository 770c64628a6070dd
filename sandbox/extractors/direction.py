"""Text that runs from right to left."""

import re
import unicodedata

_RTL = "\u0590-\u065f\u066a\u066d-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
RIGHT_TO_LEFT = re.compile(f"[{_RTL}]")
_LATIN = rf"[^\W\d_{_RTL}]"
# What keeps its own direction in a line that runs from right to left.
_LEFT_TO_RIGHT = re.compile(
    rf"{_LATIN}(?:[^{_RTL}()]*[^\W_{_RTL}])?|[$€£₪]?\d+(?:[.,:/\-٫٬]\d+)*%?"
)
_RIGHT_TO_LEFT_RUN = re.compile(rf"[{_RTL}](?:(?:(?!{_LATIN}).)*[{_RTL}])?")
_MIRRORED = str.maketrans("()[]{}", ")(][}{")


def runs_leftwards(text: str) -> bool:
    count = 0 if text.isascii() else len(RIGHT_TO_LEFT.findall(text))
    return count > 0 and count >= len(re.findall(_LATIN, text))


def in_logical_order(text: str) -> str:
    """Reorder Hebrew and Arabic, from how they are drawn to how they are typed."""
    if text.isascii():
        return text
    # PDFium gives a character beyond 16 bits as two.
    text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    if not RIGHT_TO_LEFT.search(text):
        return text
    if runs_leftwards(text):
        return _reversed(text)
    return _RIGHT_TO_LEFT_RUN.sub(lambda run: _reversed(run[0]), text)


def _reversed(text: str) -> str:
    text = _LEFT_TO_RIGHT.sub(lambda run: run[0][::-1], text)[::-1]
    # Some programs store a bracket as it looks, and others as it was typed.
    if len(re.findall(r"(?<!\S)[)\]]\w|\w[(\[](?!\w)", text)) > len(
        re.findall(r"(?<!\S)[(\[]\w|\w[)\]](?!\w)", text)
    ):
        text = text.translate(_MIRRORED)
    return re.sub("[\ufb1d-\ufefc]", lambda form: unicodedata.normalize("NFKC", form[0]), text)
