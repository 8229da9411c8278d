"""Figures by class and by field, from a table of predictions and from `grade`."""

import json

import numpy as np
import polars as pl
import pytest
from statsmodels.stats.proportion import proportion_confint

import goldkit as gk
from benchmarks.error_rates import classes as study
from benchmarks.error_rates import measure

PAIR = {"baseline": "old", "candidate": "new"}
EXTRACTORS = {"baseline": "extractor-1", "candidate": "extractor-2"}


def predictions(expected, **systems):
    return pl.concat(
        pl.DataFrame({"case_id": range(len(expected)), "system": name, "expected": expected, "predicted": predicted})
        for name, predicted in systems.items()
    )


def router():
    """Precision for refunds falls from 16 of 18 to 16 of 41, and gains elsewhere hide it."""
    expected = ["refund"] * 20 + ["billing"] * 190 + ["delivery"] * 190
    old = ["refund"] * 16 + ["billing"] * 4 + ["refund"] * 2 + expected[22:370] + ["billing"] * 30
    new = old[:22] + ["refund"] * 23 + old[45:370] + ["delivery"] * 13 + old[383:]
    return predictions(expected, old=old, new=new)


def figure(result, label, statistic):
    rows = result.tables["classes"].filter(pl.col("label").eq_missing(label), statistic=statistic)
    return rows.row(-1, named=True)


def cases_of(keys):
    return pl.DataFrame({"id": list(keys), "expected": [json.dumps(key) for key in keys.values()]})


@pytest.fixture(scope="module")
def invoices(example):
    return gk.grade(example / "invoices/cases.jsonl", example / "invoices/outputs.csv")


def test_figures_are_scikit_learn_s():
    # precision_recall_fscore_support(expected, predicted, labels=["a", "b", "c"], zero_division=np.nan), 1.9.1
    result = gk.scores(predictions(list("aaaabbbcc"), one=[*"aaabbba", "I cannot say", "a"]))
    table = result.tables["classes"]
    assert table.columns == ["system", "field", "label", "statistic", "cases", "estimate", "low", "high"]
    expected = [3 / 5, 3 / 4, 2 / 3, 2 / 3, 2 / 3, 2 / 3, None, 0, 0, 4 / 9]
    assert table["estimate"].to_list() == pytest.approx(expected)
    assert table["cases"].to_list() == [5, 4, 6, 3, 3, 4, 0, 2, 2, 9]
    assert table["low", "high"].row(0) == pytest.approx(proportion_confint(3, 5, method="wilson"))
    assert result.table["estimate"][0] == pytest.approx(5 / 9)
    assert ("c", "(no known label)", 1) in result.tables["confusion"]["expected", "predicted", "cases"].rows()
    assert result.tables["confusion"]["cases"].sum() == 9
    assert "cannot say" not in result.to_json()


def test_labels_read_as_people_save_them(write):
    file = write("p.csv", "case_id,truth,guess\na,1,1.0\nb,1, 1\nc,2,\nd,2,1.0\ne,NA,NA\nf,NA,2.0\n")
    columns = {"expected": "truth", "predicted": "guess"}
    assert gk.read_runs(file, columns=columns).table["score"].to_list() == [1, 1, None, 0, 1, 0]
    assert figure(gk.scores(gk.read_runs(file, columns=columns)), "2", "recall")["cases"] == 1
    assert figure(gk.scores(gk.read_runs(file, columns=columns, errors="fail")), "2", "recall")["cases"] == 2


def test_answers_that_are_no_classes_stay_out_of_the_tables():
    answers = [f"secret {number}" for number in range(30)]
    result = gk.scores(predictions(answers, one=answers))
    assert result.table["estimate"][0] == 1
    assert "secret" not in result.to_json()
    assert "no_figure" in {finding.code for finding in result.findings}


def test_two_keys_for_a_case_are_refused():
    rows = pl.concat([predictions(list("aabb"), old=list("aabb")), predictions(list("abbb"), new=list("abbb"))])
    with pytest.raises(gk.GoldkitError, match="“1” has more than one expected label"):
        gk.compare(rows, **PAIR)


def test_a_system_with_scores_alone_has_no_classes():
    rows = router().with_columns(score=pl.col("expected") == pl.col("predicted"))
    rows = rows.with_columns(predicted=pl.when(system="new").then("predicted"))
    assert set(gk.scores(rows).tables["classes"]["system"]) == {"new"}
    assert gk.compare(rows, **PAIR).tables["classes"].is_empty()


def test_copies_of_a_run_change_nothing_and_groups_widen():
    once, thrice = router(), pl.concat(router().with_columns(run=run) for run in range(3))
    grouped = once.with_columns(group=pl.col("case_id") // 10)
    for analyse in (gk.scores, lambda rows: gk.compare(rows, **PAIR)):
        plain, repeated, wide = (analyse(rows).tables["classes"] for rows in (once, thrice, grouped))
        assert repeated["estimate", "low", "high"].to_numpy() == pytest.approx(
            plain["estimate", "low", "high"].to_numpy()
        )
        assert (wide["high"] - wide["low"]).sum() > 1.5 * (plain["high"] - plain["low"]).sum()


def test_compare_names_the_class_that_the_score_hides():
    result = gk.compare(router(), **PAIR)
    row = figure(result, "refund", "precision")
    assert result.table["verdict"][0] == "inconclusive"
    assert (row["baseline_score"], row["candidate_score"]) == pytest.approx((16 / 18, 16 / 41))
    assert (row["estimate"], row["verdict"]) == (pytest.approx(16 / 41 - 16 / 18), "worse")
    assert "precision for “refund”" in result.headline
    assert result.tables["to_read"]["case_id"].to_list() == [str(case) for case in range(22, 45)]
    assert result.tables["confusion"]["expected", "predicted", "more_cases"].row(0) == ("billing", "refund", 23)
    cards = gk.cases(router(), ids=["22"], systems=["old", "new"], show_text=True)
    assert cards.table["output"].to_list() == ["billing", "refund"]
    assert gk.cases(router(), ids=["22"]).table["output"].count() == 0


def test_recall_is_compared_as_a_stratum_is():
    result = gk.compare(router().with_columns(stratum="expected"), **PAIR)
    columns = ["estimate", "low", "high", "p_value"]
    for row in result.table.filter(scope="stratum").to_dicts():
        recall = figure(result, row["name"], "recall")
        assert [recall[name] for name in columns] == pytest.approx([row[name] for name in columns])


def test_one_broken_run_is_no_verdict_on_a_class():
    expected = ["a", "b"] * 100
    runs = [predictions(expected, old=expected, new=new) for new in (expected, expected, ["a"] * 200)]
    result = gk.compare(pl.concat(rows.with_columns(run=run) for run, rows in enumerate(runs)), **PAIR)
    assert set(result.tables["classes"]["verdict"]) == {"inconclusive"}


def test_an_early_look_is_stricter():
    whole, early = (figure(gk.compare(router(), **PAIR, planned=n), "refund", "precision") for n in (None, 4000))
    assert (whole["verdict"], early["verdict"]) == ("worse", "inconclusive")


def test_intervals_cover_and_equal_systems_get_no_verdict():
    setting = {"cases": 60, "classes": 3, "accuracy": 0.7, "statistic": "macro_f1"}
    assert measure(study.STUDIES[0], setting, 50)["coverage"] >= 0.9
    assert measure(study.STUDIES[3], {"cases": 200, "classes": 6}, 20)["alarm"] <= 0.06


def test_the_invoices_planted_fault_is_found(invoices):
    result = gk.compare(invoices, **EXTRACTORS)
    verdicts = dict(result.tables["fields"]["field", "verdict"].rows())
    assert verdicts == {"purchase_order": "worse", "route": "inconclusive", "total": "better"}
    assert "“purchase_order”" in result.headline
    scores = gk.scores(invoices)
    assert scores.tables["fields"].filter(field="purchase_order")["invented", "missed"].rows() == [(1, 1), (33, 1)]
    assert set(scores.tables["classes"]["field"]) == {"route"}
    assert "PO-" not in scores.to_json() + result.to_json()
    assert gk.explain(invoices, **EXTRACTORS).table["value"][0] == "purchase_order"
    assert gk.coverage(invoices, system="extractor-2").tables["classes"]["failure"][0] == "purchase_order"


@pytest.mark.parametrize("name", ["graded.csv", "graded.jsonl"])
def test_fields_survive_their_file(invoices, example, tmp_path, goldkit_command, name):
    for outputs in (example / "invoices/outputs.csv", tmp_path / f"first-{name}"):
        out = tmp_path / (f"first-{name}" if outputs.name == "outputs.csv" else name)
        assert goldkit_command("grade", example / "invoices/cases.jsonl", outputs, "--out", out).exit_code == 0
    for table in ("fields", "classes", "confusion"):
        assert gk.scores(tmp_path / name).tables[table].equals(gk.scores(invoices).tables[table])


def test_grading_again_forgets_the_fields_that_failed_before():
    outputs = pl.DataFrame({"case_id": "a", "output": ['{"x": 1, "y": 2}']})
    first = gk.grade(cases_of({"a": {"kind": "fields", "fields": {"x": 0, "y": 2}}}), outputs)
    second = gk.grade(cases_of({"a": {"kind": "fields", "fields": {"x": 1, "y": 0}}}), first.table)
    assert [runs.table["failure"].to_list() for runs in (first, second)] == [[["x"]], [["y"]]]


def test_grade_keeps_labels_that_are_classes_and_no_other_key():
    ids, outputs = list("abcdef"), ["Answer: B", "It is A.", "No idea", "B", "A", "A"]
    graded = gk.grade(
        pl.DataFrame({"id": ids, "expected": list("BBBAAA")}),
        pl.DataFrame({"case_id": ids, "output": outputs}),
        extract="choice",
    )
    assert graded.table["predicted"].to_list() == ["B", "A", "(no known label)", "B", "A", "A"]
    assert figure(gk.scores(graded), "B", "recall")["estimate"] == pytest.approx(1 / 3)
    free = gk.grade(pl.DataFrame({"id": ids, "expected": ids}), pl.DataFrame({"case_id": ids, "output": ids}))
    assert not {"expected", "predicted"} & set(free.table.columns)


def test_a_label_that_failed_by_a_space_is_not_right():
    cases = pl.DataFrame({"id": list("abcd"), "expected": list("xxyy")})
    graded = gk.grade(cases, pl.DataFrame({"case_id": list("abcd"), "output": ["x ", "x", "y", "y"]}))
    assert figure(gk.scores(graded), "x", "recall")["estimate"] == graded.table["score"][:2].mean()


def test_grade_suggests_the_step_choice():
    graded = gk.grade(pl.DataFrame({"id": ["a"], "expected": "B"}), pl.DataFrame({"case_id": ["a"], "output": "(B)"}))
    assert ["--extract choice" in finding.remedy for finding in graded.findings] == [True]


def test_a_blank_output_fails_only_when_errors_do(write, goldkit_command, tmp_path):
    key = {"kind": "fields", "fields": {"x": 1}}
    cases = write("cases.jsonl", "".join(json.dumps({"id": name, "expected": key}) + "\n" for name in "abc"))
    outputs = write("outputs.csv", 'case_id,output\na,"{""x"": 1}"\nb,\n')
    assert goldkit_command("grade", cases, outputs, "--out", tmp_path / "graded.csv").exit_code == 0
    assert gk.read_runs(tmp_path / "graded.csv").table["score"].to_list() == [1, None, None]
    for runs in (gk.read_runs(tmp_path / "graded.csv", errors="fail"), gk.grade(cases, outputs, errors="fail")):
        assert runs.table["score"].to_list() == [1, 0, None]
        assert gk.scores(runs).tables["fields"]["cases", "estimate"].row(0) == (2, 0.5)
    table = pl.DataFrame({"case_id": list("abc"), "output": ["yes", " ", "no"], "score": [1, None, None]})
    assert gk.read_runs(table, errors="fail").table["score"].to_list() == [1, 0, None]


def test_fields_past_the_limit_are_counted():
    keys = {f"case-{n}": {"kind": "fields", "fields": {"shared": 1, f"own-{n}": 1}} for n in range(250)}
    result = gk.scores(gk.grade(cases_of(keys), pl.DataFrame({"case_id": list(keys), "output": "{}"})))
    assert result.tables["fields"]["cases"].to_numpy().max() == 250
    assert result.tables["fields"].height == 200
    assert "cut_short" in {finding.code for finding in result.findings}


def test_a_damaged_column_is_refused():
    with pytest.raises(gk.GoldkitError, match="field_results of case “a”"):
        gk.scores(pl.DataFrame({"case_id": ["a"], "score": np.ones(1), "field_results": '{"x": 3}'}))


def test_grade_writes_no_key_of_a_holdout_case_that_was_not_run():
    cases = pl.DataFrame({"id": list("abcd"), "expected": list("xyxy"), "split": ["development"] * 2 + ["holdout"] * 2})
    graded = gk.grade(cases, pl.DataFrame({"case_id": ["a"], "output": ["x"]}))
    assert graded.table["expected"].to_list() == ["x", "y", None, None]


def test_an_errored_holdout_case_still_fails_in_its_class():
    cases = pl.DataFrame({"id": list("abcdefgh"), "expected": list("xy" * 4), "split": "holdout"})
    outputs = cases.select(case_id="id", output="expected", status=pl.when(id="c").then(pl.lit("error")))
    assert figure(gk.scores(gk.grade(cases, outputs, errors="fail")), "x", "recall")["estimate"] == 0.75


@pytest.mark.parametrize("as_field", [False, True])
def test_a_rare_key_of_the_holdout_is_a_class_without_a_name(as_field):
    keys = ["north", "south"] * 10 + ["Acme", "Zenith"]
    said = [*keys[:-1], "Acme"]
    if as_field:
        keys = [json.dumps({"kind": "fields", "fields": {"vendor": key}}) for key in keys]
        said = [json.dumps({"vendor": key}) for key in said]
    ids = [f"c{number}" for number in range(22)]

    def scored(split):
        cases = pl.DataFrame({"id": ids, "expected": keys, "split": split})
        return gk.scores(gk.grade(cases, pl.DataFrame({"case_id": ids, "output": said})))

    hidden, shown = scored("holdout"), scored("development")
    assert ["Acme" in each.to_json() for each in (hidden, shown)] == [False, True]
    assert hidden.tables["classes"]["estimate"].sort().equals(shown.tables["classes"]["estimate"].sort())
