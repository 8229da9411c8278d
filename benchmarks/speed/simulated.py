"""Seeded results, labels, cases and texts of any size, for `sweep`."""

import json
from datetime import date, timedelta

import numpy as np
import polars as pl

FIRST_DAY = date(2025, 1, 1)
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
WORDS = np.array([first + second + "n" for first in SYLLABLES for second in SYLLABLES])
TEMPLATE = "You are the assistant of a shop. Read the note below with care, and then answer in one short sentence. "


def texts(count, words=25, seed=0, originals=None):
    """Words as unevenly common as a language's. With `originals`, each text is one of so few, but for its last word."""
    chances = 1 / np.arange(3, len(WORDS) + 3)
    drawn = np.random.default_rng(seed).choice(WORDS, (count, words), p=chances / chances.sum())
    if originals:
        drawn[:, :-1] = drawn[np.arange(count) % originals, :-1]
    return [" ".join(row) for row in drawn.tolist()]


def uneven(rng, count, kinds):
    """Which of several kinds each thing is of. The commonest is about five times the rarest."""
    chances = np.linspace(1, 5, kinds)
    return rng.choice(kinds, count, p=chances / chances.sum())


def named(prefix, numbers):
    return prefix + "-" + pl.Series(numbers).cast(pl.String)


def days(numbers):
    return np.datetime64(FIRST_DAY) + numbers


def scored(rng, kind, chance):
    passed = rng.random(len(chance)) < chance
    if kind == "words":
        return np.where(passed, "pass", "fail")
    if kind == "grades":
        return 1 + rng.binomial(4, chance)
    if kind == "shares":
        return rng.beta(1 + 4 * chance, 1)
    if kind == "latency":
        return rng.lognormal(7 - chance, 0.5)
    return passed * 1.0


def results(
    cases=500, systems=3, repeats=2, strata=8, slices=3, groups=0, nights=1, versions=1, measures=0, classes=0,
    words=8, kind="passes", errored=0.0, absent=0.0, swapped=0.05, originals=None, own_runs=False,
):  # fmt: skip
    """A row for each night, system, repeat and case. Each version swaps some of the cases for new ones."""
    rng = np.random.default_rng(0)
    night, system, run, place = np.indices((nights, systems, repeats, cases)).reshape(4, -1)
    version = night * versions // nights
    case = place + version * int(cases * swapped)
    count = case.max() + 1
    group = np.sort(rng.integers(groups, size=count)) if groups else np.arange(count)
    chance = rng.beta(2, 0.6, count)[case] * rng.uniform(0.85, 1, systems)[system]
    failure = named("failure", rng.zipf(1.5, count)[case] % (cases // 10))
    frame = pl.DataFrame({
        "case_id": named("case", case),
        "system": named("system", system),
        "run": run + repeats * case * own_runs,
        "date": days(night),
        "version": (pl.Series(version) + 1).cast(pl.String) + ".0.0",
        "stratum": named("stratum", uneven(rng, count, strata)[group[case]]),
        "slices": named("slice", uneven(rng, count, slices)[case]),
        "input": pl.Series(texts(count, words, originals=originals)).gather(case),
        "output": pl.Series(texts(count, words, seed=1)).gather((case + system) % count),
        "score": scored(rng, kind, chance),
        **{f"cost_{number}": scored(rng, "latency", chance) for number in range(measures)},
    })  # fmt: skip
    if groups:
        frame = frame.with_columns(group=named("group", group[case]))
    if kind == "passes":
        frame = frame.with_columns(failure=pl.when(pl.col("score") == 0).then(failure))
    if classes:
        expected = uneven(rng, count, classes)[case]
        predicted = np.where(frame["score"] == 1, expected, rng.integers(classes, size=len(case)))
        frame = frame.drop("score").with_columns(expected=named("class", expected), predicted=named("class", predicted))
    if errored:
        broke = pl.Series(rng.random(len(case)) < errored)
        status = pl.when(broke).then(pl.lit("error")).otherwise(pl.lit("scored"))
        frame = frame.with_columns(score=pl.when(~broke).then("score"), status=status)
    return frame.filter(rng.random(len(case)) >= absent)


def labels(
    cases=1000, labelled=200, systems=2, humans=2, judges=1, criteria=1, strata=8, groups=0, nights=1, classes=5,
    kind="passes", absent=0.0,
):  # fmt: skip
    """The judges label every output, and the simulated people those of the first cases."""
    rng = np.random.default_rng(0)
    rater, criterion, system, case = np.indices((humans + judges, criteria, systems, cases)).reshape(4, -1)
    chance = rng.beta(0.5, 0.25, (criteria, systems, cases))[criterion, system, case]
    label = pl.Series(scored(rng, kind, chance))
    if kind == "classes":
        label = named("class", np.where(label == 1, case % classes, rng.integers(classes, size=len(case))))
    if kind == "pairs":
        label = pl.Series(np.where(rng.random(len(case)) < 0.1, "tie", np.where(label == 1, "A", "B")))
    frame = pl.DataFrame({
        "case_id": named("case", case),
        "system": named("system", system),
        "criterion": named("criterion", criterion),
        "rater": named("simulated", rater),
        "role": np.where(rater < humans, "human", "judge"),
        "stratum": named("stratum", uneven(rng, cases, strata)[case]),
        "date": days(case % nights),
        "output": pl.Series(texts(cases * systems)).gather(case * systems + system),
        "length": rng.integers(20, 400, (systems, cases))[system, case],
        "label": label,
    })  # fmt: skip
    if groups:
        frame = frame.with_columns(group=named("group", rng.integers(groups, size=cases)[case]))
    return frame.filter((rater >= humans) | ((case < labelled) & (rng.random(len(case)) >= absent)))


def oracle(number):
    """An expectation of one of five kinds, with an output that meets it."""
    fields = {"tool": "refund", "amount": number}
    schema = {"type": "object", "required": ["tool"], "properties": {"amount": {"maximum": number}}}
    return [
        ({"kind": "exact", "value": f"route {number % 9}"}, f"route {number % 9}"),
        ({"kind": "number", "value": number}, f"${number:,}.00"),
        ({"kind": "fields", "fields": fields}, json.dumps(fields)),
        ({"kind": "pattern", "pattern": f"order A-{number}\\b"}, f"Your order A-{number} has left."),
        ({"kind": "schema", "schema": schema}, json.dumps(fields)),
    ][number % 5]


def golden(cases=1000, strata=8, slices=3, words=25, templated=False, originals=None, seed=0):
    """Accepted cases in groups of three, with the ids that `results` gives."""
    for number, text in enumerate(texts(cases, words, seed, originals)):
        yield {
            "id": f"case-{number}",
            "status": "accepted",
            "stratum": f"stratum-{number // 3 % strata}",
            "slices": [f"slice-{number % slices}"],
            "group": f"group-{number // 3}",
            "input": TEMPLATE * templated + text,
            "expected": oracle(number)[0],
            "why_this_exists": "Guards against a wrong answer.",
            "provenance": {"source": "synthetic"},
            "reviewers": ["simulated-a", "simulated-b"],
            "last_reviewed": str(FIRST_DAY + timedelta(number % 300)),
        }
