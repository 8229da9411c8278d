"""Results that errored or never came, followed in each place as scores are."""

from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from scipy.special import betainc

from goldkit._core.scopes import FEWEST_CASES
from goldkit._questions.trend.points import WHOLE, Nights, Place
from goldkit._stats.spread import Floats

# An outage loses this share of the results more than is usual, and at least so many cases' unless it loses them all.
OUTAGE, _FEWEST_LOST = 0.2, 3
# A smaller rise counts once it has lasted for so many dates.
_RISE, _LASTED = 0.05, 3
# With no earlier date to go by, it takes half of the results.
_AT_FIRST = 0.5
# The share that may be lost before the rest may not be like them, however usual that is.
_MANY = 0.1
# A loss must be this unlikely at the usual rate, which is taken to be at least 1%. Strata and slices share theirs.
_CHANCE, _PARTS_CHANCE, _LEAST_RATE = 1e-3, 1e-4, 0.01
# The dates that say how many cases are usual.
_RECENT = 7
# Where this share of the cases is replaced from date to date, each date is a sample, whose size may vary. It has lost
# rows when it is down to this share of a small one.
_SAMPLED, _SMALL_SAMPLE = 0.2, 0.6
_OUTAGES = {
    "row": pl.Int64,
    "date": pl.Date,
    "system": pl.String,
    **dict.fromkeys(("results", "errored", "unscored", "not_run"), pl.Int64),
}


class Loss(NamedTuple):
    """A share of a place's results that has been lost on every point from the row `since`, and the share `before`."""

    kind: Literal["errors", "missing"]
    place: Place
    since: int
    before: float
    after: float


class Losses(NamedTuple):
    """`rises` are those that still hold. `standing` are no rise, but are too large to trust the rest."""

    rises: list[Loss]
    standing: list[Loss]
    outages: pl.DataFrame

    @property
    def uncounted(self) -> set[int]:
        """The rows whose scores do not count. In a long outage they do, or a drop could hide behind it for good."""
        rows = set(self.outages["row"])
        empty = self.outages.filter(pl.col("results") == pl.col("errored") + pl.col("unscored"))["row"]
        return {*empty, *(row for row in rows if not rows.issuperset(range(row - _LASTED, row)))}


class _Tally(NamedTuple):
    """On each point, how many cases' worth of results were lost, and of how many."""

    lost: Floats
    size: Floats

    @property
    def share(self) -> Floats:
        return np.asarray(self.lost / np.maximum(self.size, 1e-9))


def losses_of(nights: Nights) -> Losses:
    """Each date is judged by those before it, and one that lost many never makes that usual."""
    column = {name: nights.cases[name].to_numpy() for name in ("results", "repeats", "errored", "unscored", "hollow")}
    results, errored = column["results"], column["errored"] + column["hollow"]
    failed = (errored + column["unscored"]) / results
    present = _presence(nights, results)
    is_sampled = len(nights.points) > 1 and bool(np.median(nights.replaced()) >= _SAMPLED)
    errors = {place: _Tally(nights.totals(place, failed), nights.totals(place)) for place in nights.places}
    missing = {place: _missing(nights, place, present, is_sampled) for place in nights.places}

    rises: list[Loss] = []
    is_outage = errors[WHOLE].size == 0
    kinds: dict[Literal["errors", "missing"], dict[Place, _Tally]] = {"errors": errors, "missing": missing}
    for kind, tallies in kinds.items():
        whole = tallies[WHOLE]
        found, excess = _rises(kind, WHOLE, whole, np.zeros(len(is_outage)), _CHANCE)
        rises += found
        is_outage |= (excess >= OUTAGE - 1e-9) | (whole.share > 1 - 1e-9)
        for place, own in tallies.items():
            if place != WHOLE and 0 < own.size.sum() < whole.size.sum():
                rest = _Tally(whole.lost - own.lost, whole.size - own.size).share.clip(0, 1)
                rises += _rises(kind, place, own, rest, _PARTS_CHANCE / len(tallies))[0]

    # Errors that count as failures cannot flatter the score.
    left_out = nights.totals(WHOLE, 1 - column["repeats"] / results) + missing[WHOLE].lost
    standing = _standing(WHOLE, _Tally(left_out, errors[WHOLE].size + missing[WHOLE].lost), _MANY)
    if not standing:
        erring = np.minimum(column["errored"], results - column["repeats"]) / results
        for place, own in errors.items():
            standing += _standing(place, _Tally(nights.totals(place, erring), own.size), _AT_FIRST)
    risen = {each.place for each in rises}

    counts = [*(nights.totals(WHOLE, each) for each in (results, errored, column["unscored"])), missing[WHOLE].lost]
    outages = [
        (row, nights.points[row].date, nights.points[row].system, *(round(each[row]) for each in counts))
        for row in np.flatnonzero(is_outage).tolist()
    ]
    table = pl.DataFrame(outages, _OUTAGES, orient="row")
    return Losses(rises, [each for each in standing if each.place not in risen], table)


def _presence(nights: Nights, results: np.ndarray) -> Floats:
    """How much of each case ran. Fewer runs of every case lose nothing, but fewer of only some cases do."""
    repeats = nights.cases.group_by("row").agg(typical=pl.col("results").median(), most=pl.col("results").max())
    usual = repeats.sort("row").head(_RECENT).select(pl.col("typical").median().fill_null(1)).item()
    expected = np.ones(len(nights.points))
    expected[repeats["row"].to_numpy()] = np.minimum(repeats["most"].to_numpy(), int(usual))
    return np.asarray(np.minimum(results / expected[nights.row], 1))


def _missing(nights: Nights, place: Place, present: Floats, is_sampled: bool) -> _Tally:
    """The usual cases that did not run. Within a version their number never falls, so only a new one retires any."""
    ran = nights.totals(place, present)
    if is_sampled and (place != WHOLE or np.median(abs(np.diff(ran))) > 0.02 * np.median(ran)):
        return _missing_from_samples(nights, place, ran)
    recent = pl.DataFrame({"ran": ran, "version": [point.version or "" for point in nights.points]})
    most = recent.select(pl.col("ran").rolling_median(_RECENT, min_samples=1).cum_max().over("version"))
    usual = np.maximum(most.to_series().to_numpy(), ran)
    if nights.points[0].runs.dataset is not None:
        # The dataset lists each version's cases, so even its first run can be seen to stop early.
        listed = np.array([len(nights.members[point.version].get(place, ())) for point in nights.points])
        covered = pl.Series(ran / np.maximum(listed, 1)).rolling_median(_RECENT, min_samples=1).cum_max()
        usual = np.maximum(covered.to_numpy() * listed, ran)
    return _Tally(usual - ran, usual)


def _missing_from_samples(nights: Nights, place: Place, ran: Floats) -> _Tally:
    """A sample's size varies, and a place's share of it more so. Only a place that is gone altogether is missing."""
    usual = np.zeros(len(ran))
    versions = np.array([point.version or "" for point in nights.points])
    for version in np.unique(versions):
        usual[versions == version] = np.quantile(ran[versions == version][: 2 * _RECENT], 0.25)
    is_short = ran < _SMALL_SAMPLE * usual if place == WHOLE else (ran == 0) & (usual >= 2 * FEWEST_CASES)
    return _Tally(np.where(is_short, usual - ran, 0), np.where(is_short, usual, ran))


def _rises(
    kind: Literal["errors", "missing"], place: Place, tally: _Tally, rest: Floats, chance: float
) -> tuple[list[Loss], Floats]:
    """The rises that hold on the last point, each above the one before, and how far above the usual each point was.

    A part of the set has a rise of its own only where it loses more than the `rest` does.
    """
    shares, excess = tally.share, np.zeros(len(rest))
    held: list[Loss] = []
    if not tally.lost.any():
        return held, excess
    usual: list[int] = []
    lost_so_far = size_so_far = 0.0

    def is_clear(rows: list[int], level: float) -> bool:
        lost, size = tally.lost[rows].sum(), tally.size[rows].sum()
        rate = max(level, rest[rows].mean(), _LEAST_RATE)
        return bool(lost >= _FEWEST_LOST * len(rows) - 1e-9 and betainc(lost, size - lost + 1, rate) < chance)

    for row in np.flatnonzero(tally.size).tolist():
        share, level = float(shares[row]), lost_so_far / max(size_so_far, 1e-9)
        while held and _is_over(held[-1], share, tally.size[row]):
            held.pop()
        top = held[-1].after if held else level
        is_total = place == WHOLE and share > 1 - 1e-9 and not held
        least = OUTAGE if usual or held else _AT_FIRST
        may_rise = place == WHOLE or bool(usual)
        recent = [*usual[1 - _LASTED :], row]
        if is_total or (may_rise and share - top >= least - 1e-9 and is_clear([row], top)):
            held.append(Loss(kind, place, row, top, share))
        elif not held and len(usual) >= _LASTED and share - level >= _RISE / 2:
            before = float(tally.lost[usual[: 1 - _LASTED]].sum() / tally.size[usual[: 1 - _LASTED]].sum())
            if shares[recent].min() - before >= _RISE - 1e-9 and is_clear(recent, before):
                held.append(Loss(kind, place, recent[0], before, share))
        if held:
            excess[row] = share - held[0].before
        elif rest[row] < OUTAGE or share < OUTAGE:
            usual.append(row)
            lost_so_far, size_so_far = lost_so_far + tally.lost[row], size_so_far + tally.size[row]
    return [each._replace(after=float(shares[-1])) for each in held if tally.size[-1]], excess


def _is_over(rise: Loss, share: float, size: float) -> bool:
    excess = share - rise.before
    return share < 1 - 1e-9 and (excess < min((rise.after - rise.before) / 2, _MANY) or excess * size <= 1)


def _standing(place: Place, tally: _Tally, least: float) -> list[Loss]:
    """The loss of the latest point if it is at least this share, dated to when it last was under half of that."""
    shares = tally.share
    if shares[-1] < least - 1e-9 or (tally.lost[-1] < FEWEST_CASES and (place != WHOLE or shares[-1] < OUTAGE)):
        return []
    since = np.flatnonzero(shares < least / 2).max(initial=-1) + 1
    return [Loss("errors", place, int(since), 0.0, float(shares[-1]))]
