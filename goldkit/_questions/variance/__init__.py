"""How much does a score move when nothing changed?"""

from goldkit._core.case_scores import one_version
from goldkit._core.runs import Runs
from goldkit._display.result import Result
from goldkit._files.reading import Source
from goldkit._questions.variance import compute, views, wording
from goldkit._read.read_runs import as_runs


def variance(
    runs: "Runs | Source", *, system: str | None = None, version: str | None = None, confidence: float = 0.95
) -> Result:
    """How far each system's score moves between runs with nothing changed: overall, per stratum and per slice.

    Parameters
    ----------
    runs : Runs, path or frame
        Results in which a system ran the same cases at least twice, with a `run` column that numbers the repeats.
        A system may have up to 1,000 runs.
    system : str, optional
        The one system to analyse. By default the tables hold them all, and the answer is about the noisiest.
    version : str, optional
        The dataset version. By default the latest.
    confidence : float
        The confidence level of the noise floor, the intervals and the test for a run effect.

    Returns
    -------
    Result
        `table` has a row per scope and system: `scope`, `name`, `system`, `cases`, `runs`; `run_sd`, the standard
        deviation of a run's score, between `run_sd_low` and `run_sd_high`; `noise_floor`, the gap that two future runs
        stay within; `flaky`, the cases that both passed and failed; and `always_failing`, the repeated cases that never
        passed. The last two need pass/fail scores. `tables` holds:

        - `cases`, a row per flaky, varying or always failing case: `system`, `case_id`, `stratum`, `kind`, `passes`,
          `runs`, `score`, `spread` (highest minus lowest), `scores` by run, and `regraded` (one output got two scores).
        - `pass_k`, per system and k: `system`, `k`, `pass_at_k` (any of k tries passes), `pass_all_k` (all do),
          `pass_all_low`, `pass_all_high`, `cases`.
        - `runs`, per scope, system and run: `scope`, `name`, `system`, `run`, `cases`, `score`.
        - `components`, per system: `system`, the variances `case`, `run` and `residual`, and the test for a shared run
          effect: `p_value`, `p_adjusted`, `run_effect`.
        - `repeats`, per system and 1 to 10 runs: `system`, `repeats`, `standard_error`, `gain` over one run fewer,
          `with_new_cases` (the error had the same calls gone to new cases), `noise_floor`, `worthwhile`.
        - `answers`, per scope and system, from the `output` column: `scope`, `name`, `system`, `cases`, `same_answer`,
          `same_score` (the output changed and the score did not), `regraded`.

    Notes
    -----
    The components are those of a two-way analysis of variance of cases and runs, by Henderson's fitting-constants
    method where there are gaps. The run effect is tested by Cochran's Q, with Holm's adjustment over systems. The noise
    floor is the larger of a t limit on whole runs and a normal limit on the scatter within cases. From only two runs it
    rests on that scatter and on the gap between them, and can miss a shift that hits a whole run. pass^k is as in
    τ-bench. docs/methods/variance.md has the formulas.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> rows = pl.DataFrame({"case_id": list("aabbcc"), "run": [1, 2] * 3, "score": [1, 1, 1, 0, 0, 0]})
    >>> gk.variance(rows).tables["cases"].select("case_id", "kind").rows()
    [('b', 'flaky'), ('c', 'always_failing')]
    """
    runs = as_runs(runs)
    sample = one_version(runs, confidence, [] if system is None else [system], version)
    tables = compute.noise_tables(sample)
    table = tables.pop("main")
    return Result(
        "variance",
        *wording.answer(sample, table, tables),
        table.drop(compute.INTERNAL),
        tables,
        [*sample.findings, *wording.caveats(sample, table, tables)],
        {"system": system, "version": sample.version, "confidence": confidence, **runs.parameters},
        runs.inputs,
        _views=views.VIEWS,
    )
