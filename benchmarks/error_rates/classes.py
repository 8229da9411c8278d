"""The figures by class of `scores` and `compare`."""

import numpy as np
import polars as pl

import goldkit as gk
from benchmarks.error_rates import Study, grid

PAIR = {"baseline": "0", "candidate": "1"}


def shares(classes):
    """The commonest class is four times as common as the rarest."""
    weights = np.linspace(4, 1, classes)
    return weights / weights.sum()


def chances(classes, accuracy, pull=0.0):
    """Each class's chances of being taken for each. `pull` is the share of all answers that go to the rarest."""
    errors = np.roll(np.eye(classes), 1, axis=1) / 2 + (1 - np.eye(classes)) / (classes - 1) / 2
    plain = accuracy * np.eye(classes) + (1 - accuracy) * errors
    return (1 - pull) * plain + pull * np.eye(classes)[-1]


def truth(chance, statistic):
    """The rarest class's figure, or macro-F1."""
    joint = shares(len(chance))[:, None] * chance
    hits, meant, said = joint.diagonal(), joint.sum(axis=1), joint.sum(axis=0)
    f1 = 2 * hits / (meant + said)
    return {"precision": (hits / said)[-1], "recall": (hits / meant)[-1], "f1": f1[-1], "macro_f1": f1.mean()}[
        statistic
    ]


def results(rng, systems, cases, repeats=1, group=1):
    """Half of the answers share their luck with the case's other runs and systems, and with the rest of its group."""
    classes, groups = len(systems[0]), np.arange(cases) // group
    expected = rng.choice(classes, cases, p=shares(classes))[groups]
    shape = (len(systems), repeats, cases)
    luck = np.where(rng.random(shape) < 0.5, rng.random(cases)[groups], rng.random(shape))
    predicted = (luck[..., None] > np.cumsum(systems, axis=2)[:, None, expected]).sum(axis=-1)
    system, run, case = np.indices(shape).reshape(3, -1)
    columns = {"system": system, "run": run, "case_id": case, "expected": expected[case]}
    frame = pl.DataFrame({**columns, "predicted": predicted.ravel()})
    return frame.with_columns(group=groups[case]) if group > 1 else frame


def figures(table, classes, statistic):
    """A class that the sample lacks has no figure, and so makes no claim."""
    rarest = pl.col("label").is_null() | (pl.col("label") == str(classes - 1))
    return table.filter(rarest, statistic=statistic).drop_nulls("low").select("low", "high")


def scored(rng, draws, cases, classes, accuracy, statistic, **design):
    chance = chances(classes, accuracy)
    tables = (gk.scores(results(rng, [chance], cases, **design)).tables["classes"] for _ in range(draws))
    return pl.concat(figures(each, classes, statistic) for each in tables).with_columns(truth=truth(chance, statistic))


def changed(rng, draws, cases, classes, pull, statistic, **design):
    old, new = chances(classes, 0.85), chances(classes, 0.85, pull)
    tables = (gk.compare(results(rng, [old, new], cases, **design), **PAIR).tables["classes"] for _ in range(draws))
    change = truth(new, statistic) - truth(old, statistic)
    return pl.concat(figures(each, classes, statistic) for each in tables).with_columns(truth=change)


def unchanged(rng, draws, cases, classes, **design):
    same = [chances(classes, 0.8)] * 2
    tables = (gk.compare(results(rng, same, cases, **design), **PAIR).tables["classes"] for _ in range(draws))
    return pl.DataFrame({"alarm": [(table["verdict"] != "inconclusive").any() for table in tables]})


def at_the_bar(rng, draws, cases, classes, require, statistic, verdict, **design):
    """How often a rule whose bar is the truth gets a verdict."""
    old, new = chances(classes, 0.85), chances(classes, 0.85, 0.05)
    level, loss = truth(new, statistic), truth(old, statistic) - truth(new, statistic)
    rule = {"require": require, "statistic": statistic} | (
        {"margin": loss} if require == "no_worse" else {"rate": level}
    )
    if statistic != "macro_f1":
        rule["label"] = str(classes - 1)
    policy = {"rules": [rule]}
    tables = (gk.release(results(rng, [old, new], cases, **design), policy=policy, **PAIR).table for _ in range(draws))
    return pl.DataFrame({"alarm": [table["verdict"][1] == verdict for table in tables]})


FIGURES = ("precision", "recall", "f1", "macro_f1")
DESIGNS = ({"repeats": 3}, {"group": 4})
STUDIES = [
    Study(
        "The rarest class, and macro-F1",
        scored,
        grid(cases=(60, 300), classes=(3, 10), accuracy=(0.7, 0.95), statistic=FIGURES),
        share=0.25,
    ),
    Study(
        "The same with repeats or groups",
        scored,
        [
            each | design
            for each in grid(cases=[120], classes=[3], accuracy=[0.8], statistic=FIGURES)
            for design in DESIGNS
        ],
        share=0.25,
    ),
    Study(
        "The change in each",
        changed,
        grid(cases=(60, 300), classes=(3, 10), pull=(0, 0.1), statistic=FIGURES),
        share=0.25,
    ),
    Study(
        "No change: any class or figure",
        unchanged,
        [*grid(cases=[1540], classes=[77]), *({"cases": 300, "classes": 3} | design for design in ({}, *DESIGNS))],
        share=0.1,
    ),
    Study(
        "A rule at its bar",
        at_the_bar,
        grid(
            cases=[300],
            classes=[3],
            require=("min_rate", "no_worse"),
            statistic=("precision", "f1", "macro_f1"),
            verdict=("pass", "fail"),
        ),
        share=0.1,
    ),
]
