"""What do the cases that got worse have in common?"""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from scipy import sparse

from goldkit._core.admit import admitted
from goldkit._core.case_scores import one_version
from goldkit._core.case_text import hidden_because, with_class_names
from goldkit._core.measure import Measure
from goldkit._core.pairing import pair_systems
from goldkit._core.runs import Runs
from goldkit._core.sample import Sample
from goldkit._core.scopes import FEWEST_CASES, INTERVAL, Row, group_codes
from goldkit._display import formats
from goldkit._display.result import Result
from goldkit._display.tables import show
from goldkit._display.views import View
from goldkit._files.names import names
from goldkit._files.reading import Source
from goldkit._findings import Finding, count, flag, quoted
from goldkit._questions.caveats import many_missing
from goldkit._questions.explain.features import (
    FAILURE_CLASS,
    case_features,
    case_inputs,
    distinct_texts,
    output_features,
    with_other_columns,
)
from goldkit._read.read_runs import as_runs
from goldkit._stats.overlap import Flags
from goldkit._stats.patterns import above_share_p, more_common_p, strongest_falls
from goldkit._stats.run_effect import moves_as_whole, run_scores
from goldkit._stats.spread import Floats, constant

MOST_CASES = 20_000
_MOST_ROWS, _MOST_DRAWN = 20, 8
# The share of the false alarms that goes to features of the output. The rest goes to those of the case.
_OUTPUT_SHARE = 0.2
_KEY = ["kind", "feature", "value"]
_COLUMNS = {
    **dict.fromkeys(("feature", "value"), pl.String),
    "cases": pl.Int64,
    **INTERVAL,
    "p_adjusted": pl.Float64,
    "kind": pl.String,
    "regressed": pl.Int64,
    "elsewhere": pl.Float64,
    "case_ids": pl.List(pl.String),
}


def explain(
    runs: "Runs | Source",
    *,
    baseline: str,
    candidate: str,
    show_text: bool | None = None,
    version: str | None = None,
    confidence: float = 0.95,
) -> Result:
    """What do the cases that got worse have in common, and is that more than chance?

    It tries strata, slices, the values of the results' other columns and of the dataset's other fields, the input's
    length and words, failure classes, and the form of the output: empty, cut short, not JSON, not a number, none of
    the baseline's usual answers, short or long.

    Parameters
    ----------
    runs : Runs, or a source of results
        Results of both systems on the same cases.
    baseline : str
        The system to compare against.
    candidate : str
        The system under test.
    show_text : bool or None
        Whose words are searched, by the rule of `cases`. A holdout, confidential or redacted case lends no word.
        Where text is not shown, another column is tried only if it is plainly a category.
    version : str, optional
        The dataset version. By default the latest that both systems ran.
    confidence : float
        The level of the intervals. A pattern is named when its `p_adjusted` is under 1 minus this.

    Returns
    -------
    Result
        `table` has the 20 strongest features, strongest first, with the mean change of their cases as `estimate`.
        `tables["runs"]` has each run's score.

    Notes
    -----
    `p_adjusted` allows for the search, by Westfall and Young's (1993) permutation test. The intervals do not, so the
    strongest feature's change is likely to be overstated. docs/methods/patterns.md has the method and its limits.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> wide = pl.DataFrame({"case_id": range(100), "language": ["de"] * 20 + ["en"] * 80, "old": 1})
    >>> runs = gk.read_runs(wide.with_columns(new=pl.col("case_id") >= 12), systems=["old", "new"])
    >>> gk.explain(runs, baseline="old", candidate="new").table.select("feature", "value", "estimate").row(0)
    ('language', 'de', -0.6)
    """
    runs = as_runs(runs)
    sample = admitted(one_version(runs, confidence, [baseline, candidate], version))
    pairs, pairing_findings, _ = pair_systems(sample, baseline, candidate)
    searched = pairs.drop_nulls("difference").with_columns(pl.col("case_id").cast(pl.String))
    if searched.height > MOST_CASES:
        searched = searched.sample(MOST_CASES, seed=0)
    hidden = hidden_because(runs.rows, runs.dataset, show_text)
    part = with_other_columns(sample, with_class_names(runs.rows, hidden, runs.dataset), searched["case_id"])
    inputs = case_inputs(part, searched, runs.dataset)
    searched = searched.with_columns(text=distinct_texts(searched, inputs))
    of_cases = case_features(part, searched, inputs, runs.dataset, hidden)
    table, tried = _patterns(sample, searched, of_cases, output_features(part, baseline, hidden), candidate)
    options = {"baseline": baseline, "candidate": candidate, "version": sample.version, "confidence": confidence}
    return Result(
        "explain",
        *_answer(sample, searched, table, tried, _odd_run(sample, candidate)),
        table,
        {"answer": _in_words(table, confidence), "runs": _run_table(sample, [baseline, candidate])},
        [*sample.findings, *pairing_findings, *many_missing(sample), *_not_searched(pairs, searched, hidden)],
        {**options, "show_text": show_text, **runs.parameters},
        runs.inputs,
        _main=_main_view,
        _unpublished=["answer"],
    )


def _patterns(
    sample: Sample, pairs: pl.DataFrame, of_cases: pl.DataFrame, of_outputs: pl.DataFrame, candidate: str
) -> tuple[pl.DataFrame, int]:
    """The strongest features, and how many were tried. Tests take one case of each `text`, and figures take all."""
    pairs = pairs.with_row_index("among_all")
    tested = pairs.sample(fraction=1, shuffle=True, seed=0).unique("text", keep="first").sort("among_all")
    of_candidate = of_outputs.filter(system=candidate).drop("system")
    rows = pl.concat([of_cases.with_columns(kind=pl.lit("case")), of_candidate.with_columns(kind=pl.lit("output"))])
    rows = rows.join(pairs.select("case_id", "among_all"), on="case_id", maintain_order="left")
    rows = rows.join(tested.select("case_id").with_row_index("place"), on="case_id", how="left", maintain_order="left")
    features = rows.group_by(_KEY, maintain_order=True).agg(pl.col("place", "among_all").drop_nulls().unique().sort())
    features = features.filter(pl.col("place").list.len().is_between(FEWEST_CASES, tested.height - FEWEST_CASES))
    features = features.unique(["kind", "place"], keep="first", maintain_order=True)
    changes = sample.measure.sign * tested["difference"].to_numpy()
    if features.is_empty() or not (changes < 0).any() or constant(changes):
        return pl.DataFrame(schema=_COLUMNS), features.height
    cells = features.select("place").with_row_index("row").explode("place")
    matrix = sparse.csr_array((np.ones(cells.height), (cells["row"], cells["place"])), (features.height, tested.height))
    strength, p_adjusted = strongest_falls(matrix, changes, group_codes(tested))
    novelty = _novelty_p(sample, tested, features, of_outputs.filter(pl.col("system") != candidate))
    of_case = np.minimum(p_adjusted / (1 - _OUTPUT_SHARE), 1.0)
    p_adjusted = np.where(features["kind"] == "case", of_case, np.maximum(p_adjusted, novelty))
    features = features.with_columns(strength=strength, p_adjusted=p_adjusted)
    unclear = pl.col("p_adjusted") >= 1 - sample.confidence
    order = unclear, pl.when(unclear).then("p_adjusted"), -pl.col("strength").round(9)
    strongest = features.filter(pl.col("strength") > 0).sort(order, maintain_order=True).head(_MOST_ROWS)
    described = [_row(sample, pairs, row) for row in strongest.iter_rows(named=True)]
    return pl.DataFrame(described, _COLUMNS), features.height


def _novelty_p(sample: Sample, pairs: pl.DataFrame, features: pl.DataFrame, of_baseline: pl.DataFrame) -> Floats:
    """For features of the output: whether they are commoner in the new failures than in the baseline's own.

    A failure class goes with failing by its nature, so without this every class would be a pattern. Where the baseline
    has too few failures to go by, a class needs more than an even share, and any other feature has to be commoner in
    the candidate.
    """
    measure, groups = sample.measure, group_codes(pairs)
    worse = measure.sign * pairs["difference"].to_numpy() < 0
    failed = pairs["baseline"].to_numpy() != measure.best if measure.bounds else np.zeros(pairs.height, dtype=bool)
    before = of_baseline.join(pairs.select("case_id").with_row_index("place"), on="case_id")
    outputs = features.with_row_index().filter(kind="output")
    classes = outputs.filter(feature=FAILURE_CLASS).height

    def tally(has: Flags, among: Flags) -> tuple[int, int]:
        """Cases of one group may fail in one way for one reason, so they count as one."""
        units = among.sum() if groups is None else len(np.unique(groups[among]))
        return round(units * (has & among).sum() / max(among.sum(), 1)), int(units)

    p_values = np.zeros(features.height)
    for row in outputs.iter_rows(named=True):
        now, then = np.zeros((2, pairs.height), dtype=bool)
        now[row["place"]] = True
        then[before.filter(feature=row["feature"], value=row["value"])["place"].to_numpy()] = True
        if failed.sum() >= FEWEST_CASES:
            p_value = more_common_p(tally(now, worse), tally(then, failed))
        elif row["feature"] == FAILURE_CLASS:
            p_value = above_share_p(*tally(now, worse), 1 / classes)
        else:
            p_value = above_share_p(*tally(now, now != then), 0.5)
        p_values[row["index"]] = min(p_value * outputs.height / _OUTPUT_SHARE, 1.0)
    return p_values


def _row(sample: Sample, pairs: pl.DataFrame, feature: Row) -> Row:
    inside = pairs[feature["among_all"]]
    changes = inside["difference"].to_numpy()
    outside = (pairs["difference"].to_numpy().sum() - changes.sum()) / (pairs.height - inside.height)
    gains = sample.measure.sign * changes
    worse = inside["case_id"][np.argsort(gains, kind="stable")[: (gains < 0).sum()]]
    return {**feature, **sample.difference(inside), "elsewhere": outside, "case_ids": worse.to_list()}


def _run_table(sample: Sample, systems: Sequence[str]) -> pl.DataFrame:
    """Each run's score, so that one broken run stands out."""
    runs = sample.rows.group_by(pl.col("system", "run").cast(pl.String)).agg(
        cases=pl.col("score").count(), score=pl.col("score").sort().mean()
    )
    return runs.sort(pl.col("system").cast(pl.Enum(systems)), pl.col("run").cast(pl.Enum(names(runs["run"]))))


def _odd_run(sample: Sample, system: str) -> str | None:
    """A system's worst run, if its runs move as a whole and would not without that one."""
    own = sample.of(system)
    matrix = own.run_matrix()
    scored = ~np.isnan(matrix).all(axis=0)
    if scored.sum() < 2 or not moves_as_whole([matrix]):
        return None
    worst = int(np.flatnonzero(scored)[np.argmin(sample.measure.sign * run_scores(matrix))])
    return None if moves_as_whole([np.delete(matrix, worst, axis=1)]) else own.run_names()[worst]


def _not_searched(pairs: pl.DataFrame, searched: pl.DataFrame, hidden: pl.Expr) -> Iterator[Finding]:
    scored, reasons = pairs["difference"].count(), searched.select(hidden).to_series()
    if searched.height < scored:
        yield flag("cut_short", f"A random {searched.height:,} of the {count(scored, 'case')} were searched.")
    if copies := searched.height - searched["text"].n_unique():
        repeats = count(copies, "near-copy", "near-copies")
        yield flag("left_out", f"The tests leave out {repeats} of other inputs, so that a text counts once.")
    if protected := int((reasons == "protected").sum()):
        cases = count(protected, "holdout, confidential or redacted case")
        yield flag("text_withheld", f"The words of {cases} were not searched.")
    if "not_asked" in reasons:
        message = "The words of the inputs were not searched, since no dataset says whether they are protected."
        yield flag("text_withheld", message, "Set show_text=True (--show-text), or name the dataset.")


def _answer(
    sample: Sample, pairs: pl.DataFrame, table: pl.DataFrame, tried: int, broken: str | None
) -> tuple[str, str]:
    """The headline and the next step. `broken` is a run of the candidate that stands apart from its others."""
    if pairs.is_empty():
        return "Cannot tell: no case was scored for both systems.", "Run both systems on the same cases."
    worse = pairs.filter(sample.measure.sign * pl.col("difference") < 0)
    if worse.is_empty():
        return "No case got worse, so there is nothing to explain.", ""
    if broken is not None:
        headline = f"Run {quoted(broken)} of the candidate scored clearly worse than its other runs."
        return headline, "Find out what went wrong in that run."
    cases = f"the {count(worse.height, 'case')} that got worse"
    clear = table.filter(pl.col("p_adjusted") < 1 - sample.confidence)
    if clear.height:
        first = clear.row(0, named=True)
        return _pattern(first, cases, sample.measure), f"Read the cases where {_condition(first)}."
    copies = int(worse["text"].unique_counts().to_numpy().max())
    if copies >= max(FEWEST_CASES, worse.height / 2):
        headline = f"Of {cases}, {copies:,} are near-copies of one input. They count once, and show no wider pattern."
        return headline, "Read one of them, and try other wordings of it."
    next_step = "Read the cases one by one: they may share something that no column or word records."
    if not tried:
        return f"Cannot tell what lies behind {cases}: no feature covers {FEWEST_CASES} different cases.", next_step
    return f"Among {count(tried, 'feature')} tried, {cases} share nothing more than chance would.", next_step


def _pattern(row: Row, cases: str, measure: Measure) -> str:
    share = f"{row['regressed']:,} of {cases}"
    if row["kind"] == "output":
        return f"In {share}, {_condition(row)}. That describes the failure, and is not its cause."
    inside, outside = (formats.change(row[name], measure) for name in ("estimate", "elsewhere"))
    return f"Cases where {_condition(row)} hold {share}: they moved by {inside}, against {outside} elsewhere."


def _condition(row: Row) -> str:
    """A feature as a clause."""
    feature, value = row["feature"], row["value"]
    if feature == "word":
        return f"the input has the word {quoted(value)}"
    if feature == "output" or value.startswith(("at most ", "at least ")):
        return f"the {feature} is {value}"
    return f"the {feature} is {quoted(value)}"


def _in_words(table: pl.DataFrame, confidence: float) -> pl.DataFrame:
    is_clear = pl.col("p_adjusted") < 1 - confidence
    return table.select(
        pl.format("{}: {}", "feature", "value").alias("pattern"),
        pl.when(is_clear).then(pl.lit("more than chance")).otherwise(pl.lit("may be chance")).alias("verdict"),
        pl.col("kind").replace({"case": "may be a cause", "output": "describes the failure"}),
        *("cases", "regressed", *INTERVAL, "elsewhere", "p_adjusted"),
    )


def _main_view(result: Result) -> View:
    from goldkit._display.marks import intervals

    rows = result.tables["answer"]
    chart = intervals(result, rows, by="pattern", color="verdict", line=(0, "no change"), most=_MOST_DRAWN)
    return show(result, rows, chart=chart, most=_MOST_DRAWN)
