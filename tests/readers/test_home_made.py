"""Results as teams' own scripts write them. Each has the same eight cases, of which six pass."""

import json
import re
import shlex
import tomllib
import uuid

import nbformat
import pandas as pd
import pytest
import xlsxwriter

import goldkit as gk

PASSED = {f"q{number}": number % 4 != 0 for number in range(1, 9)}
ROWS = [{"case_id": name, "score": passed} for name, passed in PASSED.items()]
OWN = [{"id": name, "passed": passed} for name, passed in PASSED.items()]
FRAME = pd.DataFrame(ROWS)
FAILURES = [row for row in ROWS if not row["score"]]
LONG = "What happens to a refund that was asked for twice, after the parcel has left the depot number"


def saved(write, content):
    return write("a.csv", content) if isinstance(content, str) else write("a.json", json.dumps(content))


def figures(runs):
    """The number of cases, and each system's mean."""
    return runs.roster.height, dict(runs.table["system", "score"].group_by("system").mean().rows())


def refusal(path, **options):
    with pytest.raises(gk.GoldkitError) as raised:
        gk.read_runs(path, **options)
    return raised.value


def advised(path):
    """Each mapping that the refusal prints, in order."""
    return [json.loads(mapping) for mapping in re.findall(r"columns=(\{.*\}) or,", refusal(path).remedy)]


@pytest.mark.parametrize(
    "content",
    [
        PASSED,
        {name: [{"score": passed}] * 2 for name, passed in PASSED.items()},
        {name: {"score": passed, "output": "x"} for name, passed in PASSED.items()},
        {"model": "m", "results": {name: {"score": int(passed)} for name, passed in PASSED.items()}},
        {f"{LONG} {name}?": passed for name, passed in PASSED.items()},
        *(json.loads(FRAME.to_json(orient=orient)) for orient in ("split", "index", "columns", "table")),
        *(json.loads(FRAME.set_index("case_id").to_json(orient=orient)) for orient in ("split", "index", "columns")),
        {"run": {"total": 8, "results": ROWS, "failures": FAILURES}},
        [{"summary": {"accuracy": 0.75}, "rows": ROWS}],
        {"by_stratum": [{"stratum": "x", "system": "a", "score": 0.75}], "results": ROWS},
        {"billing": ROWS[:4], "refunds": ROWS[4:]},
        {"passed": [row for row in ROWS if row["score"]], "failed": FAILURES},
        [{"total": 8, "accuracy": 0.75}, *ROWS],
        "case_id,status,seconds\n" + "".join(f"{name},{'PASS' if ok else 'FAIL'},3\n" for name, ok in PASSED.items()),
    ],
)
def test_the_rows_are_found(write, content):
    runs = gk.read_runs(saved(write, content))
    assert figures(runs) == (8, {"a": 0.75}) and max(map(len, runs.roster["case_id"])) < 50
    assert all(finding.severity == "note" for finding in runs.findings)


@pytest.mark.parametrize("rows", [ROWS, PASSED, {name: {"score": passed} for name, passed in PASSED.items()}])
def test_rows_under_each_system(write, rows):
    for content in ({"old": rows, "new": rows}, {name: {"mean": 0.75, "results": rows} for name in ("old", "new")}):
        assert figures(gk.read_runs(saved(write, content))) == (8, {"old": 0.75, "new": 0.75})


def test_a_file_of_one_result_keeps_its_details_as_details(write):
    content = {"case_id": "a", "score": 1, "checks": {"c1": {"score": 0}, "c2": {"score": 0}}, "turns": [{"id": 1}]}
    assert figures(gk.read_runs(saved(write, content))) == (1, {"a": 1})


def test_swe_bench_lists_its_outcomes(write):
    lists = {"resolved": "abc", "unresolved": "d", "empty_patch": "e", "error": "f", "incomplete": "g"}
    runs = gk.read_runs(saved(write, {f"{name}_ids": [*ids] for name, ids in lists.items()} | {"total_instances": 7}))
    assert figures(runs) == (7, {"a": 0.6})
    assert runs.table.sort("case_id")["status"][-2:].to_list() == ["errored", "absent"]


def test_a_status_of_the_users_own(write):
    def read(text, **options):
        return gk.read_runs(write("a.csv", text), **options).table["score", "status", "source_status"].rows()

    expected = [(1, "scored", "PASS"), (0, "scored", "FAIL"), (None, "errored", "ERROR")]
    assert read("case_id,status\na,PASS\nb,FAIL\nc,ERROR") == expected
    assert read("case_id,status,score\na,PASS,1\nb,FAIL,0\nc,ERROR,0") == expected
    assert read("case_id,status,score\na,approved,0.5") == [(0.5, "scored", "approved")]
    path = write("b.csv", "case_id,status,similarity\na,PASS,0.9\nb,FAIL,0.2\nc,ERROR,0")
    means = [gk.read_runs(path, columns=mapping).table["score"].mean() for mapping in advised(path)]
    assert means == [0.5, 0.55]
    path = write("c.csv", "case_id,status,score\na,ok,1\nb,failed,0")
    assert gk.read_runs(path, columns=advised(path)[0]).table["score"].to_list() == [1, 0]


def test_the_score_that_the_file_totals_comes_first_and_each_gives_its_figure(write):
    rows = [{"id": row["id"], "success": True, "tone": 0.2, "quality": 0.4 + 0.2 * row["passed"]} for row in OWN]
    rows[0]["tone"] = 1
    path = saved(write, {"summary": {"total": 8, "succeeded": 8, "average": 0.55}, "results": rows})
    assert [mapping["score"] for mapping in advised(path)] == ["quality", "tone", "success"]
    assert re.findall(r"would give ([\d.%]+)", refusal(path).remedy) == ["0.55", "0.3", "100.0%"]
    means = [gk.read_runs(path, columns=mapping).table["score"].mean() for mapping in advised(path)]
    assert means == pytest.approx([0.55, 0.3, 1])


@pytest.mark.parametrize("trials", [1, 3])
def test_a_trials_id_is_not_the_cases(write, trials):
    rows = [{"task_id": row["id"], "reward": row["passed"]} for row in OWN * trials]
    path = saved(write, [{"id": str(uuid.UUID(int=number)), **row} for number, row in enumerate(rows)])
    runs = gk.read_runs(path, columns=advised(path)[0])
    assert figures(runs) == (8, {"a": 0.75}) and runs.table["run"].n_unique() == trials


def test_the_question_serves_as_the_id_and_is_never_printed(write):
    rows = [{"model": model, "question": f"{LONG} {row['id']}?", "ok": row["passed"]} for model in "xy" for row in OWN]
    path = saved(write, rows)
    runs = gk.read_runs(path, columns=advised(path)[0])
    assert figures(runs) == (8, {"x": 0.75, "y": 0.75}) and runs.table["input"][0].startswith(LONG)
    repeated = refusal(path, columns={"case_id": "question", "score": "ok"})
    assert "parcel" not in f"{refusal(path)} {repeated} {runs.roster['case_id'].to_list()}"


@pytest.mark.parametrize("system", ["model", "condition"])
@pytest.mark.parametrize("heading", ["case_id", "id", "task"])
def test_advice_never_pools_systems(write, heading, system):
    rows = [{system: model, heading: row["id"], "ok": row["passed"] or model == "y"} for model in "xy" for row in OWN]
    path = saved(write, rows)
    assert figures(gk.read_runs(path, columns=advised(path)[0])) == (8, {"x": 0.75, "y": 1})


def test_a_column_with_one_stray_word_is_not_passed_over_in_silence(write):
    assert "row 3, score: “partly”" in refusal(write("a.csv", "id,result,length\na,pass,3\nb,partly,9")).remedy


def test_an_id_that_restarts_in_each_task_is_widened(write):
    path = saved(write, [{"task": place // 4, "id": place % 4, "ok": row["passed"]} for place, row in enumerate(OWN)])
    assert figures(gk.read_runs(path, columns=advised(path)[0])) == (8, {"a": 0.75})


@pytest.mark.parametrize(
    "content",
    [
        OWN,
        [{"Question ID": row["id"], "question": f"{LONG} {row['id']}?", "is_correct": row["passed"]} for row in OWN],
        [{**row, "model": "m", "latency_ms": 9, "tool_calls": 2, "answer": 4, "error": "None"} for row in OWN],
        [{"task_id": row["id"], "score": float(row["passed"])} for row in OWN],
        [{"id": row["id"], "status": "PASS" if row["passed"] else "FAIL"} for row in OWN],
        [{"id": row["id"], "expected": "a", "predicted": "a" if row["passed"] else "b"} for row in OWN],
        {"total": 8, "cases": {name: {"passed": passed} for name, passed in PASSED.items()}},
    ],
)
def test_the_only_id_and_the_only_score_are_read_unasked(write, content):
    runs = gk.read_runs(saved(write, content))
    assert figures(runs) == (8, {"a": 0.75}) and set(runs.roster["case_id"]) == set(PASSED)
    assert "assumed" in [finding.code for finding in runs.findings]
    assert figures(gk.read_runs([write(name, json.dumps(content)) for name in ("x.json", "y.json")]))[0] == 8


@pytest.mark.parametrize(
    "more",
    [
        lambda place: {"^similarity$": place / 10},
        lambda place: {"score": place / 10},
        lambda place: {"verdict": "partly"},
        lambda place: {"expected": "a", "predicted": "b"},
        lambda place: {"task_id": f"t{place}"},
        lambda place: {"question": f"Why {place // 2}?"},
        lambda place: {"model": "xy"[place % 2]},
        lambda place: {"id": str(uuid.UUID(int=place))},
        lambda place: {"passed": place},
        lambda place: {"total": 20},
        lambda place: {"results": [{"id": "a", "passed": False}]},
    ],
)
def test_nothing_is_chosen_where_another_column_could_be_meant(write, more):
    assert "has no case_id" in refusal(saved(write, [row | more(place) for place, row in enumerate(OWN)])).message


@pytest.mark.parametrize("names", [("id", "success"), ("id", "correct"), ("id", "pass"), ("question", "passed")])
def test_a_heading_with_two_meanings_and_a_question_are_offered_but_not_taken(write, names):
    path = saved(write, [dict(zip(names, row.values(), strict=True)) for row in OWN])
    assert figures(gk.read_runs(path, columns=advised(path)[0])) == (8, {"a": 0.75})


def test_a_verdict_comes_first_though_every_case_passed(write):
    path = saved(write, [{"id": row["id"], "escalated": row["passed"], "passed": True} for row in OWN])
    assert [mapping["score"] for mapping in advised(path)] == ["passed", "escalated"]


def test_a_total_is_not_matched_by_chance(write):
    rows = [{**row, "repaired": row["id"] == "q1", "sources": 8} for row in OWN]
    path = saved(write, {"citation_accuracy": 1.0, "successful": 8, "results": rows})
    assert advised(path)[0]["score"] == "passed" and "states" not in refusal(path).remedy


def test_calls_that_broke_are_not_advised_as_failures(write):
    rows = [
        {"id": name, "ok": passed, "error": "HTTP 429" if name == "q4" else None} for name, passed in PASSED.items()
    ]
    path = saved(write, rows)
    runs = gk.read_runs(path, columns=advised(path)[0])
    assert figures(runs) == (8, {"a": pytest.approx(6 / 7)}) and "85.7%" in refusal(path).remedy
    assert runs.table.filter(status="errored")["case_id"].to_list() == ["q4"]


@pytest.mark.parametrize("score", ["score", "status"])
@pytest.mark.parametrize(
    ("error", "status"),
    [
        ("RateLimitError: slow down", "errored"),
        ("Error code: 503", "errored"),
        ("Request timed out.", "errored"),
        ("AssertionError: no timeout was set", "scored"),
        ("expected status 500, got 200", "scored"),
        ("off by 500", "scored"),
        ("KeyError: 'total'", "scored"),
    ],
)
def test_a_zero_for_a_call_that_broke_is_errored_and_a_pass_stands(write, score, error, status):
    path = saved(write, f'case_id,{score},Error\na,PASS,"{error}"\nb,FAIL,"{error}"\nc,FAIL,\n')
    assert gk.read_runs(path).table["status"].to_list() == ["scored", status, "scored"]
    assert gk.read_runs(path, errors="fail").table["score"].to_list() == [1, 0, 0]


def test_any_error_counts_where_its_column_is_mapped_to_status(write):
    paths = [write("a.csv", "case_id,score,error\na,1,\nb,0,KeyError\n"), write("b.csv", "case_id,score\na,1\nb,0\n")]
    runs = gk.read_runs(paths, columns={"status": "error"})
    assert runs.table.filter(status="errored")["system", "case_id"].rows() == [("a", "b")]


def test_a_baselines_outage_does_not_let_a_worse_candidate_ship():
    rows = pd.DataFrame({"case_id": [*range(200)] * 2, "system": ["old"] * 200 + ["new"] * 200})
    rows["score"], rows["error"] = [0] * 40 + [1] * 330 + [0] * 30, ["429 Too Many Requests"] * 40 + [None] * 360
    assert gk.release(rows, baseline="old", policy={"rules": [{"require": "no_worse", "margin": 0.05}]}).exit_code == 1


@pytest.mark.parametrize("names", [("case_id", "score"), ("id", "passed")])
def test_a_long_table_is_read_a_measure_at_a_time(write, names):
    rows = [(row["id"], row["passed"] or each == "tone", each) for row in OWN for each in ("facts", "tone")]
    path = saved(write, [dict(zip((*names, "criterion"), row, strict=True)) for row in rows])
    columns, metric = re.findall(r'columns=(\{.*\}), metric="(\w+)"', refusal(path).remedy)[0]
    assert figures(gk.read_runs(path, columns=json.loads(columns), metric=metric)) == (8, {"a": 0.75})
    assert figures(gk.read_runs(path, columns=json.loads(columns), metric="tone")) == (8, {"a": 1})


@pytest.mark.parametrize("names", [("case_id", "score"), ("id", "passed")])
def test_advice_quotes_no_rubric_and_no_answer_key(write, names):
    rows = [(*row.values(), f"{LONG} {each}?", gold) for row in OWN for each, gold in enumerate(["yes", "parcel"])]
    path = saved(write, [dict(zip((*names, "criterion", "gold"), row, strict=True)) for row in rows])
    assert "parcel" not in str(refusal(path))


def test_columns_that_may_be_systems_are_offered_together(write):
    path = saved(write, [{"id": row["id"], "old": {"correct": row["passed"]}, "new": {"correct": True}} for row in OWN])
    columns, systems = map(json.loads, re.findall(r"columns=(\{.*\}), systems=(\[.*\])", refusal(path).remedy)[0])
    assert figures(gk.read_runs(path, columns=columns, systems=systems)) == (8, {"old.correct": 0.75, "new.correct": 1})


def test_scores_that_only_later_rows_hold_are_offered(write):
    path = saved(write, [{"id": row["id"], "scores": {"tone" if row["passed"] else "facts": 1}} for row in OWN])
    assert [mapping["score"] for mapping in advised(path)] == ["scores.tone", "scores.facts"]
    assert "on 6 of 8 rows" in refusal(path).remedy


def test_a_time_is_no_id(write):
    rows = [{"at": f"2026-03-01T10:0{n}:00", "scenario": row["id"], "ok": row["passed"]} for n, row in enumerate(OWN)]
    assert [mapping["case_id"] for mapping in advised(saved(write, rows))] == ["scenario"]


@pytest.fixture
def two_systems(write):
    rows = [{"model": model, "item_id": row["id"], "Won ($)": row["passed"]} for model in ("x", "y 2") for row in OWN]
    return write("my results.csv", pd.DataFrame(rows).to_csv(index=False))


def test_the_printed_command_is_the_users_own_and_runs(two_systems, goldkit_command, tmp_path):
    given = ["report", "compare", "--runs", str(two_systems), "--candidate", "y 2", "--baseline", "x"]
    given += ["--out", str(tmp_path / "out")]
    refused = goldkit_command(*given, "--column=system=model", "--column", "case_id=item_id")
    words = shlex.split(re.findall(r"(?m)^ *goldkit (.*)", refused.stderr)[0])
    assert words == [*given, "--column", "system=model", "--column", "case_id=item_id", "--column", "score=Won ($)"]
    assert goldkit_command(*words).exit_code == 0 and (tmp_path / "out" / "compare.json").exists()
    assert "goldkit report" not in refusal(two_systems).remedy


def test_ratings_beside_results_are_told_to_rename_a_heading(write, goldkit_command, example):
    labels = write("labels.csv", "item,rater,label\na,one,pass\nb,one,fail\n")
    outputs = write("outputs.csv", "case_id,output\na,x\n")
    done = goldkit_command("grade", example / "support", outputs, "--ratings", labels)
    assert done.exit_code == 2 and 'rename "item" as case_id' in done.output and "--column" not in done.output


def test_a_plan_does_not_map_the_ratings_of_a_release(write, goldkit_command, example, tmp_path):
    write("labels.csv", "item,rater,label\na,one,pass\nb,one,fail\n")
    data = f"runs = '{example / 'runs.csv'}'\ndataset = '{example / 'support'}'\nratings = 'labels.csv'\n"
    plan = write("plan.toml", f"[[reports]]\nreport = 'release'\ncandidate = 'assistant-3'\n{data}")
    refused = goldkit_command("run", plan, "--out", tmp_path / "out").stderr
    assert 'rename "item" as case_id' in refused and "in the plan" not in refused


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (["a,one,pass,x", "a,one,fail,x"], "fill a column run with values that no other file has"),
        (["a,one,pass,x\na,one,fail,y"], 'join "task" and "case_id" into one column case_id'),
    ],
)
def test_ratings_beside_results_are_told_an_edit_that_can_be_made(files, said, write, goldkit_command, example):
    paths = [write(f"labels-{number}.csv", f"case_id,rater,label,task\n{rows}\n") for number, rows in enumerate(files)]
    flags = [word for path in paths for word in ("--ratings", path)]
    outputs = write("outputs.csv", "case_id,output\na,x\n")
    assert said in goldkit_command("grade", example / "support", outputs, "--humans", "one", *flags).output


def test_a_notebook_with_no_columns_parameter_is_advised_in_python(two_systems, write, goldkit_command, tmp_path):
    cell = nbformat.v4.new_code_cell(f"import goldkit as gk\ngk.read_runs({str(two_systems)!r})")
    write("own.ipynb", nbformat.writes(nbformat.v4.new_notebook(cells=[cell])))
    plan = write("plan.toml", "[[reports]]\nreport = 'own.ipynb'\n")
    refused = goldkit_command("run", plan, "--out", tmp_path / "out").stderr
    assert 'columns={"case_id": "item_id"' in refused and "in the plan" not in refused


def test_a_heading_that_looks_like_a_pattern_can_be_the_id(write):
    assert gk.read_runs(write("a.csv", "^a$,score\nx,1\n"), columns={"case_id": "^a$"}).table["case_id"][0] == "x"


def test_a_plan_is_told_what_to_set(two_systems, write, goldkit_command, tmp_path):
    plan = write("plan.toml", f'[[reports]]\nreport = "scores"\nruns = "{two_systems.name}"\n')
    refused = goldkit_command("run", plan, "--out", tmp_path / "out")
    columns = tomllib.loads(re.findall("in the plan, set (.*)", refused.stderr)[0])["columns"]
    assert figures(gk.read_runs(two_systems, columns=columns)) == (8, {"x": 0.75, "y 2": 0.75})


@pytest.mark.parametrize(
    "text",
    [
        '{"q1": false, "q2": true, "q1": true}',
        '{"results": {"q1": {"score": 0}, "q2": {"score": 1}, "q1": {"score": 1}}}',
        '{"q1": [{"case_id": "a", "score": 0}], "q1": [{"case_id": "a", "score": 1}]}',
        '{"case_id": "a", "score": 1}\n{"case_id": "b", "score": 1, "q1": 0, "q1": 1}',
    ],
)
def test_a_repeated_json_key_is_refused_by_name(write, text):
    assert "“q1”" in refusal(write("a.json", text)).message


@pytest.mark.parametrize(
    "content",
    [
        {"model": "m", "score": 0.75},
        {"id": "nightly", "success": True, "total": 8, "accuracy": 0.75},
        {"gpt-4": {"score": 0.7}, "gpt-5": {"score": 0.8}},
        {"hit@1": 0.5, "hit@3": 0.75},
        "Method,Recall@1,Recall@5\nsparse,0.7,1.0\ndense,0.75,1.0",
        {"n_entries": 8, "per_tag": {tag: {"n": 4, "accuracy": 0.75} for tag in ("input", "menu")}},
        [{"at": f"2026-03-0{day}T10:00", "all_passed": True, "results": [{"check": "a"}]} for day in (1, 2)],
        "model,accuracy,cpu_count\nold,0.7,2\nnew,0.75,2",
        "metric,value\n" + "".join(f"figure_{place},{place}\n" for place in range(12)),
        {"total": 8, "failures": FAILURES},
        {"summary": {"n_cases": 8}, "failed": [{"name": "a b", "got": "x"}, {"name": "c", "got": "y"}]},
        {name: {"total": 8, "failures": FAILURES} for name in ("old", "new")},
        [{"total": 8, "passed": 6}, *FAILURES],
        [{"total": 8, "passed": 7}, {"id": "q4", "got": "x"}],
    ],
)
def test_totals_and_failures_alone_are_refused(write, content):
    assert "needs a row for each case" in refusal(saved(write, content)).remedy


def test_a_file_that_lists_fewer_cases_than_it_counts_is_a_warning(write):
    runs = gk.read_runs(saved(write, {"num_questions": 80, "samples": ROWS}))
    assert [finding.code for finding in runs.findings] == ["unfinished_run"]


@pytest.mark.parametrize(
    "summary",
    [
        [["model", "score", "cpu_count", "date", "host"], ["m", 0.75, 2, "2026-03-01", "h"]],
        [["metric", "value"], ["accuracy", 0.75], *([f"cpu_{place}", 2] for place in range(12))],
    ],
)
def test_the_sheet_of_cases_is_read_and_the_summary_points_to_its_score(tmp_path, summary):
    path = tmp_path / "a.xlsx"
    cases = [["id", "success", "grounded"], *([row["id"], row["id"] != "q1", row["passed"]] for row in OWN)]
    with xlsxwriter.Workbook(path) as book:
        for sheet, rows in ((book.add_worksheet(), summary), (book.add_worksheet(), cases)):
            for place, row in enumerate(rows):
                sheet.write_row(place, 0, row)
    runs = gk.read_runs(path, columns=advised(path)[0])
    assert figures(runs) == (8, {"a": 0.75}) and [finding.code for finding in runs.findings] == ["left_out"]
