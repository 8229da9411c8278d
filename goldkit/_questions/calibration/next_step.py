"""What to do after a study, and how many labels that takes."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from goldkit._core.scopes import Row
from goldkit._display.result import Tables
from goldkit._findings import count, listing, quoted
from goldkit._questions.calibration.study import Study
from goldkit._questions.calibration.verdicts import FEWEST_IN_A_STRATUM
from goldkit._questions.calibration.wording import BIAS_REMEDIES, QUANTITIES, UNMEASURED, plus_or_minus, under

# Once labelling every case gives this much of the wanted width, a pilot cannot promise that labels will reach it.
_NEAR_THE_LIMIT = 0.75
_FEW_GROUPS = 6


def next_step(every: Sequence[Study], whole: pl.DataFrame, own: Tables, humans_disagree: bool) -> str:
    """`own` are one judge's rows of each table, and `whole` its overall verdicts."""
    verdicts, cases = set(whole["verdict"]), own["disagreements"]["case_id"].unique(maintain_order=True)
    read = f"Read where it disagrees with the humans, starting with {listing(cases.head(3))}" if len(cases) else ""
    if humans_disagree:
        return "Settle the rubric with the humans and label again: no judge can be cleared on labels that they dispute."
    if "do_not_use" in verdicts:
        return f"{read}. Then mend the judge's prompt, and test it on fresh labels." if read else "Mend the judge."
    if "use_corrected" in verdicts and every[0].sampling is None:
        step = (
            "Set sampling to say how the labelled cases were drawn. If they were picked by hand, draw a fresh sample."
        )
    elif "use_corrected" in verdicts:
        step = _report(own)
    elif whole["reason"].str.ends_with(UNMEASURED).any():
        step = "Drop that floor, or add the labels that it needs."
    elif whole["reason"].str.contains("^(swap|repeat) consistency").all():
        step = "Have it judge more cases in the same way. Its consistency needs no human label."
    elif "inconclusive" in verdicts:
        step = _more_evidence(every)
    elif leans := own["bias"].filter("found").to_dicts():
        step = BIAS_REMEDIES[leans[0]["statistic"]]
    else:
        step = "Test it again whenever its prompt, its model or the systems change."
    return f"{step} {read}." if read else step


def _report(own: Tables) -> str:
    rows = own["main"].filter(pl.col("statistic").str.starts_with("corrected_"), scope="overall")
    what = " and ".join(rows["statistic"].unique(maintain_order=True).str.strip_prefix("corrected_")).replace("_", " ")
    if rows["estimate"].is_null().all():
        return f"Label a sample of each system's outputs, which the corrected {what} needs."
    return f"Report the corrected {what}, not the judge's. {_more_labels(own)}".strip()


def _more_evidence(every: Sequence[Study]) -> str:
    """More labels, unless there is nothing left to label or the groups are too few for labels to help."""
    if any("group" in study.frame.columns and len(np.unique(study.items.groups)) < _FEW_GROUPS for study in every):
        return "Add cases from new groups, label them, and run this again."
    if any(study.frame["humans"].has_nulls() for study in every):
        return "Label more cases, drawn in the same way, and run this again."
    return "Every case is labelled. Add cases, label them, and run this again."


def _neediest(own: Tables) -> Row | None:
    """The plan's row for the figure that lacks most labels. A system of a few cases sets no plan.

    That is at the wanted width, unless a mean cannot be known so closely and the plan has a width that can be reached.
    """
    width = pl.col("width")
    reachable = pl.col("labels_needed").is_not_null() & (pl.col("statistic") == "corrected_mean")
    aim = width.filter(reachable).min().fill_null(width.min()).over("system", "criterion")
    rows = own["plan"].filter(pl.col("statistic") != "corrected_difference").filter(width == aim)
    rows = rows.filter((pl.col("cases") >= FEWEST_IN_A_STRATUM) | (pl.col("cases") == pl.col("cases").max()))
    rows = rows.sort(pl.col("labelled") - pl.col("labels_needed"), maintain_order=True)
    return rows.row(0, named=True) if rows.height else None


def _more_labels(own: Tables) -> str:
    need = _neediest(own)
    if need is None or (need["labels_needed"] is not None and need["labels_needed"] <= need["labelled"]):
        return ""
    subject = "it" if own["plan"]["system"].n_unique() == 1 else f"that of {quoted(need['system'])}"
    if own["plan"]["criterion"].n_unique() > 1:
        subject += under(need["criterion"])
    aim = f"To know {subject} within {_plus_or_minus(need, 'width')}"
    if need["labels_needed"] is None:
        return f"{aim}, {_too_small(need)}"
    step = f"{aim}, label {count(need['labels_needed'] - need['labelled'], 'more case')}."
    if need["groups"] and need["narrowest"] > _NEAR_THE_LIMIT * need["width"]:
        return f"{step} That is near the limit of its {need['groups']:,} groups, so it is surer to add groups."
    return step


def _plus_or_minus(need: Row, column: str) -> str:
    return plus_or_minus(need[column], is_rate=need["statistic"] != "corrected_mean")


def _too_small(need: Row) -> str:
    if need["groups"] is None:
        return f"the set needs more than its {count(need['cases'], 'case')}."
    if need["narrowest"] is None:
        return "add groups: cases that all share one give no interval."
    return (
        f"add groups: it takes about {need['groups_needed']:,} or more, and labelling every case of these "
        f"{need['groups']:,} would give only {_plus_or_minus(need, 'narrowest')}."
    )


def first_labels(own: Tables) -> str:
    """The step for a study with no human label."""
    need = _neediest(own)
    pilot = "Draw 50 to 100 cases with label_sheet, have two or three people label them, and run this again."
    if need is None:
        return pilot
    aim = f"know the {QUANTITIES[need['statistic'].removeprefix('corrected_')]} within {_plus_or_minus(need, 'width')}"
    if need["labels_needed"] is None:
        if need["cases"] < 100:
            pilot = "Draw all the cases with label_sheet, have two or three people label them, and run this again."
        return f"{pilot} To {aim}, {_too_small(need)}"
    step = f"Draw about {count(need['labels_needed'], 'case')} with label_sheet to {aim}."
    if need["labels_needed"] <= 50:
        return step
    return f"{step} Draw and label 50 first, and run this again: they will sharpen the plan."
