"""A small PDF for each way in which what is drawn differs from the characters in the file."""

from pathlib import Path

from lockedroom.documents.document_views import views_of_document
from lockedroom.documents.views import Source
from lockedroom.verdicts.quotes import Match, QuoteFinder
from tests.support.documents import pdf


def place_of(quote, document):
    views = views_of_document(document, is_mail=False)
    found = QuoteFinder().find(quote, Source("a.pdf", "a.pdf", views))
    return found.place if isinstance(found, Match) else None


def text(words, x=72, y=700, size=10, setup=""):
    return f"q BT /F {size} Tf {setup} {x} {y} Td ({words}) Tj ET Q "


def page(*commands, **more):
    return pdf("".join(commands).encode(), **more)


def annotated(*annotations, commands):
    return page(commands, page_entries=f"/Annots[{''.join(annotations)}]".encode())


def box(x, state):
    return f"<</Subtype/Widget/FT/Btn/T(b{x})/AS/{state}/Rect[{x} 699 {x + 9} 708]>>"


def hebrew(words):
    """Return a page that draws these words from right to left, with a font that maps a to alef."""
    letters = {code: code - 0x5D0 + ord("a") for code in range(0x5D0, 0x5EA)}
    names = "".join(f"/uni{code:04X}" for code in letters)
    font = f"/Encoding<</Differences[97{names}]>>/FirstChar 32/Widths[{'500 ' * 91}]/LastChar 122"
    return page(text(words.translate(letters)), font_entries=font.encode())


GERMAN, RUSSIAN = (
    (Path(__file__).parents[1] / "documents/scans" / name).read_bytes()
    for name in ("de.png", "ru.png")
)
DRAW_PICTURE = "q 400 0 0 60 72 650 cm /P Do Q "
SUBLET = "The tenant may sublet the flat."
RENT = text("The rent is 900 pounds a month.", y=650)
PLEADING = [
    "The carrier shall keep",
    "the goods insured for",
    "their full value until",
    "they come.",
]
LINES = "".join(
    text(n + 1, 40, 700 - 24 * n) + text(s, y=700 - 24 * n) for n, s in enumerate(PLEADING)
)
STOCK = ["Apples in crates", "Pears in boxes", "Plums in bags", "Figs in jars"]
ROWS = "".join(text(n + 1, 40, 700 - 24 * n) + text(s, y=700 - 24 * n) for n, s in enumerate(STOCK))
RAISED = "BT /F 10 Tf 72 700 Td ({}) Tj /F 6 Tf 4 Ts ({}) Tj /F 10 Tf 0 Ts ({}) Tj ET"
CHOICES = text("Ever bankrupt?") + text("Yes", 162) + text("No", 212)
HIDDEN = {SUBLET: "page 1, hidden text", "The rent is 900": "page 1", "the flat. The rent": None}

#: Each file, and for each quote the location at which it verifies, or None if it must not.
SAMPLES = {
    "footnote": (
        page(RAISED.format("The price is $450", "2", " each.")),
        {"The price is $450": "page 1", "price is $450² each": "page 1", "price is $4502": None},
    ),
    "power": (
        page(RAISED.format("The dose is 10", "6", " units.")),
        {"The dose is 10^6": "page 1", "The dose is 106": None, "The dose is 10": None},
    ),
    "ordinal": (page(RAISED.format("On the 21", "st", " day.")), {"On the 21st day": "page 1"}),
    "struck": (
        page(text(SUBLET), RENT, "72 703 m 210 703 l S"),
        {SUBLET: None, "The tenant may": None},
    ),
    "struck in part": (
        page(text("Notice of 30 60 days."), "114 702.5 11 0.6 re f"),
        {"Notice of 60 days": "page 1", "Notice of 30": None},
    ),
    "struck on a turned page": (
        page("0 1 -1 0 800 0 cm ", text(SUBLET), "72 703 m 210 703 l S ", RENT),
        {"The tenant may": None, "The rent is 900": "page 1"},
    ),
    "struck by an annotation": (
        annotated("<</Subtype/StrikeOut/Rect[70 697 212 709]>>", commands=text(SUBLET) + RENT),
        {"The tenant may": None, "The rent is 900": "page 1"},
    ),
    "underlined": (page(text(SUBLET), "72 698.5 m 210 698.5 l S"), {SUBLET: "page 1"}),
    "invisible": (page(text(SUBLET, setup="3 Tr"), RENT), HIDDEN),
    "white": (page(text(SUBLET, setup="1 g"), RENT), HIDDEN),
    "covered": (page(text(SUBLET), "q 1 g 70 695 150 15 re f Q ", RENT), HIDDEN),
    "black on black": (page("70 695 150 15 re f ", text(SUBLET), RENT), HIDDEN),
    "clipped": (page("q 0 0 9 9 re W n ", text(SUBLET), "Q ", RENT), HIDDEN),
    "cropped": (page(text(SUBLET), RENT, page_entries=b"/CropBox[0 0 612 680]"), HIDDEN),
    "white on black": (page("70 695 150 15 re f ", text(SUBLET, setup="1 g")), {SUBLET: "page 1"}),
    "typed over": (
        page(text(SUBLET), "q 1 g 70 695 150 15 re f Q ", text("The tenant must stay put.")),
        {SUBLET: "page 1, hidden text", "The tenant must stay put.": "page 1"},
    ),
    "fields": (
        annotated(box(150, "Off"), box(200, "On"), commands=CHOICES),
        {"bankrupt? ☐ Yes ☒ No": "page 1", "Ever bankrupt? Yes": None},
    ),
    "drawn boxes": (
        page(CHOICES, "150 699 9 9 re S 200 699 9 9 re S 200 699 m 209 708 l S"),
        {"bankrupt? ☐ Yes ☒ No": "page 1", "Ever bankrupt? Yes": None},
    ),
    "comment": (
        annotated("<</Subtype/Text/T(Ada)/Contents(Too high.)/Rect[9 9 29 29]>>", commands=RENT),
        {"Too high.": "page 1, comment 1, by Ada", "a month. Too high.": None},
    ),
    "watermark": (
        page(text(SUBLET), text("DRAFT COPY", 0, 0, 40, "0.8 g .7 .7 -.7 .7 40 600 Tm")),
        {SUBLET: "page 1", "DRAFT COPY": "page 1, watermark or slanted text"},
    ),
    "line numbers": (page(LINES), {" ".join(PLEADING): "page 1", "shall keep 2 the goods": None}),
    "numbered rows": (page(ROWS), {"2 Pears in boxes": "page 1"}),
    "letter spacing": (
        page(text("this day of March", setup="3 Tc"), text("t h e  f i r s t  d a y", y=650)),
        {"this day of March": "page 1", "the first day": "page 1"},
    ),
    "hebrew": (hebrew("םילקש 4,500 םלשי רכוה"), {"הוכר ישלם 4,500 שקלים": "page 1"}),
    "wrapped header": (
        page(
            text("Shares", 200) + text("Average", 300),
            text("Period", y=688) + text("Bought", 200, 688) + text("Price Paid", 300, 688),
            text("March", y=670) + text("1,200", 200, 670) + text("37.10", 300, 670),
        ),
        {"Average Price Paid": "page 1", "March 1,200 37.10": "page 1"},
    ),
    "across pages": (
        pdf(
            (text("The rent is due on") + text(SUBLET, y=9, setup="3 Tr")).encode(),
            ["each Monday."],
        ),
        {"The rent is due on each Monday.": "page 1"},
    ),
}
SCANS = {
    "scanner's layer": (
        page(DRAW_PICTURE, text("Die Kuendigung gilt.", 80, 690, 12, "3 Tr"), png=GERMAN),
        {"Die Kuendigung gilt.": "page 1"},
    ),
    "german": (page(DRAW_PICTURE, png=GERMAN), {"Kündigungsfrist beträgt drei Monate": "page 1"}),
    "russian": (page(DRAW_PICTURE, png=RUSSIAN), {}),
    "picture among text": (
        page(DRAW_PICTURE, *(text(SUBLET, y=500 - 12 * n) for n in range(20)), png=GERMAN),
        {"Kündigungsfrist beträgt drei Monate": "page 1, picture"},
    ),
}
