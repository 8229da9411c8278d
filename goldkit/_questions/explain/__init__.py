"""What do the cases that got worse have in common?"""

from goldkit._core.case_scores import one_version
from goldkit._core.case_text import hidden_because
from goldkit._core.pairing import pair_systems
from goldkit._core.runs import Runs
from goldkit._display.result import Result
from goldkit._files.reading import Source
from goldkit._questions.explain import compute, features, views, wording
from goldkit._read.read_runs import as_runs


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
    version : str, optional
        The dataset version. By default the latest that both systems ran.
    confidence : float
        The level of the intervals. A pattern is named when its `p_adjusted` is under 1 minus this.

    Returns
    -------
    Result
        `table` has the 20 strongest features, strongest first: `feature`, `value`, the `cases` that have it, their
        mean change (candidate minus baseline) as `estimate`, `low` and `high`, and `p_adjusted`. Then `kind`, which is
        `case` for what may be a cause and `output` for what only describes the failure; how many of its cases
        `regressed`; the mean change `elsewhere`; and the `case_ids` that got worse. `tables["runs"]` has each
        `system`'s and `run`'s `cases` and `score`.

    Notes
    -----
    A feature needs five cases inside it and five outside. Its score is the standardized gap between the mean change
    inside and outside, and `p_adjusted` is the share of 999 permutations in which any feature scores as high (Westfall
    and Young, 1993). Whole groups are permuted where there are any. A feature of the output must also be commoner in
    the new failures than in the baseline's, by Fisher's exact test. Those tests take a fifth of the level, and the
    features of the case the rest. The intervals do not allow for the search, so the strongest feature's change is
    likely to be overstated. Of more than 20,000 cases, a random 20,000 are searched.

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
    sample = one_version(runs, confidence, [baseline, candidate], version)
    pairs, pairing_caveats = pair_systems(sample, baseline, candidate)
    searched = compute.searched(pairs)
    hidden = hidden_because(runs.rows, runs.dataset, show_text)
    part = features.with_other_columns(sample, runs.rows, searched["case_id"])
    of_cases = features.case_features(part, searched, runs.dataset, hidden)
    of_outputs = features.output_features(part, baseline, hidden)
    table, tried = compute.patterns(sample, searched, of_cases, of_outputs, candidate)
    options = {"baseline": baseline, "candidate": candidate, "version": sample.version, "confidence": confidence}
    return Result(
        "explain",
        *wording.answer(sample, searched, table, tried, compute.odd_run(sample, candidate)),
        table,
        {"runs": compute.run_table(sample, [baseline, candidate])},
        [*sample.findings, *pairing_caveats, *wording.caveats(pairs, searched, searched.select(hidden).to_series())],
        {**options, "show_text": show_text, **runs.parameters},
        runs.inputs,
        _views=views.VIEWS,
    )
