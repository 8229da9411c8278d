"""What to tell someone whose table lacks an id or a score: each column that could be one, and what it would give."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from goldkit._core.direction import spent_on
from goldkit._core.runs import STANDARD, TEXTS
from goldkit._files import values
from goldkit._files.headers import CASE_COUNT, QUESTION, loosely, names_case
from goldkit._files.mappings import mapped_parts
from goldkit._files.paste import to_rerun
from goldkit._files.table import ROW, Table
from goldkit._findings import GoldkitError, count, listing, percent, quoted
from goldkit._read.columns import Columns, every_column, joined
from goldkit._read.own_status import as_verdicts

ROW_ID = "id|uuid|(row|run|trace|request|response|result)_id"
# The headings that tell apart the rows of one case.
SEPARATE = {
    "system": "(model|provider|variant|experiment|agent|llm)(_name|_id|_type)?",
    "run": "(trial|repeat|rep|epoch|seed)(_id|_index|_name)?",
}

_EACH_CASE = "goldkit needs a row for each case, passes included. Have the job that wrote it save those."
_MOST_LISTED = 5
_KEY_PARTS = ("system", "version", "date", "run", "metric", "rater", "criterion")
_UUID = r"^[0-9a-fA-F]{8}-?(?:[0-9a-fA-F]{4}-?){3}[0-9a-fA-F]{12}$"
_OUTCOME = re.compile(r"score|correct|reward|pass|success|result|grade|verdict|status|acc|match|resolved|(\b|_)ok$")
_OVERALL = re.compile(r"overall|final|^(is_)?(pass|passed|correct|success)$")
_ANSWER = re.compile(r"answer|response|output|reason|note|expect|actual|predict|error")
_NO_SCORE = re.compile(r"(^|[._])(n|id|idx|index|seed|trial|epoch|tokens|expected|answer|got|elapsed|max_score)$")
_AVERAGE = re.compile(r"@|mean|avg|average|overall|rate|accuracy|mrr|precision|recall|f1")
_SECTION = re.compile(r"task|dataset|subset|section|category|subject|domain|topic|stratum")
_HINTS = {"rater": ("annotator", "judge", "reviewer"), "label": ("verdict", "rating", "score")}
_OTHER_SHAPES = (
    "If it is a penalty or a cost, also set lower_is_better. "
    "For a score column per system, list them in systems; for one per measure, in metrics."
)
_GRADE = "If the outputs have not been scored yet, use goldkit grade."

Cells = Mapping[str, pl.Series]


class _Choice(NamedTuple):
    """One column as the id or the score. The least `order` is listed first."""

    order: tuple[float, ...]
    heading: str
    holds: str
    mapping: dict[str, str]
    passes: float | None = None
    is_last_resort: bool = False


def require(table: Table, picked: pl.DataFrame, needed: Sequence[str], columns: Columns | None, also: str = "") -> None:
    """Refuse a table that lacks standard columns, and print the mapping to paste for each way of reading it."""
    missing = [name for name in needed if name not in picked.columns]
    if not missing:
        return
    table, picked = next(table.by_file(picked))
    cells = every_column(table)
    problem = f"{table.name} has no {' or '.join(missing)} column. Its columns are {listing(cells, 40)}."
    mapping = {**(columns or {}), **{name: _by_name(cells, name) for name in missing if name != "score"}}
    texts = {heading: values.as_text(own) for heading, own in cells.items()}
    ids = sorted(_ids(texts, picked)) if "case_id" in missing else []
    ids = [*ids[:1], *(choice for choice in ids[1:] if not choice.is_last_resort)]
    chosen = mapping | (ids[0].mapping if ids else {})
    if "score" in missing and "case_id" not in missing:
        chosen |= _telling_apart(picked["case_id"], texts, picked)
    scores = sorted(_scores(table, cells, picked, chosen)) if "score" in (*missing, *picked.columns) else []
    if "score" in missing or scores:
        _check_cases(table, cells, scores, has_id="case_id" not in missing)
    faults = [*_faults(table, texts, scores)] if "score" in missing else []
    if "score" not in missing:
        scores = []
    elif not scores:
        raise GoldkitError(problem, "\n".join(faults) or f"No column holds numbers or verdicts. {_GRADE}")
    best = scores[0].mapping if scores else {}
    lines = _listed("score", scores, chosen)
    if scores and ids:
        lines.append(f"Those take {quoted(ids[0].heading)} as the case id ({ids[0].holds}).")
    lines += faults
    lines += _listed("case id", ids[1:] if scores else ids, mapping | best)
    lines = lines or [f"Say which to use, for example {to_rerun(chosen)}"]
    if scores:
        lines.append(_OTHER_SHAPES if _OUTCOME.search(loosely(scores[0].heading)) else f"{_OTHER_SHAPES} {_GRADE}")
    raise GoldkitError(problem, "\n".join(lines) + also)


def _listed(noun: str, choices: Sequence[_Choice], base: Columns) -> list[str]:
    lines = []
    for choice in choices[:_MOST_LISTED]:
        lines.append(f"If the {noun} is {quoted(choice.heading)} ({choice.holds}):")
        lines.append(f"  {to_rerun({**base, **choice.mapping})}")
    if rest := choices[_MOST_LISTED:]:
        lines.append(f"The {noun} could also be {listing((choice.heading for choice in rest), 20)}.")
    return lines


def _by_name(cells: Cells, name: str) -> str:
    hints = _HINTS.get(name, (name,))
    return next((heading for hint in hints for heading in cells if loosely(heading).endswith(hint)), "COLUMN")


def _check_cases(table: Table, cells: Cells, scores: Sequence[_Choice], *, has_id: bool) -> None:
    """Refuse totals, and a list of failures, which any choice of columns would misread."""
    rows, passes = table.frame.height, [choice.passes for choice in scores if choice.passes is not None]
    if table.stated_cases > rows and (table.of_failures or not (any(passes) or len(scores) > len(passes))):
        raise only_failures(table)
    is_named = has_id or any(map(names_case, cells))
    is_counted = any(CASE_COUNT.fullmatch(loosely(heading).rpartition(".")[2]) for heading in cells)
    scopes = [own for heading, own in cells.items() if loosely(heading) in ("model", "system", "metric", "category")]
    is_aggregate = any(values.as_text(own).is_unique().all() for own in scopes)
    is_aggregate |= rows < 10 and any(_AVERAGE.search(loosely(heading)) for heading in cells)
    is_summary = rows == 1 or (not passes and (is_counted or is_aggregate))
    if (is_summary and not is_named) or (rows == 1 and is_counted and not has_id):
        raise GoldkitError(
            f"{table.name} seems to hold only totals, and no cases. Its columns are {listing(table.headings, 10)}.",
            f"{_EACH_CASE} If each row is a case, map case_id and score with columns.",
        )


def only_failures(table: Table) -> GoldkitError:
    message = f"{table.name} counts {table.stated_cases:,} cases, and lists only {table.frame.height:,} that failed."
    return GoldkitError(message, _EACH_CASE)


def _is_key(picked: pl.DataFrame, *parts: pl.Series) -> bool:
    """Whether some columns tell the rows apart, with the standard ones that the table has."""
    beside = [picked[part] for part in _KEY_PARTS if part in picked.columns]
    key = pl.DataFrame(values.as_text(own).alias(str(place)) for place, own in enumerate([*parts, *beside]))
    return not key.is_duplicated().any()


def _are_uuids(texts: pl.Series) -> bool:
    return texts.count() > 1 and texts.str.contains(_UUID).all()


def _telling_apart(ids: pl.Series, texts: Cells, picked: pl.DataFrame) -> dict[str, str]:
    """The mapping for a column of systems, and for one of trials if a case still has several rows."""
    mapping: dict[str, str] = {}
    for part in (part for part in SEPARATE if part not in picked.columns):
        found = [heading for heading in texts if re.fullmatch(SEPARATE[part], loosely(heading))]
        if part == "run":
            if _is_key(picked, ids, *(texts[heading] for heading in mapping.values())):
                break
            found += [heading for heading, own in texts.items() if _are_uuids(own)]
        if found := [heading for heading in found if texts[heading].n_unique() > 1 and texts[heading] is not ids]:
            mapping[part] = min(found, key=lambda heading: texts[heading].n_unique())
    return mapping


def _ids(texts: Cells, picked: pl.DataFrame) -> Iterator[_Choice]:
    """The columns that name a case, and any other text that is never repeated."""
    named = [heading for heading, own in texts.items() if names_case(heading) and own.n_unique() >= min(2, len(own))]
    is_repeated = any(not _is_key(picked, texts[each]) for each in named if loosely(each).endswith("id"))
    for place, (heading, own) in enumerate(texts.items()):
        name = loosely(heading).rpartition(".")[2]
        is_named = heading in named or name == "name" or name.endswith("_id") or _are_uuids(own)
        is_unique = _is_key(picked, own)
        is_other = _OUTCOME.search(name) or _ANSWER.search(name) or own.str.contains(r"^[\[{]|^[-\d.,e]+$|\n").any()
        if not is_named and (is_other or not is_unique):
            continue
        key, parts, fits = heading, _telling_apart(own, texts, picked), False
        # An id may only be unique within its task.
        for section in (None, *(each for each in texts if _SECTION.fullmatch(loosely(each)) and each != heading)):
            ids = own if section is None else joined([texts[section], own])
            if _is_key(picked, ids, *(texts[each] for each in parts.values())) and not ids.has_nulls():
                key, own, fits = f"{section}+{heading}" if section else heading, ids, True
                break
        if not fits and heading not in named and not (name.endswith("_id") and own.n_unique() > 1):
            continue
        # Beside a system or an id that is repeated, one that never is belongs to the row.
        is_outranked = "system" in parts or (is_repeated and re.fullmatch(ROW_ID, name))
        of_row = is_unique and bool(is_outranked or _are_uuids(own) or re.fullmatch(SEPARATE["run"], name))
        is_question = bool(QUESTION.fullmatch(name))
        holds = count(own.n_unique(), "different question" if is_question else "different value")
        if of_row:
            holds += ", so each row would be a case"
        if not fits:
            holds += ", which do not tell all rows apart"
        if is_question and ("input" not in picked.columns or name == "input"):
            parts["input"] = heading
        order = (of_row, not fits, heading not in named, is_question, not is_named, name == "id", place)
        yield _Choice(order, key, holds, {"case_id": key, **parts}, is_last_resort=not (fits and is_named))


def _scores(table: Table, cells: Cells, picked: pl.DataFrame, chosen: Columns) -> Iterator[_Choice]:
    """The columns of numbers or verdicts, each with the figure that it would give."""
    keys: dict[str, pl.Series] = {name: picked[name] for name in ("case_id", "system") if name in picked.columns}
    for name in chosen.keys() & {"case_id", "system"}:
        parts = mapped_parts(chosen[name], cells.__contains__)
        if all(part in cells for part in parts):
            keys[name] = joined([cells[part] for part in parts])
    rows = pl.DataFrame({"case_id": table.frame[ROW], "system": pl.repeat("", picked.height, eager=True), **keys})
    for place, (heading, own) in enumerate(cells.items()):
        name = loosely(heading)
        scores = None if heading in chosen.values() else _as_scores(table, picked, name, own)
        if scores is None or not scores.count():
            continue
        cases = rows.with_columns(score=scores).drop_nulls("score").group_by("system", "case_id", maintain_order=True)
        means = dict(cases.mean().group_by("system", maintain_order=True).agg(pl.mean("score")).rows())
        distinct = scores.drop_nulls().unique().sort()
        passes = float(scores.sum()) if distinct.is_in([0.0, 1.0]).all() else None
        figures = [f"{mean:.4g}" if passes is None else percent(mean) for mean in means.values()]
        if len(means) > 1:
            figures = [f"{figure} for {quoted(system)}" for figure, system in zip(figures[:3], means, strict=False)]
        is_constant = len(distinct) == 1
        kind = f"from {distinct[0]:.4g} to {distinct[-1]:.4g}" if passes is None else "pass or fail"
        holds = f"{'the same on every row' if is_constant else kind}; it would give {', '.join(figures)}"
        if total := _stated_as(table, name, [*means.values()], passes):
            holds += f", which the file states as {quoted(total)}"
        order = (not total, is_constant, not _OVERALL.search(name), not _OUTCOME.search(name), place)
        yield _Choice(order, heading, holds, {"score": heading}, passes)


def _as_scores(table: Table, picked: pl.DataFrame, name: str, cells: pl.Series) -> pl.Series | None:
    """A column as the reader would take it for the score, if it could be that."""
    if name == "status":
        cells = as_verdicts(cells)
    elif name in {*STANDARD, *TEXTS} - {"score"} or _NO_SCORE.search(name) or spent_on(name):
        return None
    elif "status" in picked.columns:
        is_scored = as_verdicts(values.as_text(picked["status"]).fill_null("ok")).is_not_null()
        cells = pl.select(pl.when(is_scored).then(cells)).to_series()
    with suppress(GoldkitError):
        return values.as_score(table, table.frame.select(ROW, score=cells), "score")
    return None


def _faults(table: Table, texts: Cells, scores: Sequence[_Choice]) -> Iterator[str]:
    """Why a column of short words that is named like a score cannot be one."""
    listed = {choice.heading for choice in scores}
    for heading, own in texts.items():
        if heading not in listed and _OUTCOME.search(loosely(heading)) and (own.str.len_chars() < 20).all():
            try:
                cells = as_verdicts(own) if loosely(heading) == "status" else own
                values.as_score(table, table.frame.select(ROW, score=cells), "score")
            except GoldkitError as error:
                yield f"{quoted(heading)} cannot be the score as it is. {error.message} {error.remedy}"


def _stated_as(table: Table, name: str, means: Sequence[float], passes: float | None) -> str | None:
    """The label of a total in the file that is this column's mean or its passes, to the digits that it is given in."""
    for label, text in table.stated.items():
        last, digits = loosely(label).rpartition(".")[2], text.removesuffix("%")
        figure = values.read_number(digits)
        if not figure or not (_OUTCOME.search(last) or _AVERAGE.search(last) or name in last):
            continue
        rounding = 0.51 * 10 ** -len(digits.partition(".")[2])
        # 0.7 and 1 are taken as exact, since too many means round to them.
        is_mean = any(abs(figure - mean) < (rounding if rounding < 0.01 else 1e-9) for mean in means)
        is_percentage = any(0 <= mean <= 1 < figure and abs(figure - 100 * mean) < rounding for mean in means)
        if is_mean or is_percentage or (figure == passes and figure != table.stated_cases):
            return label
    return None
