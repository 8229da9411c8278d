"""A verdict on each output, by its case's oracle."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from goldkit._dataset.case import Case
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.extract import Step, as_steps, has_reasoning
from goldkit._dataset.oracles import RATED, Verdict, answer_in, apply_oracle, oracle_faults, suits, with_extract
from goldkit._dataset.spelling import respelt
from goldkit._files.names import natural
from goldkit._findings import quoted
from goldkit._questions.grade.outputs import SET
from goldkit._questions.grade.rated import Row

Check = Callable[[str, dict[str, Any]], bool | None]

# What a failed output is tried with, to see whether its wrapping alone failed it.
UNWRAPPERS: dict[str, Step] = {
    "after_reasoning": "after_reasoning",
    "json": "json",
    "last_number": "last_number",
    "pattern": {"pattern": r"(?is).*answer(?: is:?|:)[ *]*(.+?)[.*\s]*$"},
}


def with_absent(rows: pl.DataFrame, held: Mapping[str | None, Dataset]) -> pl.DataFrame:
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
    return pl.concat([rows, *added], how="diagonal")


def scored(
    rows: pl.DataFrame,
    held: Mapping[str | None, Dataset],
    checks: Mapping[str, Check],
    rated: Callable[[Case, Row], Verdict],
    steps: Sequence[Step],
) -> pl.DataFrame:
    """The rows with `score`, `status`, `reason`, `grader` and `failure`, and `needs`: what an unscored row lacks."""
    graded: list[tuple[bool | None, str, str | None, str | None, str | None]] = []
    seen: dict[tuple[str | None, str, str], Verdict] = {}
    for row in rows.select("case_id", "system", "version", "run", "status", "output").iter_rows(named=True):
        then, output = held[row["version"]], row["output"]
        case, grader = then.accepted.get(row["case_id"]), then.contract.grader or None
        if row["status"] == "errored" or output is None or case is None:
            graded.append((None, "errored" if row["status"] == "errored" else "absent", None, grader, None))
            continue
        kind = case.expected.get("kind") if isinstance(case.expected, dict) else None
        key = then.version, case.id, output
        if kind in (*RATED, "check") and not oracle_faults(case.expected):
            passed, reason = rated(case, row) if kind in RATED else _checked(case, output, checks, steps)
            needs = "ratings" if kind in RATED else "check"
        else:
            if key not in seen:
                seen[key] = apply_oracle(with_extract(case.expected, steps), output)
            passed, reason = seen[key]
            needs = "oracle"
        graded.append((passed, "unscored" if passed is None else "scored", reason or None, grader, needs))
    schema = {"score": pl.Boolean, **dict.fromkeys(("status", "reason", "grader", "needs"), pl.String)}
    rows = rows.with_columns(pl.DataFrame(graded, schema, orient="row"))
    return rows.with_columns(failure=pl.when(~pl.col("score")).then("failure"))


def wrapped(rows: pl.DataFrame, held: Mapping[str | None, Dataset], steps: Sequence[Step]) -> pl.DataFrame:
    """The failed rows that one more step of extraction would pass: `case_id`, and that step's name as `unwrapper`."""
    key = ["version", "case_id", "output"]
    failed = rows.filter(~pl.col("score"), needs="oracle").select(key)
    distinct = failed.unique(maintain_order=True)
    found = [
        _unwrapper(with_extract(held[version].cases[case_id].expected, steps), output)
        for version, case_id, output in distinct.iter_rows()
    ]
    distinct = distinct.with_columns(unwrapper=pl.Series(found, dtype=pl.String)).drop_nulls("unwrapper")
    return failed.join(distinct, on=key, nulls_equal=True).select("case_id", "unwrapper")


def _unwrapper(oracle: dict[str, Any], output: str) -> str | None:
    # Most failures are short and plainly wrong, and this spares them four more gradings.
    if output.isalnum() and output.isascii():
        return None
    taken = as_steps(oracle.get("extract"))
    for name, step in UNWRAPPERS.items():
        if step in taken or not suits(step, oracle):
            continue
        if name == "pattern" and (oracle["kind"] == "assertions" or "answer" not in output.lower()):
            continue
        if name == "after_reasoning" and not has_reasoning(output):
            continue
        tried = [step, *taken] if name == "after_reasoning" else [*taken, step]
        if apply_oracle(oracle | {"extract": tried}, output).passed:
            return name
    return None


def _checked(case: Case, output: str, checks: Mapping[str, Check], steps: Sequence[Step]) -> Verdict:
    name = f"the check {quoted(case.expected['name'])}"
    function = checks.get(case.expected["name"])
    if function is None:
        return Verdict(None, f"{name} was not given")
    answer, lack = answer_in(with_extract(case.expected, steps), output)
    if answer is None:
        return Verdict(False, lack)
    try:
        passed = function(answer, respelt(case.record))
    except (Exception, SystemExit) as error:
        # Its message could quote a protected case.
        return Verdict(None, f"{name} raised {type(error).__name__}")
    if not isinstance(passed, bool | np.bool_):
        return Verdict(None, f"{name} returned {'None' if passed is None else type(passed).__name__}")
    return Verdict(bool(passed), "" if passed else f"{name} failed")
