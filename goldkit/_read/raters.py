"""From long and wide tables to one row per label, for the raters that were asked for."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl

from goldkit._files import values
from goldkit._files.names import names
from goldkit._files.table import ROW, Table, fold
from goldkit._findings import Finding, GoldkitError, count, flag, listing, one_of, quoted
from goldkit._read import sheet
from goldkit._read.advice import require
from goldkit._read.cells import typed_column
from goldkit._read.columns import Columns, find_heading, pick
from goldkit._read.keys import plain_names, stack

ROLES = ("human", "judge")
_NAMES = ("case_id", "system", "criterion", "rater", "run", "stratum", "group", "label", sheet.DRAW)
TEXTS = ("input", "output", "output_a", "output_b")
STANDARD = (*_NAMES, "role", "order", "slices", "length", "date", "split", *TEXTS, *ROLES)


class Gathered(NamedTuple):
    """Stacked rows, and each rater's role. A row of an ignored rater stays, with no rater, since it names a case."""

    rows: pl.DataFrame
    roles: dict[str, str]
    findings: list[Finding]


def gather(tables: Sequence[Table], columns: Columns, listed: Mapping[str, Sequence[str] | None]) -> Gathered:
    """The labels of the raters `listed` under each role. Where none is, of those named or marked as that role."""
    findings: list[Finding] = []
    rows = stack([_long(table, columns, listed, findings) for table in tables])
    present = names(rows["rater"])
    if "role" not in rows.columns:
        rows = rows.with_columns(role=pl.lit(None, pl.String))
    roles: dict[str, str] = {}
    spelt: dict[str, str] = {}
    taken = {fold(name) for given in listed.values() for name in given or ()}
    for role, given in listed.items():
        if given is None:
            marked = names(rows.filter(pl.col("role") == role)["rater"])
            given = [name for name in present if (fold(name) == role or name in marked) and fold(name) not in taken]
        for name in given:
            if fold(name) not in map(fold, present):
                one_of(role, name, present or list(dict.fromkeys(h for table in tables for h in table.headings)))
            if roles.setdefault(spelt.setdefault(fold(name), name), role) != role:
                raise GoldkitError(f"{quoted(name)} is given as a human and as a judge.", "List it under one of them.")
    remedy = 'List them, as in humans=["NAME", "NAME"] and judges=["NAME"], or repeat --humans NAME and --judges NAME.'
    if not roles:
        found = f"raters are {listing(present, 40)}" if present else f"columns are {listing(tables[0].headings, 40)}"
        raise GoldkitError(
            f"Nothing in {tables[0].name} says who is a human and who a judge. Its {found}.",
            remedy if present else f"{remedy}\nFor a row per label, map rater and label with columns=.",
        )
    if ignored := [name for name in present if fold(name) not in spelt]:
        findings.append(_unlisted(pl.Series(ignored), roles, remedy))
    rater = pl.col("rater").replace_strict({name: spelt.get(fold(name)) for name in present}, return_dtype=pl.String)
    rows = rows.with_columns(rater).with_columns(role=pl.col("rater").replace_strict(roles, default=None))
    return Gathered(rows, roles, findings)


def _unlisted(ignored: pl.Series, roles: Mapping[str, str], how_to_list: str) -> Finding:
    message = f"Ignored {count(len(ignored), 'rater')} not listed as a human or a judge: {listing(ignored)}."
    listed = plain_names(pl.Series(list(roles)))
    mistyped = ignored.filter(plain_names(ignored).is_in(listed.to_list()))
    if len(mistyped):
        remedy = f"A listed rater is spelt nearly like {listing(mistyped)}. If they are the same, spell them alike."
        return flag("similar_names", message, remedy)
    lacks_a_role = len(set(roles.values())) < len(ROLES)
    return flag("left_out", message, how_to_list if lacks_a_role else "")


def _long(
    table: Table, columns: Columns, listed: Mapping[str, Sequence[str] | None], findings: list[Finding]
) -> pl.DataFrame:
    """One table's long rows, followed by those of each column that holds a rater's labels."""
    if find_heading(table, sheet.DRAW):
        cells = pick(table, STANDARD, None).with_columns(role=pl.lit("human"))
    else:
        cells = pick(table, STANDARD, columns)
    is_long = "rater" in cells.columns and "label" in cells.columns
    if not is_long:
        # A column of labels may have a standard name, such as system, and then means nothing else.
        named = {fold(name) for given in listed.values() for name in given or ()}
        cells = cells.drop(named - {"case_id", *ROLES, *columns}, strict=False)
    if "split" not in cells.columns and (heading := find_heading(table, "split")):
        # It protects text even where it also serves as something else, such as the stratum.
        cells = cells.with_columns(split=table.frame[heading])
    if "date" in cells.columns:
        cells = cells.with_columns(date=_dates(table, cells, findings))
    typed = cells.select(ROW, **{name: _typed(table, cells, name) for name in cells.columns if name != ROW})
    wide: dict[str, pl.Series] = {}
    raters = {fold(name) for name in names(typed["rater"])} if is_long else set()
    for role, given in listed.items():
        by_default = [] if is_long else [role]
        for name in by_default if given is None else given:
            if fold(name) in ROLES and fold(name) in typed.columns:
                wide[name] = typed[fold(name)]
            elif heading := find_heading(table, name):
                wide[name] = values.as_text(table.frame[heading])
    wide = {name: labels for name, labels in wide.items() if fold(name) not in raters}
    half_long = not wide and ("rater" in cells.columns or "label" in cells.columns)
    also = "\nFor a column of labels per rater, list those columns in humans and judges." if half_long else ""
    require(table, cells, ["case_id", *(["rater", "label"] if half_long else [])], columns, also)
    if typed["case_id"].has_nulls():
        values.refuse(table, typed, "case_id", typed["case_id"].is_null(), "names nothing", "Give every row its id.")
    if is_long and (nobody := typed["rater"].is_null() & typed["label"].is_not_null()).any():
        values.refuse(table, typed, "rater", nobody, "names nobody", "Give every label its rater.")
    shared = typed.drop("rater", "label", "role", *ROLES, strict=False)
    parts = [shared.with_columns(rater=pl.lit(name), label=labels) for name, labels in wide.items()]
    if is_long:
        # Beside a row per judge, a column of human labels repeats by design.
        parts = [part.unique(pl.exclude(ROW), keep="first", maintain_order=True) for part in parts]
        parts.append(typed.drop(*ROLES, strict=False))
    nothing = pl.lit(None, pl.String)
    return pl.concat(parts or [shared.with_columns(rater=nothing, label=nothing)], how="diagonal")


def _typed(table: Table, cells: pl.DataFrame, name: str) -> pl.Series:
    match name:
        case "order":
            return values.as_choice(table, cells, name, {"original": "original", "swapped": "swapped"}, "rename it.")
        case "role":
            # The heading is common enough to mean something else, so other words are passed over.
            return values.as_text(cells[name]).str.to_lowercase()
        case "stratum" | "group" | "run":
            return typed_column(table, cells, name).cast(pl.String)
        case "date":
            return cells[name]
        case "length":
            return _lengths(table, cells)
        case "slices":
            return values.as_list(cells[name])
        case _ if name in TEXTS and cells[name].dtype == pl.String:
            return cells[name]
        case _:
            return values.as_text(cells[name])


def _dates(table: Table, cells: pl.DataFrame, findings: list[Finding]) -> pl.Series:
    """Only the figures over time need dates, so a study goes on without those that cannot be read."""
    try:
        return values.as_date(table, cells, "date")
    except GoldkitError as error:
        message = f"{error.message} That file's dates are not used, so a drift in the judge would go unseen."
        findings.append(flag("left_out", message, error.remedy))
        return pl.Series(dtype=pl.Date).clear(cells.height)


def _lengths(table: Table, cells: pl.DataFrame) -> pl.Series:
    """Lengths are mostly counts, so `1.200` is in doubt unless another cell shows that the point is a decimal one."""
    lengths, text = values.as_score(table, cells, "length"), values.as_text(cells["length"])
    unsure = text.str.contains(r"^-?[1-9]\d{0,2}\.\d{3}$") & (lengths.abs() < 1000)
    if table.separator and unsure.any() and (unsure == text.str.contains(".", literal=True)).all():
        fault = "could have a decimal mark or a thousands mark"
        values.refuse(table, cells, "length", unsure, fault, "Write lengths with no thousands separator.")
    return lengths
