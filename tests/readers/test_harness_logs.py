"""Logs that the tools wrote, against the figures that they reported."""

import gzip
import json
import random
import shutil
import zipfile
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest
from pytest import approx

import goldkit as gk

LOGS = Path(__file__).parent.parent / "fixtures" / "logs"
MISREAD = LOGS / "misread"
GOLDEN = ["golden-0.3.298.eval", "golden-0.3.120.eval", "golden-0.3.298.json.gz"]
REPEATED = [f"repeat3-{version}.{kind}" for version in ("0.121.20", "0.126.0") for kind in ("json", "jsonl")]


def overall(runs):
    """Each system's cases, estimate, and errored, unscored and absent results."""
    rows = gk.scores(runs).table.filter(scope="overall")
    return {row[0]: row[1:] for row in rows["system", "cases", "estimate", "errored", "unscored", "absent"].rows()}


def said(runs, code):
    return " ".join(finding.message for finding in runs.findings if finding.code == code)


def content(path):
    data = (LOGS / path).read_bytes()
    return json.loads(gzip.decompress(data) if path.endswith(".gz") else data)


@pytest.mark.parametrize("name", GOLDEN)
def test_inspect_gives_its_own_figures(name):
    reported = {"match": 0.6666667, "grade": 0.5833333, "rubric.tone": 0.5416667, "rubric.facts": 0.4444444}
    for metric, figure in reported.items():
        runs = gk.read_runs(LOGS / "inspect-ai" / name, metric=metric)
        assert overall(runs) == {"mockllm/model": (6, approx(figure), 1, 0, 0)}
        assert {finding.code for finding in runs.findings} <= {"scale"}
    assert runs.roster["stratum"].to_list() == ["billing"] * 3 + ["refuse"] * 3


def test_several_measures_are_listed():
    with pytest.raises(
        gk.GoldkitError, match=r"(?s)“match”, “grade”, “rubric.tone” and “rubric.facts”.*--metric match"
    ):
        gk.read_runs(LOGS / "inspect-ai" / GOLDEN[0])


def test_inspect_keeps_errors_and_failed_graders_apart_from_failures():
    edge = LOGS / "inspect-ai" / "edge-0.3.298.eval"
    assert overall(gk.read_runs(edge, metric="grade")) == {"mockllm/model": (4, 0.4375, 2, 0, 0)}
    judged = gk.read_runs(edge, metric="judge")
    assert overall(judged) == {"mockllm/model": (3, 1.0, 2, 2, 0)}
    assert "66.7%" in said(judged, "tool_figure") and "“PASS”" in said(judged, "tool_figure")


def test_an_aborted_log_reads_with_a_warning():
    runs = gk.read_runs(LOGS / "inspect-ai" / "aborted-0.3.298.eval")
    assert runs.table["status"].to_list() == ["scored", "scored", "errored", "absent", "absent", "absent"]
    assert "2 of 6" in said(runs, "absent")


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_killed_run_has_no_header_and_the_later_of_two_members_wins(tmp_path):
    with zipfile.ZipFile(LOGS / "inspect-ai" / GOLDEN[1]) as old, zipfile.ZipFile(tmp_path / "a.eval", "w") as new:
        for member in ("_journal/start.json", "samples/g1_epoch_1.json"):
            new.writestr(member, old.read(member))
        new.writestr(member, old.read(member).replace(b'"C"', b'"I"'))
    runs = gk.read_runs(tmp_path / "a.eval", metric="grade")
    assert overall(runs) == {"mockllm/model": (1, 0.0, 0, 0, 17)}
    assert "“started”" in said(runs, "absent")


def test_inspect_with_another_reducer_positional_ids_or_an_unreadable_verdict(write):
    log = content(f"inspect-ai/{GOLDEN[2]}")
    log["results"]["scores"][1] |= {"reducer": "max", "metrics": {"accuracy": {"value": 0.75}}}
    log["eval"]["dataset"]["sample_ids"] = list(range(1, 7))
    for sample in log["samples"]:
        sample["id"] = int(sample["id"][1])
    log["samples"][0]["scores"]["match"]["value"] = "maybe"
    path = write("log.json", json.dumps(log))
    runs = gk.read_runs(path, metric="grade")
    assert "75.0%" in said(runs, "tool_figure") and "“max”" in said(runs, "tool_figure")
    assert "6 cases" in said(runs, "positional_ids")
    with pytest.raises(gk.GoldkitError, match=r"record 1 \(case “1”\), score: “maybe”"):
        gk.read_runs(path, metric="match")


def test_two_logs_of_one_model_need_telling_apart():
    logs = [LOGS / "inspect-ai" / name for name in GOLDEN[:2]]
    with pytest.raises(gk.GoldkitError, match=r"--column run=file\+run"):
        gk.read_runs(logs, metric="grade")
    assert gk.read_runs(logs, metric="grade", columns={"run": "file+run"}).table["run"].n_unique() == 6
    by_version = gk.read_runs(logs, metric="grade", columns={"system": "eval.packages.inspect_ai"})
    assert by_version.systems == ["0.3.120", "0.3.298"]


@pytest.mark.parametrize(
    ("task", "metric", "figure"),
    [
        ("gen", "exact_match,first", 0.375),
        ("gen", "exact_match,upper-vote", 0.25),
        ("gen", "exact_match,strict-match", 0.0),
        ("mc", "acc,none", 0.25),
        ("mc", "acc_norm,none", 0.375),
        ("corpus", "acc,none", 0.5),
    ],
)
def test_lm_eval_gives_its_own_figures(task, metric, figure):
    runs = gk.read_runs(LOGS / "lm-eval" / f"samples_golden_{task}_*", metric=metric)
    assert overall(runs) == {"dummy": (8, figure, 0, 0, 0)}
    assert runs.table["case_id"].to_list() == [f"g{n}" for n in range(1, 9)]
    assert not runs.findings


def test_lm_eval_by_its_folder_or_its_totals():
    for source in (LOGS / "lm-eval", LOGS / "lm-eval" / "results_*"):
        runs = gk.read_runs(source, metric="acc,none")
        strata = gk.scores(runs).table.filter(scope="stratum")
        assert strata["name", "estimate"].rows() == [("golden_corpus", 0.5), ("golden_mc", 0.25)]
        assert said(runs, "pooled") and "golden_gen" in said(runs, "left_out")
    with pytest.raises(gk.GoldkitError, match="no score per case"):
        gk.read_runs(LOGS / "lm-eval", metric="f1,none")


def test_lm_eval_totals_alone_are_refused(tmp_path):
    with pytest.raises(gk.GoldkitError, match="--log_samples"):
        gk.read_runs(shutil.copy(next((LOGS / "lm-eval").glob("results_*")), tmp_path))


def test_older_lm_eval_rows_name_no_filter_and_may_have_no_ids(write, tmp_path):
    path = next((LOGS / "lm-eval").glob("samples_golden_gen*"))
    rows = [json.loads(line) for line in path.read_bytes().splitlines()]
    for row in rows:
        del row["filter"], row["metrics"], row["doc"]["id"]
    old = write(f"model-a/{path.name}", "\n".join(map(json.dumps, rows)))
    runs = gk.read_runs(old, metric="exact_match,filter-2")
    assert overall(runs) == {"model-a": (8, 0.25, 0, 0, 0)}
    assert said(runs, "positional_ids") and said(runs, "assumed")
    shutil.copy(next((LOGS / "lm-eval").glob("results_*")), old.parent)
    assert overall(gk.read_runs(old, metric="exact_match,upper-vote")) == {"dummy": (8, 0.25, 0, 0, 0)}


@pytest.mark.parametrize("name", REPEATED)
def test_promptfoo_has_four_cases_by_three_repeats(name):
    runs = gk.read_runs(LOGS / "promptfoo" / name)
    assert set(runs.table.group_by("system", "case_id").agg(pl.col("run").n_unique())["run"]) == {3}
    assert overall(runs) == {"baseline": (4, 0.75, 0, 0, 0), "candidate": (4, approx(2 / 3), 1, 0, 0)}
    for words in ("66.7% (16 of 24)", "58.3% for “candidate”", "1 errored result as failed"):
        assert words in said(runs, "tool_figure")
    as_it_counts = gk.read_runs(LOGS / "promptfoo" / name, errors="fail")
    assert overall(as_it_counts)["candidate"][1] == approx(7 / 12)
    mapping = {"case_id": "vars.case_id", "stratum": "metadata.stratum"}
    assert gk.read_runs(LOGS / "promptfoo" / name, columns=mapping).table.equals(runs.table)


def test_promptfoo_keeps_a_broken_grader_apart_from_a_thrown_assertion():
    runs = gk.read_runs(LOGS / "promptfoo" / "edge-0.126.0.json")
    assert list(overall(runs).values()) == [(5, 0.6, 0, 1, 0)] * 2
    assert runs.roster.height == 6
    assert "50.0%" in said(runs, "tool_figure") and "grader broke" in said(runs, "tool_figure")
    assert "“array var”" in said(runs, "derived_ids")
    assert "2 results in edge-0.126.0.json passed with no assertion" in said(runs, "doubtful_scores")


def test_promptfoo_named_scores_cover_the_tests_that_assert_them():
    path = LOGS / "promptfoo" / REPEATED[2]
    assert overall(gk.read_runs(path, metric="facts"))["candidate"] == (4, approx(11 / 12), 1, 0, 0)
    tone = gk.read_runs(path, metric="tone")
    assert overall(tone)["baseline"] == (1, 0.0, 0, 0, 0) and "3 cases" in said(tone, "left_out")
    assert gk.read_runs(path, columns={"score": "latencyMs"}, lower_is_better=True).scale.kind == "measurement"
    with pytest.raises(gk.GoldkitError, match=r"(?s)no field “vars.id”.*“vars.case_id”"):
        gk.read_runs(path, columns={"case_id": "vars.id"})


def test_promptfoo_without_ids_with_a_cache_and_with_a_real_failure_beside_an_outage(write):
    rows = content("promptfoo/repeat3-0.121.20.json")["results"]["results"]
    for row in rows:
        del row["testCase"]["description"], row["vars"]["case_id"]
        row["response"]["cached"] = True
        if row["failureReason"] == 1:
            row["gradingResult"]["componentResults"].append({"pass": False, "metadata": {"graderError": True}})
    runs = gk.read_runs(write("rows.jsonl", "\n".join(map(json.dumps, rows[::-1]))))
    assert overall(runs) == {"baseline": (4, 0.75, 0, 0, 0), "candidate": (4, approx(2 / 3), 1, 0, 0)}
    assert "4 cases" in said(runs, "positional_ids") and said(runs, "cached_results")


@pytest.mark.parametrize("name", ["latest_test_run.json", "test_run_20261225_162334.json"])
@pytest.mark.parametrize(
    ("metric", "reported", "ours"),
    [
        (None, "42.9%", 0.5),
        ("Exact Match", "66.7%", 0.7),
        ("Stub Judge", "71.4%", 0.8),
        ("Stub Judge.score", "70.0%", 0.66),
    ],
)
def test_deepeval_explains_its_gap(name, metric, reported, ours):
    runs = gk.read_runs(LOGS / "deepeval" / name, metric=metric)
    assert overall(runs) == {"candidate-a": (5, approx(ours), 0, 1, 0)}
    assert f"DeepEval reports {reported}" in said(runs, "tool_figure")
    assert "does not show why" not in said(runs, "tool_figure")
    assert "“g1”" in said(runs, "repeated_cases") and "test_case_5" in said(runs, "positional_ids")


def test_older_deepeval_files_and_one_name_for_two_inputs(write):
    run = content("deepeval/test_run_20261225_162334.json")
    for case in run["testCases"]:
        case["additionalMetadata"] = case.pop("metadata")
        case["metricsMetadata"] = [entry | {"metric": entry.pop("name")} for entry in case.pop("metricsData")]
    run["testCases"][-1]["input"] = "Another question"
    runs = gk.read_runs(write("20250102_030405", json.dumps(run)), metric="Exact Match")
    assert overall(runs) == {"candidate-a": (6, approx(4 / 6), 0, 1, 0)}
    assert not said(runs, "tool_figure") and "“g1”" in said(runs, "derived_ids")
    assert set(runs.roster["stratum"]) == {"billing", "refuse"}


def test_format_overrides_what_the_file_looks_like():
    path = LOGS / "promptfoo" / REPEATED[1]
    assert gk.read_runs(path, format="Promptfoo").systems == ["baseline", "candidate"]
    mapping = {"case_id": "vars.case_id", "system": "provider.label", "run": "testIdx", "score": "success"}
    assert overall(gk.read_runs(path, format="table", columns=mapping))["candidate"][1] == approx(7 / 12)
    for tool in ("inspect", "lm-eval", "deepeval"):
        with pytest.raises(gk.GoldkitError, match="is not a whole"):
            gk.read_runs(path, format=tool)


def test_a_report_from_a_log(goldkit_command, tmp_path):
    log = LOGS / "inspect-ai" / GOLDEN[0]
    done = goldkit_command("report", "scores", "--runs", log, "--metric", "grade", "--out", tmp_path)
    assert done.exit_code == 0 and "58.3% on 6 cases" in done.output
    assert json.loads((tmp_path / "scores.json").read_bytes())["table"][0]["errored"] == 1


def read(write, log, name="log.json", **options):
    return gk.read_runs(write(name, json.dumps(log)), **options)


def check(kind, passed, reason="Assertion passed", **assertion):
    return {"pass": passed, "score": int(passed), "reason": reason, "assertion": {"type": kind, **assertion}}


def promptfoo_row(place, *checks, system="model", named=None, **test):
    """A row as an older promptfoo writes it, with no namedScoreWeights."""
    passed = all(each["pass"] for each in checks)
    score = sum(each["score"] for each in checks) / len(checks)
    asserted = [each["assertion"] for each in checks if "assertion" in each]
    return {
        "success": passed,
        "score": score,
        "failureReason": int(not passed),
        "provider": {"id": system},
        "prompt": {"label": "p"},
        "promptIdx": int(system != "model"),
        "testIdx": place,
        "namedScores": named or {},
        "vars": test.get("vars", {}),
        "testCase": {"description": f"c{place}", "assert": asserted, **test},
        "gradingResult": {"pass": passed, "score": score, "reason": "", "componentResults": list(checks)},
    }


@pytest.mark.parametrize(
    ("source", "options", "figures", "code", "words"),
    [
        ("promptfoo-assertion-throws.json", {}, (4, 0.25, 0, 0, 0), "doubtful_scores", "3 results"),
        ("promptfoo-grader-down.json", {}, (1, 1, 0, 1, 0), "tool_figure", "grader broke"),
        ("promptfoo-grader-down.json", {"columns": {"score": "success"}}, (1, 1, 0, 1, 0), "tool_figure", ""),
        ("promptfoo-tests-differ-in-options.json", {}, (3, 2 / 3, 0, 0, 0), "positional_ids", "3 cases"),
        ("inspect-invalidated", {}, (2, 0, 0, 0, 2), "absent", "2 results"),
        ("inspect-scorer-raises", {"errors": "fail"}, (1, 1, 0, 1, 0), "tool_figure", ""),
        ("inspect-retry", {}, (4, 0.5, 0, 0, 0), "left_out", "10-15-47"),
        ("inspect-retry", {"columns": {"run": "file+run"}}, (4, 0.5, 0, 0, 0), "left_out", "1 log"),
        ("inspect-grouped", {}, (4, 0.75, 0, 0, 0), "tool_figure", "reports 50.0%"),
        ("lm-eval-unweighted-group", {}, (10, 0.8, 0, 0, 0), "tool_figure", "reports 50.0%"),
        ("lm-eval-lost-task", {}, (8, 1, 0, 0, 2), "absent", "“small”"),
        ("lm-eval-lost-task/samples*", {"columns": {"case_id": "doc.q"}}, (8, 1, 0, 0, 2), "absent", "“small”"),
        ("lm-eval-0.4.2/*.jsonl", {}, (4, 0.5, 0, 0, 0), "pooled", "“a” and “b”"),
        ("lm-eval-0.4.2", {}, (4, 0.5, 0, 0, 0), "pooled", "2 tasks"),
        ("deepeval*", {"metric": "Pattern Match"}, (2, 0, 0, 0, 0), "tool_figure", "“Pattern Match”"),
        ("deepeval*", {"metric": "Pattern Match.score"}, (2, 0.5, 0, 0, 0), "tool_figure", "mean"),
    ],
)
def test_logs_that_are_easy_to_misread(source, options, figures, code, words):
    runs = gk.read_runs(MISREAD / source, **options)
    assert list(overall(runs).values()) == [approx(figures)]
    assert words in said(runs, code) if words else not said(runs, code)
    assert "does not show why" not in said(runs, "tool_figure")


@pytest.mark.parametrize(
    ("result", "status"),
    [
        (check("llm-rubric", False, "API call error: fetch failed"), "unscored"),
        (check("llm-rubric", False, "Could not extract JSON from llm-rubric response"), "unscored"),
        (check("model-graded-closedqa", False, "Model grader produced a malformed response:\nHm"), "unscored"),
        (check("context-recall", False, "quota exceeded"), "unscored"),
        (check("similar", False, "connect ECONNREFUSED"), "unscored"),
        (check("not-llm-rubric", True, "No output"), "unscored"),
        ({"pass": False, "reason": "down", "score": 0, "assertion": {"type": "g-eval"}}, "unscored"),
        (check("llm-rubric", False, "The reply says that the API is down"), "scored"),
        (check("factuality", False, "It contradicts the reference"), "scored"),
        (check("context-recall", False, "Recall 0.00 is < 0.5"), "scored"),
        (check("similar", False, "Similarity 0.00 is less than threshold 0.8"), "scored"),
        (check("classifier", False, "Classification kind has score 0.00 < 0.5"), "scored"),
        (check("model-graded-closedqa", False, "The submission does not meet the criterion:\nN"), "scored"),
        (check("python", False, "Python code execution failed: KeyError"), "scored"),
        (check("equals", False, "No output"), "scored"),
    ],
)
def test_an_outage_is_told_from_a_verdict_in_each_spelling(write, result, status):
    assert read(write, [promptfoo_row(0, result)]).table["status"].to_list() == [status]


def test_sorted_keys_do_not_turn_a_verdict_into_an_outage(write):
    rows = [promptfoo_row(0, check("llm-rubric", False, "Rude"))]
    runs = gk.read_runs(write("a.json", json.dumps(rows, sort_keys=True)))
    assert runs.table["score"].to_list() == [0] and "1 failure" in said(runs, "doubtful_scores")
    assert not said(read(write, rows), "doubtful_scores")


def test_a_test_that_no_verdict_could_have_saved_has_failed(write):
    checks = [check("equals", False), check("llm-rubric", False, "No output")]
    rows = [promptfoo_row(place, *checks, threshold=bar) for place, bar in enumerate([0.9, 0.5])]
    assert read(write, rows).table["score"].to_list() == [0, None]


@pytest.mark.parametrize("metric", ["facts", "{{ topic }}"])
def test_older_promptfoo_stores_the_sum_of_a_metric(write, metric):
    checks = [check("contains", passed, metric=metric) for passed in (True, False)]
    row = promptfoo_row(0, *checks, named={"facts": 1}, vars={"topic": "facts"})
    assert read(write, [row], metric="facts").table["score"].to_list() == [0.5]
    with pytest.raises(gk.GoldkitError, match="sums or means"):
        read(write, [row | {"gradingResult": None}], metric="facts")


def test_a_named_metric_is_not_overwritten_by_the_tests_own_score(write):
    row = promptfoo_row(0, check("contains", False, metric="score"), check("equals", True), named={"score": 0})
    assert [read(write, [row], metric=name).table["score"][0] for name in ("score", "namedScores.score")] == [0.5, 0]


@pytest.mark.parametrize(
    "assertion",
    [
        {"type": "assert-set", "assert": [{"type": "equals", "metric": "safe"}]},
        {"type": "equals", "metric": "{{ kind | lower }}"},
        {"type": "javascript"},
    ],
)
@pytest.mark.parametrize(("reason", "status"), [(2, "errored"), (0, "unscored")])
def test_a_result_that_was_never_graded_keeps_its_row(write, assertion, reason, status):
    good = promptfoo_row(0, check("equals", True, metric="safe"), named={"safe": 1})
    bad = promptfoo_row(1, check("equals", False)) | {"gradingResult": None, "failureReason": reason}
    bad["testCase"]["assert"] = [assertion]
    assert read(write, [good, bad], metric="safe").table["status"].to_list() == ["scored", status]


def test_rows_lost_from_a_promptfoo_export_are_absent(write):
    rng = random.Random(1)
    for size in (23, 17, 9, 1):
        export = content("promptfoo/repeat3-0.121.20.json")
        export["results"]["results"] = rng.sample(export["results"]["results"], size)
        runs = read(write, export)
        assert runs.table["system"].value_counts()["count"].to_list() == [12, 12]
        assert runs.table.filter(status="absent").height == 24 - size
        assert f"{24 - size} of the 24" in said(runs, "absent")
    rows = content("promptfoo/repeat3-0.121.20.json")["results"]["results"]
    assert sum(figures[-1] for figures in overall(read(write, rows[1:])).values()) == 1


def test_a_test_meant_for_one_provider_is_not_lost_and_two_logs_in_a_file_are_refused(write):
    rows = [promptfoo_row(0, check("equals", True), system=name) for name in ("model", "other")]
    rows.append(promptfoo_row(1, check("equals", True), providers=["model"]))
    assert not said(read(write, rows), "absent")
    for name in ("promptfoo/edge-0.126.0.json", "deepeval/latest_test_run.json", f"inspect-ai/{GOLDEN[2]}"):
        with pytest.raises(gk.GoldkitError, match="2 JSON values"):
            read(write, [content(name)] * 2)


def test_a_short_lm_eval_file_takes_its_ids_from_a_whole_one(tmp_path):
    short = Path(shutil.copytree(LOGS / "lm-eval", tmp_path / "short"))
    for path, keep in zip(sorted(short.glob("samples_golden_[gm]*")), (13, 5), strict=True):
        path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:keep]))
    for metric, absent in (("exact_match,first", 0), ("exact_match,upper-vote", 3), ("acc_norm,none", 3)):
        runs = gk.read_runs(short, metric=metric)
        assert runs.table.height == 8 and runs.table.filter(status="absent").height == absent
    totals = next(short.glob("results_*"))
    totals.write_bytes(totals.read_bytes().replace(b'"dummy"', b'"other"'))
    both = gk.read_runs([LOGS / "lm-eval", short], metric="acc_norm,none")
    assert {system: (row[0], row[-1]) for system, row in overall(both).items()} == {"dummy": (8, 0), "other": (5, 3)}


def test_cases_lost_from_inspect_or_deepeval_are_absent(write):
    log = content(f"inspect-ai/{GOLDEN[2]}")
    log["samples"] = [sample for sample in log["samples"] if sample["id"] != "g2"]
    del log["eval"]["dataset"]["sample_ids"]
    runs = read(write, log, metric="grade")
    assert overall(runs)["mockllm/model"][-1] == 3 and "3 of the 18" in said(runs, "absent")
    run = content("deepeval/test_run_20261225_162334.json")
    del run["testCases"][1:3]
    runs = read(write, run, metric="Exact Match")
    assert overall(runs)["candidate-a"][-1] == 2 and "2 of the 7" in said(runs, "absent")


def test_a_task_that_errored_throughout_is_not_passed_over(write):
    log = content(f"inspect-ai/{GOLDEN[2]}")
    log["eval"]["task"] = "another"
    for sample in log["samples"]:
        sample |= {"scores": {}, "events": [], "error": {"message": "RuntimeError()"}}
    runs = gk.read_runs([LOGS / "inspect-ai" / GOLDEN[0], write("b.json", json.dumps(log))], metric="rubric.tone")
    assert overall(runs)["mockllm/model"][2] == 19


@pytest.mark.parametrize(
    ("source", "metric", "texts"),
    [
        ("misread/inspect-retry", None, {"output": "yes", "reason": "yes"}),
        ("misread/lm-eval-unweighted-group", None, {"input": "q0", "expected": "y", "output": "y", "q": "q0"}),
        ("misread/promptfoo-tests-differ*", None, {"input": "x", "expected": "x", "output": "x", "topic": "one"}),
        ("deepeval/latest*", "Stub Judge", {"input": "Question 1", "expected": "yes", "reason": "stub"}),
    ],
)
def test_texts_and_the_users_fields_come_along(source, metric, texts):
    assert gk.read_runs(LOGS / source, metric=metric).table.select(*texts).row(0, named=True) == texts


def test_the_users_fields_change_no_figure(write):
    log = content(f"inspect-ai/{GOLDEN[2]}")
    before = overall(read(write, log, metric="grade"))
    messages = [{"role": "user", "content": "Hi"}]
    for sample in log["samples"]:
        sample["input"] = [messages[0] | {"id": "x"}]
        sample["metadata"] |= dict.fromkeys(["Score", "split", "Case ID", "status", "goldkit_escaped", "^a$", ""], "?")
        sample["metadata"] |= {"turns": 3, "nested": {"a": 1}}
    runs = read(write, log, metric="grade")
    assert overall(runs) == before and "nested" not in runs.table.columns
    assert runs.table["source_split", "turns"].row(0) == ("?", 3)
    assert json.loads(runs.table["input"][0]) == messages
    assert "    at " not in "".join(gk.read_runs(MISREAD / "promptfoo-assertion-throws.json").table["reason"])


def fields(value, depth=6):
    """Each container in a JSON value, with each of its keys."""
    if depth and isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(min(len(value), 1)):
            yield value, key
            yield from fields(value[key], depth - 1)


@pytest.mark.parametrize(
    "tool",
    ["inspect", "lm-eval", "deepeval/latest_test_run.json", "promptfoo/edge-0.126.0.json", "label-studio/export.json"],
)
def test_a_field_amiss_gives_no_traceback(write, tool):
    if tool == "inspect":
        log = content(f"inspect-ai/{GOLDEN[2]}")
        files, metric = {"log.json": log | {"samples": log["samples"][:1], "reductions": None}}, "grade"
    elif tool == "lm-eval":
        totals, samples = sorted((MISREAD / "lm-eval-lost-task").iterdir())
        files = {totals.name: json.loads(totals.read_bytes())}
        files[samples.name], metric = json.loads(samples.read_bytes().splitlines()[0]), None
    else:
        files, metric = {"log.json": content(tool)}, None
    rng, readable = random.Random(0), 0
    for container, key in rng.sample(list(fields(files, depth=7))[1:], 40):
        whole, container[key] = container[key], rng.choice([None, "x", -1, 1e308, [], {}, [[]], True])
        paths = [write(name, json.dumps(value)) for name, value in files.items()]
        with suppress(gk.GoldkitError):
            found = gk.read_ratings(paths) if "label" in tool else gk.read_runs(paths, metric=metric)
            assert found.table.height
            readable += 1
        container[key] = whole
    assert readable > 20


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("promptfoo/repeat3-0.126.0.json", {}),
        ("deepeval/test_run_20261225_162334.json", {}),
        ("lm-eval", {"metric": "acc,none"}),
        ("junit/pytest.xml", {}),
        ("pydantic-evals/report.json", {}),
    ],
)
def test_a_sound_log_raises_no_warning(name, options):
    assert {finding.severity for finding in gk.read_runs(LOGS / name, **options).findings} <= {"note"}
