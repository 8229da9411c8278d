"""From a table of outputs to scored results, by each case's oracle."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from goldkit._core.ratings import Ratings
from goldkit._core.runs import Runs
from goldkit._dataset.case import Case
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.extract import Extract, Step, as_steps, extract_fault
from goldkit._dataset.oracles import RATED, Assessment, answer_in, assess, oracle_doubts, oracle_faults, with_extract
from goldkit._dataset.read_dataset import Cases, as_dataset
from goldkit._dataset.spelling import respelt
from goldkit._files.names import natural
from goldkit._files.reading import Source
from goldkit._findings import Finding, GoldkitError, count, flag, listing, quoted
from goldkit._questions.grade.outputs import SET, read_outputs
from goldkit._questions.grade.parts import PARTS, Keys, with_failed_fields
from goldkit._questions.grade.rated import Row, rater
from goldkit._questions.grade.wrapping import wrapping_findings
from goldkit._read.columns import Columns
from goldkit._read.predictions import BLANK_OUTPUT
from goldkit._read.read_ratings import as_ratings
from goldkit._read.read_runs import read_runs
from goldkit._read.roster import is_stated, with_dataset

_OF_THE_TOOLS_SCORES = ("tool_figure", "doubtful_scores")
_REMEDIES = {
    "check": "Pass a function of that name in checks, which returns True or False.",
    "ratings": "Pass ratings with a pass or fail for each criterion of each output.",
    "oracle": "goldkit check says what is wrong with an oracle. A redacted case cannot be graded.",
}

Check = Callable[[str, dict[str, Any]], bool | None]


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
    errors: str = "exclude",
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
        `"choice"`, `"last_number"`, `"after_reasoning"`, `{"pattern": …}`, or a list of these to apply in turn. `json`,
        `choice` and `last_number` pass over an oracle whose key is not of that form.
    format : str, optional
        The harness that wrote a log, or `table`, as in `read_runs`.
    metric : str, optional
        For an lm-eval log with several filters, the measure whose filtered outputs to grade. Its multiple-choice
        logs hold no written answer, and are refused.
    encoding : str, optional
        The encoding of output files that are not Unicode, such as `gbk`.
    errors : str
        As in `read_runs`: with `"fail"`, an errored row or a blank output is a failure.

    Returns
    -------
    Runs
        Results that every report reads. In `table`, `score` is 1 or 0, and `grader` comes from the contract. The added
        column `reason` says why a row failed or was left unscored, and never quotes a value. Where the keys are classes
        (see docs/classifiers.md), `expected` and `predicted` hold the labels. For a `fields` oracle, `field_results`
        holds each field's outcome as JSON, and `failure` the fields that failed, unless the row has classes of its own.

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
    rows = _scored(_with_absent(rows, held), held, checks or {}, rater(labels, rows), steps)
    findings = (
        *(finding for table in tables for finding in table.findings if finding.code not in _OF_THE_TOOLS_SCORES),
        *(labels.findings if labels else ()),
        *_not_graded(rows),
        *wrapping_findings(rows, held, steps),
        *_doubtful_oracles(rows, held),
    )
    results = rows.drop("needs")
    kept = [name for name in results.columns if name in ("score", "reason") or is_stated(results[name])]
    runs = read_runs(results.select(kept), errors=errors)
    runs = replace(
        runs,
        findings=findings,
        parameters={**runs.parameters, "extract": steps} if steps else runs.parameters,
        inputs=(*(table.input for table in tables), *(labels.inputs if labels else ())),
    )
    return with_dataset(runs, dataset)


def _with_absent(rows: pl.DataFrame, held: Mapping[str | None, Dataset]) -> pl.DataFrame:
    """Add a row for each accepted case that a system never answered, so that the gap survives in a saved table."""
    added = []
    graded_on = pl.col("version").fill_null(pl.lit(held[None].version if None in held else None, pl.String))
    for (_, version, _), part in rows.group_by("system", graded_on.alias("graded_on"), "date", maintain_order=True):
        version = version if version in held else None
        missing = natural(held[version].accepted.keys() - set(part["case_id"]))
        if len(missing) == len(held[version].accepted):
            continue
        ids = pl.DataFrame({"case_id": missing}, {"case_id": pl.String})
        added.append(part.select(*SET, pl.col("run").min()).head(1).join(ids, how="cross"))
    blank = pl.col("output").is_null() & pl.col("status").ne_missing("absent")
    return pl.concat([rows.with_columns(is_blank=blank), *added], how="diagonal")


def _scored(
    rows: pl.DataFrame,
    held: Mapping[str | None, Dataset],
    checks: Mapping[str, Check],
    rated: Callable[[Case, Row], Assessment],
    steps: Sequence[Step],
) -> pl.DataFrame:
    """The rows with `score`, `status`, `reason`, `grader` and `PARTS`; `needs` is what an unscored one lacks."""
    graded = []
    keys = {version: Keys(then, steps) for version, then in held.items()}
    protected = {version: set(then.protected) for version, then in held.items()}
    seen: dict[tuple[str | None, str, str], tuple[Any, ...]] = {}
    for row in rows.select("case_id", "system", "version", "run", "status", "output", "is_blank").iter_rows(named=True):
        then, output, asked = held[row["version"]], row["output"], keys[row["version"]]
        case, grader = then.accepted.get(row["case_id"]), then.contract.grader or None
        if row["status"] == "errored" or output is None or case is None:
            status = "errored" if row["status"] == "errored" else "absent"
            reason = BLANK_OUTPUT if status == "absent" and row["is_blank"] else None
            # The results of another split must not carry the holdout's keys.
            is_secret = status == "absent" and not reason and row["case_id"] in protected[row["version"]]
            parts = (None,) * len(PARTS) if is_secret else asked.parts(row["case_id"], None)
            graded.append((None, status, reason, grader, None, *parts))
            continue
        kind = case.expected.get("kind") if isinstance(case.expected, dict) else None
        key = then.version, case.id, output
        if kind in (*RATED, "check") and not oracle_faults(case.expected):
            passed, reason, *_ = rated(case, row) if kind in RATED else _checked(case, output, checks, steps)
            needs, parts = "ratings" if kind in RATED else "check", asked.parts(case.id, None)
        else:
            if key not in seen:
                found = assess(with_extract(case.expected, steps), output)
                seen[key] = found.passed, found.reason, asked.parts(case.id, found)
            passed, reason, parts = seen[key]
            needs = "oracle"
        graded.append((passed, "unscored" if passed is None else "scored", reason or None, grader, needs, *parts))
    schema = {"score": pl.Boolean, **dict.fromkeys(("status", "reason", "grader", "needs"), pl.String), **PARTS}
    rows = rows.drop("is_blank").with_columns(pl.DataFrame(graded, schema, orient="row"))
    return with_failed_fields(rows, {field for each in keys.values() for field in each.fields})


def _checked(case: Case, output: str, checks: Mapping[str, Check], steps: Sequence[Step]) -> Assessment:
    name = f"the check {quoted(case.expected['name'])}"
    function = checks.get(case.expected["name"])
    if function is None:
        return Assessment(None, f"{name} was not given")
    answer, lack = answer_in(with_extract(case.expected, steps), output)
    if answer is None:
        return Assessment(False, lack)
    try:
        passed = function(answer, respelt(case.record))
    except (Exception, SystemExit) as error:
        # Its message could quote a protected case.
        return Assessment(None, f"{name} raised {type(error).__name__}")
    if not isinstance(passed, bool | np.bool_):
        return Assessment(None, f"{name} returned {'None' if passed is None else type(passed).__name__}")
    return Assessment(bool(passed), "" if passed else f"{name} failed")


def _not_graded(rows: pl.DataFrame) -> Iterator[Finding]:
    """A warning for each reason why rows are unscored."""
    unscored = rows.filter(status="unscored").group_by("reason", "needs").agg(pl.col("case_id").unique())
    for reason, needs, ids in unscored.sort("reason", "needs").iter_rows():
        yield flag("not_graded", f"{count(len(ids), 'case')} not graded: {reason}.", _REMEDIES[needs], natural(ids))


def _doubtful_oracles(rows: pl.DataFrame, held: Mapping[str | None, Dataset]) -> Iterator[Finding]:
    """A warning for each doubt about the oracles that gave a score."""
    doubted = defaultdict(set)
    # Where any output of a case is a JSON list, that one speaks for it.
    is_list = pl.col("output").str.strip_chars_start().str.starts_with("[")
    cases = rows.filter(status="scored").group_by("version", "case_id").agg(pl.col("output").filter(is_list).first())
    for version, case_id, output in cases.iter_rows():
        for doubt in oracle_doubts(held[version].cases[case_id].expected, output):
            doubted[doubt].add(case_id)
    for (phrase, remedy), found in sorted(doubted.items()):
        ids = natural(found)
        message = f"{count(len(ids), 'case')} ({listing(ids, 3)}) may be graded wrongly: the oracle {phrase}."
        yield flag("doubtful_oracle", message, remedy, ids)
