"""pydantic-evals, JUnit XML, LangSmith, Ragas and Inspect's sets, against the figures that the tools reported."""

import json
import shutil
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from pytest import approx

import goldkit as gk
from goldkit._read.importers import ragas
from goldkit._read.traffic import read_traffic

LOGS = Path(__file__).parent.parent / "fixtures" / "logs"
JUNIT = (LOGS / "junit" / "pytest.xml").read_text(encoding="utf-8")
RAGAS = ["results.csv", "results.jsonl", "columns.json", "results.parquet"]


def tally(source, **options):
    """The mean of the scored results, and the numbers of scored, errored, unscored and absent ones."""
    rows = gk.read_runs(source, **options).table
    counts = [rows.filter(status=status).height for status in ("scored", "errored", "unscored", "absent")]
    return approx(rows["score"].mean()), *counts


def said(source, code, **options):
    return " ".join(each.message for each in gk.read_runs(source, **options).findings if each.code == code)


def spent(source, name, **options):
    return gk.read_runs(source, metrics={name: {"lower_is_better": True, "unit": "u"}}, **options).table["score"]


@pytest.mark.parametrize(("name", "repeats", "printed"), [("report.json", 1, "88.9%"), ("repeat2.json", 2, "90.0%")])
def test_pydantic_evals_keeps_failures_and_broken_evaluators(name, repeats, printed):
    path = LOGS / "pydantic-evals" / name
    assert tally(path) == (0.75, 4 * repeats, repeats, repeats, 0)
    assert tally(path, metric="brevity") == (0.7, 5 * repeats, repeats, 0, 0)
    assert tally(path, metric="Polite") == (1, 4 * repeats, repeats, repeats, 0)
    assert f"reports {printed} for “candidate”" in said(path, "tool_figure")
    assert [spent(path, each).mean() for each in ("tokens", "cost_usd")] == approx([23.4, 0.002])
    assert 10 < spent(path, "latency_ms").mean() < 13
    assert gk.read_ratings(path, judges=["Polite"], humans=["EqualsExpected"]).table["case_id"].n_unique() == 5


def test_pydantic_evals_mapped_by_hand_keeps_its_name_and_gains_its_failures():
    path = LOGS / "pydantic-evals" / "report.json"
    columns = {"case_id": "name", "score": "assertions.EqualsExpected.value"}
    assert tally(path, columns=columns) == (0.8, 5, 1, 0, 0)
    assert gk.read_runs(path, columns=columns).systems == gk.read_runs(path).systems == ["candidate"]


def test_junit_has_one_result_for_each_test():
    rows = gk.read_runs(LOGS / "junit" / "pytest.xml").table
    found = {name.rpartition("::test_")[2]: own for name, *own in rows["case_id", "score", "status"].rows()}
    assert [found.pop(f"answer[g{place}]")[0] for place in range(1, 7)] == [1, 1, 0, 1, 0, 1]
    assert found == {
        "setup_error": [None, "errored"],
        "fails_then_teardown_error": [0, "scored"],
        "passes_then_teardown_error": [None, "errored"],
        "skipped": [None, "absent"],
        "xfail": [0, "scored"],
        "xpass": [1, "scored"],
        "strict_xpass": [0, "scored"],
    }
    assert rows["stratum"][0] == "billing"
    assert [spent(LOGS / "junit" / "pytest.xml", name)[0] for name in ("latency_ms", "tokens")] == [6, 21]


def test_junit_counts_no_rerun_or_interrupted_test_as_a_pass():
    path = LOGS / "junit" / "reruns.xml"
    assert tally(path) == (0.5, 4, 0, 0, 1)
    assert "test_flaky" in said(path, "doubtful_scores") and "interrupted" in said(path, "unfinished_run")
    assert tally(LOGS / "junit" / "collection-error.xml") == (4 / 6, 6, 1, 0, 0)


def test_junit_is_checked_against_its_totals_and_found_in_a_folder(write, tmp_path):
    start, end = JUNIT.rindex("<testcase"), JUNIT.index("</testsuite>")
    write("a.xml", (JUNIT[:start] + JUNIT[end:]).replace("utf-8", "utf-16").encode("utf-16"))
    assert tally(tmp_path)[-1] == 2 and "lacks 1" in said(tmp_path, "absent")
    write("b.csv", "case_id,score\na,1")
    assert gk.read_runs(tmp_path).systems == ["b"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('<!DOCTYPE t [<!ENTITY a "text">]><testsuite><testcase name="&a;"/></testsuite>', "never expanded"),
        (JUNIT[:900], "not a whole JUnit XML file: .* line"),
        ("<coverage/>", "it has no testsuite"),
        ("<testsuites/>", "holds no results"),
    ],
    ids=["entity", "cut", "other", "empty"],
)
def test_xml_that_is_refused(write, text, cause):
    with pytest.raises(gk.GoldkitError, match=cause):
        gk.read_runs(write("a.xml", text))


@pytest.mark.parametrize(("name", "repeats"), [("results.csv", 2), ("results.jsonl", 2), ("rows.jsonl", 1)])
@pytest.mark.parametrize("metric", ["correct", "feedback.correct"])
def test_langsmith_pairs_by_example_and_does_not_score_a_run_that_raised(name, repeats, metric):
    path = LOGS / "langsmith" / name
    assert tally(path, metric=metric) == (0.8, 5 * repeats, repeats, 0, 0)
    assert gk.read_runs(path, metric=metric).roster["case_id"][0] == "00000000-0000-0000-0000-000000000001"
    assert "reports 66.7%" in said(path, "tool_figure", metric=metric)
    assert spent(path, "latency_ms").is_between(10, 20).all()


def test_langsmith_runs_as_the_service_lists_them(write):
    run = {"reference_example_id": "e", "inputs": {"q": "Hi"}, "feedback_stats": {"correct": {"n": 2, "avg": 0.5}}}
    path = write("runs.jsonl", json.dumps(run | {"total_tokens": 40, "total_cost": "0.01"}))
    assert tally(path) == (0.5, 1, 0, 0, 0) and [spent(path, name)[0] for name in ("tokens", "cost_usd")] == [40, 0.01]


@pytest.mark.parametrize("name", RAGAS)
def test_ragas_gives_its_own_figures_and_the_same_ids_in_every_format(name):
    path = LOGS / "ragas" / name
    assert tally(path, metric="exact_match") == (4 / 6, 6, 0, 0, 0)
    assert tally(path, metric="string_present") == (0.6, 5, 0, 1, 0)
    experiment = gk.read_runs(LOGS / "ragas" / "candidate.csv").roster["case_id"]
    assert set(experiment) < set(gk.read_runs(path, metric="exact_match").roster["case_id"])


def test_frames_are_recognised_and_keep_the_users_own_columns():
    assert tally(pd.read_csv(LOGS / "langsmith" / "one-evaluator.csv")) == (0.8, 5, 1, 0, 0)
    frame = pl.read_parquet(LOGS / "ragas" / "results.parquet").drop("string_present")
    both = pl.concat([frame.with_columns(model=pl.lit(name), latency=1) for name in "ab"])
    with pytest.raises(gk.GoldkitError, match="--column system=model"):
        gk.read_runs(both)
    for runs in (gk.read_runs(both, columns={"system": "model"}), gk.read_runs(both.rename({"model": "System"}))):
        assert runs.systems == ["a", "b"] and runs.roster.height == 6 and runs.table["run"].n_unique() == 1
    plain = gk.read_runs(frame, columns={"case_id": "user_input", "score": "exact_match"})
    assert not plain.findings and "retrieved_contexts" in plain.table.columns
    with pytest.raises(gk.GoldkitError, match="row 1, score: “maybe”"):
        gk.read_runs(frame.with_columns(exact_match=pl.Series(["maybe", *"11011"])))


def test_headings_match_in_any_spelling_and_a_row_needs_its_question():
    frame = pl.read_csv(LOGS / "langsmith" / "one-evaluator.csv").rename(lambda name: name.replace("_", " ").upper())
    assert gk.read_runs(frame, metric="correct").roster["case_id"][0].endswith("0001")
    with pytest.raises(gk.GoldkitError, match="row 2, case_id"):
        gk.read_runs(pl.DataFrame({"user_input": ["Hi", None], "response": "x", "exact_match": 1}))


def test_a_ragas_conversation_is_known_by_the_users_turns(write):
    def saved(answer):
        turns = [{"content": "Hi", "type": "human"}, {"content": answer, "type": "ai"}]
        return write(f"{answer}.csv", pd.DataFrame({"user_input": [turns], "reference": "x", "goal": 1}).to_csv())

    assert gk.read_runs([saved("Hello"), saved("No")]).roster.height == 1


def test_an_inspect_set_leaves_out_its_grader_and_misses_no_task(tmp_path):
    folder = Path(shutil.copytree(LOGS / "inspect-set", tmp_path / "set"))
    assert tally(folder) == (5 / 6, 6, 0, 0, 0)
    # The grader took 300 ms and 1,000 tokens for each.
    assert set(spent(folder, "tokens")) == {10} and spent(folder, "cost_usd").mean() == approx(0.001)
    assert spent(folder, "latency_ms").median() < 300
    next(folder.glob("*billing*")).unlink()
    assert tally(folder) == (1, 3, 0, 0, 1) and "“billing”" in said(folder, "unfinished_run")


@pytest.mark.parametrize(
    ("source", "metric"),
    [
        ("pydantic-evals/report.json", None),
        ("junit/pytest.xml", None),
        ("langsmith/results.csv", "correct"),
        ("ragas/results.csv", "exact_match"),
        ("inspect-set", None),
    ],
)
def test_cards_have_the_texts(source, metric):
    cards = gk.cases(gk.read_runs(LOGS / source, metric=metric), show_text=True).table
    assert ("Can I pay in euros?", "no", "yes, of course", 0) in cards["input", "expected", "output", "score"].rows()


@pytest.mark.parametrize("kind", ["parquet", "ndjson"])
def test_a_struct_named_metric_holds_scores(tmp_path, kind):
    path = tmp_path / f"details.{kind}"
    getattr(pl.DataFrame({"doc": [{"id": "0"}, {"id": "1"}], "metric": [{"acc": 1}, {"acc": 0}]}), f"write_{kind}")(
        path
    )
    with pytest.raises(gk.GoldkitError, match=r"--column case_id=doc\.id --column score=metric\.acc"):
        gk.read_runs(path)
    assert tally(path, columns={"case_id": "doc.id", "score": "metric.acc"}) == (0.5, 2, 0, 0, 0)
    assert tally(path, columns={"case_id": "doc.id"}, metrics={"metric.acc": {}}) == (0.5, 2, 0, 0, 0)


def test_traffic_has_its_own_mapping(write):
    path = write("traffic.csv", "Intent,topic,n\nrefund,x,３０")
    rows, _, _ = read_traffic(path, {"stratum": "topic"}, columns={"stratum": "intent", "count": "n"})
    assert rows.rows(named=True) == [{"count": 30, "stratum": "refund"}]
    with pytest.raises(gk.GoldkitError, match="no column “kind”"):
        read_traffic(path, columns={"stratum": "kind"})


def test_an_importers_own_bug_is_not_blamed_on_the_file(monkeypatch):
    monkeypatch.setattr(ragas.frames, "digest", None)
    with pytest.raises(TypeError):
        gk.read_runs(LOGS / "ragas" / "candidate.csv")


def test_a_case_that_called_no_model_spent_nothing():
    path = LOGS / "pydantic-evals" / "zero-tokens.json"
    assert [spent(path, name).mean() for name in ("tokens", "cost_usd", "input_tokens")] == approx([275, 0.0025, 250])


def test_pydantic_evals_time_covers_every_try():
    path = LOGS / "pydantic-evals" / "retry.json"
    assert spent(path, "latency_ms").mean() == approx(303.4, abs=0.1) and not said(path, "doubtful_scores")
    assert "only the last try" in said(path, "doubtful_scores", metric="tokens", lower_is_better=True)


def test_inspect_counts_every_try_and_a_sample_that_called_nothing(write):
    call = {"event": "model", "working_start": 0.5, "working_time": 1.5, "output": {"usage": {"total_tokens": 100}}}
    scoring = {"event": "span_begin", "type": "scorer", "working_start": 2}
    samples = [{"id": "a", "events": [call, scoring, call], "error_retries": [{"events": [call]}] * 2}]
    samples.append({"id": "b", "events": [scoring]})
    samples = [{"epoch": 1, "scores": {"match": {"value": "C"}}, **sample} for sample in samples]
    path = write("a.json", json.dumps({"status": "success", "eval": {"task": "t", "model": "m"}, "samples": samples}))
    assert [spent(path, name).to_list() for name in ("tokens", "latency_ms")] == [[300, 0], [6000, 2000]]


def test_ragas_tells_documents_from_repeats_and_systems():
    def cases(contexts, **more):
        frame = pl.DataFrame({"user_input": "Summarise it.", "retrieved_contexts": contexts, "faithfulness": 1, **more})
        return gk.read_runs(frame).roster.height

    assert cases([[f"Document {place}"] for place in range(20)]) == 20
    assert cases([["a", "b"], ["b", "c"]]) == cases([["a"], ["b"]], system=["old", "new"]) == 1


def test_a_ragas_experiment_is_read_by_its_question(write):
    assert tally(write("a.csv", "question,response,score,words\nWhy?,So.,pass,1\nHow?,No.,fail,1")) == (0.5, 2, 0, 0, 0)
