"""What is shown with the answer, and the tables that arrange a study's rows for a report's sections."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from goldkit._core.scopes import INTERVAL, worst_first
from goldkit._display import formats, theme
from goldkit._display.result import Result
from goldkit._display.tables import show
from goldkit._display.views import View
from goldkit._questions.calibration.rivals import ranked
from goldkit._questions.calibration.tables import ceiling

_HUMANS = "Humans with each other"
# The kit has three tones, and a judge that needs the correction must not look like one that does not.
_LOOKS = {
    "humans": (theme.BLUE, "square"),
    "use": theme.GOOD,
    "use corrected": (theme.GOLD, "diamond"),
    "cannot tell": theme.UNSURE,
    "do not use": theme.BAD,
}
_AGREEMENT = "^(agreement|kappa|weighted_kappa|alpha|ac1|rank_correlation|sensitivity|specificity|brier)$"


def section_tables(
    table: pl.DataFrame, tables: Mapping[str, pl.DataFrame], leader: str | None, panel: str
) -> dict[str, pl.DataFrame]:
    """All but `scores` are of the leading judge, to stay short."""
    is_leader = pl.col("judge").eq_missing(leader)
    pooled = table.filter(is_leader | pl.col("judge").is_null(), pl.col("system").is_null(), scope="overall")
    agreement = pooled.filter(pl.col("statistic").str.contains(_AGREEMENT)).drop_nulls("estimate")
    return {
        "strata": _worst_verdict_first(tables["verdicts"].filter(is_leader, pl.col("scope") != "overall")),
        "rates": _rates(table.filter(is_leader), table.filter(judge=panel)),
        "agreement": agreement.select("criterion", pl.col("judge").fill_null(_HUMANS), "statistic", "cases", *INTERVAL),
        "scores": tables["reliability"],
    }


def _rates(table: pl.DataFrame, panel: pl.DataFrame) -> pl.DataFrame:
    """Each system's corrected figure beside the judge's, the humans' and the panel's, lowest first."""
    if table["system"].count():
        table = table.drop_nulls("system")
    key = ["scope", "name", "system", "criterion"]

    def source(rows: pl.DataFrame, prefix: str, name: str, **counts: str) -> pl.DataFrame:
        rows = rows.filter(pl.col("statistic").str.starts_with(prefix)).select(*key, *INTERVAL, **counts)
        return rows.rename({"estimate": name, "low": f"{name}_low", "high": f"{name}_high"})

    rows = source(table, "corrected_", "corrected", judge="judge", worth="worth")
    for other in (
        source(table, "judge_", "by_judge", judged="cases"),
        source(table, "human_", "by_humans", labelled="cases"),
        source(panel, "corrected_", "panel", panel_worth="worth"),
    ):
        rows = rows.join(other, on=key, how="left", nulls_equal=True, maintain_order="left")
    rows = rows.filter((pl.col("judged") > 0) | pl.col("corrected").is_not_null())
    return worst_first(rows, pl.coalesce("corrected", "by_judge"))


def _worst_verdict_first(verdicts: pl.DataFrame) -> pl.DataFrame:
    worst = pl.col("verdict").replace_strict({"do_not_use": 0, "use": 2}, default=1)
    return worst_first(verdicts, worst, pl.col("low").is_null(), pl.col("estimate").fill_null(2))


def main_view(result: Result) -> View:
    """Agreement against the floor, below the humans' own. One judge on one criterion has its strata too."""
    verdicts, criteria = result.tables["verdicts"], result.tables["criteria"]
    is_single = result.tables["judges"].height <= 1 and criteria.height == 1
    if is_single:
        verdicts = _worst_verdict_first(verdicts).with_columns(
            rater=pl.struct("scope", "name").map_elements(formats.scope_label, pl.String)
        )
    else:
        verdicts = ranked(verdicts).with_columns(rater="judge")
    people = ceiling(result.table, criteria).with_columns(rater=pl.lit(_HUMANS if criteria.height == 1 else "Humans"))
    rows = pl.concat([people, verdicts], how="diagonal").with_row_index()
    rows = rows.sort(pl.col("index").min().over("criterion"), maintain_order=True)
    if not rows["estimate"].count():
        return View(empty="No agreement could be measured.")
    columns = ["criterion", "rater", "verdict", "estimate", "interval", "cases", "reason"]
    return show(result, rows, columns, chart=_against_the_floor(result, rows))


def _against_the_floor(result: Result, rows: pl.DataFrame) -> Any:
    from goldkit._display.marks import intervals

    floors = rows["floor"].drop_nulls().unique()
    line = (floors[0], f"floor {formats.fixed(floors[0])}") if len(floors) == 1 else None
    title = f"{' or '.join(rows['statistic'].unique().sort()).capitalize()}: 0 is chance, 1 is perfect"
    by_criterion = rows["criterion"].n_unique() > 1
    if by_criterion and rows["judge"].drop_nulls().n_unique() > 1:
        return intervals(result, rows, by="criterion", color="rater", line=line, title=title)
    rows = rows.with_columns(pl.col("verdict").fill_null("humans"))
    by = ["criterion", "rater"] if by_criterion else ["rater"]
    chart = intervals(result, rows, by=by, color="verdict", line=line, title=title)
    drawn = set(map(formats.verdict, rows.drop_nulls("estimate")["verdict"]))
    looks = {word: look for word, look in _LOOKS.items() if word in drawn}
    dots, whiskers = (layer.encoding for layer in chart.layer[:2])
    for channel, part in ((dots.color, 0), (whiskers.color, 0), (dots.shape, 1)):
        channel["scale"] = {"domain": list(looks), "range": [look[part] for look in looks.values()]}
    return chart
