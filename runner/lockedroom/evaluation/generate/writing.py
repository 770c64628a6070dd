"""Writing a plot out as a case's files."""

import json
import random
import shutil
from collections.abc import Iterator
from pathlib import Path

from lockedroom.common.errors import InputError
from lockedroom.evaluation.generate.plot import SUSPECTS, THINGS, Link, Plot, make_plot
from lockedroom.evaluation.generate.words import (
    ALIBIS,
    ASIDES,
    CONFIRMED,
    FIXED_TEXTS,
    MOTIVES,
    ROOMS,
    SUSPECT,
    WEAPONS,
    WITHDRAWN,
)


def generate(folder: Path, seed: int, files: int, hops: int) -> None:
    """Write a new case into `folder`. The same arguments always give the same bytes.

    Raises InputError if `files` or `hops` is out of range, or the folder is not empty or not
    writable.
    """
    rng = random.Random(f"{seed} {files} {hops}")
    plot = make_plot(rng, files, hops)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already has something in it. Name a new or an empty folder.")
    try:
        for path, text in texts(plot, rng):
            (folder / "files" / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / "files" / path).write_bytes(text.encode())
        (folder / "case.toml").write_bytes(_manifest(plot, seed, hops).encode())
    except BaseException as error:
        shutil.rmtree(folder / "files", ignore_errors=True)
        if isinstance(error, OSError):
            raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
        raise


def texts(plot: Plot, rng: random.Random) -> Iterator[tuple[str, str]]:
    tags = [_named(trail[0]) for trail in plot.trails]
    clue = tags.pop(plot.culprit)
    details = {
        "weapon": rng.choice(WEAPONS),
        "room": rng.choice(ROOMS),
        "guests": rng.sample(plot.suspects, SUSPECTS),
        "minute": rng.randrange(10, 40),
        "age": rng.randrange(55, 85),
        "lost": rng.sample(tags, len(tags)),
    }
    for path, template in FIXED_TEXTS.items():
        yield path, template.format(victim=plot.victim, clue=clue, **details)
    habits = zip(rng.sample(MOTIVES, SUSPECTS), rng.sample(ALIBIS, SUSPECTS), strict=True)
    for name, trail, (motive, alibi) in zip(plot.suspects, plot.trails, habits, strict=True):
        yield (
            _suspect_path(name),
            SUSPECT.format(name=name, motive=motive, alibi=alibi, held=_named(trail[-1])),
        )
    for path, links in plot.links.items():
        yield path, _link_file_text(path, links, rng)


def _link_file_text(path: str, links: list[Link], rng: random.Random) -> str:
    rows = [
        {
            "item": link.one,
            "same_holder_as": link.other,
            "status": "withdrawn" if link.void else "confirmed",
        }
        for link in links
    ]
    if path.endswith(".jsonl"):
        return "".join(json.dumps(row) + "\n" for row in rows)
    if path.endswith(".csv"):
        return "".join(
            ",".join(cells) + "\n" for cells in (rows[0], *(row.values() for row in rows))
        )
    sentences = [
        rng.choice(WITHDRAWN if link.void else CONFIRMED).format(
            one=_named(link.one), other=_named(link.other)
        )
        for link in links
    ]
    paragraphs = sentences + rng.sample(ASIDES, 3)
    rng.shuffle(paragraphs)
    return "\n\n".join([f"# {Path(path).stem.replace('-', ' ').capitalize()}", *paragraphs]) + "\n"


def _named(code: str) -> str:
    return f"{THINGS[code[:2]]} {code}"


def _suspect_path(name: str) -> str:
    return f"suspects/{name.lower().replace(' ', '-')}.md"


def _manifest(plot: Plot, seed: int, hops: int) -> str:
    name = plot.suspects[plot.culprit]
    fields = {
        "title": f"The death of {plot.victim} (seed {seed}, {hops} hops)",
        "briefing": f"{plot.victim} is dead, and one of four house guests did it.",
        "answer": name,
        "aliases": name.split(),
        "evidence": ["evidence/weapon.md", *plot.trail_files, _suspect_path(name)],
    }
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in fields.items())
