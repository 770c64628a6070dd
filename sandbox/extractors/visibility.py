"""Sorting a page's text by what a person would see of it."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from statistics import median

from PIL import Image, ImageChops

from extractors.annotations import Annotations
from extractors.drawing import Box, Drawing, Shape, Shapes
from extractors.glyphs import Glyphs, Run

# In shades of grey, of 255. A smaller difference cannot be made out.
MIN_CONTRAST = 12
# Text that is closer than this to its background is drawn, to see if it shows.
SAFE_CONTRAST = 60
# In points. Smaller text is a speck.
MIN_SIZE = 1.5
MAX_SKEW = 10
MAX_PIXELS = 2400
SCALE = 1.5


class PageText:
    """A page's runs, each in one of `visible`, `scanned`, `struck`, `hidden` and `watermark`."""

    def __init__(self, drawing: Drawing, glyphs: Glyphs, annotations: Annotations) -> None:
        self._drawing, self._glyphs, self._annotations = drawing, glyphs, annotations
        self._areas = Shapes(drawing.areas + annotations.areas)
        self._scale = min(SCALE, MAX_PIXELS / max(drawing.box.width, drawing.box.height, 1))
        self.visible: list[Run] = []
        #: Unseen text that a scanner put where its picture has the same words.
        self.scanned: list[Run] = []
        self.struck: list[Run] = []
        self.hidden: list[Run] = []
        #: The hidden runs that are under something black, or black on black.
        self.blacked_out: list[Run] = []
        self.watermark: list[Run] = []
        self._find_hidden()
        self._find_scanned()
        self._find_watermark()
        self._find_struck()

    @cached_property
    def picture(self) -> Image.Image:
        return self._drawing.render(self._scale)

    def shades(self, box: Box, picture: Image.Image | None = None) -> tuple[int, int]:
        """Return the darkest and the lightest shade in a box."""
        picture = picture or self.picture
        darkest, lightest = picture.crop(self._drawing.pixels(box, picture)).getextrema()
        return darkest, lightest

    def _find_hidden(self) -> None:
        """Text is hidden if the page looks the same without it. Only doubtful text is tried."""
        doubtful = defaultdict[tuple[bool, ...], list[Run]](list)
        conditional = defaultdict[int, list[Run]](list)
        page = self._drawing.box
        for run in self._unclipped():
            style, (left, bottom, right, top) = run.style, run.box
            if not style.is_painted or style.size < MIN_SIZE:
                self.hidden.append(run)
                continue
            areas = self._areas.across(left + 0.5, right - 0.5, (bottom + top) / 2)
            is_light = style.grey > 255 - SAFE_CONTRAST
            is_covered, blends = False, is_light or style.clip is None
            for _, order, grey in areas:
                is_covered |= order > style.order
                blends |= grey is None or abs(grey - style.grey) < SAFE_CONTRAST
            if not (is_covered or blends):
                (conditional[style.order] if style.is_conditional else self.visible).append(run)
                continue
            is_split = any(left < area.box[0] or area.box[2] < right for area in areas)
            # Old words under a patch and new words on it must be tried apart.
            group = doubtful[is_covered, is_light, style.is_conditional]
            group += self._glyphs.characters(run.span) if is_split else [run]
        if conditional:
            longest = [max(runs, key=lambda run: len(run.span)) for runs in conditional.values()]
            change = self._change_without(longest)
            for run, runs in zip(longest, conditional.values(), strict=True):
                is_shown = self.shades(run.box, change)[1] >= MIN_CONTRAST
                (self.visible if is_shown else self.hidden).extend(runs)
        for runs in doubtful.values():
            change = self._change_without(runs)
            for run in runs:
                middle = _middle(run)
                if page.meets(middle) and self.shades(middle, change)[1] >= MIN_CONTRAST:
                    self.visible.append(run)
                    continue
                self.hidden.append(run)
                if page.meets(middle) and self.shades(_core(run))[1] < 80:
                    self.blacked_out.append(run)

    def _unclipped(self) -> Iterator[Run]:
        """Yield the runs that are on the page and inside their clip, and hide the others."""
        for run in self._glyphs.runs():
            left, bottom, right, top = run.style.clip or self._drawing.box
            box = run.box
            if left <= box[0] and bottom <= box[1] and box[2] <= right and box[3] <= top:
                yield run
                continue
            for character in self._glyphs.characters(run.span):
                box = character.box
                if left < box.left + box.width / 2 < right and bottom < _level(box) < top:
                    yield character
                else:
                    self.hidden.append(character)

    def _change_without(self, runs: list[Run]) -> Image.Image:
        handles = {run.style.order: run.style.handle for run in runs}
        without = self._drawing.render(self._scale, handles.values())
        return ImageChops.difference(self.picture, without)

    def _find_scanned(self) -> None:
        if not (self.hidden and self._drawing.pictures):
            return
        pictures = Shapes(Shape(box, 0) for box, _ in self._drawing.pictures)
        lines = defaultdict[tuple[int, int], list[Run]](list)
        for run in self.hidden:
            if pictures.across(run.box.left, run.box.right, (run.box.bottom + run.box.top) / 2):
                lines[run.quarters, round(run.piece.baseline / 4)].append(run)
        if not lines:
            return
        # Ink that the page's own visible text puts there does not count.
        scan = self._drawing.render(self._scale, [text[0] for text in self._drawing.texts.values()])

        def is_on_print(run: Run) -> bool:
            darkest, lightest = self.shades(run.box, scan)
            return lightest - darkest > SAFE_CONTRAST and self._drawing.box.meets(run.box)

        # A line is judged whole, so that a word that is a little out of place is not lost.
        for line in lines.values():
            if sum(map(is_on_print, line)) * 2 >= len(line):
                self.scanned += line
        self.hidden = _without(self.hidden, self.scanned)
        self.blacked_out = _without(self.blacked_out, self.scanned)

    def _find_watermark(self) -> None:
        sizes = [run.style.size for run in self.visible + self.scanned]
        large = max(24, 2 * median(sizes or [0]))
        self.watermark = [
            run
            for run in self.visible
            if run.style.is_watermark
            or MAX_SKEW < run.style.angle % 90 < 90 - MAX_SKEW
            or (run.style.size >= large and 120 < run.style.grey < 250)
        ]
        self.visible = _without(self.visible, self.watermark)

    def _find_struck(self) -> None:
        lines = [line for line in self._drawing.lines + self._annotations.lines if _is_dark(line)]
        if not (lines or self._annotations.struck):
            return
        for runs in (self.visible, self.scanned):
            for quarters in {run.quarters for run in runs}:
                level = [line._replace(box=line.box.turned(quarters)) for line in lines]
                struck = [Shape(s.box.turned(quarters), s.order) for s in self._annotations.struck]
                same = [run for run in runs if run.quarters == quarters]
                others = [run for run in runs if run.quarters != quarters]
                runs[:] = others + self._unstruck(same, level, struck)

    def _unstruck(self, runs: list[Run], lines: list[Shape], struck: list[Shape]) -> list[Run]:
        """Return the runs that no line goes through, and add the others to `self.struck`."""
        # A line is filed at every height from which a baseline could lie just under it.
        reach = 0.6 * max(run.piece.size for run in runs)
        index = Shapes(
            Shape(Box(box.left, _level(box) - reach, box.right, _level(box)), order)
            for box, order, _ in lines
            if box.width > max(2, 2 * box.height)
        )
        crossed = defaultdict[Shape, list[int]](list)
        annotated = Shapes(struck)
        for number, run in enumerate(runs):
            piece = run.piece
            for line in index.across(piece.left, piece.right, piece.baseline):
                if 0.14 < (line.box.top - piece.baseline) / (piece.size or 1) < 0.55:
                    crossed[line].append(number)
            if struck:
                middle = piece.baseline + 0.3 * piece.size
                for area in annotated.across(piece.left, piece.right, middle):
                    crossed[area].append(number)
        strikes = defaultdict[int, list[Box]](list)
        for line, numbers in crossed.items():
            # A chart's grid is drawn first, and goes on far beyond its labels.
            covered = sum(runs[n].piece.right - runs[n].piece.left for n in numbers)
            if line.order > runs[numbers[0]].style.order or covered > 0.3 * line.box.width:
                for number in numbers:
                    strikes[number].append(line.box)
        kept = [run for number, run in enumerate(runs) if number not in strikes]
        for number, boxes in strikes.items():
            characters = self._glyphs.characters(runs[number].span)
            for run in characters:
                middle = (run.piece.left + run.piece.right) / 2
                is_struck = any(box.left <= middle <= box.right for box in boxes)
                (self.struck if is_struck else kept).append(run)
        return kept


def _is_dark(line: Shape) -> bool:
    return (line.grey or 0) < 230


def _level(box: Box) -> float:
    return (box.bottom + box.top) / 2


def _middle(run: Run) -> Box:
    """Return a run's box without its ends, where a neighbour's ink or a patch's edge may be."""
    box = run.box
    if run.quarters % 2 or not run.piece.text.isalnum():
        return box
    return _core(run)._replace(left=box.left + box.width / 8, right=box.right - box.width / 8)


def _core(run: Run) -> Box:
    """Return the part of a run's box that every small letter fills."""
    if run.quarters or MAX_SKEW < run.style.angle < 360 - MAX_SKEW:
        return run.box
    piece = run.piece
    return run.box._replace(bottom=piece.baseline, top=piece.baseline + 0.55 * piece.size)


def _without(runs: list[Run], removed: list[Run]) -> list[Run]:
    gone = set(map(id, removed))
    return [run for run in runs if id(run) not in gone] if gone else runs
