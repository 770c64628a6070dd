"""The facts of a mystery. Every suspect gets the same kinds of facts, in the same numbers."""

import random
from collections import defaultdict
from dataclasses import dataclass

from lockedroom.common.errors import InputError

MIN_FILES, MAX_FILES, MAX_HOPS = 17, 100_000, 8
SUSPECTS = 4
# The summary, the timeline, the victim, the weapon, the forensics, and the suspects.
FIXED_FILES = 5 + SUSPECTS

# Name patterns for the files that hold links, used in rotation after the fixed files.
LINK_FILES = (
    "witnesses/statement-{}.md",
    "locations/search-{}.md",
    "evidence/physical/exhibit-{}.md",
    "records/register-{}.csv",
    "witnesses/statement-{}.md",
    "locations/search-{}.md",
    "evidence/physical/exhibit-{}.md",
    "records/ledger-{}.jsonl",
)
THINGS = {
    "CT": "cloakroom ticket",
    "LK": "locker",
    "PC": "parcel",
    "LM": "laundry mark",
    "IN": "invoice",
    "KY": "key",
    "PT": "pawn ticket",
    "RP": "railway pass",
}
GIVEN_NAMES = (
    "Agnes Basil Clara Dorian Elspeth Felix Gwen Horace Ines Jasper Lydia Mungo Nadia Otto"
)
SURNAMES = (
    "Ashby Brandt Crewe Dunmore Ekwall Frayne Garrick Holt Iveson Jessop Kemble Lacey Moss Nairn"
)


@dataclass(frozen=True)
class Link:
    one: str
    other: str
    # The link appears in the case, but is marked as withdrawn.
    void: bool = False


@dataclass
class Plot:
    victim: str
    suspects: list[str]
    # For each suspect, the codes that lead from a thing found in the house to one of theirs.
    trails: list[list[str]]
    culprit: int
    links: dict[str, list[Link]]
    # The files that hold the culprit's trail.
    trail_files: list[str]


def make_plot(rng: random.Random, files: int, hops: int) -> Plot:
    if not MIN_FILES <= files <= MAX_FILES:
        raise InputError(f"--files must be from {MIN_FILES} to {MAX_FILES:,}.")
    if not 1 <= hops <= MAX_HOPS:
        raise InputError(f"--hops must be from 1 to {MAX_HOPS}.")
    count = files - FIXED_FILES
    link_files = [
        LINK_FILES[n % len(LINK_FILES)].format(f"{n + 1:0{len(str(count))}}") for n in range(count)
    ]
    numbers = iter(rng.sample(range(10**7), 2 * 3 * count + SUSPECTS * hops))

    def code(kind: str) -> str:
        return f"{kind}-{next(numbers):07}"

    kinds = rng.sample(list(THINGS), hops)
    trails = [[code(kind) for kind in kinds] for _ in range(SUSPECTS)]
    links: dict[str, list[Link]] = defaultdict(list)
    trail_paths = [rng.sample(link_files, hops - 1) for _ in trails]
    for hop in range(hops - 1):
        # Each trail has a withdrawn link into another, to mislead a reader who only follows codes.
        shift = rng.randrange(1, SUSPECTS)
        for number, trail in enumerate(trails):
            links[trail_paths[number][hop]].append(Link(trail[hop], trail[hop + 1]))
            decoy = trails[(number + shift) % SUSPECTS][hop + 1]
            links[rng.choice(link_files)].append(Link(trail[hop], decoy, void=True))
    for link_file in link_files:
        for _ in range(3):
            one, other = map(code, rng.sample(list(THINGS), 2))
            links[link_file].append(Link(one, other, void=rng.random() < 0.25))
        rng.shuffle(links[link_file])

    parts = (rng.sample(names.split(), SUSPECTS + 1) for names in (GIVEN_NAMES, SURNAMES))
    victim, *suspects = map(" ".join, zip(*parts, strict=True))
    # Drawn last, so that nothing above can depend on it.
    culprit = rng.randrange(SUSPECTS)
    return Plot(
        victim,
        suspects,
        trails,
        culprit,
        {path: links[path] for path in link_files},
        trail_paths[culprit],
    )
