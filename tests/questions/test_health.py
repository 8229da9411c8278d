import datetime as dt
import json
import shlex
import shutil
from dataclasses import replace
from string import Template

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import goldkit as gk
from goldkit._dataset.contract import Contract

TODAY = "2026-11-02"
SOUND = {
    "stratum": "refunds",
    "owner": "payments",
    "expected": "A",
    "why_this_exists": "Guards against refunding an order twice.",
    "provenance": {"source": "traffic"},
    "last_reviewed": "2026-10-01",
}


@pytest.fixture
def dataset(write):
    """Twenty sound cases, c00 to c19, with these changes and additions."""

    def dataset(contract=None, **changes):
        names = dict.fromkeys([*(f"c{n:02}" for n in range(20)), *changes])
        lines = [
            json.dumps({"id": name, "input": f"question {name}"} | SOUND | changes.get(name, {})) for name in names
        ]
        return replace(gk.read_dataset(write("cases.jsonl", "\n".join(lines))), contract=Contract(**contract or {}))

    return dataset


def results(**answers):
    """One letter per system for each of the twenty cases. A is right, and is the answer unless others are given."""
    width = len(next(iter(answers.values()), "AAA"))
    letters = {f"c{n:02}": "A" * width for n in range(20)} | answers
    rows = [(name, f"s{place}", letter) for name, text in letters.items() for place, letter in enumerate(text)]
    frame = pl.DataFrame(rows, schema=["case_id", "system", "output"], orient="row")
    return frame.with_columns(score=pl.col("output") == "A")


def found(result):
    return {finding.code: list(finding.case_ids) for finding in result.findings}


def test_a_sound_set_with_no_results_has_nothing_to_do(dataset):
    result = gk.health(dataset(), as_of=TODAY)
    assert result.table.select(pl.nth(range(8))).row(1) == ("stratum", "refunds", 20, "payments", None, 0, 0, 0)
    assert (list(found(result)), result.tables["todo"].height) == (["not_given"], 0)
    assert "no decay" in result.headline
    assert "tells systems apart is unknown" in result.headline


def test_each_fault_of_the_records_becomes_a_task_of_its_owner(dataset):
    cases = dataset(
        {"policies": {"returns": "v3"}, "retention": {"short": 30}, "strata": {"empty": {"owner": "retail"}}},
        c00={"policy_refs": ["returns@v2"]},
        c01={"policy_refs": ["returns@3"], "why_this_exists": None},
        c02={"expected": "30 days", "why_this_exists": "The answer is 30 days."},
        c03={"last_reviewed": "2026-08-01"},
        c04={"provenance": {}},
        gone={
            "status": "deprecated",
            "provenance": {"captured": "2026-10-01"},
            "privacy": {"retention_class": "short"},
        },
        torn={"status": "disputed", "disputes": [{"raised_by": "simulated-a", "raised": "2026-10-03"}]},
        new={"status": "proposed"},
    )
    result = gk.health(cases, as_of=TODAY)
    assert result.tables["cases"]["code", "case_id", "days"].rows() == [
        ("retention_expired", "gone", 2),
        ("stale_policy", "c00", None),
        ("open_dispute", "torn", 30),
        ("overdue", "c03", 3),
        ("no_purpose", "c01", None),
        ("answer_restated", "c02", None),
        ("no_source", "c04", None),
        ("proposed", "new", None),
    ]
    assert result.table["name", "cases", "lost_intent", "disputed"].rows()[1:] == [
        ("empty", 0, 0, 0),
        ("refunds", 20, 4, 1),
    ]
    assert result.tables["todo"]["owner"].to_list() == ["payments"] * 8 + ["retail"]
    assert result.tables["provenance"].filter(scope="overall")["source", "share"].rows()[1] == ("unrecorded", 0.05)
    assert found(result)["stale_policy"] == found(gk.check(cases))["stale_policy"]


def test_reviews_fall_due_as_of_the_date_given(dataset):
    assert [gk.health(dataset(), as_of=day).table["overdue"][0] for day in ("2026-12-30", "31 Dec 2026")] == [0, 20]
    with pytest.raises(gk.GoldkitError, match="as_of"):
        gk.health(dataset(), as_of="03/04/2026")


def test_suspects_are_ranked_by_agreement_on_a_wrong_answer(dataset):
    runs = results(c00="BCDEF", c01="AAABB", c02="CCCCA", c03="BBbBB")
    result = gk.health(dataset(), runs, as_of=TODAY)
    assert result.tables["suspects"]["case_id", "agreement", "answer", "expected", "likely"].rows() == [
        ("c03", 1.0, "B", "A", True),
        ("c02", 0.8, "C", "A", True),
        ("c01", 0.4, "B", "A", False),
        ("c00", 0.2, "B", "A", False),
    ]
    assert found(result)["always_failing"] == ["c00"]
    assert result.table["saturated", "always_failing", "telling_share"].row(0) == (16, 2, 0.1)
    blind = gk.health(dataset(), runs.drop("output"), as_of=TODAY)
    assert blind.tables["suspects"]["case_id"].to_list() == ["c00", "c03", "c02", "c01"]
    assert ("not_given" in found(blind), "suspect_key" in found(blind)) == (True, False)


def test_a_system_has_one_vote_however_often_it_ran(dataset):
    runs = results(c00="BCC").with_columns(run=0)
    more = [runs.filter(system="s0").with_columns(run=run) for run in range(1, 5)]
    first = gk.health(dataset(), pl.concat([runs, *more])).tables["suspects"].row(0, named=True)
    assert (first["answer"], first["agreement"]) == ("C", pytest.approx(2 / 3))


def test_a_missing_score_is_not_a_failure(dataset):
    runs = results().with_columns(score=pl.when(pl.col("case_id") != "c00").then("score"))
    result = gk.health(dataset(), runs)
    assert (result.tables["suspects"].height, result.table["scored"][0], found(result)["left_out"]) == (
        0,
        19,
        ["c00"],
    )


def test_a_saturated_stratum_is_a_task_unless_it_has_to_be_flawless(dataset):
    result = gk.health(dataset(), results(c00="AAB"), as_of=TODAY)
    assert found(result)["saturated"] == result.tables["saturated"]["case_id"].to_list()
    assert found(result)["saturated"] == [f"c{n:02}" for n in range(1, 11)]
    covering = [{"stratum": "refunds"}, {"stratum": "*"}, {}, {"source": "traffic", "split": "all"}]
    for rule in [*covering, {"slice": "*"}, {"source": "incident"}, {"metric": "safe"}, {"stratum": "delivery"}]:
        flawless = dataset({"release": {"rules": [rule | {"require": "all_pass"}]}})
        assert ("saturated" in found(gk.health(flawless, results(c00="AAB")))) == (rule not in covering), rule


def test_the_latest_results_count_and_earlier_ones_give_the_history(dataset):
    rounds = {"2026-01-05": results(c00="AB", c01="AB", c02="BA"), "2026-06-01": results(c00="AB")}
    result = gk.health(dataset(), pl.concat(runs.with_columns(date=pl.lit(day)) for day, runs in rounds.items()))
    assert result.tables["history"].filter(scope="overall")["telling_share"].to_list() == pytest.approx([0.15, 0.05])
    assert result.table["saturated"][0] == 19


def test_scores_of_other_kinds(dataset):
    runs = results(c00="BBB").with_columns(score=1 - pl.col("score"))
    assert gk.health(dataset(), gk.read_runs(runs, lower_is_better=True)).table["saturated"][0] == 19
    measured = gk.health(dataset(), gk.read_runs(runs, scale="measurement"))
    assert (measured.table["saturated"][0], "no_figure" in found(measured)) == (None, True)


def test_protected_text_stays_out(dataset):
    secret = {"expected": "secret key"}
    cases = dataset(c00=secret | {"split": "holdout"}, c01=secret | {"privacy": "confidential"})
    sheet = pl.DataFrame({"case_id": ["c00", "c01"], "label": "secret guess"})
    result = gk.health(cases, results(c00=["secret output"] * 3, c01=["secret output"] * 3), sheet=sheet)
    assert found(result)["suspect_key"] == found(result)["cold_mismatch"] == ["c00", "c01"]
    assert "secret" not in result.to_json() + result.show("suspects")._repr_html_() + result.show("cold")._repr_html_()


def test_names_stay_text(dataset):
    names = ["</script><b>x", "v1.2", "*a*"]
    page = (
        gk.health(dataset(**{f"c0{n}": {"stratum": name} for n, name in enumerate(names)})).show("main")._repr_html_()
    )
    assert "<b>x" not in page
    assert all(f">{text}</text>" in page for text in ("&lt;/script&gt;&lt;b&gt;x", "v1.2", "*a*"))


def test_reviewers_first_two_verdicts_are_compared(dataset):
    def reviews(*verdicts):
        return {"reviews": [{"by": f"simulated-{n}", "verdict": verdict} for n, verdict in enumerate(verdicts)]}

    cases = dataset(c00=reviews("accept", "reject", "accept"), c01=reviews("reject", "accept"), c02=reviews("accept"))
    table = gk.health(cases).tables["agreement"]
    assert table["statistic", "cases", "estimate"].rows() == [("agreement", 2, 0), ("alpha", 2, pytest.approx(-0.5))]
    assert "no_figure" in found(gk.health(dataset(c00=reviews("accept", "accept"))))


def test_a_newcomers_sheet_is_set_against_the_file(dataset, tmp_path):
    cases, path = dataset(c03={"expected": {"kind": "fields", "fields": {"tool": "x"}}}), tmp_path / "sheet.csv"
    drawn = gk.label_sheet(cases, size=20, raters=["simulated-e"])
    typed = {"c00": "B", "c01": " a. ", "c02": None, "c03": "I would call x"}
    drawn.with_columns(label=pl.col("case_id").replace_strict(typed, default="A")).write_csv(path, separator=";")
    result = gk.health(cases, sheet=path)
    named = [(finding.code, *finding.case_ids) for finding in result.findings if len(finding.case_ids) == 1]
    assert named == [("cold_mismatch", "c00"), ("left_out", "c02"), ("left_out", "c03")]
    assert result.tables["agreement"].row(0)[:4] == ("simulated-e", "agreement", 18, pytest.approx(17 / 18))
    with pytest.raises(gk.GoldkitError, match="no label column"):
        gk.health(cases, sheet=drawn.drop("label"))


@settings(max_examples=8)
@given(st.integers(0, 10**6))
def test_any_small_set_gives_one_answer_in_any_row_order(seed):
    rng = np.random.default_rng(seed)
    system, case, run = np.indices(rng.integers(1, [5, 30, 3])).reshape(3, -1)
    output = rng.integers(0, 3, len(case))
    score = np.where(rng.random(len(case)) < rng.choice([0, 0.3]), np.nan, output == 0)
    runs = pl.DataFrame({"system": system, "case_id": case, "run": run, "output": output, "score": score})
    status = ["accepted", *rng.choice(["accepted", "accepted", "proposed", "disputed", "deprecated"], 29)]
    cases = pl.DataFrame({"id": range(30), "status": status, "stratum": rng.integers(0, 3, 30)})
    first, second = gk.health(cases, runs), gk.health(cases.reverse(), runs.reverse())
    for name, table in {"main": first.table, **first.tables}.items():
        assert_frame_equal(table, second.tables.get(name, second.table))
    assert first.table["cases"][0] == first.table["cases"][1:].sum() == status.count("accepted")
    assert json.loads(first.to_json())["headline"] == second.headline
    assert all(str(first.show(name)) for name in ("main", *first.tables))
    assert len(first.headline.split()) <= 40


def test_the_examples_planted_decay_is_found(example):
    cases = gk.read_dataset(example / "support")
    result = gk.health(cases, [example / "history", example / "runs.csv"], as_of=TODAY)
    todo = result.tables["todo"]
    assert todo.filter(code="stale_policy")["owner", "stratum", "cases"].rows() == [("payments-team", "billing", 6)]
    assert todo.filter(code="saturated")["stratum"].to_list() == ["store-info"]
    assert found(result)["suspect_key"] == ["bil-002", "bil-022", "del-025", "del-069"]
    assert result.tables["suspects"]["case_id"].head(4).to_list() == found(result)["suspect_key"]
    assert result.tables["exposures"].height == 9
    assert "holdout_exposed" in found(result)
    assert gk.health(cases, example / "history", version="1.0.0").table["cases", "scored"].row(0) == (294, 294)


@pytest.mark.realdata
def test_mmlu_redux_suspects_are_often_faulty_and_its_twins_are_named(realdata):
    items = pl.read_csv(realdata / "mmlu-redux" / "items.csv", infer_schema=False).rename({"item_id": "case_id"})
    runs = items.unpivot(items.columns[8:], index=["case_id", "original_answer"], variable_name="system")
    runs = runs.select("case_id", "system", output="value", score=pl.col("value") == pl.col("original_answer"))
    result = gk.health(items.select("case_id", stratum="subject", expected="original_answer"), runs)
    top = result.tables["suspects"].head(75).join(items, on="case_id")
    assert (top["error_type"] != "ok").mean() >= 0.4
    assert result.tables["identical"].rows() == [("writer_palmyra-x-v3", "google_text-unicorn@001")]
    assert "identical_systems" in found(result)


def test_one_owners_tasks_of_a_kind_share_a_line_of_the_report():
    result = gk.health(pl.DataFrame({"id": [f"c{n:02}" for n in range(40)], "stratum": list("abcde") * 8}))
    lines = result.tables["tasks"]
    assert result.tables["todo"].filter(code="overdue").height == 5
    assert lines.filter(code="overdue")["task", "strata"].rows() == [("Review 40 cases", list("abcde"))]
    assert lines.filter(task="Add 12 cases to reach 20").height == 5


@pytest.fixture
def folder(example, tmp_path, monkeypatch):
    """A copy of the example's dataset, as the working folder."""
    monkeypatch.chdir(shutil.copytree(example / "support", tmp_path / "support"))
    return tmp_path / "support"


@pytest.mark.parametrize(
    "code",
    [
        "retention_expired",
        "suspect_key",
        "stale_policy",
        "saturated",
        "open_dispute",
        "cold_mismatch",
        "always_failing",
        "overdue",
        "proposed",
    ],
)
def test_a_tasks_command_does_the_task(code, folder, example, goldkit_command):
    def health():
        return gk.health(folder, example / "runs.csv", sheet=example / "newcomer.csv", as_of=TODAY)

    before = health()
    task = before.tables["tasks"].filter(code=code).row(0, named=True)
    said = {"REVIEWER": "simulated-z", "CAUSE": "ambiguous_expectation", "OUTCOME": "keep", "WHY": "It holds."}
    for line in Template(task["command"]).substitute(said).split("; "):
        done = goldkit_command(*shlex.split(line)[1:], *(["--yes"] if code == "retention_expired" else []))
        assert done.exit_code == 0, done.output
    done = before.tables["cases"].filter(pl.col("case_id").is_in(task["case_ids"]), code=code)
    assert done.height == len(task["case_ids"]) > 0
    assert done.join(health().tables["cases"], on=["case_id", "code", "detail"], nulls_equal=True).is_empty()


def test_only_a_folder_as_it_stands_gets_commands(dataset, example):
    for result in (gk.health(dataset(), as_of="2030-01-01"), gk.health(example / "support", version="1.0.0")):
        assert (result.tables["tasks"].height > 0, result.tables["tasks"]["command"].count()) == (True, 0)


def test_an_upheld_key_leaves_the_list_until_its_next_review(folder, example, goldkit_command):
    today, runs = dt.date.today(), pl.read_csv(example / "runs.csv").drop("date")
    confirm = ["case", "review", folder, "--verdict", "accept", "--by", "simulated-a"]
    goldkit_command(*confirm, "bil-002", "--rationale", "The key is right.")
    goldkit_command(*confirm, "bil-022")

    def doubted(runs, day=today):
        return found(gk.health(folder, runs, as_of=day))["suspect_key"]

    assert doubted(runs) == ["bil-022", "del-025", "del-069"]
    assert doubted(runs.with_columns(date=today)) == ["del-025", "del-069"]
    assert "bil-022" in doubted(runs.with_columns(date=today + dt.timedelta(1)))
    assert "bil-002" in doubted(runs, today + dt.timedelta(1000))
