"""Controls and recorded false alarms, in the report and in the check."""

import json

import pytest

import goldkit as gk
from goldkit._matching.leaks import leak_findings

GIFT = "Can I return a birthday gift to the Harbour Road branch without the receipt or the original box?"
REWORDED = "Without a receipt or its original box, will the Harbour Road branch take a birthday gift as a return?"
RECORD = json.dumps({"text": GIFT}) + "\n"
CASE = {"id": "a", "input": GIFT}


def fails(dataset, against, use=None):
    return any(finding.severity == "error" for finding in leak_findings(dataset, against, use))


@pytest.mark.parametrize(
    ("allowed", "file", "use", "leaked"),
    [
        ([], "system.md", None, True),
        (["few_shot"], "system.md", None, False),
        (["training"], "constraints.md", None, True),
        (["few_shot"], "fixtures.jsonl", None, False),
        (["few_shot"], "train.jsonl", None, True),
        (["training"], "train.jsonl", None, False),
        (["training"], "train.txt", None, False),
        (["training"], "train.jsonl", "few_shot", True),
        (["training"], "examples.jsonl", None, True),
        (["training"], "train-prompts.jsonl", None, True),
        (["training"], "examples.jsonl", "training", False),
        (["training", "few_shot"], "examples.jsonl", None, False),
        (["prompt_debugging"], "notes.md", "prompt_debugging", False),
    ],
)
def test_a_control_allows_only_its_own_use(cases, write, allowed, file, use, leaked):
    dataset = cases(a={"input": GIFT, "leakage_controls": {f"{name}_allowed": True for name in allowed}})
    result = gk.leakage(dataset, write(file, RECORD), use=use)
    assert (result.table.height, result.tables["cleared"].height) == (leaked, not leaked)
    assert fails(dataset, write(file, RECORD), use) == leaked
    assert leaked or "allowed" in str(result.show("cleared"))


def test_an_unknown_use_is_explained_and_a_misspelt_one_refused(cases, texts):
    dataset = cases(a={"input": GIFT, "leakage_controls": {"training_allowed": True}})
    assert "unknown_use" in [finding.code for finding in leak_findings(dataset, texts(t=GIFT))]
    with pytest.raises(gk.GoldkitError, match="Did you mean “training”"):
        gk.leakage(dataset, texts(t=GIFT), use="trainig")


def test_no_control_lets_a_holdout_case_out(cases, write):
    dataset = cases(a={"input": GIFT, "split": "holdout", "leakage_controls": {"few_shot_allowed": True}})
    assert fails(dataset, write("system.md", GIFT))


def test_a_rewording_does_not_fail_the_check(cases, write):
    assert not fails(cases(a=GIFT), write("system.md", REWORDED))


@pytest.mark.parametrize(
    ("alarm", "quiet"),
    [
        (("a", "prompts/system.md:2", "contained"), True),
        (("a", "prompts/system.md:40", "contained"), True),
        (("a", "prompts\\system.md", "contained"), True),
        (("a", "prompts/system.md", "exact"), True),
        (("a", "prompts/system.md", "near"), False),
        (("a", "other/system.md", "contained"), False),
        (("a", "stem.md", "contained"), False),
        (("b", "prompts/system.md", "contained"), False),
    ],
)
def test_a_false_alarm_in_a_file_stays_quiet_however_the_file_is_named(folder, write, tmp_path, alarm, quiet):
    dataset, prompt = folder([CASE], alarm), write("prompts/system.md", f"Be brief.\nFor example: {GIFT}\n")
    assert [fails(dataset, against) for against in (prompt, prompt.parent, tmp_path)] == [not quiet] * 3


def test_a_false_alarm_in_a_table_covers_its_own_record_alone(folder, write):
    train = write("train.jsonl", RECORD * 2 + json.dumps({"id": "x7", "text": GIFT}))
    result = gk.leakage(folder([CASE], ("a", "train.jsonl:1", "exact"), ("a", "x7", "exact")), train)
    assert result.table["other"].to_list() == ["train.jsonl:2"]
    assert result.tables["cleared"].select("other", "reason").rows() == [
        ("train.jsonl:1", "false_alarm"),
        ("x7", "false_alarm"),
    ]


@pytest.mark.parametrize("ends", ["ab", "ba"])
def test_a_false_alarm_between_cases_is_recorded_either_way_round(folder, ends):
    records = [CASE, {"id": "b", "input": REWORDED}]
    assert gk.leakage(folder(records)).table.height == 1
    result = gk.leakage(folder(records, (*ends, "near")))
    assert (result.table.height, result.tables["review"].height, result.tables["cleared"].height) == (0, 0, 1)


def test_a_dataset_is_not_found_in_its_own_files_but_is_in_prompts_kept_beside_them(folder, write, tmp_path):
    dataset = folder([CASE])
    with pytest.raises(gk.GoldkitError, match="apart from the dataset's own"):
        gk.leakage(dataset, tmp_path)
    write("golden/judge.md", f"As in: {GIFT}")
    assert gk.leakage(dataset, dataset).table["other"].to_list() == ["golden/judge.md:1"]
