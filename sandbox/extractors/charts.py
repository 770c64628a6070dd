"""Reading the titles and data that an Office chart keeps a copy of."""

from extractors import markup
from extractors.cells import as_shown
from extractors.markup import Element, find
from extractors.result import Result


def add(location: str, chart: Element, result: Result) -> None:
    blocks = [titles(chart)]
    all_series = find(chart, "ser")
    for series in all_series:
        labels = _points(series, "cat", "xVal")
        values, sizes = _points(series, "val", "yVal"), _points(series, "bubbleSize")
        rows = [
            "\t".join([labels.get(n, str(n + 1)), value, sizes.get(n, "")])
            for n, value in values.items()
        ]
        blocks.append("\n".join([*map(_words, series.findall("{*}tx")), *rows]))
    result.add(location, markup.tidy("\n\n".join(blocks)))
    if not any(
        series.xpath("*[local-name()!='tx']//*[local-name()='pt']") for series in all_series
    ):
        result.gap(location, "its data is not saved in it, or is in a form that is not read")


def titles(chart: Element) -> str:
    return "\n\n".join(map(_words, find(chart, "title")))


def _words(element: Element) -> str:
    lines = find(element, "p") or [element]
    return " ".join("".join(each.text or "" for each in find(line, "t", "v")) for line in lines)


def _points(series: Element, *names: str) -> dict[int, str]:
    points: dict[int, str] = {}
    for data in (each for name in names for each in series.iterfind(f"{{*}}{name}")):
        pattern, found = data.findtext(".//{*}formatCode") or "", find(data, "pt")
        texts = [point.findtext("{*}v") or "" for point in found]
        if find(data, "numCache", "numLit"):
            numbers = {text: float(text) for text in texts if text[-1:].isdigit()}
            shown = as_shown((number, pattern) for number in numbers.values())
            texts = [shown[numbers[text], pattern] if text in numbers else text for text in texts]
        # Categories may have several levels, the innermost first.
        for point, text in zip(found, texts, strict=True):
            index = int(point.get("idx"))
            points[index] = f"{text} {points.get(index, '')}".strip()
    return points
