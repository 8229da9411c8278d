"""The failures that may be only a matter of how the answer is wrapped."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from goldkit._dataset.dataset import Dataset
from goldkit._dataset.extract import Step, as_steps, has_reasoning
from goldkit._dataset.oracles import assess, suits, with_extract
from goldkit._files.names import natural
from goldkit._findings import Finding, count, flag, listing

# What a failed output is tried with, to see whether its wrapping alone failed it.
_UNWRAPPERS: dict[str, Step] = {
    "after_reasoning": "after_reasoning",
    "json": "json",
    "choice": "choice",
    "last_number": "last_number",
    "pattern": {"pattern": r"(?is).*answer(?: is:?|:)[ *]*(.+?)[.*\s]*$"},
}


def wrapping_findings(
    rows: pl.DataFrame, held: Mapping[str | None, Dataset], steps: Sequence[Step]
) -> Iterator[Finding]:
    """A warning for each further step of extraction that would pass some failed outputs."""
    key = ["version", "case_id", "output"]
    failed = rows.filter(~pl.col("score"), needs="oracle").select(key)
    distinct = failed.unique(maintain_order=True)
    found = [
        _unwrapper(with_extract(held[version].cases[case_id].expected, steps), output)
        for version, case_id, output in distinct.iter_rows()
    ]
    distinct = distinct.with_columns(unwrapper=pl.Series(found, dtype=pl.String)).drop_nulls("unwrapper")
    wrapped = failed.join(distinct, on=key, nulls_equal=True)
    failures = count(rows.filter(score=False).height, "failed output")
    for (name,), own in sorted(wrapped.partition_by("unwrapper", as_dict=True).items()):
        ids = natural(set(own["case_id"]))
        message = f"The wrapping may be all that is wrong with {own.height:,} of {failures} ({listing(ids, 3)})."
        step = json.dumps(_UNWRAPPERS[name])
        remedy = f'They pass with "extract": {step}. If the product accepts such answers, add that to their oracles'
        if name != "pattern":
            remedy += f", or grade with --extract {name} (extract={step})"
        yield flag("wrapped_outputs", message, f"{remedy}.", ids)


def _unwrapper(oracle: dict[str, Any], output: str) -> str | None:
    # Most failures are short and plainly wrong, and this spares them further gradings.
    if output.isalnum() and output.isascii() and not (len(output) == 1 and output.islower()):
        return None
    taken = as_steps(oracle.get("extract"))
    for name, step in _UNWRAPPERS.items():
        if step in taken or not suits(step, oracle):
            continue
        if name == "pattern" and (oracle["kind"] == "assertions" or "answer" not in output.lower()):
            continue
        if name == "after_reasoning" and not has_reasoning(output):
            continue
        tried = [step, *taken] if name == "after_reasoning" else [*taken, step]
        if assess(oracle | {"extract": tried}, output).passed:
            return name
    return None
