"""The intervals, bands and test of `coverage`."""

import numpy as np
import polars as pl

import goldkit as gk
from benchmarks.error_rates import Study, grid
from benchmarks.error_rates._designs import chances, results

CLASSES = 60
SHAPES = {"failures": (20, 60, 200), "skew": (0.8, 1.6)}


def shares(skew):
    """Class shares that fall off as a power of their rank."""
    weights = np.arange(1, CLASSES + 1) ** -skew
    return weights / weights.sum()


def logged(classes, paired=False, copies=1):
    """A log from draws × units of classes. `paired` gives each class a twin; `copies` repeats a unit's failure."""
    draw, unit = np.indices(classes.shape).reshape(2, -1)
    frame = pl.DataFrame({"stratum": draw, "group": draw * classes.shape[1] + unit, "failure": classes.ravel()})
    frame = frame.with_columns(failure=pl.format("{};twin {}", "failure", "failure")) if paired else frame
    return gk.coverage(pl.concat([frame] * copies))


def distinct(classes):
    return 1 + (np.diff(np.sort(classes, axis=1), axis=1) > 0).sum(axis=1)


def next_is_new(rng, draws, failures, skew, paired=False, copies=1):
    """The naive interval is Wald's on the share of rows with a class seen once."""
    classes = rng.choice(CLASSES, (draws, failures), p=shares(skew))
    counts = (classes[:, :, None] == np.arange(CLASSES)).sum(axis=1)
    share = np.minimum((counts * copies == 1).sum(axis=1) * (1 + paired) / (failures * copies), 1)
    half = 1.96 * np.sqrt(share * (1 - share) / (failures * copies))
    rows = logged(classes, paired, copies).table.filter(scope="stratum")
    return rows.with_columns(truth=(counts == 0) @ shares(skew), naive_low=share - half, naive_high=share + half)


def band(rng, draws, failures, skew, times, paired=False):
    """The truth is the number of classes among the first `times` × as many failures."""
    classes = rng.choice(CLASSES, (draws, 2 * failures), p=shares(skew))
    size = round(times * failures)
    rows = logged(classes[:, :failures], paired).tables["curve"].filter(scope="stratum", size=size)
    return rows.with_columns(truth=distinct(classes[:, :size]) * (1 + paired))


def drawn_like_the_set(rng, draws, traffic, strata):
    """The drift table of traffic whose strata have just the set's shares."""
    sizes = 5 * np.arange(1, strata + 1)
    cases = pl.DataFrame({"case_id": range(sizes.sum()), "stratum": np.repeat(range(strata), sizes), "score": 1})
    runs = gk.read_runs(cases)
    for counts in rng.multinomial(traffic, sizes / sizes.sum(), draws):
        yield gk.coverage(runs, traffic=pl.DataFrame({"stratum": range(strata), "count": counts})).tables["drift"]


def no_drift(rng, draws, traffic, strata):
    tables = drawn_like_the_set(rng, draws, traffic, strata)
    return pl.DataFrame({"alarm": [(table["verdict"] != "inconclusive").any() for table in tables]})


def traffic_share(rng, draws, traffic, strata):
    return pl.concat(drawn_like_the_set(rng, draws, traffic, strata)).with_columns(truth="set_share")


def same_order(rng, draws, gap, times, cases=60, systems=6):
    """The truth is the share of today's untied pairs that another set, `times` as large, puts in the same order."""

    def scores(size):
        chance = chances(rng, 0.8, 0.3, (size, 1)) * (1 - gap / 0.8 * np.arange(systems))
        return rng.random(chance.shape) < chance

    rows = []
    for _ in range(draws):
        today, other = scores(cases), scores(cases * times).mean(axis=0)
        frame = pl.concat(results(own[None, :, None], system=str(name)) for name, own in enumerate(today.T))
        ahead, behind = np.nonzero(today.mean(axis=0)[:, None] > today.mean(axis=0))
        row = gk.coverage(frame.drop("stratum")).tables["ranking"].filter(size=cases * times)
        rows.append(row.with_columns(truth=(other[ahead] > other[behind]).mean()))
    return pl.concat(rows)


def on_topics(rng, topics, spaced=True):
    """A made-up message on each topic: five of the topic's twelve words, and four of thirty that all topics use."""
    own = 30 + 12 * topics[:, None] + rng.random((len(topics), 12)).argsort()[:, :5]
    rows = rng.permuted(np.hstack([own, rng.integers(30, size=(len(topics), 4))]), axis=1).tolist()
    if not spaced:
        return ["".join(chr(0x4E00 + word) + chr(0x6000 + word) for word in row) for row in rows]
    letters = str.maketrans("0123456789", "bdkmtaeiou")
    return [" ".join(f"{word:04}".translate(letters) for word in row) for row in rows]


def drawn_from_its_traffic(rng, draws, cases, repeats, messages=500):
    """Whether a random set is told of a gap. With `repeats`, a few messages are much of the traffic."""
    alarms = []
    for _ in range(draws):
        texts = np.array(on_topics(rng, rng.choice(CLASSES, cases + messages, p=shares(0.8))))
        if repeats:
            texts = texts[rng.zipf(1.3, len(texts)) % len(texts)]
        known = pl.DataFrame({"id": range(cases), "input": texts[:cases]})
        result = gk.coverage(known, traffic=pl.DataFrame({"input": texts[cases:]}), add=1)
        alarms.append(result.headline.startswith("At least"))
    return pl.DataFrame({"alarm": alarms})


NAIVE = "Wald on classes seen once"
ENDS = {"failures": (20, 200), "skew": [1.2]}
STUDIES = [
    Study("Chance of a new class", next_is_new, grid(**SHAPES), NAIVE, 0.25),
    Study("Chance of a new class, two classes a failure", next_is_new, grid(**ENDS, paired=[True]), NAIVE, 0.25),
    Study("Chance of a new class, groups of three alike", next_is_new, grid(**ENDS, copies=[3]), NAIVE, 0.25),
    Study("Band at half the failures", band, grid(**ENDS, times=[0.5], paired=(False, True)), share=0.25),
    Study("Band at twice the failures", band, grid(**SHAPES, times=[2]), share=0.25),
    Study(
        "Band at twice the failures, two classes a failure", band, grid(**ENDS, times=[2], paired=[True]), share=0.25
    ),
    Study("Band of pairs in the same order", same_order, grid(gap=(0.01, 0.05), times=(1, 4)), share=0.1),
    Study("No drift in any stratum", no_drift, grid(traffic=(50, 2000), strata=[6]), share=0.15),
    Study("No gap in a random set", drawn_from_its_traffic, grid(cases=(30, 200), repeats=(False, True)), share=0.1),
    Study("A stratum's share of traffic", traffic_share, grid(traffic=(20, 200), strata=[6]), share=0.05),
]
