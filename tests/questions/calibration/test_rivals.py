"""Judges against each other, a rubric as a whole, and labels that name a position."""

import numpy as np
import polars as pl
import pytest
from statsmodels.stats.inter_rater import cohens_kappa, to_table

import goldkit as gk
from benchmarks.error_rates import judges


@pytest.fixture
def prompts():
    """The new prompt mends 24 of the old one's 80 mistakes, and makes 4."""
    case = np.arange(400)
    human = case % 2 == 0
    return {"human": human, "old": human ^ (case < 80), "new": human ^ ((case >= 24) & (case < 84))}


def kappa(one, other):
    return cohens_kappa(to_table(np.column_stack([one, other]) * 1)[0], return_results=False)


def test_a_paired_gap_is_seen_where_the_two_intervals_overlap(prompts, table_of):
    result = gk.calibration(gk.read_ratings(table_of(**prompts), judges=["old", "new"]))
    old, new = result.table.filter(statistic="kappa").sort("estimate").to_dicts()
    assert new["low"] < old["high"]
    gap = result.tables["judge_pairs"].row(0, named=True)
    assert (gap["judge"], gap["other"], gap["statistic"], gap["cases"]) == ("new", "old", "kappa", 400)
    rng, human = np.random.default_rng(0), prompts["human"]
    resampled = [
        kappa(human[rows], prompts["new"][rows]) - kappa(human[rows], prompts["old"][rows])
        for rows in rng.integers(400, size=(500, 400))
    ]
    assert [gap["low"], gap["estimate"], gap["high"]] == pytest.approx(
        np.quantile(resampled, [0.025, 0.5, 0.975]), abs=0.015
    )
    assert result.tables["judges"]["judge", "behind"].rows() == [("new", None), ("old", pytest.approx(0.1))]
    assert sorted(result.tables["mended"]["mended"]) == [False] * 4 + [True] * 24


def test_a_hairs_lead_is_not_called_best(prompts, table_of):
    close = prompts["new"] ^ (np.arange(400) == 399)
    result = gk.calibration(gk.read_ratings(table_of(**prompts, close=close), judges=["old", "new", "close"]))
    assert result.tables["judges"].filter("could_be_best")["judge"].to_list() == ["new", "close"]
    assert result.headline.startswith("Of 3 judges, “new” and “close” could be best.")


def test_of_many_judges_none_that_is_ruled_out_could_be_best(table_of):
    rng = np.random.default_rng(0)
    human = rng.random(150) < 0.5
    labels = {f"j{n}": human ^ (rng.random(150) < error) for n, error in enumerate(np.linspace(0.27, 0.51, 33))}
    result = gk.calibration(gk.read_ratings(table_of(human=human, **labels), judges=list(labels)), sampling="random")
    best = result.tables["judges"].filter("could_be_best")
    assert "j0" in best["judge"] and "do_not_use" not in best["verdict"] and 3 < best.height < 15
    assert f"and {best.height - 3} more could be best" in result.headline
    assert len(result.headline.split()) <= 40


def test_the_best_of_equal_judges_is_seldom_ruled_out():
    assert judges.equal_judges(np.random.default_rng(0), 100, "pass/fail", 200, 0.15, judges=6)["alarm"].mean() <= 0.05


@pytest.mark.parametrize("systems", [2, 3])
@pytest.mark.parametrize("liked", [0, 1])
def test_unfit_judges_are_all_condemned_and_a_reversed_ranking_is_told(table_of, codes, systems, liked):
    rng, (system, case) = np.random.default_rng(0), np.divmod(np.arange(200 * systems), 200)
    human = rng.random(len(case)) < np.where(system == 0, 0.7, 0.45)
    labels = {f"j{n}": rng.random(len(case)) < np.where(system == liked, 0.7, 0.45) for n in range(6)}
    frame = table_of(case_id=case, system=system, human=human, **labels)
    result = gk.calibration(gk.read_ratings(frame, judges=list(labels)), sampling="random")
    assert result.headline.startswith("Do not use any of the 6 judges.")
    assert result.tables["judges"]["reverses"].to_list() == [bool(liked)] * 6
    assert ("ranking_reversed" in codes(result)) == ("All 6 would reverse" in result.headline) == bool(liked)


def test_mended_follows_the_versions_even_if_the_new_one_is_worse(prompts, table_of):
    versions = {"v9": prompts["new"], "v10": prompts["old"]}
    frames = [table_of(human=prompts["human"], judge=own, judge_version=[name] * 400) for name, own in versions.items()]
    rows = gk.calibration(pl.concat(frames)).tables["mended"]
    assert (rows["judge"][0], rows["mended"].sum(), rows.height) == ("judge (v10)", 4, 28)


@pytest.mark.parametrize("groups", [0, 10])
def test_equal_judges_are_seldom_told_apart(groups):
    found = judges.equal_judges(np.random.default_rng(0), 300, "pass/fail", 200, 0.15, groups)
    assert found["alarm"].mean() <= 0.07


def test_a_rubric_has_one_figure_and_a_weakest_criterion(prompts, table_of):
    human, case = prompts["human"], np.arange(400)
    labels = {"facts": human ^ (case < 10), "form": human ^ (case % 40 == 1), "tone": human ^ (case < 120)}
    result = gk.calibration(
        pl.concat(table_of(human=human, judge=own, criterion=[c] * 400) for c, own in labels.items())
    )
    whole = result.tables["rubric"].row(0, named=True)
    assert whole["estimate"] == pytest.approx(np.mean([kappa(human, own) for own in labels.values()]))
    assert (whole["weakest"], whole["stands_out"], whole["cases"]) == ("tone", True, 400)
    assert "let down by “tone”, at 0.40" in result.headline


def both_orders(original, swapped, human):
    rows = {"judge original": original, "judge swapped": swapped, "human original": human}
    return pl.concat(
        pl.DataFrame({"case_id": range(len(own)), "rater": key.split()[0], "order": key.split()[1], "label": own})
        for key, own in rows.items()
    )


@pytest.mark.parametrize("one_order_each", [False, True])
def test_labels_that_name_a_position_are_diagnosed_and_mapped_back(figure, codes, one_order_each):
    frame = both_orders(["A", "B", "A"] * 20, ["B", "A", "B"] * 20, ["A", "B", "A"] * 20)
    if one_order_each:
        frame = frame.filter(
            (pl.col("rater") == "human") | ((pl.col("case_id") < 30) == (pl.col("order") == "swapped"))
        )
    result = gk.calibration(frame)
    assert "seem to name a position" in result.headline
    assert 'positional=["judge"]' in codes(result)["looks_positional"].remedy
    assert "judge_bias" not in codes(result)
    mapped = gk.calibration(gk.read_ratings(frame, positional=["judge"]))
    assert figure(mapped, "kappa")["estimate"] == 1
    assert "looks_positional" not in codes(mapped)


def test_labels_that_are_mapped_twice_are_told_so(told):
    frame = both_orders(["A", "B"] * 20, ["A", "B"] * 20, ["A", "B"] * 20)
    assert "mapped back already" in told(gk.calibration(gk.read_ratings(frame, positional=True)), "looks_positional")


def test_a_judge_that_always_takes_the_first_is_biased_and_not_positional(codes):
    found = codes(gk.calibration(both_orders(["A"] * 40, ["B"] * 40, ["A", "B"] * 20)))
    assert "judge_bias" in found
    assert "looks_positional" not in found


def test_places_need_to_know_which_named_output_is_first():
    frame = both_orders(["Output (a)"], ["[[B]]"], ["old"]).vstack(
        both_orders(["2"], ["first"], ["new"]).with_columns(case_id=pl.lit(1, pl.Int64))
    )
    with pytest.raises(gk.GoldkitError, match="nothing says which of those is first"):
        gk.read_ratings(frame, positional=True)
    ratings = gk.read_ratings(frame, positional=True, scale=["old", "new"])
    assert ratings.table["value"].to_list() == [1, 1, 1, 0, 0, 0]
    with pytest.raises(gk.GoldkitError, match="have no order"):
        gk.read_ratings(frame.filter(order="original").drop("order"), positional=True)


@pytest.mark.parametrize(
    ("labels", "level"), [(["old", "new"], "pairwise"), ([1, 2], "pairwise"), ([0, 1], "binary"), ([2, 7], "ordinal")]
)
def test_two_outputs_make_labels_pairwise_unless_they_are_verdicts_or_grades(table_of, labels, level):
    frame = table_of(human=labels, judge=labels, output_a=["x", "y"], output_b=["y", "z"])
    assert gk.read_ratings(frame).parameters["level"] == level


@pytest.mark.parametrize(
    ("labels", "reading", "study"),
    [
        (["A", "B", "tie"], {"pass_at": 1}, {}),
        (["pass", "fail", "fail"], {"pass_at": 0.5}, {}),
        (["x", "y", "z"], {"scale": (1, 5)}, {}),
        (["x", "y", "z"], {}, {"width": 0.2}),
        ([1, 0, 1], {}, {"epsilon": 0.1}),
    ],
)
def test_an_option_that_does_not_apply_is_reported(table_of, codes, labels, reading, study):
    frame = table_of(human=labels, judge=labels)
    assert "option_unused" in codes(gk.calibration(gk.read_ratings(frame, **reading), **study))
    assert "option_unused" not in codes(gk.calibration(frame))


def test_a_pairwise_sheet_leads_to_the_corrected_win_rate(tmp_path, figure):
    first_wins = np.arange(200) % 4 > 0
    judged = both_orders(np.where(first_wins, "A", "B"), np.where(first_wins, "[[B]]", "[[A]]"), ["A"]).filter(
        rater="judge"
    )
    texts = {"output_a": np.where(first_wins, "good", "bad"), "output_b": np.where(first_wins, "bad", "good")}
    judged.join(pl.DataFrame({"case_id": range(200), **texts}), on="case_id").write_csv(tmp_path / "judged.csv")
    sheet = gk.label_sheet(gk.read_ratings(tmp_path / "judged.csv", positional=True), size=40)
    sheet.with_columns(label=pl.col("first").replace({"good": "first", "bad": "second"})).write_csv(
        tmp_path / "sheet.csv"
    )
    result = gk.calibration(gk.read_ratings([tmp_path / "judged.csv", tmp_path / "sheet.csv"], positional=True))
    assert figure(result, "kappa")["estimate"] == 1
    assert "The corrected win rate of “A” is 75.0%" in result.headline
