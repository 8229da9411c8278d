"""What was not graded, the failures that may be a matter of wrapping, and doubtful oracles."""

import json
from collections import defaultdict
from collections.abc import Mapping

import polars as pl

from goldkit._dataset.dataset import Dataset
from goldkit._dataset.oracles import oracle_doubts
from goldkit._files.names import natural
from goldkit._findings import Finding, count, listing
from goldkit._questions.grade.compute import UNWRAPPERS

_REMEDIES = {
    "check": "Pass a function of that name in checks, which returns True or False.",
    "ratings": "Pass ratings with a pass or fail for each criterion of each output.",
    "oracle": "goldkit check says what is wrong with an oracle. A redacted case cannot be graded.",
}
_WRAPPINGS = {
    "after_reasoning": "without the reasoning before the answer",
    "json": "as JSON alone, without a code fence, prose or quotation marks around it",
    "last_number": "by the last number alone, however it is written",
    "pattern": "by what follows the word “answer”",
}


def wrapped_outputs(wrapped: pl.DataFrame, failures: int) -> list[Finding]:
    """A warning for each step of extraction that would pass some failed outputs."""
    findings = []
    for (name,), rows in sorted(wrapped.partition_by("unwrapper", as_dict=True).items()):
        ids = tuple(natural(set(rows["case_id"])))
        message = (
            f"The wrapping may be all that is wrong with {rows.height:,} of {count(failures, 'failed output')} "
            f"({listing(ids, 3)}), which would pass {_WRAPPINGS[name]}."
        )
        step = json.dumps(UNWRAPPERS[name])
        remedy = f'If the product accepts such answers, add "extract": {step} to those oracles'
        if name != "pattern":
            remedy += f", or grade with --extract {name} (extract={step})"
        findings.append(Finding("wrapped_outputs", "warning", message, f"{remedy}.", ids))
    return findings


def not_graded(rows: pl.DataFrame) -> list[Finding]:
    """A warning for each reason why rows are unscored."""
    unscored = rows.filter(status="unscored").group_by("reason", "needs").agg(pl.col("case_id").unique())
    findings = []
    for reason, needs, ids in unscored.sort("reason", "needs").iter_rows():
        message = f"{count(len(ids), 'case')} not graded: {reason}."
        findings.append(Finding("not_graded", "warning", message, _REMEDIES[needs], tuple(natural(ids))))
    return findings


def doubtful_oracles(rows: pl.DataFrame, held: Mapping[str | None, Dataset]) -> list[Finding]:
    """A warning for each doubt about the oracles that gave a score."""
    doubted = defaultdict(set)
    # Where any output of a case is a JSON list, that one speaks for it.
    is_list = pl.col("output").str.strip_chars_start().str.starts_with("[")
    cases = rows.filter(status="scored").group_by("version", "case_id").agg(pl.col("output").filter(is_list).first())
    for version, case_id, output in cases.iter_rows():
        for doubt in oracle_doubts(held[version].cases[case_id].expected, output):
            doubted[doubt].add(case_id)
    findings = []
    for (phrase, remedy), found in sorted(doubted.items()):
        ids = tuple(natural(found))
        message = f"{count(len(ids), 'case')} ({listing(ids, 3)}) may be graded wrongly: the oracle {phrase}."
        findings.append(Finding("doubtful_oracle", "warning", message, remedy, ids))
    return findings
