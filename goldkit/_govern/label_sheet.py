"""Drawing a sheet of cases for people to label."""

import json
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from goldkit._core.case_text import expected_text, hidden_because
from goldkit._core.ratings import ITEM, TIE, Labels, Ratings, judged_by, verdicts
from goldkit._core.rounds import Design, Earlier, earlier_rounds, pooled
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.read_dataset import read_dataset
from goldkit._files.names import natural
from goldkit._files.reading import PathName, Source
from goldkit._files.records import as_cells
from goldkit._files.table import fold
from goldkit._files.values import as_text
from goldkit._findings import GoldkitError, count, listing, one_of, quoted
from goldkit._govern.sheet_file import COLUMNS, new_sheet
from goldkit._govern.store import transaction
from goldkit._read import sheet
from goldkit._read.labels import stated_labels
from goldkit._read.read_ratings import as_ratings
from goldkit._read.scale import MOST_GRADES

_PLACES = {"format": sheet.FORMAT, "choices": ["first", "second", TIE], "positional": True}


def label_sheet(
    ratings: "Ratings | Dataset | Source",
    *,
    size: int,
    sampling: str = "random",
    raters: Sequence[str] = ("human",),
    overlap: float = 0.5,
    judge: str | None = None,
    seed: int = 0,
    reveal: bool = False,
    out: PathName | None = None,
) -> pl.DataFrame:
    """Draw cases for people to label, in shuffled order and without the judge's verdict.

    Once filled, the sheet is read with the judge's file, as in `read_ratings([judged, sheet])`, which then knows how
    the cases were drawn. Called again on those ratings, it draws a further round: new cases only, which pool with the
    earlier ones. It then prints how many labels that makes.

    Parameters
    ----------
    ratings : Ratings, anything that `read_ratings` takes, or a Dataset
        The judge's labels. Or a dataset, for a newcomer to answer cold: that sheet has inputs and no answer key.
    size : int
        How many cases, besides those of earlier rounds. Each is labelled for every system and criterion. Under
        `by_verdict`, how many outputs of each system under each criterion.
    sampling : str
        `random`, or `by_verdict` for as many of the judge's fails as of its passes.
    raters : list of str
        Who will label.
    overlap : float
        The share of cases that go to every rater. The others are dealt out in turn.
    judge : str, optional
        Whose verdicts `by_verdict` draws on, where there are several judges.
    seed : int
        Fixes the draw. A larger `size` with the same seed keeps the cases of a smaller one.
    reveal : bool
        Draw holdout and confidential cases too. Otherwise those that have text are left out, and a warning counts them.
        A redacted case's text is never drawn.
    out : path, optional
        A new `.csv` or `.xlsx` file to write. An existing file is never written over.

    Returns
    -------
    polars.DataFrame
        A row per output and rater: `case_id`, an empty `label`, `rater`, and `goldkit_draw`, which records the draw.
        It also has the `criterion`, `input`, `expected`, `output` and `system` that the ratings give. A pair's
        `output_a` and `output_b` are in `first` and `second`, in a random `order` (`original` or `swapped`). Its label
        names the place, as `first`, `second` or `tie`, and `read_ratings` maps that back to the output.

    Notes
    -----
    No output is drawn that has a human label or is on a sheet among the ratings. If that leaves none, and the `raters`
    are new to the study, all can be drawn again. For a second opinion otherwise, draw from the judge's file alone.

    A `scale` of whole numbers, stated when the ratings are read, sets the choices: up to eleven, or else a typed score.

    If the ratings were read with a dataset folder, the holdout cases whose text is drawn are logged as exposed. Where
    the ratings have outputs and no `expected`, the dataset gives that for the cases which it does not protect.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> judged = pl.DataFrame({"case_id": range(100), "judge": [1, 1, 1, 0] * 25})
    >>> gk.label_sheet(judged, size=20, raters=["first", "second"])["rater"].value_counts()["count"].to_list()
    [15, 15]
    """
    one_of("sampling", sampling, ["random", "by_verdict"])
    raters = [name.strip() for name in ([raters] if isinstance(raters, str) else raters)]
    if not all(raters) or not raters or len(set(map(fold, raters))) < len(raters):
        raise GoldkitError(f"The raters are {listing(raters)}.", "Name at least one rater, and each only once.")
    if not 0 <= overlap <= 1:
        raise GoldkitError(f"overlap is {overlap:g}, but must lie from 0 to 1.", "Give a share of the cases.")
    if size < 1 or size != int(size) or seed < 0:
        raise GoldkitError(f"size is {size} and seed is {seed}.", "Give whole numbers: size from 1, seed from 0.")
    if isinstance(ratings, str | Path) and (Path(ratings) / "goldkit.toml").exists():
        ratings = read_dataset(ratings)
    draw: dict[str, Any] = {"format": 1, "sampling": sampling, "size": int(size), "seed": seed}
    rng = np.random.default_rng(seed)
    offers: dict[str | None, dict[str, Any]]
    if isinstance(ratings, Dataset):
        one_of("sampling of a dataset", sampling, ["random"])
        items, offers = _inputs(ratings), {None: {"choices": []}}
    else:
        ratings = as_ratings(ratings)
        if taken := [name for name in raters if fold(name) in map(fold, ratings.judges)]:
            raise GoldkitError(f"{quoted(taken[0])} is the name of a judge.", "Give the raters other names.")
        scale = ratings.parameters.get("scale")
        items = _with_expected(ratings)
        offers = {name: _offer(labels, scale) for name, labels in ratings.labels.items()}
        has_grades = any(labels.ordered and offers[name]["choices"] for name, labels in ratings.labels.items())
        if has_grades and scale is None and not ratings.humans:
            message = "The sheet offers only the range of grades that the judge used."
            warnings.warn(f"{message} State the scale, as in read_ratings(..., scale=(1, 5)).", stacklevel=2)
    items = _without_protected(items, ratings, reveal)
    holds_outputs = "output" in items and items["output"].count() > 0
    ids = items["case_id"].unique().sort()
    earlier = None
    if isinstance(ratings, Ratings):
        draw["cases"], earlier = len(ids), earlier_rounds(ratings, items, raters)
    items = items.join(pl.DataFrame({"case_id": ids, "draw": rng.permutation(len(ids))}), on="case_id")
    if earlier:
        items = items.join(earlier.outputs, on=ITEM, how="anti", nulls_equal=True)
    if isinstance(ratings, Ratings) and sampling == "by_verdict":
        draw["judge"] = _drawing_judge(ratings, judge, earlier.design.judge if earlier else None)
        items = _by_verdict(items.join(verdicts(ratings, draw["judge"]), on=ITEM, nulls_equal=True), size, earlier)
    else:
        _check_size(size, items["case_id"].n_unique(), earlier)
        items = items.filter(pl.col("draw").rank("dense") <= size)
    if earlier:
        # The record is of the rounds together, since this one was drawn from what the others left.
        design = pooled({earlier.design, Design(sampling, draw.get("judge"))})
        draw |= {**design._asdict(), "round": earlier.rounds + 1}
    rows = _dealt(items, raters, overlap, rng)
    if "output_a" in rows and "output_b" in rows:
        is_choice = isinstance(ratings, Ratings) and all(map(_has_two_sides, ratings.labels.values()))
        rows = _in_places(rows, rng if is_choice else None)
        if is_choice:
            offers, holds_outputs = dict.fromkeys(offers, _PLACES), False
    records = {name: json.dumps(draw | offer, ensure_ascii=False) for name, offer in offers.items()}
    rows = rows.with_columns(pl.Series(sheet.DRAW, [records[name] for name in rows["criterion"]]), label=pl.lit(None))
    needed = ["label", "output"] if holds_outputs else ["label"]
    shown = [name for name in COLUMNS if name in needed or (name in rows and rows[name].is_not_null().any())]
    rows = rows.select(shown).cast(pl.String)

    def log_exposure() -> None:
        dataset = ratings if isinstance(ratings, Dataset) else ratings.dataset
        if reveal and dataset is not None:
            _log_exposure(rows, dataset)

    if out is None:
        log_exposure()
    else:
        new_sheet(rows, Path(out).expanduser(), log_exposure)
    if earlier:
        print(_progress(earlier, items, sampling))
    return rows


def _without_protected(items: pl.DataFrame, source: Ratings | Dataset, reveal: bool) -> pl.DataFrame:
    """The items less each case whose text may not leave. One with no text stays, so that the draw is from all."""
    dataset = source if isinstance(source, Dataset) else source.dataset
    is_hidden = hidden_because(source.table, dataset, True, reveal=reveal).is_not_null()
    left_out = items.filter(is_hidden, _has_text(items))["case_id"].unique()
    if len(left_out):
        kind = "redacted case" if reveal else "holdout, confidential or redacted case"
        remedy = "" if reveal else " To draw holdout and confidential cases too, set reveal=True."
        warnings.warn(f"The draw leaves out {count(len(left_out), kind)}.{remedy}", stacklevel=3)
    return items.filter(~pl.col("case_id").is_in(left_out.implode()))


def _has_text(rows: pl.DataFrame) -> pl.Expr:
    texts = {*sheet.TEXTS, "output_a", "output_b"}.intersection(rows.columns)
    return pl.any_horizontal(False, *(pl.col(name).is_not_null() for name in texts))


def _progress(earlier: Earlier, items: pl.DataFrame, sampling: str) -> str:
    """What a further round makes, with the earlier ones."""
    both = pl.concat([earlier.outputs, items.select(ITEM)])
    cases = both["case_id"].n_unique()
    told = f"Round {earlier.rounds + 1} has {count(items['case_id'].n_unique(), 'case')}. "
    told += f"With those before, that makes {count(both.height, 'label')}"
    told += "." if cases == both.height else f", on {count(cases, 'case')}."
    if earlier.unfilled:
        told += f" Earlier sheets still lack {earlier.unfilled:,} of them."
    if earlier.obstacle:
        told += (
            f"\nThe rounds will not pool by themselves: {earlier.obstacle}. "
            f'If the earlier labels are a random sample of all these cases, set sampling="{sampling}" in calibration. '
            "If not, draw from the judge's file alone."
        )
    return told


def _with_expected(ratings: Ratings) -> pl.DataFrame:
    """The items with the answer key, without which a person could not judge as the judge did."""
    items, dataset = ratings.cases, ratings.dataset
    if heading := next((name for name in ratings.table.columns if fold(name) == "expected"), None):
        keys = ratings.table.select(*ITEM, "role", expected=as_text(ratings.table[heading])).drop_nulls("expected")
        # A sheet's copy has been through a spreadsheet, so the judge's comes first.
        keys = keys.sort(pl.col("role") == "judge", maintain_order=True).unique(ITEM, keep="last").drop("role")
        return items.join(keys, on=ITEM, how="left", nulls_equal=True, maintain_order="left")
    if dataset is None or not {"output", "output_a"} & set(items.columns):
        return items
    is_open = hidden_because(items, dataset, None).is_null()
    texts = pl.Series([expected_text(dataset.cases[name]) for name in items["case_id"]], dtype=pl.String)
    return items.with_columns(expected=pl.when(is_open).then(texts))


def _offer(labels: Labels, scale: object) -> dict[str, Any]:
    """What a sheet records of the labels to give: nothing for pass or fail, else the choices or a score's bounds."""
    words = list(labels.choices.values())
    if not labels.ordered:
        words = words[::-1] if labels.bounds == (0, 1) else words
        return {} if words == ["pass", "fail"] else {"choices": words}
    if words and stated_labels(None, scale, None).words:  # type: ignore[arg-type]
        return {"choices": words}
    # A judge's grades may be averages, or use part of the scale, so they are not the choices.
    low, high = labels.bounds or (0, 0)
    is_whole = float(low).is_integer() and float(high).is_integer()
    is_two_grades = scale is not None and words == [f"{low:g}", f"{high:g}"]
    if is_whole and high - low < MOST_GRADES and (high - low >= 2 or is_two_grades):
        return {"choices": [str(grade) for grade in range(int(low), int(high) + 1)]}
    return {"choices": [], "scale": None if scale is None else labels.bounds}


def _has_two_sides(labels: Labels) -> bool:
    return labels.level == "pairwise" and labels.bounds is not None


def _in_places(rows: pl.DataFrame, rng: np.random.Generator | None) -> pl.DataFrame:
    """Each pair as `first` and `second`. With `rng`, a coin sets each rater's `order`, for all criteria."""
    if rng is None:
        return rows.with_columns(first="output_a", second="output_b")
    swapped = pl.col("coin").first().over("case_id", "system", "rater")
    has_text = pl.col("output_a").is_not_null() | pl.col("output_b").is_not_null()
    return rows.with_columns(coin=pl.Series(rng.random(rows.height) < 0.5) & has_text).with_columns(
        first=pl.when(swapped).then("output_b").otherwise("output_a"),
        second=pl.when(swapped).then("output_a").otherwise("output_b"),
        order=pl.when(swapped).then(pl.lit("swapped")).otherwise(pl.lit("original")),
        # It may hold both answers, in the judge's order.
        output=pl.lit(None),
    )


def _log_exposure(rows: pl.DataFrame, dataset: Dataset) -> None:
    """Log the holdout cases whose text is on a sheet. Any that a past version protects may be one by now."""
    drawn = dataset.protected.intersection(rows.filter(_has_text(rows))["case_id"])
    exposed = natural(name for name in drawn if dataset.is_version or dataset.cases[name].split == "holdout")
    if exposed and dataset.is_folder:
        with transaction(dataset.path) as change:
            change.log("exposure", version=dataset.version, case_ids=exposed, use="label_sheet")
    elif exposed:
        message = f"The sheet holds {count(len(exposed), 'holdout case')}, and a bare file has no log to record that."
        warnings.warn(f"{message} Make a folder: goldkit init --from.", stacklevel=2)


def _inputs(dataset: Dataset) -> pl.DataFrame:
    cases = [case for case in dataset.accepted.values() if not case.redacted]
    rows = pl.DataFrame({"case_id": [case.id for case in cases], "input": as_cells(case.input for case in cases)})
    return rows.cast(pl.String).with_columns(system=pl.lit(None, pl.String), criterion=pl.lit(None, pl.String))


def _check_size(size: int, available: int, earlier: Earlier | None) -> None:
    if size <= available:
        return
    message = f"size is {size:,}, but only {count(available, 'case')} can be drawn."
    remedy = "Lower size, or add cases."
    if earlier:
        message += " The others are labelled, or on an earlier sheet."
        remedy += " To have those labelled again, draw from the judge's file alone."
    raise GoldkitError(message, remedy)


def _drawing_judge(ratings: Ratings, judge: str | None, earlier: str | None) -> str:
    if earlier is not None and judge not in (None, earlier):
        raise GoldkitError(
            f"The earlier sheets were drawn on the verdicts of {quoted(earlier)}, so a round on those of "
            f"{quoted(judge)} would not pool with them.",
            "Leave judge out.",
        )
    judge = earlier or judge
    if judge is None and len(ratings.variants) == 1 and ratings.judges in ratings.variants.values():
        judge = next(iter(ratings.variants))
    if judge is None:
        if len(ratings.judges) != 1:
            remedy = f"Set judge. The judges are {listing(ratings.judges, 30)}."
            raise GoldkitError("by_verdict draws on one judge's verdicts.", remedy)
        judge = ratings.judges[0]
    one_of("judge", judge, [*ratings.judges, *ratings.variants])
    scores = judged_by(ratings, judge).filter(pl.col("score").is_not_null(), pl.col("value").is_null())
    if scores.height or any(labels.level != "binary" for labels in ratings.labels.values()):
        raise GoldkitError(
            f"by_verdict needs pass/fail verdicts, and {quoted(judge)} gives other labels.",
            "Set pass_at when you read the ratings, or draw at random.",
        )
    return judge


def _by_verdict(items: pl.DataFrame, size: int, earlier: Earlier | None) -> pl.DataFrame:
    """Take a pass and a fail in turn, so that when one kind runs out the other fills the sheet."""
    sets = ["system", "criterion"]
    _check_size(size, min(items.group_by(sets).len()["len"], default=0), earlier)
    items = items.with_columns(turn=pl.col("draw").rank().over(*sets, "verdict")).sort("turn", "verdict")
    return items.filter(pl.int_range(pl.len()).over(sets) < size)


def _dealt(items: pl.DataFrame, raters: Sequence[str], overlap: float, rng: np.random.Generator) -> pl.DataFrame:
    """A row per item and rater. Cases are shuffled afresh, so that their order gives no verdict away."""
    ids = items["case_id"].unique().sort()
    shared = round(overlap * len(ids))
    hands = [
        (case_id, rater, place)
        for turn, (case_id, place) in enumerate(zip(ids[rng.permutation(len(ids))], rng.random(len(ids)), strict=True))
        for rater in (raters if turn < shared else [raters[turn % len(raters)]])
    ]
    # Systems change places from case to case, so that a rater cannot learn which comes first.
    items = items.sort(ITEM).with_columns(tiebreak=rng.random(items.height))
    rows = items.join(pl.DataFrame(hands, schema=["case_id", "rater", "place"], orient="row"), on="case_id")
    return rows.sort("rater", "place", pl.col("tiebreak").min().over("case_id", "system"), "criterion")
