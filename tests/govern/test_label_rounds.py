"""A judge study in rounds."""

from functools import reduce

import nbformat
import numpy as np
import polars as pl
import pytest

import goldkit as gk
from tests.reference import ROOT

_RNG = np.random.default_rng(0)
_PASSES = _RNG.random(1000) < 0.8
TRUTH = pl.DataFrame({"case_id": [f"c{n}" for n in range(1000)], "truth": _PASSES * 1})
JUDGED = TRUTH.select("case_id", judge=pl.Series(np.where(_RNG.random(1000) < 0.92, _PASSES, ~_PASSES) * 1))


class Study:
    """The judge's file and the sheets so far, which simulated people fill."""

    def __init__(self, folder, judged=JUDGED):
        self.files = [folder / "judged.csv"]
        judged.write_csv(self.files[0])

    def draw(self, size, skip=0, **options):
        sheet = gk.label_sheet(self.files, size=size, **options)
        label = pl.col("case_id").replace_strict(dict(TRUTH.rows()))
        self.files.append(self.files[0].with_name(f"round-{len(self.files)}.csv"))
        sheet.with_columns(label=pl.when(pl.int_range(pl.len()) >= skip).then(label)).write_csv(self.files[-1])
        return sheet

    def rate(self, statistic="corrected_rate"):
        return gk.calibration(self.files).table.filter(statistic=statistic).row(0, named=True)


def test_a_second_round_has_new_cases_only_and_pools_as_one_draw(tmp_path, capsys):
    study = Study(tmp_path)
    first = set(study.draw(150)["case_id"])
    assert capsys.readouterr().out == ""
    second = set(study.draw(100)["case_id"])
    assert "makes 250 labels." in capsys.readouterr().out
    assert (len(second), first & second) == (100, set())
    assert first | second == set(gk.label_sheet(JUDGED, size=250)["case_id"])
    assert not set(study.draw(50, seed=7)["case_id"]) & (first | second)
    assert "Round 3" in capsys.readouterr().out
    ratings = gk.read_ratings(study.files)
    assert (ratings.sampling, ratings.findings, study.rate("human_rate")["cases"]) == ("random", (), 300)


@pytest.mark.parametrize("order", [("random", "by_verdict"), ("by_verdict", "random"), ("by_verdict", "by_verdict")])
def test_rounds_drawn_in_different_ways_are_weighted_by_verdict(tmp_path, order):
    study = Study(tmp_path)
    drawn = pl.concat(study.draw(100, sampling=sampling, seed=seed) for seed, sampling in enumerate(order))
    assert drawn["case_id"].n_unique() == 200
    shares = drawn.join(TRUTH, on="case_id").join(JUDGED, on="case_id").group_by("judge").agg(pl.col("truth").mean())
    expected = JUDGED.join(shares, on="judge")["truth"].mean()
    assert [study.rate(name)["estimate"] for name in ("human_rate", "corrected_rate")] == pytest.approx([expected] * 2)
    assert gk.read_ratings([study.files[0], study.files[2]]).sampling == "by_verdict"


def test_the_plan_says_what_is_still_needed_until_the_width_is_reached(tmp_path):
    study, more = Study(tmp_path), 50
    while more:
        study.draw(more)
        plan = gk.calibration(study.files, width=0.08).tables["plan"].row(0, named=True)
        more = plan["more_labels"]
        assert (more == 0) == (plan["width_now"] <= 0.08)
    assert 3 <= len(study.files) <= 7
    assert 0.06 < study.rate()["high"] - study.rate()["low"] <= 0.08


def test_skipped_cases_stay_on_their_own_sheet(tmp_path, capsys):
    study = Study(tmp_path)
    assert not set(study.draw(40, skip=5)["case_id"]) & set(study.draw(40)["case_id"])
    assert "still lack 5" in capsys.readouterr().out


def test_a_round_may_be_drawn_before_the_last_is_begun(tmp_path):
    study = Study(tmp_path)
    assert not set(study.draw(40, skip=40)["case_id"]) & set(study.draw(40)["case_id"])
    assert gk.read_ratings(study.files).sampling == "random"


def test_a_new_system_is_labelled_on_the_same_cases(tmp_path):
    study = Study(tmp_path, JUDGED.with_columns(system=pl.lit("old")))
    first = study.draw(40)
    pl.concat(JUDGED.with_columns(system=pl.lit(name)) for name in ("old", "new")).write_csv(study.files[0])
    second = study.draw(40)
    assert (set(second["system"]), set(second["case_id"])) == ({"new"}, set(first["case_id"]))


@pytest.mark.parametrize("cause", ["picked", "grown"])
def test_a_round_that_completes_no_random_sample_corrects_nothing(tmp_path, capsys, cause):
    if cause == "picked":
        study = Study(tmp_path, JUDGED.with_columns(human=pl.when(judge=0).then(0)))
        study.draw(50)
        JUDGED.write_csv(study.files[0])
    else:
        study = Study(tmp_path, JUDGED.head(500))
        study.draw(50)
        JUDGED.write_csv(study.files[0])
        study.draw(50)
    assert "will not pool" in capsys.readouterr().out
    assert study.rate()["estimate"] is None


def test_what_cannot_be_drawn_is_refused_but_a_new_rater_may_label_again(tmp_path):
    study = Study(tmp_path, JUDGED.head(30))
    study.draw(20, sampling="by_verdict")
    with pytest.raises(gk.GoldkitError, match="only 10 cases"):
        study.draw(11)
    with pytest.raises(gk.GoldkitError, match="would not pool"):
        study.draw(5, sampling="by_verdict", judge="other")
    study.draw(10)
    assert gk.label_sheet(study.files, size=30, raters=["second"]).height == 30


def label_in_the_form(page, form, sheet, rater):
    """Press the key of each true label, as the form shows its case."""
    truth, ids = dict(TRUTH.rows()), pl.read_csv(sheet).filter(rater=rater)["case_id"]
    for place, case_id in enumerate(ids, 1):
        form.get_by_text(f"{place} of {len(ids)}: case").wait_for()
        if place == 1:
            form.get_by_text("Output", exact=True).click()
        page.keyboard.press("1" if truth[case_id] else "2")
    form.get_by_text(f"labelled {len(ids)} of {len(ids)}").wait_for()


@pytest.mark.browser
def test_a_study_of_two_rounds_in_the_notebook(jupyterlab, tmp_path):
    """Ten labels are the fewest that make a pilot, and ten more are the smallest round that its plan asks for."""
    JUDGED.with_columns(output=pl.lit("An answer.")).write_csv(tmp_path / "judged.csv")
    rounds = ["round-1.csv", "round-2.csv"]

    def edited(sheets, new):
        edits = {
            '= "example"': f"= {['judged.csv', *sheets]}",
            "width: float = 0.1 ": "width: float = 0.4 ",
            "sheet = None": f"sheet = {new!r}",
            "to_label = None": f"to_label = {new!r}",
            '["first", "second"]': '["first"]',
            "size = 50": "size = 10",
        }
        notebook = nbformat.read(ROOT / "notebooks/calibration.ipynb", 4)
        for cell in notebook.cells:
            cell.source = reduce(lambda text, edit: text.replace(*edit), edits.items(), cell.source)
        # The sections' charts take most of the time, and have no part in a round.
        calls = ("import Path", "ratings: ", "gk.read_ratings(", "gk.calibration(", "is_leader =", "plan =", "gk.label")
        notebook.cells = [cell for cell in notebook.cells if any(call in cell.source for call in calls)]
        return notebook

    def run(notebook):
        cells = "window.jupyterapp.shell.currentWidget.model.cells"
        sources = [cell.source for cell in notebook.cells]
        page.evaluate(f"texts => texts.forEach((text, at) => {cells}.get(at).sharedModel.setSource(text))", sources)
        page.evaluate("window.jupyterapp.commands.execute('notebook:run-all-cells')")

    def scroll_to(call):
        place = next(at for at, cell in enumerate(first.cells) if call in cell.source)
        page.evaluate("at => window.jupyterapp.shell.currentWidget.content.scrollToItem(at)", place)

    first = edited([], rounds[0])
    nbformat.write(first, tmp_path / "study.ipynb")
    page = jupyterlab(name="study.ipynb")
    page.wait_for_function("window.jupyterapp.shell.currentWidget.content.widgets.at(-1).model.executionCount")
    scroll_to("gk.labeller(")
    label_in_the_form(page, page.locator(".gk-form"), tmp_path / rounds[0], "first")
    run(edited(rounds[:1], rounds[1]))
    scroll_to("gk.labeller(")
    label_in_the_form(page, page.locator(".gk-form"), tmp_path / rounds[1], "first")
    page.get_by_text("that makes 20 labels").wait_for()

    labels = gk.read_ratings([tmp_path / name for name in rounds]).table.join(TRUTH, on="case_id")
    assert labels["case_id"].n_unique() == labels.height == 20
    assert (labels["value"] == labels["truth"]).all()
    run(edited(rounds, None))
    scroll_to("gk.calibration(")
    page.get_by_text("These 20 labels count as").first.wait_for()
