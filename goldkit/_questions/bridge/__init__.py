"""Was it the system or the dataset that moved?"""

from dataclasses import replace
from typing import Any

import polars as pl

from goldkit._core.case_scores import sample_of
from goldkit._core.case_text import hidden_because
from goldkit._core.runs import Runs
from goldkit._core.subsets import earlier_scores, picked
from goldkit._dataset.case import Case
from goldkit._dataset.difference import difference
from goldkit._display import formats
from goldkit._display.result import Result
from goldkit._display.tables import show
from goldkit._display.views import View
from goldkit._files.names import names
from goldkit._files.reading import Source
from goldkit._findings import GoldkitError, count, flag, listing, one_of, quoted
from goldkit._questions.bridge.linking import link_systems, linking_answer, linking_findings
from goldkit._questions.bridge.one_pair import NO_PAIR, split_pair
from goldkit._questions.bridge.ranking import ranking_findings, ranks
from goldkit._read.read_runs import as_runs

# The next bridge set is a fifth of the cases, and no fewer than this.
_FEWEST_KEPT = 100


def bridge(
    runs: "Runs | Source",
    *,
    old: str | None = None,
    new: str | None = None,
    baseline: str | None = None,
    candidate: str | None = None,
    confidence: float = 0.95,
) -> Result:
    """Split the move in score between two dataset versions into the dataset edit's share and the system's.

    It also puts every system on the new version's scale. With several systems and none named, that is the answer.

    Parameters
    ----------
    runs : Runs, path or frame
        Results on two versions, with a `version` column. Of a history, each system's last date on `old` and its first
        on `new` count. Cases are matched by id, and through `supersedes` where the results were read with a dataset.
    old : str, optional
        The earlier version. By default the one before `new`.
    new : str, optional
        The later version. By default the latest.
    baseline : str, optional
        The system that ran on `old`. Name only one system to see the dataset edit alone. Where each version has only
        one, none need be named.
    candidate : str, optional
        The system that ran on `new`.
    confidence : float
        The confidence level of intervals and tests.

    Returns
    -------
    Result
        `table` has a row per place and `step`: `removals`, `relabels`, `system` and `additions` sum to `total`.
        `tables["linked"]` has every system on the new version's scale. With several systems and none named, that is
        also `table`, and `link`, `strata` and `cases` are empty. `tables["subset"]` is the bridge set for next time:
        the cases of the new version that `subset` would keep frozen.

    Notes
    -----
    The steps are the differences of five means: the baseline on `old`; the baseline on the shared cases, under their
    old and then their new labels; the candidate on those; and the candidate on `new`. Relabelling is measured by
    regrading stored outputs, or from the baseline's results on `new`. The system step has the paired interval of
    `compare`, which is Tango's (1998) for bounded scores. A link through shared cases is the regression estimate of a
    system's lead over those on the new version, and is wider the less the added cases score like the shared ones. With
    five systems or more on both versions, others within their range are linked by least squares, with a prediction
    interval. docs/methods/bridge.md has the rules.

    Examples
    --------
    Retiring a failing case raises the score, with no change in the system:

    >>> import goldkit as gk
    >>> import polars as pl
    >>> runs = pl.DataFrame({"case_id": list("abcdabc"), "version": list("1111222"), "score": [1, 1, 0, 0, 1, 1, 0]})
    >>> gk.bridge(runs).table.select("step", pl.col("estimate").round(3)).rows()
    [('removals', 0.167), ('relabels', 0.0), ('system', 0.0), ('additions', 0.0), ('total', 0.167)]
    """
    runs = as_runs(runs)
    old, new = _versions(runs, old, new)
    runs = _beside_the_edit(runs, old, new)
    then, now = sample_of(runs, confidence, version=old), sample_of(runs, confidence, version=new)
    pair = None
    if baseline is not None or candidate is not None or len(then.systems) == len(now.systems) == 1:
        pair = baseline, candidate = _systems(runs, baseline, candidate, {old: then.systems, new: now.systems})
    ranked, linking = ranks(then, now), link_systems(runs, then, now, pair)
    findings = [*then.findings, *now.findings, *ranking_findings(ranked, then, now)]
    findings += linking_findings(linking, now, pair)
    tables = {**NO_PAIR, "ranking": ranked, "linked": linking.linked.drop("doubt"), "left_out": linking.left_out}
    if pair is None:
        answer, table = linking_answer(linking, now), tables["linked"]
    else:
        answer, own_tables, own_findings = split_pair(runs, then.of(pair[0]), now, pair[1])
        tables |= own_tables
        table = tables.pop("main")
        findings += own_findings
    tables["relabelled"] = _relabelled(runs, old, new, tables["cases"])
    earlier = earlier_scores(now.cases)
    tables["subset"] = picked(earlier, max(_FEWEST_KEPT, earlier.height // 5), seed=0)
    options = {"old": old, "new": new, "baseline": baseline, "candidate": candidate, "confidence": confidence}
    return Result(
        "bridge",
        *answer,
        table,
        tables,
        findings,
        {**options, **runs.parameters},
        runs.inputs,
        _main=_linked_view if pair is None else _steps_view,
        _measures={now.measure.name: now.measure},
        _unpublished=["strata", "relabelled"],
    )


def _versions(runs: Runs, old: str | None, new: str | None) -> tuple[str, str]:
    known = runs.versions
    if len(known) < 2 or (old is not None and old == new):
        alone = known if len(known) < 2 else [str(old)]
        held = f"these are of {listing(alone)} alone" if known else "these name none"
        raise GoldkitError(
            f"A bridge needs results on two dataset versions, but {held}.",
            "Read both versions' results together, each row with its version. A change of grader is a new version too.",
        )
    for version in (old, new):
        if version is not None:
            one_of("version", version, known)
    new = new or [version for version in known if version != old][-1]
    if old is None and new == known[0]:
        raise GoldkitError(
            f"No version comes before {quoted(new)}.", f"Set old. The versions are {listing(known, 30)}."
        )
    return old or known[known.index(new) - 1], new


def _beside_the_edit(runs: Runs, old: str, new: str) -> Runs:
    """Of a history, each system's dates next to the edit, which leave it the least time to drift."""
    if "date" not in runs.rows.columns:
        return runs
    date, side = pl.col("date"), ("system", "version")
    is_history = (date.drop_nulls().n_unique().over(*side, "case_id") > 1) & pl.col("version").is_in([old, new])
    rows = runs.rows.with_columns(_is_history=is_history).with_columns(pl.col("_is_history").any().over(side))
    if not rows["_is_history"].any():
        return runs
    nearest = pl.when(version=old).then(date.max().over(side)).otherwise(date.min().over(side))
    rows = rows.filter(~pl.col("_is_history") | (date == nearest))
    kept = [names(rows.filter(version=version)["date"].cast(pl.String)) for version in (old, new)]
    message = (
        f"Only the dates next to the edit count: {listing(kept[0], 3)} on version {old}, and {listing(kept[1], 3)} "
        f"on {new}. That leaves out {count(runs.rows.height - rows.height, 'result')}."
    )
    note = flag("left_out", message, "To bridge other dates, give only their results.")
    return replace(runs, rows=rows.drop("_is_history"), findings=(*runs.findings, note))


def _relabelled(runs: Runs, old: str, new: str, edits: pl.DataFrame) -> pl.DataFrame:
    """The relabels that the dataset records, or failing one those that a pair's scores show. A reason is case text."""
    if runs.dataset is None:
        return edits.filter(change="relabelled").select("case_id", "replaces", reason=pl.lit(None, pl.String))
    before, after = runs.dataset.at(old), runs.dataset.at(new)
    rows = [
        (successor, None if name == successor else name, _reason(after.cases.get(name, before.cases[name])))
        for name, successor in difference(before, after).relabelled.items()
    ]
    table = pl.DataFrame(rows, dict.fromkeys(("case_id", "replaces", "reason"), pl.String), orient="row")
    hidden = hidden_because(runs.table, runs.dataset, None)
    is_old_shown = table.select(case_id=pl.coalesce("replaces", "case_id")).select(hidden.is_null()).to_series()
    return table.with_columns(reason=pl.when(hidden.is_null() & is_old_shown).then("reason")).sort("case_id")


def _reason(replaced: Case) -> str | None:
    """The last reason given for disputing or retiring a case."""
    reasons = [each.reason for each in replaced.deprecations] + [each.reason for each in replaced.disputes]
    return next(filter(None, reversed(reasons)), None)


def _systems(runs: Runs, baseline: str | None, candidate: str | None, ran: dict[str, list[str]]) -> tuple[str, str]:
    chosen = []
    for (version, systems), own, other in zip(ran.items(), (baseline, candidate), (candidate, baseline), strict=True):
        system = own or (systems[0] if len(systems) == 1 else other or "")
        one_of("system", system, runs.systems)
        if system not in systems:
            raise GoldkitError(
                f"{quoted(system)} was not run on version {version}.", f"Choose from {listing(systems, 30)}."
            )
        chosen.append(system)
    return chosen[0], chosen[1]


def _linked_view(result: Result) -> View:
    from goldkit._display.marks import MOST_LABELS, intervals

    # A measured score's interval is about other cases, and would look wider than a link's, which is about these.
    limits = pl.when(pl.col("basis") != "measured").then(pl.col("low", "high")).name.keep()
    linked = result.tables["linked"].with_columns(limits)
    chart = intervals(result, linked, by="system", color="basis") if linked["estimate"].count() else None
    columns = ["system", "old_score", "estimate", "interval", "basis"]
    return show(result, linked, columns, chart=chart, most=MOST_LABELS)


def _steps_view(result: Result) -> View:
    """A waterfall from the old version's score to the new one's."""
    import altair as alt

    from goldkit._display.plot import plot
    from goldkit._display.theme import INK, WIDTH

    whole = result.table.filter(scope="overall")
    labels = [f"version {result.parameters[side]}" for side in ("old", "new")]
    scores = pl.Series([whole["start"][-1], whole["end"][-1]], dtype=pl.Float64)
    ends = whole.head(2).with_columns(step=pl.Series(labels), end=scores)
    cause = pl.when(step="system").then(pl.lit("the system")).otherwise(pl.lit("the dataset edit"))
    steps = whole.head(-1).drop_nulls("estimate").with_columns(cause=cause)
    rightmost = steps.with_columns(end=pl.max_horizontal("start", "end"))
    beside: dict[str, Any] = {"align": "left", "dx": 8, "color": INK, "aria": False}
    layers = [
        plot(result, pl.concat([ends[0], steps, ends[1]], how="diagonal"), x="end", y="step").mark_line(
            interpolate="step-before", orient="horizontal", color=INK, strokeWidth=0.5, aria=False
        ),
        plot(result, steps, x="end", x2="start", y="step", color="cause").mark_bar(size=20),
        plot(result, rightmost, x="end", y="step", text="estimate").mark_text(**beside),
        plot(result, ends, x="end", y="step").mark_point(filled=True, size=110, opacity=1, color=INK),
        plot(result, ends, x="end", y="step", text="end").mark_text(**beside),
    ]
    for layer in layers:
        layer.encoding.x["scale"] = {"zero": False, "nice": False, "padding": 40}
        layer.encoding.x["axis"]["title"] = formats.measure_phrase(result.measure) or "Score"
    chart = alt.LayerChart(layer=layers, width=WIDTH, height=30 * (steps.height + 2))
    columns = ["step", "estimate", "interval", "cases", "end"]
    if ((whole["estimate"] - whole["other_order"]).abs() > 1e-9).any():
        columns.append("other_order")
    note = "Read from the top. Only the system step compares like with like."
    return show(result, whole, columns, chart=chart, note=note)
