"""Label Studio's exports, and graders' verdicts in harness logs, as ratings."""

import json
from pathlib import Path

import pytest

import goldkit as gk

LOGS = Path(__file__).parent.parent / "fixtures" / "logs"
STUDIO = LOGS / "label-studio"
EXPORTS = ["export.json", "export-all-tasks.json", "snapshot.json", "export.csv", "export-min.json"]


def labels(ratings, rater):
    return dict(ratings.table.filter(rater=rater).select("case_id", "value").rows())


def codes(ratings):
    return {finding.code for finding in ratings.findings}


def left_out(ratings):
    return " ".join(finding.message for finding in ratings.findings if finding.code == "left_out")


@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_gives_the_same_labels(name):
    ratings = gk.read_ratings(STUDIO / name, criterion="verdict")
    assert ratings.humans == ("1", "2", "3")
    assert labels(ratings, "1") == {"g1": 1, "g2": 1, "g3": 0, "g4": 0, "g7": 1}
    assert labels(ratings, "3") == {"g1": 1}
    assert "later replaced" in left_out(ratings) and "positional_ids" not in codes(ratings)
    quality = gk.read_ratings(STUDIO / name, criterion="quality", columns={"case_id": "data.case_id"})
    assert labels(quality, "1") == {"g1": 5, "g2": 4, "g3": 1, "g4": 2, "g7": 5}


@pytest.mark.parametrize("name", ["export.json", "export.csv"])
def test_kappa_of_raters_1_and_2_rests_on_the_later_annotation(name):
    table = gk.calibration(gk.read_ratings(STUDIO / name, criterion="verdict", humans=["1"], judges=["2"])).table
    kappa = table.filter(scope="overall", statistic="kappa", judge="2")
    assert kappa["cases", "estimate"].rows() == [(5, pytest.approx(0.6154, abs=5e-5))]


def test_without_a_criterion_json_gives_its_ratable_questions_and_csv_asks():
    ratings = gk.read_ratings(STUDIO / "export.json")
    assert list(ratings.labels) == ["quality", "verdict"] and ratings.judges == ()
    assert "skipped annotation" in left_out(ratings) and "Passed over" in left_out(ratings)
    with pytest.raises(gk.GoldkitError, match=r"(?s)“verdict”.*--criterion"):
        gk.read_ratings(STUDIO / "export.csv")
    with pytest.raises(gk.GoldkitError, match="Did you mean “verdict”"):
        gk.read_ratings(STUDIO / "export.json", criterion="verdikt")


def test_several_choices_are_one_label_in_every_export():
    for name in ("export.json", "export.csv"):
        assert set(gk.read_ratings(STUDIO / name, criterion="issues").table["label"]) == {"facts", "facts;tone"}


def test_a_snapshot_has_predictions_as_a_judge_and_no_addresses():
    ratings = gk.read_ratings(STUDIO / "snapshot.json", criterion="verdict")
    assert ratings.judges == ("judge-v1",) and len(labels(ratings, "judge-v1")) == 8
    assert "@" not in str(ratings.table.rows())


def test_a_task_listed_twice_counts_once(write):
    task = json.loads((STUDIO / "export.json").read_bytes())[1]
    ratings = gk.read_ratings(write("twice.json", json.dumps([task, task])), criterion="verdict")
    assert ratings.table["rater", "value"].rows() == [("1", 1), ("2", 0)]
    assert "counted once" in left_out(ratings)


def test_an_older_export_with_only_task_numbers(write):
    tasks = json.loads((STUDIO / "export.json").read_bytes())
    for task in tasks:
        task["data"] = {"text": "An answer"}
        task["completions"] = [each | {"skipped": each.pop("was_cancelled")} for each in task.pop("annotations")]
    ratings = gk.read_ratings(write("old.json", json.dumps(tasks)), criterion="verdict")
    assert labels(ratings, "1") == {"1": 1, "2": 1, "3": 0, "4": 0, "7": 1}
    assert "positional_ids" in codes(ratings)


def test_labels_are_not_results():
    with pytest.raises(gk.GoldkitError, match="read_ratings"):
        gk.read_runs(STUDIO / "export.json")


def test_a_scorer_is_a_judge_beside_human_labels(write):
    # The two files put g4 in different strata.
    humans = write("export.json", (STUDIO / "export.json").read_bytes().replace(b'"stratum"', b'"topic"'))
    sources = [humans, LOGS / "inspect-ai" / "edge-0.3.298.eval"]
    ratings = gk.read_ratings(sources, criterion="verdict", judges=["judge"])
    assert labels(ratings, "judge") == {"g1": None, "g2": 1, "g3": 1, "g4": 1}
    agreement = gk.calibration(ratings).table.filter(scope="overall", statistic="agreement", judge="judge")
    assert agreement["estimate"][0] == 0


def test_a_mapping_for_one_file_passes_over_another_with_standard_names(write):
    judge = write("judge.csv", "case_id,judge\ng1,pass\ng2,fail\n")
    ratings = gk.read_ratings([STUDIO / "export.json", judge], criterion="verdict", columns={"case_id": "data.id"})
    assert labels(ratings, "judge") == {"g1": 1, "g2": 0}


def test_a_broken_grader_gives_no_verdict():
    deepeval = gk.read_ratings(LOGS / "deepeval" / "latest_test_run.json", judges=["Stub Judge"])
    assert labels(deepeval, "Stub Judge") == {"g1": 1, "g2": 0, "g3": 1, "g4": None, "g5": 1, "test_case_5": 1}
    assert labels(gk.read_ratings(LOGS / "promptfoo" / "edge-0.126.0.json"), "llm-rubric") == {"my-id": None}
    with pytest.raises(gk.GoldkitError, match="no verdict of a model-graded check"):
        gk.read_ratings(LOGS / "promptfoo" / "repeat3-0.126.0.json")


def test_answers_about_items_are_cases_of_their_own():
    path = LOGS / "misread" / "label-studio-per-item.json"
    for columns in (None, {"case_id": "data.case_id"}):
        found = labels(gk.read_ratings(path, columns=columns), "1")
        assert found == {f"{case}/{item}": int(item == 2) for case in ("c1", "c2") for item in range(3)}


def test_several_answers_about_no_stated_item_are_refused(write):
    tasks = json.loads((LOGS / "misread" / "label-studio-per-item.json").read_bytes())
    for result in tasks[0]["annotations"][0]["result"]:
        del result["item_index"]
    flat = [{"id": 1, "annotator": 1, "annotation_id": 1, "ok": [{"rating": 1}, {"rating": 5}]}]
    for export in (tasks, flat):
        with pytest.raises(gk.GoldkitError, match="answers to “ok” by one rater"):
            gk.read_ratings(write("export.json", json.dumps(export)), criterion="ok")


def test_labels_that_began_as_a_prediction_are_not_independent():
    assert "prefilled" in codes(gk.read_ratings(LOGS / "misread" / "label-studio-prefilled.json"))
    assert not {"prefilled", "absent"} & codes(gk.read_ratings(STUDIO / "snapshot.json"))


def test_tasks_of_two_projects_with_one_number_and_a_lost_annotation(write):
    tasks = json.loads((STUDIO / "export.json").read_bytes())[:2]
    tasks[1]["id"] = tasks[0]["id"]
    del tasks[0]["annotations"][-1]
    ratings = gk.read_ratings(write("both.json", json.dumps(tasks)), criterion="verdict")
    assert labels(ratings, "1") == {"g1": 1, "g2": 1}
    assert "absent" in codes(ratings)
