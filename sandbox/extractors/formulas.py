"""Recalculating a workbook whose formulas have no results, or none that can be trusted."""

import re
import tempfile
from collections.abc import Collection

import ironcalc

#: A sheet's index, a row and a column.
Address = tuple[int, int, int]

_STRING = re.compile(r""""[^"]*"|'[^'[]*'""")
_FUNCTION = re.compile(r"([A-Za-z_][\w.]*)\(")
_OTHER_WORKBOOK = re.compile(r"\[[^][]+\][^][!(),+*/&=<>]*!")
# Their results depend on when or where the file is opened.
_VOLATILE = {"NOW", "TODAY", "RAND", "RANDBETWEEN", "RANDARRAY", "CELL", "INFO"}
_FAILURES = ("#NAME?", "#ERROR!", "#CIRC!", "#N/IMPL", "#N/IMPL!", "#SPILL!")


def recalculate(workbook: bytes, formulas: dict[Address, str]) -> dict[Address, object]:
    """Return every result, or none: IFERROR could turn one failure into a wrong figure."""
    try:
        if not _are_supported(formulas.values()):
            return {}
        with tempfile.NamedTemporaryFile(suffix=".xlsx") as file:
            file.write(workbook)
            file.flush()
            model = ironcalc.load_from_xlsx(file.name, "en", "UTC")
        model.evaluate()
        results = {address: model.get_cell_value(*address) for address in formulas}
    except MemoryError:
        raise
    except BaseException:  # A panic in Rust is not an Exception.
        return {}
    return {} if any(value in _FAILURES for value in results.values()) else results


def _are_supported(formulas: Collection[str]) -> bool:
    code = _STRING.sub("", "\n,".join(formulas))
    names = {re.sub(r"_xl\w+\.", "", name).upper() for name in _FUNCTION.findall(code)}
    if names & _VOLATILE or _OTHER_WORKBOOK.search(code):
        return False
    probe = ironcalc.create("probe", "en", "UTC")
    for row, name in enumerate(names, 1):
        probe.set_user_input(0, row, 1, f"={name}(1)")
    probe.evaluate()
    return all(probe.get_cell_value(0, row + 1, 1) != "#NAME?" for row in range(len(names)))
