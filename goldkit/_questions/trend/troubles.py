"""What is wrong now, with a row for each system, measure, place and date, so that none can hide another."""

import datetime as dt
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import polars as pl

from goldkit._core.measure import Measure
from goldkit._display import formats
from goldkit._findings import percent, quoted
from goldkit._questions.trend.history import History

_CODES = {"score": "drop", "errors": "outage", "missing": "outage", "stopped": "stale_history"}
_SCHEMA = {
    **dict.fromkeys(("key", "kind", "system", "metric", "scope", "name"), pl.String),
    "since": pl.Date,
    **dict.fromkeys(("before", "after"), pl.Float64),
    "accepted": pl.Boolean,
    "text": pl.String,
}


class Trouble(NamedTuple):
    """`before` and `after` are scores, or for errors and missing rows the share that is lost."""

    kind: str
    system: str
    measure: Measure
    scope: str
    name: str
    since: dt.date
    before: float | None
    after: float | None
    text: str

    @property
    def key(self) -> str:
        place = f"slice:{self.name}" if self.scope == "slice" else self.name
        return "/".join([_CODES[self.kind], self.system, self.measure.name, place, str(self.since)])


def troubles_of(history: History) -> Iterator[Trouble]:
    system, measure = history.now.system, history.now.results.measure
    falls = history.watched.changes.filter("ongoing", measure.sign * (pl.col("after") - pl.col("before")) < 0)
    for row in falls.iter_rows(named=True):
        before, after = (formats.score(row[side], measure) for side in ("before", "after"))
        text = f"{quoted(system)} went from {before} to {after} in {formats.scope_phrase(row)} on {row['since']}."
        yield Trouble(
            "score", system, measure, row["scope"], row["name"], row["since"], row["before"], row["after"], text
        )
    if history.is_down:
        lost = history.outages.row(-1, named=True)
        share = (lost["errored"] + lost["unscored"] + lost["not_run"]) / (lost["results"] + lost["not_run"])
        text = f"{quoted(system)} lost {percent(share, 0)} of its results on {lost['date']}."
        yield Trouble("errors", system, measure, "overall", "all", lost["date"], 0.0, share, text)


def trouble_table(troubles: Iterable[Trouble], accepted: Collection[str]) -> pl.DataFrame:
    rows = [
        each._asdict() | {"key": each.key, "metric": each.measure.name, "accepted": each.key in accepted}
        for each in troubles
    ]
    return pl.DataFrame([{name: row[name] for name in _SCHEMA} for row in rows], _SCHEMA)
