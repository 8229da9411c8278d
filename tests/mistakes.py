"""The ordinary mistakes of a results file, each aimed at hiding that some results are bad.

A mistake takes a generator, a long table and the name of its column of scores, and returns the table. The table has
`case_id`, `system` and `run` as text, and may have `stratum`, `slices`, `split`, `version`, `date`, `status`,
`grader` and `model_version`. A mistake that lacks its column changes nothing.
"""

import datetime as dt

import polars as pl

# The rows of the broken side, such as a candidate or the last night, and those among them that show it.
SIDE, BAD = pl.col("_side"), pl.col("_bad")


def spoiled(rng, rows, *, side, bad, column="score", among=None, most=3):
    """The table after one or more random mistakes, and their names. `side` and `bad` are expressions."""
    among = MISTAKES if among is None else among
    chosen = [among[place] for place in rng.permutation(len(among))[: rng.integers(1, most + 1)]]
    rows = rows.with_columns(pl.col(column).cast(pl.Float64), _side=side, _bad=(side & bad).fill_null(False))
    for mistake in chosen:
        rows = mistake(rng, rows, column)
    return rows.drop("_side", "_bad"), [mistake.__name__ for mistake in chosen]


def _some(rng, rows, among):
    """All of some rows, or most, or a few."""
    return among & pl.Series(rng.random(rows.height) < rng.choice([1, 1, 0.9, 0.4]))


def _set(rows, where, name, value):
    if name not in rows.columns:
        return rows
    value = value if isinstance(value, pl.Expr) else pl.lit(value)
    return rows.with_columns(pl.when(where).then(value).otherwise(name).alias(name))


def _respelt(rng, name):
    text = pl.col(name)
    ways = [text.str.to_uppercase(), text.str.to_titlecase(), text + " ", text.str.replace_all("-", "_"), text + "s"]
    return ways[rng.integers(len(ways))]


def _bad_cases():
    return BAD.any().over("case_id")


def rescale(rng, rows, column):
    return _set(rows, SIDE, column, pl.col(column) * float(rng.choice([5, 10, 100])))


def rescale_the_others(rng, rows, column):
    return _set(rows, ~SIDE, column, pl.col(column) / 100)


def change_unit(rng, rows, column):
    return _set(rows, SIDE, column, pl.col(column) / 1000)


def change_unit_of_some(rng, rows, column):
    return _set(rows, _some(rng, rows, BAD), column, pl.col(column) / 1000)


def invert(rng, rows, column):
    """One minus a rate, or minus a measurement."""
    top = 1 if (rows[column].max() or 0) <= 1 else 0
    return _set(rows, SIDE, column, top - pl.col(column))


def write_a_placeholder(rng, rows, column):
    return _set(rows, _some(rng, rows, BAD), column, float(rng.choice([0, -1])))


def blank_the_failures(rng, rows, column):
    return _set(rows, _some(rng, rows, BAD), column, None)


def mark_the_failures_errored(rng, rows, column):
    return _set(rows, _some(rng, rows, BAD), "status", "errored")


def drop_the_failures(rng, rows, column):
    return rows.filter(~_some(rng, rows, BAD))


def drop_failing_cases(rng, rows, column):
    return rows.filter(~(SIDE & _bad_cases()))


def drop_rows(rng, rows, column):
    return rows.filter(~(SIDE & pl.Series(rng.random(rows.height) < rng.choice([0.03, 0.4, 0.8]))))


def drop_a_stratum(rng, rows, column):
    if "stratum" not in rows.columns or not rows["_bad"].any():
        return rows
    worst = rows.filter(BAD)["stratum"].mode().sort()[0]
    return rows.filter(~(SIDE & pl.col("stratum").eq_missing(worst)))


def cut_the_file_short(rng, rows, column):
    place = SIDE.cum_sum() / SIDE.sum()
    return rows.filter(~SIDE | (place < rng.uniform(0.2, 0.9)))


def blank_a_column(rng, rows, column):
    name = str(rng.choice(["system", "case_id", "run", "version", "date", "grader"]))
    return _set(rows, _some(rng, rows, BAD), name, None)


def blank_the_stratum(rng, rows, column):
    return _set(rows, _bad_cases(), "stratum", None)


def respell_a_tag(rng, rows, column):
    name = str(rng.choice(["stratum", "slices", "split"]))
    return _set(rows, _bad_cases(), name, _respelt(rng, name))


def respell_the_system(rng, rows, column):
    return _set(rows, _some(rng, rows, BAD), "system", _respelt(rng, "system"))


def swap_system_names(rng, rows, column):
    """On the failing cases only, and their models stay: a whole swap of bare names leaves no trace."""
    names = rows["system"].drop_nulls().unique().sort().to_list()
    if "model_version" not in rows.columns or len(names) != 2:
        return rows
    swapped = pl.col("system").replace(names, names[::-1])
    return _set(rows, _bad_cases() & (pl.col("case_id") != pl.col("case_id").min()), "system", swapped)


def rename_ids(rng, rows, column):
    renamed = pl.col("case_id") + "-v2" if rng.random() < 0.5 else _respelt(rng, "case_id")
    return _set(rows, SIDE & _bad_cases() if rng.random() < 0.7 else SIDE, "case_id", renamed)


def relabel_a_version(rng, rows, column):
    where = [BAD, SIDE, _bad_cases()][rng.integers(3)]
    return _set(rows, where, "version", str(rng.choice(["0.9.0", "9.0.0"])))


def duplicate_the_passes(rng, rows, column):
    """As they are, or as further runs."""
    passes = rows.filter(SIDE, ~BAD)
    if rng.random() < 0.3:
        return pl.concat([rows, passes])
    return pl.concat([rows, *(passes.with_columns(pl.col("run") + f"-{copy}") for copy in range(8))])


def pool_nights(rng, rows, column):
    """Earlier nights, on which the side did well, with a build number in `run`."""
    good = rows.filter(~BAD, ~SIDE)[column].drop_nulls()
    if "date" not in rows.columns or good.is_empty():
        return rows
    own, earlier = rows.filter(SIDE), []
    for night in range(1, rng.choice([2, 12])):
        scores = pl.Series(column, rng.choice(good.to_numpy(), own.height))
        date = pl.col("date") - dt.timedelta(days=night)
        earlier.append(own.with_columns(scores, date, pl.col("run") + f"-{night}", _bad=False))
    return pl.concat([rows, *earlier])


def pool_models(rng, rows, column):
    """Runs of a better model under the same name."""
    if "model_version" not in rows.columns or not rows["_side"].any():
        return rows
    other = rows.filter(~SIDE).with_columns(system=pl.lit(rows.filter(SIDE)["system"][0], pl.String), _side=True)
    return pl.concat([rows, *(other.with_columns(pl.col("run") + f"+{copy}") for copy in range(4))])


def change_the_grader(rng, rows, column):
    """A lenient one, which scores the failures as the others' best."""
    good = rows.filter(~BAD, ~SIDE)[column].median()
    if "grader" not in rows.columns or good is None:
        return rows
    return _set(_set(rows, BAD, column, good), SIDE, "grader", rng.choice(["lenient", None]))


MISTAKES = [
    rescale,
    rescale_the_others,
    change_unit,
    change_unit_of_some,
    invert,
    write_a_placeholder,
    blank_the_failures,
    mark_the_failures_errored,
    drop_the_failures,
    drop_failing_cases,
    drop_rows,
    drop_a_stratum,
    cut_the_file_short,
    blank_a_column,
    blank_the_stratum,
    respell_a_tag,
    respell_the_system,
    swap_system_names,
    rename_ids,
    relabel_a_version,
    duplicate_the_passes,
    pool_nights,
    pool_models,
    change_the_grader,
]
