"""The text of generated cases. Any change here changes the output of every seed."""

FIXED_TEXTS = {
    "case-summary.md": """\
# The death of {victim}

{victim} was killed in the {room} with a {weapon}. Four people were staying in the house:

- {guests[0]}
- {guests[1]}
- {guests[2]}
- {guests[3]}

Numbered tickets, keys and passes are personal here, and are never lent. Some entries about them
were later withdrawn, and prove nothing.
""",
    "timeline.md": """\
# Timeline

| Time | Event |
| --- | --- |
| 19:30 | Dinner. All four guests attend. |
| 20:45 | The party breaks up, and {victim} goes to the {room}. |
| 21:{minute} | A cry is heard. |
| 21:50 | The body is found. |
""",
    "victim/profile.md": "# {victim}\n\nAged {age}. Rich, exact, and not much liked.\n",
    "evidence/weapon.md": """\
# The {weapon}

It had been wiped. The victim had torn one thing from the attacker, and still held it:
a tag for {clue}.
""",
    "evidence/forensics.md": """\
# Forensics

One blow, from the front. No fingerprints. Lost property, all handed in before the death:

- A tag for {lost[0]} was picked up in the hall, at noon.
- A tag for {lost[1]} was picked up on the drive, the day before.
- A tag for {lost[2]} was picked up in the pantry, that morning.
""",
}
SUSPECT = """\
# {name}

{motive}

Claims to have been {alibi}, alone.

Is the registered holder of {held}.
"""
WEAPONS = ("brass telescope", "marble bookend", "fire iron", "croquet mallet", "bronze heron")
ROOMS = ("library", "orangery", "billiard room", "gun room", "music room")
MOTIVES = (
    "Was about to be cut out of the will.",
    "Owed the victim more than could ever be repaid.",
    "Had been dismissed that morning, in front of the servants.",
    "Was named in the memoirs that the victim meant to publish.",
    "Lost a lawsuit to the victim in the spring.",
)
ALIBIS = (
    "walking by the lake",
    "writing letters upstairs",
    "asleep in the car",
    "looking for the dog",
)
CONFIRMED = (
    "I made out {one} myself, for the holder of {other}.",
    "According to the book, {one} and {other} belong to the same person.",
    "Whoever has {one} also signed for {other}.",
    "We found {one} entered in one hand, on one line, with {other}.",
)
WITHDRAWN = (
    "At first {one} was put down to the holder of {other}, but that was a mistake.",
    "An entry that ties {one} to {other} has been struck out as a clerical error.",
)
ASIDES = (
    "It had rained since four, and the hall smelled of wet wool.",
    "The constable was offered tea twice and accepted twice.",
    "Nobody could say when the clock on the landing had last been wound.",
    "A cat attended throughout and gave nothing away.",
    "The ink was a cheap blue-black, of the kind sold in the village.",
    "There was some talk of the fishmonger, who turned out to be in Leeds.",
    "The shelves had been dusted lately, though not well.",
    "All this was read back aloud and agreed to be accurate.",
)
