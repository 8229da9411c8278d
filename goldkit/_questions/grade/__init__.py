"""From a table of outputs to scored results, by each case's oracle."""

from collections.abc import Mapping
from dataclasses import replace

from goldkit._core.ratings import Ratings
from goldkit._core.runs import Runs
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.extract import Extract, as_steps, extract_fault
from goldkit._dataset.read_dataset import Cases, as_dataset
from goldkit._files.reading import Source
from goldkit._findings import GoldkitError, quoted
from goldkit._questions.grade import compute, wording
from goldkit._questions.grade.compute import Check
from goldkit._questions.grade.outputs import read_outputs
from goldkit._questions.grade.rated import rater
from goldkit._read.columns import Columns
from goldkit._read.read_ratings import as_ratings
from goldkit._read.read_runs import read_runs
from goldkit._read.roster import is_stated, with_dataset

_OF_THE_TOOLS_SCORES = ("tool_figure", "doubtful_scores")


def grade(
    dataset: "Dataset | Cases",
    outputs: Source,
    *,
    checks: Mapping[str, Check] | None = None,
    ratings: "Ratings | Source | None" = None,
    version: str | None = None,
    columns: Columns | None = None,
    extract: Extract | None = None,
    format: str | None = None,
    metric: str | None = None,
    encoding: str | None = None,
) -> Runs:
    """Score outputs against the oracles of a dataset's accepted cases.

    An accepted case with no output is absent, and an errored row stays errored: neither is a failure.

    Parameters
    ----------
    dataset : Dataset, path or frame
        A Dataset, a dataset folder, or a file or frame of cases.
    outputs : path, list of paths or frame
        A table with `case_id` and `output`, and optionally the other columns of `read_runs`; or a log of Inspect,
        lm-eval, promptfoo or DeepEval. Earlier scores are dropped.
    checks : dict of functions, optional
        Your functions for `check` oracles, by name. Each takes the output and the case as a dict, and returns True,
        False, or None for unscored. One that raises leaves its row unscored. Code in a dataset is never run.
    ratings : Ratings, path or frame, optional
        Pass/fail labels for `rubric` and `judgment` oracles. The people's majority decides or, where no person rated,
        the judges'.
    version : str, optional
        Grade every row against this version. By default a row is graded against the one that it names, or else the
        newest. Outputs are matched by id, so a case that replaced another is absent from older outputs.
    columns : dict, optional
        Each standard name with the source's own heading, or with several that together make a key.
    extract : str, dict or list, optional
        How to take the answer out of an output, for the oracles that have no `extract` of their own: `"json"`,
        `"last_number"`, `"after_reasoning"`, `{"pattern": …}`, or a list of these to apply in turn. `json` and
        `last_number` pass over an oracle whose key is not of that form.
    format : str, optional
        The harness that wrote a log, or `table`, as in `read_runs`.
    metric : str, optional
        For an lm-eval log with several filters, the measure whose filtered outputs to grade. Its multiple-choice
        logs hold no written answer, and are refused.
    encoding : str, optional
        The encoding of output files that are not Unicode, such as `gbk`.

    Returns
    -------
    Runs
        Results that every report reads. In `table`, `score` is 1 or 0, `status` is `scored`, `errored`, `unscored` or
        `absent`, and `grader` comes from the contract. The added column `reason` says why a row failed or was left
        unscored, and never quotes a value.

        | `status` | When |
        |---|---|
        | `scored` | The oracle passed or failed the output. |
        | `errored` | The row's own `status` said so. |
        | `unscored` | A function or rating is missing, or the oracle is malformed or redacted. |
        | `absent` | A case has no row, or a null or empty cell as its output. An empty string in JSON is an answer. |

    Notes
    -----
    docs/oracles.md describes each kind of oracle, and what normalizing ignores. Schemas are validated by the
    `jsonschema` package, with formats asserted.

    A rating names a criterion by its text or its number, and one that names none covers them all. One failed criterion
    fails the case. Otherwise a tie or an unrated criterion leaves it unscored. A rating speaks only for the output that
    was rated, so with several systems the ratings need a `system` column, and where repeats differ, `output` or `run`.

    In the CSV that `goldkit grade` writes, text that a spreadsheet would run or reinterpret, such as `=SUM(A1)` or
    `007`, goes behind an apostrophe. The column `goldkit_escaped` tells goldkit to take it off.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> cases = pl.DataFrame({"id": ["a", "b"], "expected": ["yes", "no"]})
    >>> outputs = pl.DataFrame({"case_id": ["a", "b"], "output": ["yes", "maybe"]})
    >>> gk.grade(cases, outputs).table["case_id", "score", "reason"].rows()
    [('a', 1.0, None), ('b', 0.0, 'the output is not an expected value')]
    """
    if fault := extract_fault(extract):
        raise GoldkitError(f"extract is {quoted(extract)}.", f"Grading {fault}.")
    steps = as_steps(extract)
    dataset = as_dataset(dataset).at(version)
    version = None if version is None else dataset.version
    tables, rows = read_outputs(outputs, version, columns, metric=metric, format=format, encoding=encoding)
    labels = None if ratings is None else as_ratings(ratings)
    held = {name: dataset.at(name or dataset.version) for name in rows["version"].unique().sort()}
    rows = compute.scored(compute.with_absent(rows, held), held, checks or {}, rater(labels, rows), steps)
    findings = (
        *(finding for table in tables for finding in table.findings if finding.code not in _OF_THE_TOOLS_SCORES),
        *(labels.findings if labels else ()),
        *wording.not_graded(rows),
        *wording.wrapped_outputs(compute.wrapped(rows, held, steps), rows.filter(score=False).height),
        *wording.doubtful_oracles(rows, held),
    )
    results = rows.drop("reason", "needs")
    runs = read_runs(results.select(name for name in results.columns if name == "score" or is_stated(results[name])))
    runs = replace(
        runs,
        rows=runs.rows.with_columns(rows["reason"]),
        findings=findings,
        parameters={**runs.parameters, "extract": steps} if steps else runs.parameters,
        inputs=(*(table.input for table in tables), *(labels.inputs if labels else ())),
    )
    return with_dataset(runs, dataset)
