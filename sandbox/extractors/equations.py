"""Writing Office's equations on one line."""

import re

from extractors.markup import Element, find, name_of
from extractors.numbering import value_of


def flatten(root: Element) -> None:
    """Replace each equation by its text."""
    for equation in find(root, "oMath"):
        text = _text(equation)
        equation.clear(keep_tail=True)
        equation.tag, equation.text = "t", f" {text} "


def _text(element: Element) -> str:
    name = name_of(element)
    if name == "t":
        return element.text or ""
    if name.endswith("Pr"):
        return ""
    parts = [(name_of(each), _text(each)) for each in element if not name_of(each).endswith("Pr")]
    named, texts = dict(parts), [text for _, text in parts]
    body = named.get("e", "")
    scripts = "".join(
        sign + _grouped(named[key])
        for key, sign in (("sub", "_"), ("sup", "^"), ("lim", "_" if name == "limLow" else "^"))
        if named.get(key)
    )
    if name == "f":
        bar = "¦" if value_of(element, "fPr/type") == "noBar" else "/"
        return _among_others(element, bar.join(map(_grouped, texts)))
    if name == "rad":
        return f"root({named['deg']}, {body})" if named.get("deg") else f"√{_grouped(body)}"
    if name == "d":
        start, end = value_of(element, "dPr/begChr", "("), value_of(element, "dPr/endChr", ")")
        return start + value_of(element, "dPr/sepChr", "|").join(texts) + end
    if name == "nary":
        return f"{value_of(element, 'naryPr/chr', '∫')}{scripts} {body}"
    if name == "acc":
        return body + value_of(element, "accPr/chr", "\u0302")
    if name == "bar":
        return _grouped(body) + "\u0305"
    if scripts:
        return f" {scripts} {body}" if name == "sPre" else f"{body}{scripts} "
    return {"m": "; ", "eqArr": "; ", "mr": ", ", "func": " "}.get(name, "").join(texts)


def _grouped(text: str) -> str:
    text = text.strip()
    return text if re.fullmatch(r"[\d.,]+|\w|\([^()]*\)", text) else f"({text})"


def _among_others(fraction: Element, text: str) -> str:
    """Keep 2 and 1/3 from reading as 21/3."""
    others = [each for each in fraction.getparent() if not name_of(each).endswith("Pr")]
    return f" ({text}) " if len(others) > 1 else text
