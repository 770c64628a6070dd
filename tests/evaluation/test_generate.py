import hashlib
import random
import tomllib
from collections import Counter

import pytest

from lockedroom.evaluation.generate.plot import make_plot
from lockedroom.evaluation.generate.writing import generate, texts
from tests.support.helpers import cli, write_files
from tests.support.solver import solve


def mystery(seed, files, hops):
    chance = random.Random(seed)
    plot = make_plot(chance, files, hops)
    return plot.suspects[plot.culprit], plot.suspects, dict(texts(plot, chance))


def on_disk(folder):
    found = sorted(path for path in (folder / "files").rglob("*") if path.is_file())
    return {path.relative_to(folder / "files").as_posix(): path.read_text() for path in found}


def test_exactly_one_culprit_by_a_chain_of_the_length_asked_for():
    for seed in range(400):
        files, hops = 17 + seed % 50, 1 + seed % 8
        culprit, _, written = mystery(seed, files, hops)
        solved = solve(written)
        assert (len(written), list(solved)) == (files, [culprit])
        assert len(set(solved[culprit])) == hops + 1


def test_no_shortcut_beats_chance():
    hits, trials = Counter(), 1200
    for seed in range(trials):
        culprit, suspects, written = mystery(seed, 17, 3)
        suspects = sorted(suspects)
        everything = "".join(written.values())
        own = {name: written[f"suspects/{name.lower().replace(' ', '-')}.md"] for name in suspects}
        measures = {
            "frequency": everything.count,
            "size": lambda name, own=own: len(own[name]),
            "alphabet": str,
            "place in the summary": written["case-summary.md"].index,
            "last mention": everything.rindex,
            "mentions of their code": lambda name, own=own, text=everything: text.count(
                own[name][-12:-2]
            ),
        }
        for label, measure in measures.items():
            for pick in (min, max):
                hits[label, pick] += pick(suspects, key=measure) == culprit
    # Three and a half standard errors.
    assert all(abs(count / trials - 0.25) < 0.044 for count in hits.values()), hits


@pytest.mark.slow
def test_written_case_is_solved_by_its_key_and_passes_the_check(tmp_path):
    assert cli("generate", "c", "--seed", 5, "--files", 170, "--hops", 4).returncode == 0
    key = tomllib.loads((tmp_path / "c/case.toml").read_text())
    assert len(on_disk(tmp_path / "c")) == 170
    assert solve(on_disk(tmp_path / "c")) == {key["answer"]: key["evidence"]}
    assert cli("check", "c").returncode == 0


def test_same_seed_gives_the_same_bytes_in_every_release(tmp_path):
    def digest(seed):
        generate(tmp_path / str(seed), seed, 30, 3)
        return hashlib.sha256(repr(on_disk(tmp_path / str(seed))).encode()).hexdigest()[:16]

    assert digest(1) == "9d9620a2faa4dc55" != digest(2)


@pytest.mark.slow
@pytest.mark.parametrize("flags", [["--files", 16], ["--files", 100_001], ["--hops", 9], []])
def test_bad_request_changes_nothing(tmp_path, flags):
    write_files(tmp_path / "c", {"mine.txt": "precious"})
    assert cli("generate", "c", *flags).returncode == 2
    assert [path.name for path in (tmp_path / "c").iterdir()] == ["mine.txt"]
