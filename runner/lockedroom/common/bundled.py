"""Paths of the files that ship with lockedroom, inside the wheel or at the top of a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
_ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parents[1]

SANDBOX = _ROOT / "sandbox"
CASES = _ROOT / "cases"
RECORDINGS = _ROOT / "traces" / "recorded"


def case_names() -> list[str]:
    return sorted(path.parent.name for path in CASES.glob("*/case.toml"))
