"""Checks that span rows and files: each key once, each name in one spelling, and one value per case."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from goldkit._files import dates, limits
from goldkit._files.headers import loosely
from goldkit._files.names import natural
from goldkit._files.paste import to_rerun
from goldkit._files.table import ROW, Table, fold
from goldkit._files.values import as_text
from goldkit._findings import Finding, GoldkitError, count, flag, listing, quoted
from goldkit._read.advice import with_one_measure
from goldkit._read.candidates import ROW_ID, SEPARATE
from goldkit._read.columns import Columns

FILE = "__file__"

# These only word the mapping that an error suggests.
_OUTCOMES = ("score", "label", "status", "output", "reason", "failure")
_MEASURED = f"latency|duration|cost|tokens|seconds|_ms$|^({ROW_ID})$"


def stack(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """One frame from each table's, with `FILE` holding the table's index."""
    numbered = [frame.with_columns(pl.lit(index, pl.UInt32).alias(FILE)) for index, frame in enumerate(frames)]
    return pl.concat(numbered, how="diagonal")


def places(tables: Sequence[Table], rows: pl.DataFrame) -> str:
    """Where the first two of some stacked rows are."""
    (one, row), (other, other_row) = rows.select(FILE, ROW).head(2).rows()
    (name, number), (other_name, other_number) = tables[one].locate(row), tables[other].locate(other_row)
    if one == other and name == other_name:
        return f"{name}, {tables[one].unit}s {number} and {other_number}"
    return f"{tables[one].place(row)} and {tables[other].place(other_row)}"


def check_unique(tables: Sequence[Table], frame: pl.DataFrame, key: Sequence[str], columns: Columns | None) -> None:
    """Refuse repeated keys, and suggest the column that would tell the rows apart."""
    # Sorting the hashes is several times quicker than counting the distinct ones.
    hashes = np.sort(frame.select(pl.col(key).to_physical()).hash_rows().to_numpy())
    if (hashes[1:] != hashes[:-1]).all():
        return
    repeated = frame.filter(pl.struct(key).is_duplicated())
    if repeated.is_empty():
        return
    first = repeated.row(0, named=True)
    twins = repeated.filter(pl.col(name).eq_missing(first[name]) for name in key)
    table = tables[first[FILE]]
    in_table = table.frame.filter(pl.col(ROW).is_in(twins.filter(pl.col(FILE) == first[FILE])[ROW].implode()))
    _, cells = next(table.by_file(in_table))
    what = ", ".join(f"{name} {quoted(first[name])}" for name in key if first[name] is not None)
    if cells.height == 1:
        origin = "sheet" if table.input == tables[twins[FILE][1]].input and table.sheet else "file"
        run = origin if first.get("run") is None else [origin, "run"]
        as_repeats = to_rerun({**(columns or {}), "run": run})
        remedy = (
            f"If one {origin} replaces another, as a later night or build does, read only the latest.\n"
            f"If each is a repeat of one unchanged system, say so: {as_repeats}\n"
            f"If each is another system: {to_rerun({**(columns or {}), 'system': origin})}"
        )
    else:
        remedy = _how_to_tell_apart(cells.drop(ROW), columns or {}, "criterion" if "rater" in key else "metric")
    raise GoldkitError(
        f"{places(tables, twins)} have the same {what} ({count(repeated.height, 'row')} share a key). "
        f"The columns are {listing(table.headings, 40)}.",
        remedy,
    )


def _how_to_tell_apart(twins: pl.DataFrame, columns: Columns, measure: str) -> str:
    """The remedy for rows of one table that share a key. Dates taken for cases or repeats would pool a history."""
    texts = {cells.name: as_text(cells.alias("")) for cells in twins}
    if all(cells.n_unique() == 1 for cells in texts.values()):
        return "They are the same in every column. Delete the copy, or number repeats in a column run."
    mapped = {fold(name): loosely(value) for name, value in columns.items() if isinstance(value, str)}
    outcomes = {mapped.get(name, name) for name in _OUTCOMES}
    differ = [name for name, cells in texts.items() if cells.n_unique() > 1 and loosely(name) not in outcomes]
    for name in differ:
        if all(cell and _is_date(name, cell) for cell in texts[name]):
            if loosely(name) == mapped.get("date", "date"):
                return "They ran at different times of one day. Keep only the latest run of each day."
            return f"They ran on different dates. Say so: {to_rerun({**columns, 'date': name})}"
    for name in differ:
        for standard, pattern in SEPARATE.items():
            if re.fullmatch(pattern, loosely(name)):
                standard = measure if standard == "metric" else standard
                return f"If {quoted(name)} names the {standard}: {with_one_measure({**columns, standard: name}, texts)}"
    apart = [name for name in differ if texts[name].n_unique() == twins.height]
    # A latency, a cost or a row's own id differs from row to row too, and names nothing.
    other = next((name for name in apart if not re.search(_MEASURED, loosely(name))), "COLUMN")
    own = columns.get("case_id", "case_id")
    wider = {**columns, "case_id": [other, *([own] if isinstance(own, str) else own)]}
    return (
        f"If they are different cases, widen the id: {to_rerun(wider)}\n"
        "If they are different systems or dates, or repeats of one unchanged system, "
        "map or rename the column that says so to system, date or run."
    )


def _is_date(heading: str, cell: str) -> bool:
    """A bare number is a date only under a heading that says so."""
    is_number = cell.replace(".", "", 1).isdecimal()
    is_named = bool(re.search("date|day|night|stamp|_at$", loosely(heading)))
    return any(dates.moments(cell)) and (is_named or not is_number)


def per_case(tables: Sequence[Table], frame: pl.DataFrame, key: list[str], traits: list[str]) -> pl.DataFrame:
    """A row per key with its traits. Rows may leave a trait empty, but may not disagree."""
    cases = _distinct(frame.select(*key, *traits))
    for name, plural in (("stratum", "strata"), ("slices", "slices")):
        if name in traits:
            check_names(tables, frame, name, limits.STRATA, plural, cases[name])
    if cases["case_id"].n_unique() == cases.height or cases.select(key).n_unique() == cases.height:
        return cases
    stated = {name: pl.col(name).is_not_null() for name in traits}
    stated |= {name: pl.col(name).list.len() > 0 for name in traits if frame.schema[name] == pl.List}
    merged = cases.select(key).unique()
    for name in traits:
        values = cases.filter(stated[name]).select(*key, name).unique()
        conflicting = values.filter(pl.struct(key).is_duplicated()).sort(key)
        if conflicting.height:
            rows = frame.filter(stated[name], *(pl.col(part).eq_missing(conflicting[part][0]) for part in key))
            rows = rows.unique(name, keep="first", maintain_order=True)
            raise GoldkitError(
                f"{places(tables, rows)} give case {quoted(conflicting['case_id'][0])} a different {name}: "
                f"{listing(rows[name].to_list()[:2])}.",
                f"A case has one {name} within a version. If the id is only unique within its {name}, "
                "map case_id to both columns.",
            )
        merged = merged.join(values, on=key, how="left", nulls_equal=True)
    return merged


def plain_names(names: pl.Series) -> pl.Series:
    """Names without the differences that typing makes: letter case, width, spacing and a full stop."""
    return names.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars_end(".")


def check_names(
    tables: Sequence[Table], frame: pl.DataFrame, column: str, limit: int, plural: str, values: pl.Series | None = None
) -> None:
    """Refuse too many names, and two that may be one: `Billing` and `billing.`. `values` saves a pass over the rows."""
    values = frame[column] if values is None else values
    names = (values.explode() if values.dtype == pl.List else values).unique().drop_nulls().cast(pl.String)
    limits.check(tables[0].name, len(names), limit, plural, f"Check that {column} is the right column.")
    plain = plain_names(names)
    twice = plain.is_duplicated()
    if twice.any():
        pair = sorted(names.filter(plain == plain.filter(twice).min()))[:2]
        cell = pl.col(column)
        holds = cell.list.contains if values.dtype == pl.List else cell.eq
        rows = pl.concat(frame.filter(holds(n)).head(1).select(FILE, ROW, name=pl.lit(n)) for n in pair).sort(FILE, ROW)
        raise GoldkitError(
            f"{places(tables, rows)} have the {plural} {listing(rows['name'])}, "
            "which differ only in letter case, spacing or a full stop.",
            "If they are the same, spell them alike. If not, give them names that differ more.",
        )


def doubtful_ids(values: pl.Series, plural: str) -> list[Finding]:
    """Warn of ids that may have been mistyped, or rewritten as numbers. They stay as they are, since ids are text."""
    names = values.unique().drop_nulls().cast(pl.String)
    lower = names.str.to_lowercase()
    twice = names.clear() if lower.equals(names) else names.filter(lower.is_duplicated())
    floats = names.filter(names.str.contains(r"^\d\.\d+E\+\d\d$"))
    if len(names) and names.str.ends_with(".0").all() and names.str.contains(r"^\d+\.0$").all():
        floats = names
    doubts = [
        (twice, "differ only in letter case, and are kept apart", "If they are the same, spell them alike."),
        (floats, "look as if they were saved as numbers, and may not match other files", "Save them as text."),
    ]
    findings = []
    for found, doubt, remedy in doubts:
        if ids := sorted(natural(found), key=str.lower):
            cases = natural(ids) if values.name == "case_id" else []
            findings.append(flag("similar_names", f"Some {plural} {doubt}: {listing(ids, 4)}.", remedy, cases))
    return findings


def _distinct(rows: pl.DataFrame) -> pl.DataFrame:
    """The distinct rows. Most are like their case's last row, and comparing codes is far quicker than hashing."""
    if rows["case_id"].dtype != pl.Categorical:
        return rows.unique()
    codes, places = rows["case_id"].to_physical().to_numpy(), np.arange(rows.height, dtype=np.uint32)
    last = np.zeros(codes.max(initial=0) + 1, np.uint32)
    last[codes] = places
    twins = pl.Series(last[codes])
    is_last, differs = twins == pl.Series(places), pl.Series([False])
    for cells in rows.drop("case_id"):
        keys = cells.hash() if cells.dtype == pl.List else cells.to_physical()
        differs |= keys.ne_missing(keys.gather(twins))
    return rows.filter(is_last | differs).unique() if differs.any() else rows.filter(is_last)
