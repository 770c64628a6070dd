"""Letting an untrusted program draw on the user's terminal, and do nothing else with it."""

import codecs
import re

MAX_SEQUENCE = 4096
# Cursor keys, wrapping, the cursor's visibility, the second screen and bracketed paste, each with
# the state that a shell expects to find it in.
_MODES = {"1": "l", "7": "h", "25": "h", "1049": "l", "2004": "l"}
_SEQUENCE = re.compile(
    r"""\x1b\[[0-?]*[ -/]*[@-~]                         # a control sequence
    | \x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\|(?=[\n\x1b][^\\]))  # a title, the clipboard, a link
    | \x1b[ -/]*[0-OQ-WYZ\\`-~]                         # any other escape
    | [\x00-\x07\x0b\x0c\x0e-\x1f\x7f-\x9f]""",
    re.VERBOSE,
)
_UNFINISHED = re.compile(r"\x1b(?:\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b\n]*[\x1b\n]?|[ -/]*)\Z")
# Moving, erasing, scrolling and colours.
_DRAWING = re.compile(r"\x1b\[[\d;:]*[@A-HLMPSTXdfmrsu]|\x1b\[[012]?[JK]|\x1b[78DEM]")
_WHERE_IS_THE_CURSOR = "\x1b[6n"
_MODE = re.compile(r"\x1b\[\?(\d+)([hl])")


class EscapeFilter:
    """Passes text and drawing, and drops every other control sequence, however it is split."""

    def __init__(self, *, reads_keys: bool = False) -> None:
        """Unless the program `reads_keys`, the terminal's answers would go to the user's shell."""
        self._reads_keys = reads_keys
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""
        self._modes: dict[str, str] = {}
        self._has_drawn = False

    def feed(self, data: bytes) -> bytes:
        text = self._held + self._decoder.decode(data)
        unfinished = _UNFINISHED.search(text, max(0, len(text) - MAX_SEQUENCE))
        end = unfinished.start() if unfinished else len(text)
        self._held = text[end:]
        return _SEQUENCE.sub(self._allowed, text[:end]).encode()

    def reset(self) -> bytes:
        """Return what undoes the program's changes to modes, colours and scrolling."""
        changed = (mode for mode, state in self._modes.items() if state != _MODES[mode])
        modes = "".join(f"\x1b[?{mode}{_MODES[mode]}" for mode in changed)
        drawing = "\x1b7\x1b[r\x1b8\x1b[0m" if self._has_drawn else ""
        return (modes + drawing).encode()

    def _allowed(self, found: re.Match[str]) -> str:
        if (mode := _MODE.fullmatch(found[0])) and mode[1] in _MODES:
            self._modes[mode[1]] = mode[2]
            return found[0]
        if found[0] == _WHERE_IS_THE_CURSOR:
            return found[0] if self._reads_keys else ""
        is_drawing = _DRAWING.fullmatch(found[0]) is not None
        self._has_drawn |= is_drawing
        return found[0] if is_drawing else ""
