"""The columns of a home-made table that could be its case id or its score, the likeliest first."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from goldkit._core.direction import spent_on
from goldkit._core.runs import STANDARD, TEXTS
from goldkit._files import values
from goldkit._files.free_text import PROSE
from goldkit._files.headers import QUESTION, loosely, names_case
from goldkit._files.mappings import mapped_parts
from goldkit._files.table import ROW, Table
from goldkit._findings import GoldkitError, count, percent, quoted
from goldkit._read.columns import Columns, joined
from goldkit._read.own_status import as_verdicts, broken_calls

ROW_ID = "id|uuid|(row|run|trace|request|response|result)_id"
MODEL = "(model|provider|variant|experiment|agent|llm)(_name|_id|_type)?"
# The headings that tell apart the rows of one case.
SEPARATE = {
    "system": f"{MODEL}|(mode|condition|method|approach|config|arm|strategy|pipeline|setting|retriever)(_name|_id)?",
    "metric": "(criterion|criteria|measure|dimension|aspect|check|scorer|evaluator)(_name|_id)?|metric_name",
    "run": "(trial|repeat|rep|epoch|seed)(_id|_index|_name)?",
}
# The score that a classifier's table has with no column for it.
AGREEMENT = "expected=predicted"
OUTCOME = re.compile(r"score|correct|reward|pass|succe|result|outcome|grade|verdict|status|acc|match|solved|(\b|_)ok$")
AVERAGE = re.compile(r"@|mean|avg|average|overall|rate|accuracy|mrr|precision|recall|f1")
ANSWER = re.compile(r"answer|response|output|reason|note|expect|actual|predict|error")

_KEY_PARTS = ("system", "version", "date", "run", "metric", "rater", "criterion")
_OF_A_MEAN = {"case_id", "system", "metric"}
_UUID = r"^[0-9a-fA-F]{8}-?(?:[0-9a-fA-F]{4}-?){3}[0-9a-fA-F]{12}$"
# A structure, a number, a time, or several lines.
_NO_NAME = r"^[\[{]|^[-\d.,e]+$|^\d{4}-\d\d-\d\d[T ]|\n"
_CASE = re.compile(r"name|\w+_id|(task|scenario|case|test|item|problem|example)(_name)?")
_SECTION = re.compile(r"task|dataset|subset|section|category|subject|domain|topic|stratum")
_OVERALL = re.compile(r"overall|final|^(score|success|(is_)?(pass|passed|correct))$")
# These may say only that the call worked.
_OF_CALL = re.compile(r"succe|status|^ok$")
_NO_SCORE = re.compile(r"(^|[._])(n|id|idx|index|seed|trial|epoch|expected|answer|got|elapsed|max_score)$")
_TALLY = re.compile(r"(^|_)(n|num|count|tokens|calls|turns|steps|attempts|retries|length|top_k)(_|$)")

Cells = Mapping[str, pl.Series]


class Choice(NamedTuple):
    """One column as the id or the score. The least `order` is listed first.

    Attributes:
        passes: How many rows pass, for a score of pass and fail.
        is_sound: Whether an id is named like one and tells the rows apart.
        of_row: Whether an id seems to be each row's own, and not its case's.
    """

    order: tuple[float, ...]
    heading: str
    holds: str
    mapping: dict[str, str]
    passes: float | None = None
    is_sound: bool = True
    of_row: bool = False


def last_name(heading: str) -> str:
    """A heading spelt loosely, or the last step of a dotted path."""
    return loosely(heading).rpartition(".")[2]


def _keys(picked: pl.DataFrame, *parts: pl.Series) -> int:
    """How many rows some columns tell apart, with the standard ones that the table has."""
    beside = [picked[part] for part in _KEY_PARTS if part in picked.columns]
    key = pl.DataFrame(values.as_text(own).alias(str(place)) for place, own in enumerate([*parts, *beside]))
    return key.n_unique()


def _are_uuids(texts: pl.Series) -> bool:
    return texts.count() > 1 and texts.str.contains(_UUID).all()


def telling_apart(ids: pl.Series, texts: Cells, picked: pl.DataFrame) -> dict[str, str]:
    """The mapping for a column of models, and for any of other systems, measures or trials that splits a case."""
    mapping: dict[str, str] = {}
    of_labels = {"rater", "label", "human", "judge"}.intersection(picked.columns)
    for part, pattern in SEPARATE.items():
        if part in picked.columns or (part == "metric" and of_labels):
            continue
        taken = [ids, *(texts[heading] for heading in mapping.values())]
        found = []
        for heading, own in texts.items():
            is_named = re.fullmatch(pattern, loosely(heading)) or (part == "run" and _are_uuids(own))
            if is_named and own is not ids and own.n_unique() > 1:
                is_model = re.fullmatch(MODEL, loosely(heading))
                # Advice quotes systems and measures, and a sentence may be a protected case's.
                are_names = part == "run" or not own.str.contains(PROSE).any()
                if is_model or (are_names and _keys(picked, *taken, own) > _keys(picked, *taken)):
                    found.append(heading)
        if found:
            mapping[part] = min(found, key=lambda heading: texts[heading].n_unique())
    return mapping


def _as_id(heading: str, texts: Cells, picked: pl.DataFrame) -> tuple[dict[str, str], pl.Series | None]:
    """The mapping that takes a column for the id, and the ids if they then tell all rows apart."""
    parts = telling_apart(texts[heading], texts, picked)
    # An id may only be unique within its task.
    sections = [[each, heading] for each in texts if _SECTION.fullmatch(loosely(each)) and each != heading]
    for key in ([heading], *sections):
        ids = joined([texts[each] for each in key])
        if _keys(picked, ids, *(texts[each] for each in parts.values())) == len(ids) and not ids.has_nulls():
            return {"case_id": "+".join(key), **parts}, ids
    return {"case_id": heading, **parts}, None


def possible_ids(texts: Cells, picked: pl.DataFrame) -> list[Choice]:
    """The columns that name a case, and any other text that is never repeated."""
    named = [heading for heading, own in texts.items() if names_case(heading) and own.n_unique() >= min(2, len(own))]
    is_repeated = any(
        loosely(heading).endswith("id") or _as_id(heading, texts, picked)[1] is not None
        for heading in named
        if _keys(picked, texts[heading]) < picked.height
    )
    choices = []
    for place, (heading, own) in enumerate(texts.items()):
        name, is_unique = last_name(heading), _keys(picked, own) == picked.height
        is_like_id = heading in named or (_CASE.fullmatch(name) is not None and own.n_unique() > 1)
        is_named = is_like_id or _are_uuids(own)
        is_other = OUTCOME.search(name) or ANSWER.search(name) or re.fullmatch(SEPARATE["system"], name)
        if not is_named and (is_other or not is_unique or own.str.contains(_NO_NAME).any()):
            continue
        mapping, ids = _as_id(heading, texts, picked)
        if ids is None and not is_like_id:
            continue
        # Beside a system or an id that is repeated, one that never is belongs to the row.
        is_outranked = "system" in mapping or (is_repeated and re.fullmatch(ROW_ID, name))
        of_row = is_unique and bool(is_outranked or _are_uuids(own) or re.fullmatch(SEPARATE["run"], name))
        is_question = bool(QUESTION.fullmatch(name))
        cases = (own if ids is None else ids).n_unique()
        holds = count(cases, "different question" if is_question else "different value")
        if of_row:
            holds += ", so each row would be a case"
        if ids is None:
            holds += ", which do not tell all rows apart"
        if is_question and ("input" not in picked.columns or name == "input"):
            mapping["input"] = heading
        order = (of_row, ids is None, heading not in named, is_question, not is_named, name == "id", place)
        choices.append(Choice(order, mapping["case_id"], holds, mapping, None, ids is not None and is_named, of_row))
    return sorted(choices)


def possible_scores(table: Table, cells: Cells, picked: pl.DataFrame, chosen: Columns) -> list[Choice]:
    """The columns of numbers or verdicts, each with the figure that it would give under the `chosen` mapping."""
    keys = {name: picked[name] for name in _OF_A_MEAN.intersection(picked.columns)}
    for name in _OF_A_MEAN.intersection(chosen):
        parts = mapped_parts(chosen[name], cells.__contains__)
        if all(part in cells for part in parts):
            keys[name] = joined([cells[part] for part in parts])
    rows = pl.DataFrame({"case_id": table.frame[ROW], **keys})
    choices = []
    for place, (heading, scores) in enumerate(_readable(table, cells, picked, chosen)):
        name = last_name(heading)
        means, distinct = _means(rows, scores), scores.drop_nulls().unique().sort()
        passes = float(scores.sum()) if distinct.is_in([0.0, 1.0]).all() else None
        figures = [f"{mean:.4g}" if passes is None else percent(mean) for mean in means.values()]
        if len(means) > 1:
            figures = [f"{figure} for {whose}" for figure, whose in zip(figures[:3], means, strict=False)]
        is_constant = len(distinct) == 1
        kind = f"from {distinct[0]:.4g} to {distinct[-1]:.4g}" if passes is None else "pass or fail"
        holds = f"{'the same on every row' if is_constant else kind}; it would give {', '.join(figures)}"
        if scores.has_nulls():
            holds += f" on {scores.count():,} of {count(len(scores), 'row')}"
        if total := _stated_as(table, heading, [*means.values()], passes):
            holds += f", which the file states as {quoted(total)}"
        is_outcome = OUTCOME.search(name) is not None
        # Every case may pass, but a column that says nothing else and never varies is no score.
        is_idle = is_constant and (not is_outcome or _OF_CALL.search(name) is not None)
        order = (not total, is_idle, not _OVERALL.search(name), not is_outcome, is_constant, place)
        mapping = {} if heading in ("score", AGREEMENT) else {"score": heading}
        choices.append(Choice(order, heading, holds, mapping, passes))
    return sorted(choices)


def _means(rows: pl.DataFrame, scores: pl.Series) -> dict[str, float]:
    """The mean over cases, for each system and measure."""
    whose = [name for name in ("system", "metric") if name in rows.columns]
    scored = rows.with_columns(score=scores).drop_nulls("score")
    cases = scored.group_by("case_id", *whose, maintain_order=True).mean()
    means = cases.group_by(whose or None, maintain_order=True).agg(pl.mean("score"))
    return {" on ".join(map(quoted, names)): mean for *names, mean in means.rows()}


def _readable(table: Table, cells: Cells, picked: pl.DataFrame, chosen: Columns) -> Iterator[tuple[str, pl.Series]]:
    """Each column that could be the score, as the reader would take it."""
    if "score" not in map(loosely, cells) and {"expected", "predicted", "score"} <= set(picked.columns):
        cells = {**cells, AGREEMENT: picked["score"]}
    is_scored = pl.repeat(True, picked.height, eager=True)
    if "status" in picked.columns:
        is_scored = as_verdicts(values.as_text(picked["status"]).fill_null("ok")).is_not_null()
    for heading, own in cells.items():
        name = loosely(heading)
        is_tally = _TALLY.search(last_name(name)) and not OUTCOME.search(last_name(name))
        is_other = name in {*STANDARD, *TEXTS, "source_status"} - {"score", "status"} or heading in chosen.values()
        if is_other or is_tally or _CASE.fullmatch(name) or _NO_SCORE.search(name) or spent_on(name):
            continue
        written = as_verdicts(own) if name == "status" else pl.select(pl.when(is_scored).then(own)).to_series()
        with suppress(GoldkitError):
            scores = values.as_score(table, table.frame.select(ROW, score=written), "score")
            scores = scores.set(broken_calls(table, scores), None)
            if scores.count():
                yield heading, scores


def _stated_as(table: Table, heading: str, means: Sequence[float], passes: float | None) -> str | None:
    """The label of a total in the file that is this column's mean or its passes, to the digits that it is given in."""

    def shared(label: str) -> int:
        return len(_stems(label) & _stems(heading))

    for label in sorted(table.stated, key=shared, reverse=True):
        last, digits = last_name(label), table.stated[label].removesuffix("%")
        figure = values.read_number(digits)
        if not figure or not (OUTCOME.search(last) or AVERAGE.search(last) or last_name(heading) in last):
            continue
        # Too many columns would match a whole number by chance.
        if figure.is_integer() and not (shared(label) or OUTCOME.search(last_name(heading)) or 1 < figure == passes):
            continue
        rounding = 0.51 * 10 ** -len(digits.partition(".")[2])
        # 0.7 and 1 are taken as exact, since too many means round to them.
        is_mean = any(abs(figure - mean) < (rounding if rounding < 0.01 else 1e-9) for mean in means)
        is_percentage = any(0 <= mean <= 1 < figure and abs(figure - 100 * mean) < rounding for mean in means)
        is_count = digits.isdecimal() and figure == passes and figure != table.stated_cases
        if is_mean or is_percentage or is_count:
            return label
    return None


def _stems(heading: str) -> set[str]:
    """The starts of a heading's words, so that `passed` meets `pass_rate`."""
    return {word[:4] for word in re.split(r"[._]", loosely(heading))}
