"""What does the set lack: which traffic, and which kinds of failure?"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import polars as pl

from goldkit._core.case_scores import one_version
from goldkit._core.case_text import check_show_text
from goldkit._core.runs import Runs
from goldkit._core.sample import Sample
from goldkit._core.scopes import Row
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.folder import CONTRACT
from goldkit._dataset.read_dataset import Cases, read_dataset
from goldkit._display import formats
from goldkit._display.result import Result, Tables
from goldkit._display.tables import show
from goldkit._display.views import View
from goldkit._files.embeddings import MODEL, model_name
from goldkit._files.headers import loosely
from goldkit._files.options import check_number, check_seed
from goldkit._files.reading import PathName, Source
from goldkit._files.table import ROW, Table, read_tables
from goldkit._findings import Finding, GoldkitError, count, flag, listing, percent, quoted
from goldkit._questions.coverage import classes, drift, learning, messages
from goldkit._questions.coverage.next_cases import WORTH_A_LOOK, next_cases
from goldkit._read.columns import Columns
from goldkit._read.read_runs import as_runs, read_runs
from goldkit._read.traffic import read_traffic

_CANNOT_TELL = "Cannot tell whether more cases would find new kinds of failure"


def coverage(
    runs: "Runs | Dataset | Source",
    *,
    system: str | None = None,
    version: str | None = None,
    taxonomy: Sequence[str] | None = None,
    traffic: "Source | None" = None,
    traffic_columns: Columns | None = None,
    add: int = 50,
    semantic: bool = False,
    model: PathName | None = None,
    show_text: bool | None = None,
    confidence: float = 0.95,
    seed: int = 0,
) -> Result:
    """What does the set lack: which traffic, and which kinds of failure?

    From production's messages, how much of the traffic has a like case, and the messages to add. From classified
    failures, the chance that the next is of a class not seen yet: overall, per stratum and per slice.

    Parameters
    ----------
    runs : Runs, Dataset, path or frame
        Results with a `failure` column, or a log of failures with no scores. A failure is one system's result on one
        case, whatever its repeats, or one row of a log. It may have several classes, with `;` between them.
        With `traffic`, a dataset or a file or frame of cases will do: messages are compared with inputs, not scores.
    system : str, optional
        The one system to analyse. Otherwise the failures of all are pooled.
    version : str, optional
        The dataset version to analyse. The default is the latest.
    taxonomy : list of str, optional
        The classes that the set should show. The default is the `[failures]` of the dataset's contract.
    traffic : path or frame, optional
        Production cases, with any of `input`, `stratum` and `failure`. A `count` lets one row stand for many.
    traffic_columns : mapping, optional
        From any of those names to the traffic's own heading. By default the results' mapping applies.
    add : int
        How many messages to pick.
    semantic : bool
        Whether to compare messages by meaning, and not by words. It needs the extra `goldkit[semantic]`.
    model : str or path, optional
        An embedding model, by name or as a folder. Naming one turns `semantic` on.
    show_text : bool or None
        Only True shows production text. Card numbers are masked, and a protected case's text is never shown.
        Free text in `failure` follows the rule of `cases`, and is counted under a number where it is withheld.
    confidence : float
        The confidence level of intervals.
    seed : int
        The seed of the sample of messages, the random picks and the resamples behind `ranking`.

    Returns
    -------
    Result
        `table` has a row per scope, with the chance of a new class as `estimate`, from `low` to `high`.
        `tables["next"]` says where new cases should go. `drift`, `population` and `unseen` are empty without `traffic`.
        With messages, `tables["gaps"]` has those to add, and `tables["reach"]` the traffic covered as they are added.

    Notes
    -----
    `estimate` is the Good-Turing estimate (Good, 1953): the share of failures with a class that no other case shows,
    or no other group where there are groups. Its interval uses Esty's (1983) variance. The curve is rarefaction up to
    today's size, and Chao's extrapolation beyond it. All assume that the failures are a random sample, which curated
    ones are not. Messages are picked by greedy facility location. docs/methods/coverage.md has the formulas.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> log = pl.DataFrame({"failure": ["tone"] * 6 + ["wrong policy"] * 3 + ["made-up link"]})
    >>> gk.coverage(log).table.select("failures", "classes_seen", "estimate").row(0)
    (10, 3, 0.1)
    """
    check_seed(seed)
    check_show_text(show_text)
    check_number("add", add, "be a whole number from 1", "Give how many messages to pick.", ge=1, multiple_of=1)
    runs, is_unrun = _as_results(runs, version, traffic is not None)
    if traffic_columns and traffic is None:
        raise GoldkitError("traffic_columns is given, but no traffic.", "Name the traffic file too.")
    sample = one_version(
        runs, confidence, [] if system is None else [system], None if is_unrun and runs.dataset else version
    )
    version, is_log = sample.version, runs.failure_log
    if taxonomy is None:
        taxonomy = list(runs.dataset.at(version).contract.failures) if runs.dataset else []
    stated = [name.strip() for name in ([taxonomy] if isinstance(taxonomy, str) else taxonomy) if name.strip()]

    shared = cast("Columns | None", runs.parameters.get("columns"))
    production, read, untidy = (
        (None, [], []) if traffic is None else read_traffic(traffic, shared, columns=traffic_columns)
    )
    sample = classes.without_text(sample, runs, show_text, stated, production)
    failures = classes.find_failures(sample, is_log)
    table = classes.chances(failures, confidence)
    tables = classes.class_tables(table, failures, stated, confidence) | learning.learning_tables(sample, seed)
    tables["examples"] = classes.class_examples(sample)
    scored = sample.cases if is_log else sample.cases.drop_nulls("score")
    whole, unscored = table.row(0, named=True), sample.cases.height - scored.height
    findings = [
        *sample.findings,
        *classes.failure_findings(sample, failures, is_log),
        *classes.class_findings(table, tables["classes"], stated),
        *_unknown_results(whole, failures, unscored),
        *learning.learning_findings(sample, tables),
    ]
    if is_unrun:
        findings = list(runs.dataset.findings if runs.dataset else ())
    model = model or (MODEL if semantic else None)
    compared: Tables = drift.NO_DRIFT
    gaps = messages.Gaps()
    if production is not None:
        compared, doubts = drift.compare_traffic(sample, failures, production.filter(pl.col("count") > 0), is_log)
        if "input" in production.columns:
            gaps = messages.compare_messages(production, runs, sample, int(add), model, bool(show_text), seed)
        findings += [*untidy, *doubts, *gaps.findings, *_not_compared(compared["drift"], gaps)]
    if model and gaps.tables["unlike"].is_empty():
        findings.append(flag("option_unused", "No messages were compared, so the embedding model had no effect."))
    tables |= {**compared, **gaps.tables}
    tables["next"] = next_cases(tables, failures, scored)

    parameters: dict[str, object] = {"system": system, "version": version, "taxonomy": stated or None}
    parameters |= {"confidence": confidence, "seed": seed}
    if traffic_columns:
        parameters["traffic_columns"] = dict(traffic_columns)
    if tables["unlike"].height:
        parameters |= {"add": add, "model": model and model_name(model), "input_field": gaps.field}
    has_scores = not is_log and not is_unrun
    parameters |= {
        name: value for name, value in runs.parameters.items() if name in ("columns", "metric") or has_scores
    }
    chance = _chance(whole, confidence) if scored.height else f"{_CANNOT_TELL}: no case has a score."
    return Result(
        "coverage",
        _headline(sample, whole, tables, chance),
        _next_step(sample, whole, tables, unscored),
        table,
        tables,
        findings,
        parameters,
        [*runs.inputs, *read],
        _main=_main_view,
        _unpublished=["strata", "curves", "class_drift", "gap_texts"],
    )


def _as_results(given: "Runs | Dataset | Source", version: str | None, has_traffic: bool) -> tuple[Runs, bool]:
    """Results, and whether they only stand for cases that were never scored."""
    if isinstance(given, str | os.PathLike) and Path(given, CONTRACT).expanduser().is_file():
        given = read_dataset(given)
    if not isinstance(given, Dataset):
        try:
            return as_runs(given, failure_log=True), False
        except GoldkitError:
            table = _unscored_inputs(given) if has_traffic else None
            if table is None:
                raise
        if "system" in map(loosely, table.headings):
            return replace(read_runs(table.frame.drop(ROW).with_columns(score=None)), inputs=(table.input,)), True
        given = read_dataset(cast("Cases", given))
    if not has_traffic:
        raise GoldkitError("Cases alone cannot show what they lack.", "Name the traffic too, or give results.")
    dataset = given.at(version)
    if not dataset.accepted:
        remedy = "Review its cases first. To start a set from traffic, use goldkit sample."
        raise GoldkitError("The dataset has no accepted case.", remedy)
    unrun = read_runs(pl.DataFrame({"case_id": list(dataset.accepted), "score": None}), dataset=dataset)
    return replace(unrun, inputs=dataset.inputs), True


def _unscored_inputs(source: Any) -> Table | None:
    """The one table of a source, if it has inputs and no scores."""
    with suppress(GoldkitError):
        table, *others = read_tables(source, ("id", "input"))
        headings = set(map(loosely, table.headings))
        if "input" in headings and "score" not in headings and not others:
            return table
    return None


def _not_compared(shares: pl.DataFrame, gaps: messages.Gaps) -> list[Finding]:
    """Why the messages were not compared. Traffic with which nothing could be is refused."""
    if shares.height or gaps.tables["unlike"].height:
        return [flag("not_given", *gaps.lacking)] if gaps.lacking else []
    if gaps.lacking:
        raise GoldkitError(*gaps.lacking)
    raise GoldkitError(
        "The traffic and the results have neither strata nor failure classes in common.",
        "Fill in a stratum column in both, or a failure column in both, or give the traffic's messages as input.",
    )


def _is_decisive(unknown: int, whole: Row) -> bool:
    """Whether so many results, were they all failures of new kinds, would take the chance past its interval."""
    return unknown > 0 and unknown / (unknown + whole["failures"] + whole["unclassified"]) > (whole["high"] or 0)


def _unknown_results(whole: Row, failures: pl.DataFrame, unscored: int) -> Iterator[Finding]:
    """What the chance of a new class leaves out."""
    if whole["failures"] and (unclassified := whole["unclassified"]):
        code = "missing_could_reverse" if _is_decisive(unclassified, whole) else "left_out"
        message = f"The chance leaves out {count(unclassified, 'failure')} with no class, where new kinds could hide."
        yield flag(code, message, classes.CLASSIFY, classes.unclassified_ids(failures))
    if whole["failures"] and _is_decisive(unscored, whole):
        message = f"The chance leaves out {count(unscored, 'result')} with no score, where new kinds could hide."
        yield flag("missing_could_reverse", message, "Fill in the missing results.")


def _headline(sample: Sample, whole: Row, tables: Tables, chance: str) -> str:
    """The two surest things that are known. What production shows is counted, and the chance is only a forecast."""
    sentences = []
    lacking = tables["drift"].filter(kind="stratum", verdict="lacking")
    if (share := float(lacking["traffic_share"].sum())) >= WORTH_A_LOOK:
        strata = listing(lacking["name"]) if lacking.height <= 2 else count(lacking.height, "stratum", "strata")
        sentences.append(f"{percent(share)} of labelled traffic is in {strata}, where the set has no case.")
    counted = len(sentences)
    for unseen in tables["unseen"].filter(pl.col("unseen") > 0)["estimate"]:
        sentences.append(f"In production, {percent(unseen)} of failures are of a kind that the set lacks.")
    if tables["unlike"].height:
        place = counted if messages.has_gap(tables) else len(sentences)
        sentences.insert(place, messages.gap_sentence(tables, sample.confidence))
        sentences.append(messages.reach_sentence(tables))
    sentences.append(chance)
    if whole["estimate"] is None:
        for now in learning.widest(tables["learning"]).filter("current").iter_rows(named=True):
            limits = formats.score_span(now, sample.measure)
            sentences.append(f"{quoted(now['system'])} scores {limits} ({formats.interval(sample.confidence)}).")
    return " ".join(sentences[:2])


def _chance(whole: Row, confidence: float) -> str:
    """The chance of a new class. It never calls a set complete."""
    if not whole["failures"]:
        return f"{_CANNOT_TELL}: no failure has a class."
    if whole["estimate"] is None:
        return f"{_CANNOT_TELL}: the classified failures all come from one case or group."
    if whole["high"] - whole["low"] > classes.TOO_WIDE:
        return f"{_CANNOT_TELL}: the chance that the next is new is {formats.span(whole)}."
    seen = f"{count(whole['failures'], 'failure')} in {count(whole['classes_seen'], 'class', 'classes')}"
    figure = f"{percent(whole['estimate'])}{formats.within(formats.span(whole), confidence)}"
    if not whole["estimate"]:
        figure = f"at most {percent(max(whole['high'], 0.001))} ({formats.interval(confidence)})"
    return f"After {seen}, the chance that the next is of a new kind is {figure}."


def _next_step(sample: Sample, whole: Row, tables: Tables, unscored: int) -> str:
    """A gap that production shows, or else what could change the answer, or else the best place for new cases."""
    places = tables["next"]
    lacks_stratum = tables["drift"].filter(kind="stratum", verdict="lacking").height
    if messages.has_gap(tables) and not lacks_stratum:
        return f"Draft the picked messages as cases, with goldkit sample --gaps {tables['gaps'].height}."
    steps = [f"{action}: {evidence}." for action, evidence in places.select("action", "evidence").rows()]
    if steps and places["reason"][0] in ("lacking", "too_few"):
        return steps[0]
    if tables["unlike"].height and whole["estimate"] is None:
        return "Read the first picks for a topic that the set lacks." if tables["gaps"].height else "Try newer traffic."
    if _is_decisive(whole["unclassified"], whole):
        return f"Give a class to the {count(whole['unclassified'], 'failure')} with none."
    if _is_decisive(unscored, whole):
        return f"Get scores for the {count(unscored, 'result')} with none."
    if steps:
        return steps[0]
    if sample.measure.kind != "pass/fail" and not whole["failures"]:
        return classes.CLASSIFY
    if sample.measure.kind == "pass/fail" and whole["estimate"] is None:
        return "Add harder cases, or fresh ones from production: a set that hardly fails cannot show what it lacks."
    return "Add fresh cases from production: no count of the known classes shows that a set is complete."


def _main_view(result: Result) -> View:
    """The messages to add; or else the curve of classes, the set beside production, or the learning curve."""
    from goldkit._display.marks import bars, lines
    from goldkit._display.plot import rule

    if result.tables["reach"].height:
        return messages.gap_view(result)
    curve, strata = result.tables["curves"].filter(scope="overall"), result.tables["strata"]
    if curve.height:
        columns = ["where", "chance", "interval", "failures", "classes_seen", "if_doubled", "classes_at_least"]
        note = "The dashed line is a forecast. No curve shows that a set is complete."
        return show(result, strata, [*columns, "unclassified"], chart=_class_curve(result, curve), note=note, most=12)
    mix = result.tables["drift"].filter(kind="stratum")
    if mix.height:
        chart = bars(result, mix, "set_share", "traffic_share", by="name", title="Share of cases", most=12)
        return show(result, mix, ["name", "verdict", "set_share", "traffic_share", "interval"], chart=chart)
    sizes = learning.widest(result.tables["learning"])
    if sizes.is_empty():
        return View(empty="No failure has a class, and no score has an interval.")
    today = sizes.filter("current").row(0, named=True)
    several = sizes.height < result.tables["learning"].height
    note = f"This is {quoted(today['system'])}, whose score is the least precise." if several else ""
    landmarks = sizes.filter(pl.col("size").is_in([today["size"] * times for times in (1, 2, 4)]))
    chart = lines(result, sizes, "size") + rule(today["size"], "today")
    return show(result, landmarks, ["size", "current", "half_width", "interval"], chart=chart, note=note)


def _class_curve(result: Result, curve: pl.DataFrame) -> Any:
    """Solid up to today's failures and dashed beyond, in its band."""
    from goldkit._display.plot import plot, rule
    from goldkit._display.theme import BLUE

    today = result.table["failures"][0]
    past = plot(result, curve.filter(pl.col("size") <= today), x="size", y="classes")
    ahead = plot(result, curve.filter(pl.col("size") >= today), x="size", y="classes")
    band = plot(result, curve, x="size", y="low", y2="high").mark_area(color=BLUE, opacity=0.15, aria=False)
    band.encoding.y["axis"] = past.encoding.y["axis"]
    chart = band + past.mark_line(color=BLUE) + ahead.mark_line(color=BLUE, strokeDash=[5, 4]) + rule(today, "today")
    return chart.properties(height=200)
