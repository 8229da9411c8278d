"""`read_ratings`: the one validator of labels from people and judges."""

from collections.abc import Mapping, Sequence

import polars as pl

from goldkit._core.judging_dates import DAY, match_dates
from goldkit._core.ratings import ITEM, LEVELS, Ratings
from goldkit._core.rounds import DRAWN, Design, pooled
from goldkit._core.runs import INSTRUMENT
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.read_dataset import as_dataset
from goldkit._files import limits
from goldkit._files.free_text import withholding
from goldkit._files.names import names, with_text_keys
from goldkit._files.paste import advising_on_ratings
from goldkit._files.reading import PathName, Source
from goldkit._files.table import ROW, Table
from goldkit._findings import Finding, GoldkitError, count, flag, listing, one_of
from goldkit._read import positions, roster, sheet
from goldkit._read.columns import Columns, folded, wanted_headings
from goldkit._read.judge_variants import split_judges
from goldkit._read.keys import FILE, check_names, check_unique, doubtful_ids, per_case
from goldkit._read.labels import LabelScale, stated_labels, with_values
from goldkit._read.other_columns import other_columns, taken_whole
from goldkit._read.raters import STANDARD, TEXTS, Gathered, gather
from goldkit._read.sources import load
from goldkit._read.wide_judges import wide_judges

_KEY = [*ITEM, "rater", "run", "order", "date"]
_TRAITS = ("stratum", "slices", "group")
_COLUMNS = [*ITEM, "rater", "role", "run", "order", "label", "value", "score", "off_scale"]
# A source's column with the name of one that is computed here is kept as source_NAME.
_COMPUTED: Columns = {"value": (), "score": (), "off_scale": ()}
# Skipping this share of a sheet moves a rate by two points at most, which is well inside its interval.
_FEW_SKIPPED = 0.02


@advising_on_ratings()
def read_ratings(
    source: Source,
    *,
    humans: Sequence[str] | None = None,
    judges: Sequence[str] | None = None,
    columns: Columns | None = None,
    level: str | None = None,
    scale: LabelScale = None,
    pass_at: float | None = None,
    criterion: str | None = None,
    dataset: Dataset | PathName | None = None,
    format: str | None = None,
    encoding: str | None = None,
    positional: Sequence[str] | bool | None = None,
    ties: Sequence[str | float] | None = None,
) -> Ratings:
    """Read and check labels from people and judges, for `calibration` and `label_sheet`.

    A long table has `case_id`, `rater` and `label`. A wide one has `case_id` and a column per rater. Either may have
    `system`, `criterion`, `stratum`, `slices`, `group`, `run`, `order`, `date`, `split`, `length`, `input` and
    `output`. A pair of outputs is `output_a` and `output_b`, in the original order. An empty label is missing.
    docs/input-formats.md covers the kinds of file, and docs/log-formats.md Label Studio exports and harness logs.

    Parameters
    ----------
    source : path, list of paths, folder, glob, or a Polars or pandas frame
        The labels. Filled label sheets may be among the files.
    humans : list of str, optional
        The raters, or columns, that are people. By default these are the one named `human`, a label sheet's raters,
        and those whose `role` column says `human`.
    judges : list of str, optional
        Likewise for judges. If that finds none, they are a wide table's other columns of labels like the humans', and a
        note names them. Raters in neither list are ignored.
    columns : dict, optional
        From a standard name to the source's own, or to a list of columns that together make a key.
    level : str, optional
        `binary`, `nominal`, `ordinal`, `interval` or `pairwise`. By default it is told from each criterion's labels.
    scale : tuple or list, optional
        The lowest and highest label, or every label from lowest to highest. Others are counted and left out.
    pass_at : float, optional
        The number from which a label passes. It turns grades, and a judge's scores, into pass or fail.
    criterion : str, optional
        The one criterion to keep.
    dataset : Dataset or path, optional
        Gives strata, slices and groups. Only its accepted cases count.
    format : str, optional
        The tool that wrote the source, when it cannot be told from the file.
    encoding : str, optional
        The text encoding of files that are not Unicode, such as `gbk`. Without it, a finding names the one assumed.
    positional : list of str or bool, optional
        The raters whose pairwise labels name a place, so that `A` is whichever output they saw first. True is every
        judge. Their labels are mapped back where `order` is `swapped`. Others are taken to name the output itself.
    ties : list of str, optional
        The labels that mean a draw between two outputs, besides `tie`, `tie (bothbad)`, `draw`, `both`, `neither` and
        the like. A third label that is not a known tie is refused.

    Returns
    -------
    Ratings
        A row per label in `table`, and a row per output in `cases`.

    Notes
    -----
    A judge is read as several, such as `judge (v1)` and `judge (v2)`, if under one criterion its rows differ in
    `grader`, `rubric_version` or `judge_prompt_version`. So is one that differs in a column named like `judge_model`,
    `judge_version` or `judge_temperature`. A column with over 50 values is taken to describe the cases instead.

    Where one rater labelled an output on several dates, `table` keeps every label and a study uses the latest. A human
    label goes with the last judging up to its date, and with later ones whose output has the same text. With no text,
    it goes with those on dates when people labelled nothing.

    A category that lists several items is a set: `fees;login` equals `login, fees` and `["login", "fees"]`. Order is
    kept where the people's labels all rank the same items, or are lists of marks such as `1;0;1`.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> wide = pl.DataFrame({"case_id": ["a", "b"], "human": ["FAIL", ""], "judge": [1, 1]})
    >>> gk.read_ratings(wide).table.select("case_id", "rater", "value").rows()
    [('a', 'human', 0.0), ('a', 'judge', 1.0), ('b', 'judge', 1.0)]
    """
    if level is not None:
        one_of("level", level, LEVELS)
    stated = stated_labels(level, scale, pass_at)._replace(ties=tuple(_names(ties) or ()))
    listed = {"human": _names(humans), "judge": _names(judges)}
    named = [name for given in listed.values() for name in given or ()]
    wanted = wanted_headings(STANDARD, columns, *named, also_mappable=INSTRUMENT)
    options = {"columns": columns, "scale": scale, "pass_at": pass_at, "criterion": criterion, "ties": _names(ties)}
    instruments = {name: value for name, value in folded(columns).items() if name in INSTRUMENT}
    columns = {name: value for name, value in folded(columns).items() if name not in INSTRUMENT}
    tables = load(source, wanted, kind="ratings", format=format, columns=columns, measure=criterion, encoding=encoding)
    tables = [sheet.opened(table) or table for table in tables]
    rows, roles, findings = _gathered(tables, columns, listed)
    findings += [finding for table in tables for finding in table.findings]
    inputs = [table.input for table in tables]
    extra = [name for name in ("date", "split") if name in rows.columns]
    if "split" in extra:
        # Any row may say that its case is held out, even one that is not kept.
        split = pl.col("split")
        held = split.filter(split.str.contains("(?i)^h[oe]ld.?out$")).first().over("case_id")
        rows = rows.with_columns(split=pl.coalesce(held, split))
    rows = _with_keys(tables, rows, criterion)
    rows, variants, found = split_judges(tables, rows, instruments, taken_whole(columns, roles))
    findings += found
    declared = [name for name in roles if roles[name] == "judge"] if positional is True else _names(positional or None)
    rows = positions.marked(tables, rows, declared or (), roles, variants)
    options["positional"] = declared
    for name, plural in (("system", "systems"), ("criterion", "criteria"), ("rater", "raters")):
        check_names(tables, rows, name, limits.SYSTEMS, plural)
    cases = _cases(tables, rows)
    findings += doubtful_ids(cases["case_id"], "case ids")
    if dataset is not None:
        dataset = as_dataset(dataset)
        cases = _accepted(cases, dataset, findings)
        rows = rows.join(cases, on="case_id", how="semi", maintain_order="left")
        inputs += dataset.inputs
    rows = _once_each(tables, rows.drop_nulls("rater"), columns, findings)
    protected = frozenset[str]() if dataset is None else dataset.protected
    with withholding(protected):
        rows, labels = with_values(tables, rows, [*names(cases["criterion"])] or [None], stated, findings, protected)
    given = rows.filter((pl.col("role") == "judge") | pl.col("value").is_not_null() | pl.col("off_scale"))
    findings += _unfilled(rows)
    options["sets"] = any(each.sets for each in labels.values()) or None
    people, machines = (tuple(name for name in roles if roles[name] == role) for role in listed)
    sampling, drawn_by = _sampling(tables, given, findings)
    if drawn_by is None and len(machines) == 1 and variants:
        drawn_by = machines[0]
    given = given.sort(_KEY)
    label_dates = match_dates(given, findings)
    others = other_columns(tables, given, (*STANDARD, *_COMPUTED), {**columns, **_COMPUTED}, roles)
    return Ratings(
        with_text_keys(given.select(*_COLUMNS, *extra).hstack(others)),
        with_text_keys(cases),
        people,
        tuple(variant for name in machines for variant in variants.get(name, [name])),
        labels,
        sampling,
        drawn_by,
        tuple(findings),
        tuple(inputs),
        {
            "humans": people,
            "judges": machines,
            "level": ", ".join(dict.fromkeys(each.level for each in labels.values())),
            **{name: value for name, value in options.items() if value is not None},
        },
        variants,
        dataset,
        label_dates,
        blank=with_text_keys(_blank(rows)),
        drawn=_drawn(tables, rows),
    )


def as_ratings(ratings: "Ratings | Source") -> Ratings:
    """An argument that may be a source, as Ratings."""
    return ratings if isinstance(ratings, Ratings) else read_ratings(ratings)


def _names(given: Sequence[str | float] | float | None) -> list[str] | None:
    if given is None:
        return None
    return [str(given)] if isinstance(given, str | int | float) else [str(name) for name in given]


def _gathered(tables: Sequence[Table], columns: Columns, listed: Mapping[str, list[str] | None]) -> Gathered:
    found = gather(tables, columns, listed)
    if listed["judge"] is not None or "judge" in found.roles.values():
        return found
    judges = wide_judges(tables, columns, found.roles, found.rows.filter(role="human")["label"])
    if not judges:
        return found
    found = gather(tables, columns, {**listed, "judge": judges})
    message = f"Took {count(len(judges), 'column')} with labels like the humans' for judges: {listing(judges, 40)}."
    found.findings.append(flag("assumed", message, "To choose others, or none, set judges."))
    return found


def _with_keys(tables: Sequence[Table], rows: pl.DataFrame, criterion: str | None) -> pl.DataFrame:
    """Fill in the key columns. Rows that name no system or criterion belong to the only one, if there is only one."""
    rows = rows.with_columns(pl.lit(None, pl.String).alias(name) for name in [*_KEY, sheet.DRAW] if name not in rows)
    rows = rows.cast({"date": pl.Date})
    if criterion is not None:
        one_of("criterion", criterion, names(rows["criterion"]))
        rows = rows.filter(pl.col("criterion").fill_null(criterion) == criterion)
    for name in ("system", "criterion"):
        known = names(rows[name])
        if known and rows[name].has_nulls():
            unnamed = rows.filter(pl.col(name).is_null()).drop_nulls(["rater", "label"])
            if len(known) > 1 and unnamed.height:
                raise GoldkitError(
                    f"{tables[unnamed[FILE][0]].place(unnamed[ROW][0])} names no {name}, "
                    f"and other rows name {listing(known)}.",
                    f"Give every label its {name}.",
                )
            rows = rows.with_columns(pl.col(name).fill_null(known[0])) if len(known) == 1 else rows.drop_nulls(name)
    return rows


def _cases(tables: Sequence[Table], rows: pl.DataFrame) -> pl.DataFrame:
    if rows["date"].count():
        rows = rows.with_columns(_newest(name) for name in ("length", *TEXTS) if name in rows.columns)
    cases = per_case(tables, rows, ITEM, ["length"] if "length" in rows.columns else [])
    if traits := [name for name in _TRAITS if name in rows.columns]:
        cases = cases.join(per_case(tables, rows, ["case_id"], traits), on="case_id")
    if texts := [name for name in TEXTS if name in rows.columns]:
        # A sheet's copy of the text has been through a spreadsheet, so the judge's file comes first.
        # A swapped row's text may hold both outputs as they were shown, so it comes last, and is never the `output`.
        own, original = pl.col(sheet.DRAW).is_null(), pl.col("order").ne_missing("swapped")
        text = rows.group_by(ITEM).agg(
            pl.coalesce(
                pl.col(name).filter(kept).max() for kept in (own & original, original, original | (name != "output"))
            )
            for name in texts
        )
        cases = cases.join(text, on=ITEM, nulls_equal=True)
    return cases.sort(ITEM)


def _newest(name: str) -> pl.Expr:
    """A column with only each output's latest cells, since a case may get a new output on a new date."""
    own = pl.col(name).is_not_null() & pl.col(sheet.DRAW).is_null()
    return pl.when((DAY.filter(own).max().over(ITEM) <= DAY).fill_null(True)).then(name).alias(name)


def _accepted(cases: pl.DataFrame, dataset: Dataset, findings: list[Finding]) -> pl.DataFrame:
    own = cases.select("case_id", *(name for name in _TRAITS if name in cases)).unique()
    findings += [*dataset.findings, *roster.ineligible(own, dataset, None)]
    accepted = roster.accepted_cases(dataset, None, own.cast({"case_id": pl.Categorical}))
    accepted = accepted.select("case_id", *(name for name in _TRAITS if name in accepted))
    accepted = accepted.with_columns(pl.selectors.categorical().cast(pl.String))
    kept = cases.drop(_TRAITS, strict=False).join(accepted, on="case_id", maintain_order="left")
    if kept.is_empty():
        raise GoldkitError(
            f"None of the ratings' cases ({listing(names(cases['case_id']), 3)}) is an accepted case of the dataset.",
            "Check that both use the same ids, or leave the dataset out.",
        )
    return kept


def _once_each(tables: Sequence[Table], rows: pl.DataFrame, columns: Columns, findings: list[Finding]) -> pl.DataFrame:
    """Drop a label that is listed twice, and an empty cell that another copy of a sheet fills. Refuse a conflict."""
    filled = rows.drop_nulls("label")
    first = filled.select(pl.struct(*_KEY, pl.col("label").str.to_lowercase()).is_first_distinct()).to_series()
    if not first.all():
        message = f"{count(int((~first).sum()), 'rating')} listed more than once, with the same label, counted once."
        remedy = "If they are separate judgings, give each its own run."
        findings.append(flag("left_out", message, remedy, names(filled.filter(~first)["case_id"])))
    filled = filled.filter(first)
    check_unique(tables, filled, _KEY, columns)
    empty = rows.filter(pl.col("label").is_null()).unique(_KEY).join(filled, on=_KEY, how="anti", nulls_equal=True)
    return pl.concat([filled, empty])


def _blank(rows: pl.DataFrame) -> pl.DataFrame:
    humans = rows.filter(role="human").group_by(ITEM, maintain_order=True)
    outputs = humans.agg(labels=pl.col("value").count(), on_sheet=pl.col(sheet.DRAW).is_not_null().any())
    return outputs.filter(labels=0).drop("labels")


def _unfilled(rows: pl.DataFrame) -> list[Finding]:
    """Outputs that a sheet drew and nobody labelled. If the hard ones were skipped, the rest is no longer random."""
    humans = rows.filter(role="human")
    drawn = humans.drop_nulls(sheet.DRAW).unique(ITEM)
    empty = drawn.join(humans.drop_nulls("value"), on=ITEM, how="anti", nulls_equal=True)
    if empty.is_empty():
        return []
    message = f"Of the {count(drawn.height, 'output')} on the label sheet, {empty.height:,} lack a label."
    remedy = "Label them. Skipping the hard ones flatters the judge and biases the corrected rate."
    code = "unfilled_sheet" if empty.height > _FEW_SKIPPED * drawn.height else "left_out"
    return [flag(code, message, remedy, names(empty["case_id"]))]


def _drawn(tables: Sequence[Table], rows: pl.DataFrame) -> pl.DataFrame:
    facts = {
        text: (draw.get("sampling"), draw.get("judge"), draw.get("round", 1), draw.get("cases"))
        for text, draw in sheet.draws(tables, rows).items()
    }
    outputs = rows.filter(role="human").drop_nulls(sheet.DRAW).select(*ITEM, sheet.DRAW).unique(maintain_order=True)
    return pl.DataFrame([(*item, *facts[text]) for *item, text in outputs.rows()], DRAWN, orient="row")


def _sampling(tables: Sequence[Table], rows: pl.DataFrame, findings: list[Finding]) -> Design:
    """How the labelled cases were drawn, if every one of them is on a sheet and the sheets pool."""
    designs = {Design(draw.get("sampling"), draw.get("judge")) for draw in sheet.draws(tables, rows).values()}
    on_sheet = rows.filter(role="human").group_by(ITEM).agg(pl.col(sheet.DRAW).is_not_null().any())[sheet.DRAW]
    design = pooled(designs) if on_sheet.all() else Design()
    if designs and design.sampling is None:
        message = "The human labels do not all come from sheets that pool, so the sheets' record is not used."
        findings.append(flag("mixed_sampling", message, "Read only the labels of one design."))
    return design
