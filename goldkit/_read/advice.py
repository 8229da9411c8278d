"""A table that lacks `case_id` or `score`: read where one column alone can be meant, or else refused with each way."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from goldkit._files import values
from goldkit._files.free_text import PROSE
from goldkit._files.headers import CASE_COUNT, QUESTION, loosely, names_case
from goldkit._files.json_rows import RESULTS
from goldkit._files.mappings import mapped_parts
from goldkit._files.numerals import VERDICTS
from goldkit._files.paste import to_rerun
from goldkit._files.table import ROW, Table
from goldkit._findings import GoldkitError, flag, listing, quoted
from goldkit._read.candidates import (
    AGREEMENT,
    ANSWER,
    AVERAGE,
    OUTCOME,
    SEPARATE,
    Cells,
    Choice,
    last_name,
    possible_ids,
    possible_scores,
    telling_apart,
)
from goldkit._read.columns import Columns, every_column
from goldkit._read.own_status import as_verdicts

_EACH_CASE = "goldkit needs a row for each case, passes included. Have the job that wrote it save those."
_GRADE = "If the outputs have not been scored yet, use goldkit grade."
_MOST_LISTED = 5
_LONGEST_ID = 80
_HINTS = {"rater": ("annotator", "judge", "reviewer"), "label": ("verdict", "rating", "score")}
_SCOPE = re.compile(f"{SEPARATE['system']}|system|metric|category")
# `correct` may be the right answer, `pass` a round's number, and `success` only that the call worked.
_PLAIN_VERDICTS = ("passed", "is_passed", "is_correct")


def with_plain_names(table: Table, picked: pl.DataFrame, columns: Columns, *, needs_score: bool) -> Table | None:
    """The table with its `id` headed `case_id` and its `passed` headed `score`, if no other column could be either.

    A question is never taken unasked, since ids are shown where a protected case's text may not be.
    """
    ids = [each for each in table.headings if _names_id(each)]
    has_id = "case_id" in picked.columns
    if not (has_id or len(ids) == 1) or picked.height <= max(len(table.parts), 1):
        return None
    cells = every_column(table)
    texts = {heading: values.as_text(own) for heading, own in cells.items()}
    if "system" not in picked.columns and table.parts:
        picked = picked.with_columns(system=table.systems(picked[ROW]))
    if _is_counted(texts) or _holds_results(texts):
        return None
    if has_id and telling_apart(picked["case_id"], texts, picked):
        return None
    if not has_id and not _is_only_id(ids[0], texts, picked):
        return None
    mapping = {} if has_id else {"case_id": ids[0]}
    if needs_score:
        scores = possible_scores(table, cells, picked, {**columns, **mapping})
        if len(scores) != 1 or any(_faults(table, texts, scores)):
            return None
        name = loosely(scores[0].heading)
        if name in _PLAIN_VERDICTS and scores[0].passes is not None:
            mapping |= scores[0].mapping
        elif name not in ("score", "status", AGREEMENT):
            return None
    in_use = {loosely(part) for value in columns.values() for part in mapped_parts(value)}
    if not mapping or in_use.intersection(map(loosely, mapping.values())):
        return None
    renamed = {heading: name for name, heading in mapping.items()}
    read = " and ".join(f"{quoted(heading)} as {name}" for heading, name in renamed.items())
    finding = flag("assumed", f"Read {read}, since no other column could be that.", "To take another, map it.")
    clashes = {renamed.get(heading, heading): clash for heading, clash in table.clashes.items()}
    return replace(table, frame=table.frame.rename(renamed), clashes=clashes, findings=(*table.findings, finding))


def _names_id(heading: str) -> bool:
    return names_case(heading) and not QUESTION.fullmatch(last_name(heading))


def _is_only_id(heading: str, texts: Cells, picked: pl.DataFrame) -> bool:
    """Whether a column needs nothing beside it, and any name or question makes the same cases of the rows."""
    ids = possible_ids(texts, picked)
    if not ids or ids[0].mapping != {"case_id": heading} or ids[0].of_row or not ids[0].is_sound:
        return False
    cases = texts[heading].n_unique()
    are_alike = all(each.heading in texts and texts[each.heading].n_unique() == cases for each in ids)
    return are_alike and (texts[heading].str.len_chars() <= _LONGEST_ID).all()


def require(table: Table, picked: pl.DataFrame, needed: Sequence[str], columns: Columns | None, also: str = "") -> None:
    """Refuse a table that lacks standard columns, and print what to paste for each way of reading it."""
    missing = [name for name in needed if name not in picked.columns]
    if not missing:
        return
    of_results = "score" in (*missing, *picked.columns)
    table, picked = next(table.by_file(picked))
    cells = every_column(table)
    texts = {heading: values.as_text(own) for heading, own in cells.items()}
    problem = f"{table.name} has no {' or '.join(missing)} column. Its columns are {listing(cells, 40)}."
    base = {**(columns or {}), **{name: _by_name(cells, name) for name in missing if name != "score"}}
    ids = possible_ids(texts, picked) if "case_id" in missing else []
    ids = [*ids[:1], *(choice for choice in ids[1:] if choice.is_sound)]
    if "case_id" in missing:
        keys = ids[0].mapping if ids else {}
    else:
        keys = telling_apart(picked["case_id"], texts, picked) if of_results else {}
    scores = possible_scores(table, cells, picked, base | keys) if of_results else []
    if "score" in missing or scores:
        _check_cases(table, texts, scores, has_id="case_id" not in missing)
    if "score" in base:
        scores = []
    faults = [*_faults(table, texts, scores)] if "score" in missing else []
    if "score" in missing and not scores:
        raise GoldkitError(problem, "\n".join(faults) or f"No column holds scores or verdicts. {_GRADE}")

    lines = _listed("score", scores, base | keys, texts)
    if scores and ids:
        lines.append(f"Those take {quoted(ids[0].heading)} as the case id ({ids[0].holds}).")
    is_doubtful = "score" in missing and not OUTCOME.search(loosely(scores[0].heading))
    # The column that was meant may be the one that cannot be read.
    lines = faults + lines if is_doubtful else lines + faults
    lines += _as_systems(scores, base | keys)
    lines += _listed("case id", ids[1:] if scores else ids, base | (scores[0].mapping if scores else {}), texts)
    lines = lines or [f"Say which to use, for example {to_rerun(base | keys)}"]
    if "case_id" in missing and not ids:
        lines.append("No column plainly names the cases. Put yours in place of COLUMN.")
    if is_doubtful:
        lines.append(f"If it is a penalty or a cost, also set lower_is_better. {_GRADE}")
    raise GoldkitError(problem, "\n".join(lines) + also)


def _listed(noun: str, choices: Sequence[Choice], base: Columns, texts: Cells) -> list[str]:
    lines = []
    for choice in choices[:_MOST_LISTED]:
        lines.append(f"If the {noun} is {quoted(choice.heading)} ({choice.holds}):")
        lines.append(f"  {with_one_measure({**base, **choice.mapping}, texts)}")
    if rest := choices[_MOST_LISTED:]:
        lines.append(f"The {noun} could also be {listing((choice.heading for choice in rest), 20)}.")
    return lines


def with_one_measure(columns: Columns, texts: Cells) -> str:
    """What to paste for a mapping. Measures are never pooled, so where it finds several it reads the first."""
    measures = texts.get(str(columns.get("metric")))
    if measures is None or measures.n_unique() < 2 or measures.str.contains(PROSE).any():
        return to_rerun(columns)
    return to_rerun(columns, metric=measures.drop_nulls()[0])


def _as_systems(scores: Sequence[Choice], base: Columns) -> list[str]:
    """The offer for columns that are named and filled like the likeliest score."""

    def kind(choice: Choice) -> tuple[list[str], bool]:
        return [*filter(OUTCOME.search, last_name(choice.heading).split("_"))], choice.passes is None

    alike = [choice.heading for choice in scores if kind(choice) == kind(scores[0])]
    if len(alike) < 2 or "system" in base or "metric" in base:
        return []
    lead = f"If {listing(alike)} are systems (if they are measures, list them in metrics):"
    return [lead, f"  {to_rerun(base, systems=alike)}"]


def _by_name(cells: Cells, name: str) -> str:
    hints = _HINTS.get(name, (name,))
    return next((heading for hint in hints for heading in cells if loosely(heading).endswith(hint)), "COLUMN")


def _is_counted(cells: Cells) -> bool:
    return any(CASE_COUNT.fullmatch(last_name(heading)) for heading in cells)


def _holds_results(texts: Cells) -> bool:
    """Whether each row may be a whole run, with its cases in a list."""
    return any(own.str.starts_with("[{").any() for heading, own in texts.items() if RESULTS.fullmatch(loosely(heading)))


def _check_cases(table: Table, texts: Cells, scores: Sequence[Choice], *, has_id: bool) -> None:
    """Refuse totals, and a list of failures, which any choice of columns would misread."""
    rows, passes = table.frame.height, [choice.passes for choice in scores if choice.passes is not None]
    if table.stated_cases > rows and (table.of_failures or not (any(passes) or len(scores) > len(passes))):
        raise only_failures(table)
    # In a lone object, a `prompt` further down is a setting.
    is_named = has_id or any(map(names_case, table.headings if rows == 1 else texts)) or any(map(_names_id, texts))
    # A recall of 1 for every system is no verdict, and nor is a count of no failures.
    has_verdicts = any(each.passes and not AVERAGE.search(loosely(each.heading)) for each in scores)
    is_aggregate = any(own.is_unique().all() for heading, own in texts.items() if _SCOPE.fullmatch(loosely(heading)))
    is_aggregate |= rows < 10 and any(AVERAGE.search(loosely(heading)) for heading in texts)
    if _holds_results(texts) and not is_named:
        raise GoldkitError(
            f"Each row of {table.name} seems to be a whole run, with its cases in a list.",
            "goldkit needs a row for each case. Write those, or save each run as a JSON file of its own.",
        )
    is_summary = rows == 1 or (not has_verdicts and (_is_counted(texts) or is_aggregate))
    if (is_summary and not is_named) or (rows == 1 and _is_counted(texts) and not has_id):
        raise GoldkitError(
            f"{table.name} seems to hold only totals, and no cases. Its columns are {listing(table.headings, 10)}.",
            f"{_EACH_CASE} If each row is a case, map case_id and score with columns.",
        )


def only_failures(table: Table) -> GoldkitError:
    message = f"{table.name} counts {table.stated_cases:,} cases, and lists only {table.frame.height:,} that failed."
    return GoldkitError(message, _EACH_CASE)


def _faults(table: Table, texts: Cells, scores: Sequence[Choice]) -> Iterator[str]:
    """Why a column cannot be the score, though it is named like one or holds some verdicts."""
    listed = {choice.heading for choice in scores}
    for heading, own in texts.items():
        name = last_name(heading)
        if heading in listed or name == "source_status":
            continue
        is_outcome, is_answer = OUTCOME.search(name), ANSWER.search(name)
        are_words = (own.str.len_chars() < 20).all() and not own.str.contains(r"^[\[{]").any()
        # Under another heading, yes and no may be the cases' own answers.
        has_verdict = own.str.to_lowercase().is_in([*VERDICTS] if is_outcome else ["pass", "fail"]).any()
        if (has_verdict and (is_outcome or not is_answer)) or (is_outcome and are_words and not is_answer):
            try:
                cells = as_verdicts(own) if name == "status" else own
                values.as_score(table, table.frame.select(ROW, score=cells), "score")
            except GoldkitError as error:
                yield f"{quoted(heading)} cannot be the score as it is. {error.message} {error.remedy}"
