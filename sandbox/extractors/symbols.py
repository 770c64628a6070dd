"""The characters that symbol fonts draw in place of letters."""

from extractors.result import Result

_SYMBOL_LOW = (
    " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_"
    "‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼"
)
_SYMBOL_HIGH = "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊〈®©™∑"


def _table(codes: bytes, characters: str) -> dict[int, str]:
    return dict(zip(b" " + codes, " " + characters, strict=True))


_FONTS = {
    "symbol": dict(enumerate(_SYMBOL_LOW, 0x20)) | dict(enumerate(_SYMBOL_HIGH, 0xA0)),
    "wingdings": _table(
        b"(*JKLlmnopqrx\x9f\xa1\xa4\xa7\xa8\xd8\xdf\xe0\xe1\xe2\xe7\xe8\xfb\xfc\xfd\xfe",
        "☎✉☺😐☹●❍■☐☐☐☐☒•○◉▪☐➢←→↑↓←→✗✓☒☑",
    ),
    "wingdings 2": _table(b"OPQRST\xa3", "✗✓☒☑☒☒☐"),
    "wingdings 3": {0x20: " "},
    "webdings": _table(b"acr", "✓☐✗"),
}


def is_symbol_font(font: str) -> bool:
    return font.lower() in _FONTS


def drawn(text: str, font: str, result: Result) -> str:
    """Return what `font` draws. Office stores a code as it is, or adds F000 to it."""
    table, characters = _FONTS.get(font.lower(), {}), []
    for character in text:
        code = ord(character)
        is_code = code >> 8 == 0xF0 or (table and 0x20 <= code <= 0xFF)
        characters.append(table.get(code & 0xFF, "\ufffd") if is_code else character)
    if characters.count("\ufffd") > text.count("\ufffd"):
        result.gap("some symbols", f"they are in the font {font}, and are written as \ufffd")
    return "".join(characters)
