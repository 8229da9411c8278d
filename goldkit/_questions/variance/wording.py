"""The answer and caveats of `variance`."""

import polars as pl

from goldkit._core.measure import Measure
from goldkit._core.runs import CONFIGURATION, INSTRUMENT
from goldkit._core.sample import Sample
from goldkit._core.scopes import Row
from goldkit._display import formats
from goldkit._display.formats import where
from goldkit._display.result import Tables
from goldkit._files.names import names
from goldkit._findings import Finding, count, listing, quoted
from goldkit._questions.variance.compute import noisiest_first

_FEW_RUNS = 4
_RUNS_FOR_SHARED_EFFECT = 3
# A smaller stratum's floor says little more than that one case can flip.
_FEWEST_IN_STRATUM = 10
# With a smaller share of cases repeated, the floor is over a tenth too high for a run of them all.
_MOSTLY_REPEATED = 0.8


def answer(sample: Sample, table: pl.DataFrame, tables: Tables) -> tuple[str, str]:
    """The headline and the next step."""
    ranked, scale = noisiest_first(table), sample.measure
    top = ranked.row(0, named=True)
    if top["noise_floor"] is None:
        return (
            "Cannot tell how much the score moves: no case was scored more than once.",
            "Run the same system three to five times, and number the repeats in a run column.",
        )
    own = {name: frame.filter(system=top["system"]) for name, frame in tables.items()}
    floor, systems = formats.amount(top["noise_floor"], scale), ranked["noise_floor"].count()
    who = quoted(top["system"])
    who = f"{who}, the noisiest of {systems:,} systems," if systems > 1 else f"the system {who}"
    moved = own["cases"].filter(pl.col("kind") != "always_failing").height
    flips = _flips(top, moved)
    if doubt := _doubt(sample, top, own):
        reason, remedy = doubt
        return f"Cannot tell how far {who} moves with nothing changed: {reason}. {flips}", remedy
    headline = flips
    if moved:
        headline = f"With nothing changed, two runs of {who} can differ by up to {floor}. {flips}"
    elif top["noise_floor"]:
        headline += f" Rarer flips could still move the score by up to {floor}."
    if top["runs"] == 2:
        headline += " Two runs can miss a shift that hits a whole run, which would add to that."
    steps = _thresholds(table, top, own, scale) if top["noise_floor"] else []
    if own["cases"]["regraded"].any():
        steps.append("The same output got different scores, so check the grader before you pay for more calls.")
    else:
        steps += _spending(own)
    return headline, " ".join(steps) or "Repeat more cases, to see how many runs are worth paying for."


def _flips(top: Row, moved: int) -> str:
    """How many cases changed their score, and how many never passed."""
    of_all = f"{moved:,} of its {count(top['cases'], 'case')}"
    if not moved:
        told = f"No case of {quoted(top['system'])} changed its score in {count(top['runs'], 'run')}"
    elif top["flaky"]:
        told = f"{of_all} {'is' if moved == 1 else 'are'} flaky (passing only in some runs)"
    else:
        told = f"{of_all} changed score between runs"
    return f"{told}, and {top['always_failing']:,} failed every time." if top["always_failing"] else f"{told}."


def _doubt(sample: Sample, top: Row, own: Tables) -> tuple[str, str] | None:
    """Why the floor is no guide to what is noise, and what to do about it."""
    if settings := _changed_settings(sample.of(top["system"]).rows):
        reason = f"its runs differ in {' and '.join(settings)}, so their movement may be real"
        return reason, "Give each set-up its own system name, and repeat one of them unchanged."
    if top["repeated"] < _MOSTLY_REPEATED * top["cases"]:
        floor = formats.amount(top["noise_floor"], sample.measure)
        reason = f"the floor of {floor} is for only the {count(top['repeated'], 'case')} with repeats"
        return reason, "Repeat the other cases too, since a score on them all is steadier."
    if top["runs"] == 2 and own["components"]["run_effect"][0]:
        scores = own["runs"].filter(scope="overall")["score"].drop_nulls()
        gap = formats.amount(abs(scores[0] - scores[1]), sample.measure)
        reason = f"its two runs differ by {gap}, more than chance in single cases explains"
        return reason, "Whole runs move together, it seems. Run it five times to learn how far."
    if top["noise_floor"] >= sample.measure.width:
        reason = f"{count(top['runs'], 'run')} of {count(top['cases'], 'case')} rule out no size of move"
        return reason, "Add runs, and cases if there are few."
    return None


def _thresholds(table: pl.DataFrame, top: Row, own: Tables, scale: Measure) -> list[str]:
    """Which moves to take for noise."""
    floor = formats.amount(top["noise_floor"], scale)
    steps = [f"Treat a move of less than {floor} between two single runs as noise."]
    # Much of such a floor is the allowance for having few runs, and a comparison may well find a smaller move real.
    if top["noise_floor"] > 2 * top["case_floor"] and not own["components"]["run_effect"][0]:
        steps = [
            f"Treat a move of less than {formats.amount(top['case_floor'], scale)} between two single runs as noise: "
            f"chance in single cases explains that much. From there up to {floor}, repeat both runs and use compare."
        ]
    strata = table.filter(
        pl.col("noise_floor").is_between(top["noise_floor"], scale.width, closed="none"),
        pl.col("repeated") >= _FEWEST_IN_STRATUM,
        scope="stratum",
        system=top["system"],
    )
    if strata.height and (own["cases"]["kind"] != "always_failing").any():
        name, widest = strata.select("name", "noise_floor").row(strata["noise_floor"].arg_max() or 0)
        steps.append(f"Within a stratum allow more, such as up to {formats.amount(widest, scale)} in {quoted(name)}.")
    return steps


def _spending(own: Tables) -> list[str]:
    """Whether further calls should go to repeats or to new cases."""
    worth = own["repeats"].filter("worthwhile").height
    if own["components"]["run_effect"][0]:
        return [f"Whole runs move together, so average {max(worth, _RUNS_FOR_SHARED_EFFECT)} runs or more."]
    if worth == 1:
        return ["Repeats barely sharpen the score, so spend further calls on new cases."]
    return [f"{worth} runs are worth paying for; then spend further calls on new cases."] if worth else []


def caveats(sample: Sample, table: pl.DataFrame, tables: Tables) -> list[Finding]:
    return [*_changed(sample.rows), *_thin(table, sample.cases, sample.measure), *_causes(tables)]


def _changed_settings(rows: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Each setting that differs between the runs of a case, with the values that it takes there."""
    changed = {}
    for name in (name for name in (*CONFIGURATION, *INSTRUMENT) if name in rows.columns):
        used = rows.select("system", "case_id", name).drop_nulls().unique()
        conflicting = used.filter(pl.struct("system", "case_id").is_duplicated())
        if conflicting.height:
            changed[name] = conflicting
    return changed


def _changed(rows: pl.DataFrame) -> list[Finding]:
    """Runs are only repeats if system and grader stayed the same."""
    findings = []
    for name, conflicting in _changed_settings(rows).items():
        message = (
            f"The runs of {listing(names(conflicting['system']), 3)} differ in {name} "
            f"({listing(names(conflicting[name]))}), so some of this movement may be real."
        )
        findings.append(Finding("not_repeats", "warning", message, "Give each set-up its own system name."))
    return findings


def _thin(table: pl.DataFrame, cases: pl.DataFrame, scale: Measure) -> list[Finding]:
    """Why a figure is missing or rough."""
    findings = []
    whole = table.filter(scope="overall")
    once = names(whole.filter(pl.col("run_sd").is_null())["system"])
    table, whole = (rows.filter(~pl.col("system").is_in(once)) for rows in (table, whole))
    if once:
        message = f"No case of {listing(once)} was scored twice, so its noise cannot be measured."
        remedy = 'Run it three times or more. If the file numbers its repeats, map that column to "run".'
        findings.append(Finding("one_run", "warning", message, remedy))
    hit = table.filter(pl.col("run_sd").is_null())
    if hit.height:
        message = f"There is no figure for {where(hit)}: no case there was scored twice."
        findings.append(Finding("no_repeats", "warning", message, "Repeat those cases too."))
    hit = table.filter(pl.col("run_sd").is_not_null(), pl.col("run_sd_high").is_null())
    if hit.height:
        message = f"There is no interval for {where(hit)}: every run gave the same mean."
        findings.append(Finding("no_variation", "note", message, "If scores have fixed bounds, state them with scale."))
    if few := names(whole.filter(pl.col("runs") < _FEW_RUNS)["system"]):
        message = (
            f"With fewer than {_FEW_RUNS} runs of {listing(few)}, the noise floor is rough. From two runs it can miss "
            "a shift that hits a whole run, and from three it errs on the high side."
        )
        findings.append(Finding("few_runs", "warning", message, "Five runs pin it down far better."))
    repeats = pl.col("repeats")
    hit = cases.filter(~pl.col("system").is_in(once), repeats.is_between(1, repeats.max().over("system") - 1))
    if hit.height:
        short = tuple(names(hit["case_id"]))
        message = (
            f"Some runs have no score for {count(len(short), 'case')}. The noise is that of a run with as many gaps, "
            "and pass@k leaves out cases with fewer than k scores."
        )
        findings.append(Finding("uneven_repeats", "note", message, "", short))
    if scale.kind != "pass/fail":
        message = "Flaky cases, pass@k and pass^k need pass/fail scores."
        findings.append(
            Finding("not_pass_fail", "note", message, "Set pass_at to the score from which a result passes.")
        )
    return findings


def _causes(tables: Tables) -> list[Finding]:
    """What the noise is made of."""
    findings = []
    parts = tables["components"]
    if shared := names(parts.filter("run_effect")["system"]):
        message = f"Whole runs of {listing(shared)} move together, so one run cannot tell a change from a bad day."
        remedy = "Run each system three times or more, and interleave the calls of systems that you compare."
        findings.append(Finding("run_effect", "warning", message, remedy))
    if negative := names(parts.filter((pl.col("case") < 0) | (pl.col("run") < 0))["system"]):
        message = (
            f"A variance component of {listing(negative)} came out below zero, as it often does when the true one is "
            "zero. The tables keep it, and the report shows zero."
        )
        findings.append(Finding("negative_component", "note", message))
    if unsplit := names(parts.filter(pl.col("residual").is_null(), pl.col("p_value").is_not_null())["system"]):
        message = f"Too few cases of {listing(unsplit)} were repeated to split the variance into its sources."
        findings.append(Finding("no_components", "note", message, "Repeat more cases."))
    hit = tables["cases"].filter("regraded")
    if hit.height:
        regraded = tuple(names(hit["case_id"]))
        message = f"In {count(len(regraded), 'case')} the very same output got different scores in different runs."
        remedy = "Unless scores rest on more than the output, that noise is the grader's: fix the grader first."
        findings.append(Finding("grader_noise", "warning", message, remedy, regraded))
    return findings
