"""Each analysis finds what the simulation planted, and the script reproduces the committed example."""

from statistics import mean

import polars as pl
import pytest

import goldkit as gk
from data.simulate import folder, prompts, results, systems
from data.simulate.__main__ import write_example
from data.simulate.cases import drafts, scoring_set

CASES = scoring_set("3.0.0")
PAIR = {"baseline": "assistant-2", "candidate": "assistant-3"}


@pytest.fixture(scope="module")
def dataset(example):
    return gk.read_dataset(example / "support")


@pytest.fixture(scope="module")
def runs(example, dataset):
    return gk.read_runs(example / "runs.csv", dataset=dataset)


@pytest.fixture(scope="module")
def history(example, dataset):
    return gk.read_runs([example / "history", example / "runs.csv"], dataset=dataset)


def files(root):
    paths = {path.relative_to(root).as_posix(): path for path in root.rglob("*") if path.is_file()}
    written = (name for name in paths if not name.startswith(("simulate/", "README")) and not name.endswith(".lock"))
    return {name: paths[name].read_bytes() for name in written}


def ids(result, code):
    return {name for finding in result.findings if finding.code == code for name in finding.case_ids}


def test_the_script_reproduces_the_example(example, tmp_path):
    write_example(tmp_path)
    made, kept = files(tmp_path), files(example)
    assert {name for name, _ in made.items() ^ kept.items()} == set(), "Run python -m data.simulate"
    assert sum(map(len, kept.values())) < 3_500_000


def test_the_folder_passes_its_check_and_rebuilds_each_version(dataset):
    result = gk.check(dataset.path)
    assert result.exit_code == 0
    assert {finding.code for finding in result.findings} == {"stale_policy", "thin_stratum", "open_disputes"}
    assert ids(result, "stale_policy") == {case.id for case in CASES if case.situation == "instalments"}
    assert dataset.versions == ("1.0.0", "2.0.0", "3.0.0")
    for version in dataset.versions:
        assert dataset.at(version).accepted.keys() == {case.id for case in scoring_set(version)}
    assert dataset.table.filter(status="disputed")["case_id"].to_list() == [folder.disputed().id]
    assert set(dataset.table.filter(status="proposed")["case_id"]) == {c.id for c in drafts() if not c.added_in}


@pytest.mark.parametrize("name", ["runs.csv", *(f"history/{date}.csv" for date in results.BEFORE_A_VERSION)])
def test_the_oracles_give_the_scores_that_were_simulated(example, dataset, name):
    columns = ["case_id", "system", "run", "score", "status"]
    graded, simulated = gk.grade(dataset, example / name), gk.read_runs(example / name)
    assert graded.table.select(columns).rows() == simulated.table.select(columns).rows()


def test_scores_cover_each_system_s_true_rate(runs):
    for row in gk.scores(runs).table.filter(scope="overall").to_dicts():
        truth = mean(systems.chance(case, row["system"]) * case.sound for case in CASES)
        assert row["low"] < truth < row["high"]
        assert row["estimate"] == pytest.approx(truth, abs=0.01)


def test_compare_finds_the_regression_that_the_overall_score_hides(runs):
    verdicts = dict(gk.compare(runs, **PAIR).table["name", "verdict"].rows())
    assert [name for name in verdicts if verdicts[name] == "worse"] == ["refunds"]
    assert verdicts["all"] == verdicts["safety"] == "inconclusive"


def test_explain_names_the_help_page_behind_the_regression(runs):
    strongest = gk.explain(runs, **PAIR).table.row(0, named=True)
    assert (strongest["feature"], strongest["value"]) == ("help_page", systems.MISREAD_PAGE)
    assert strongest["p_adjusted"] < 0.01


def test_the_gate_blocks_the_regression_and_names_its_cases(dataset, runs):
    result = gk.release(dataset, runs, **PAIR)
    assert result.exit_code == 1
    assert result.table.filter(verdict="fail")["name"].to_list() == ["all", "refunds"]
    assert result.table.filter(verdict="inconclusive")["name"].to_list() == ["safety"]
    planted = {c.id for c in CASES if c.situation in systems.REGRESSED and systems.chance(c, "assistant-2") == 1}
    assert len(planted) > 15
    assert planted <= set(result.tables["blocking"]["case_id"])


def test_sizing_finds_the_stratum_too_small_to_tell(runs):
    strata = gk.sizing(runs).table.filter(scope="stratum")
    assert strata.filter(pl.col("detectable_effect").is_null())["name"].to_list() == ["safety"]


def test_variance_finds_the_flaky_cases_and_no_others(runs):
    found = set(gk.variance(runs).tables["cases"].filter(kind="flaky")["system", "case_id"].rows())
    planted = {(s, case.id) for s in systems.SYSTEMS for case in CASES if 0 < systems.chance(case, s) < 1}
    assert found <= planted
    assert len(found) > 0.8 * len(planted)


def test_coverage_finds_the_failures_that_only_production_has(example, runs):
    drift = gk.coverage(runs, traffic=example / "traffic.csv").tables["drift"]
    assert set(drift.filter(in_set=0)["name"]) == set(results.UNSEEN_IN_THE_SET.values())


def test_the_bridge_puts_the_rise_down_to_the_dataset(example, dataset):
    sides = [example / "history" / f"{dates[-1]}.csv" for dates in (results.BEFORE_A_VERSION, results.AFTER_A_VERSION)]
    result = gk.bridge(gk.read_runs(sides, dataset=dataset), baseline="assistant-2", candidate="assistant-2")
    steps = {row["step"]: row for row in result.table.filter(scope="overall").to_dicts()}
    assert min(steps["total"]["low"], steps["relabels"]["low"]) > 0.03
    assert steps["system"]["low"] < 0 < steps["system"]["high"]
    relabelled = set(result.tables["cases"].filter(change="relabelled")["case_id"])
    assert relabelled == {case.id for case in CASES if case.supersedes and case.added_in == "3.0.0"}


def test_the_trend_rises_and_its_linked_line_does_not(history):
    points = gk.trend(history, system="assistant-2").table.filter(scope="overall")
    assert (points.height, points["linked"].null_count()) == (len(results.MONTHS) + 1, 0)
    assert points["estimate"].diff().max() > 0.06
    assert points["linked"].max() - points["linked"].min() < 0.02


def test_calibration_finds_the_lenient_judge_and_corrects_it(example):
    ratings = gk.read_ratings(example / "ratings.csv", humans=folder.REVIEWERS, judges=["judge"])
    result = gk.calibration(ratings, sampling="random")
    assert result.tables["bias"].filter(statistic="leniency")["found"].any()
    table = result.table.filter(scope="overall", judge="judge")
    rated = set(ratings.table["case_id"])
    for system in PAIR.values():
        truth = mean(systems.answer(case, system, results.TODAY, 1).right for case in CASES if case.id in rated)
        rows = {row["statistic"]: row for row in table.filter(system=system).to_dicts()}
        assert rows["judge_rate"]["estimate"] > truth + 0.03
        assert rows["corrected_rate"]["low"] < truth < rows["corrected_rate"]["high"]
    pooled = table.filter(pl.col("system").is_null(), statistic="specificity").row(0, named=True)
    assert pooled["low"] < 1 - results.LENIENCY < pooled["high"] < 0.9


def test_health_finds_each_kind_of_decay(example, dataset, history):
    result = gk.health(dataset, history, sheet=example / "newcomer.csv", as_of=results.TODAY)
    assert (~result.tables["cold"]["matches"]).sum() == len(results.SLIPS)
    strata = result.table.filter(scope="stratum")
    assert strata.filter(pl.col("saturated") == pl.col("cases"))["name"].to_list() == [systems.SATURATED]
    assert strata.filter(pl.col("stale_policy") > 0)["name", "stale_policy"].rows() == [("billing", 6)]
    assert strata.filter(pl.col("disputed") > 0)["name"].to_list() == [folder.disputed().stratum]
    wrong_keys = {case.id for case in CASES if not case.sound}
    assert set(result.tables["suspects"]["case_id"][: len(wrong_keys)]) == wrong_keys


def test_leakage_finds_the_case_in_the_prompt_and_the_check_fails_on_it(example, dataset):
    pairs = gk.leakage(dataset, against=example / "prompts").table.filter(where="outside")
    assert pairs["case_id", "other", "kind"].rows() == [(prompts.leaked().id, "prompts/few-shot.jsonl:3", "contained")]
    assert gk.check(dataset.path, against=example / "prompts").exit_code == 1
