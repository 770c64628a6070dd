"""Making untrusted text safe for a spreadsheet's cell."""

from lockedroom.common.text import printable

# Excel's limit is 32,767 UTF-16 units. This leaves room to say that the text was cut.
MAX_CELL = 32_700
CUT = "… [cut to fit a spreadsheet's cell]"

_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def cell_text(text: str) -> str:
    """Spell out control characters, and cut text that is too long for a cell."""
    text = printable(text)
    units = text.encode("utf-16-le")
    if len(units) <= 2 * MAX_CELL:
        return text
    return units[: 2 * MAX_CELL].decode("utf-16-le", "ignore") + CUT


def csv_safe(text: str) -> str:
    """Return `cell_text`, after an apostrophe if a spreadsheet would run it as a formula."""
    if text.lstrip().startswith(_FORMULA_STARTS):
        return "'" + cell_text(text)
    return cell_text(text)
