import json
from pathlib import Path

import polars as pl
import pytest

import goldkit as gk
from goldkit._questions.grade.outputs import read_outputs

LOGS = Path(__file__).parents[1] / "fixtures" / "logs"
RUBRIC = {"kind": "rubric", "criteria": ["Is polite", "Declines"]}


@pytest.fixture
def cases(write):
    def cases(*records, **oracles):
        rows = [*records, *({"id": name, "expected": oracle} for name, oracle in oracles.items())]
        return write("cases.jsonl", "\n".join(map(json.dumps, rows)))

    return cases


def outputs(**texts):
    return pl.DataFrame({"case_id": list(texts), "output": list(texts.values())})


def labels(*rows, names=("case_id", "criterion", "rater", "label"), **options):
    return gk.read_ratings(pl.DataFrame(rows, names, orient="row"), **options)


def outcome(runs):
    return {
        name: status if score is None else score
        for name, status, score in runs.table["case_id", "status", "score"].rows()
    }


def test_failed_errored_unscored_and_absent_stay_apart(cases, write):
    dataset = cases({"id": "p", "status": "proposed", "expected": "x"}, **dict.fromkeys("abcdeg", "x"), f=RUBRIC)
    table = 'case_id,output,status\na,x,\nb,y,\nc,x,errored\nd,"",\nf,x,\ng,z,\np,x,\nstranger,x,\n'
    runs = gk.grade(dataset, write("bot.csv", table))
    assert outcome(runs) == {"a": 1, "b": 0, "c": "errored", "d": "absent", "e": "absent", "f": "unscored", "g": 0}
    assert dict(runs.table.drop_nulls("reason")["case_id", "reason"].rows()).keys() == {"b", "d", "f", "g"}
    found = {finding.code: finding.case_ids for finding in runs.findings}
    assert (found["not_graded"], found["not_accepted"], found["unknown_cases"]) == (("f",), ("p",), ("stranger",))
    row = gk.scores(runs).table.row(0, named=True)
    assert [row[name] for name in ("system", "cases", "errored", "unscored", "absent")] == ["bot", 3, 1, 1, 2]
    assert [each.file for each in runs.inputs] == ["bot.csv", "cases.jsonl"]


def test_an_empty_string_outside_a_csv_is_an_answer(cases):
    assert outcome(gk.grade(cases(a="x", b="x"), outputs(a="", b=None))) == {"a": 0, "b": "absent"}


def test_json_outputs_meet_the_other_spelling(cases, write):
    expected = {"fields": {"order": None, "pallets": 6}}
    dataset = cases(*({"case_id": name, "lifecycle_state": "active", "expected_output": expected} for name in "ab"))
    rows = [{"case_id": "a", "output": expected}, {"case_id": "b", "output": {"fields": {"pallets": 6}}}]
    runs = gk.grade(dataset, write("out.jsonl", "\n".join(map(json.dumps, rows))))
    assert runs.table["score", "reason"].rows() == [(1, None), (0, "field fields.order is missing")]


def test_each_row_meets_its_own_version_unless_one_is_named(cases):
    dataset = cases(
        {"id": "old", "expected": "7", "deprecated_after": "v1"},
        {"id": "new", "expected": "14", "added_in": "v2", "supersedes": "old"},
        {"id": "same", "expected": "x"},
    )
    table = outputs(old="7", new="7", same="x").with_columns(version=pl.Series(["v1", "v2", "v1"]))
    assert sorted(gk.grade(dataset, table).table["version", "case_id", "score"].rows(), key=str) == [
        ("v1", "old", 1),
        ("v1", "same", 1),
        ("v2", "new", 0),
        ("v2", "same", None),
    ]
    assert outcome(gk.grade(dataset, table, version="v2")) == {"new": 0, "same": 1}


def test_an_earlier_grading_leaves_no_trace(cases):
    table = outputs(a="x", b="y").with_columns(score=pl.lit("maybe"), failure=pl.lit("rude"), grader=pl.lit("old"))
    graded = gk.grade(cases(a="x", b="x"), table).table
    assert graded["score", "failure"].rows() == [(1, []), (0, ["rude"])]
    assert "grader" not in graded.columns


def test_only_functions_passed_in_are_called(cases):
    names = ["longer", "broken", "vague", "print"]
    dataset = cases(*({"id": name, "input": "abc", "expected": {"kind": "check", "name": name}} for name in names))
    checks = {
        "longer": lambda output, case: len(output) > len(case["input"]),
        "broken": lambda output, case: int(case["input"]),
        "vague": lambda output, case: "no",
    }
    runs = gk.grade(dataset, outputs(**dict.fromkeys(names, "abcd")), checks=checks)
    assert outcome(runs) == {"longer": 1, **dict.fromkeys(names[1:], "unscored")}
    assert runs.table["reason"].to_list()[1:] == [
        "the check “broken” raised ValueError",
        "the check “vague” returned str",
        "the check “print” was not given",
    ]


def test_every_criterion_needs_a_pass_and_people_go_before_judges(cases):
    ratings = labels(
        *[("all", "is polite", "human", "pass"), ("all", "2", "judge", "pass")],
        *[("one-fails", "Declines", "human", "fail"), ("one-fails", "Declines", "judge", "pass")],
        ("partial", "Declines", "human", "pass"),
        *[("tie", "1", "human", "pass"), ("tie", "2", "human", "pass"), ("tie", "2", "other", "fail")],
        ("tie", "2", "judge", "pass"),
        humans=["human", "other"],
        judges=["judge"],
    )
    expected = {"all": 1, "one-fails": 0, "partial": "unscored", "tie": "unscored", "unrated": "unscored"}
    runs = gk.grade(cases(**dict.fromkeys(expected, RUBRIC)), outputs(**dict.fromkeys(expected, "x")), ratings=ratings)
    assert outcome(runs) == expected
    assert runs.table["reason"][1] == "raters failed it on criterion 2"


@pytest.mark.parametrize(
    ("extra", "scores"),
    [({}, [None, None]), ({"output": ["second"]}, [None, 1]), ({"run": [1]}, [1, None])],
)
def test_a_rating_speaks_only_for_the_output_that_was_rated(cases, extra, scores):
    table = pl.DataFrame({"case_id": ["a", "a"], "run": [1, 2], "output": ["first", "second"]})
    ratings = pl.DataFrame({"case_id": ["a"], "human": ["pass"], **extra})
    assert gk.grade(cases(a=RUBRIC), table, ratings=ratings).table["score"].to_list() == scores


def test_ratings_that_cannot_be_applied_are_refused(cases):
    two = pl.DataFrame({"case_id": ["a", "a"], "system": ["x", "y"], "output": ["1", "2"]})
    with pytest.raises(gk.GoldkitError, match="name no system"):
        gk.grade(cases(a=RUBRIC), two, ratings=pl.DataFrame({"case_id": ["a"], "human": ["pass"]}))
    with pytest.raises(gk.GoldkitError, match="pass_at"):
        gk.grade(cases(a=RUBRIC), outputs(a="x"), ratings=pl.DataFrame({"case_id": ["a", "b"], "human": [4, 2]}))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("case_id,answer\na,x\n", "out.csv has no output column"),
        ("case_id,output\na,x\na,y\n", "rows 2 and 3"),
        ("case_id,output\na,x\n,y\n", "row 3"),
        ("case_id,output,date\na,x,soon\n", "row 2, date"),
        ("case_id,output,split\na,x,spare\n", "out.csv, row 2, split"),
        ("case_id,output,run,stratum\na,x,1,p\na,x,2,q\n", "out.csv, rows 2 and 3"),
        ("case_id,output\nz,x\n", "is an accepted case"),
    ],
)
def test_bad_outputs_are_named(cases, write, table, message):
    with pytest.raises(gk.GoldkitError, match=message):
        gk.grade(cases(a="x"), write("out.csv", table))


def test_rows_with_a_blank_version_join_the_newest(cases):
    dataset = cases(*({"id": name, "expected": "x", "added_in": "v1"} for name in "abc"))
    table = outputs(a="x", b="y").with_columns(version=pl.Series(["v1", None]))
    assert gk.grade(dataset, table).table["case_id", "version", "score"].rows() == [
        ("a", "v1", 1),
        ("b", "v1", 0),
        ("c", "v1", None),
    ]


def test_a_run_number_cannot_tie_a_rating_to_one_of_two_dates(cases):
    table = pl.DataFrame({"case_id": "a", "run": 1, "date": ["2026-01-05", "2026-02-02"], "output": ["one", "two"]})
    ratings = pl.DataFrame({"case_id": ["a"], "human": ["pass"], "run": [1]})
    assert gk.grade(cases(a=RUBRIC), table, ratings=ratings).table["status"].to_list() == ["unscored"] * 2


@pytest.mark.parametrize(
    "table",
    [
        "case_id,output\n007,None\n7,007\nc,1.50\n",
        "\ufeffOutputs of the nightly job\r\n\r\n Case_ID ;OUTPUT\r\n007;None\r\n;\r\n7;007\r\nc;1.50\r\n",
        'case_id\toutput\n"007"\t"None"\n"7"\t"007"\n"c"\t"1.50"\n',
    ],
)
def test_outputs_stay_as_typed_however_the_table_was_saved(cases, write, table):
    dataset = cases(**{"007": "None", "7": "007", "c": "1.5"})
    assert outcome(gk.grade(dataset, write("out.csv", table))) == {"007": 1, "7": 1, "c": 0}


@pytest.mark.realdata
def test_grading_the_stored_answers_gives_the_published_accuracies_of_mmlu_redux(realdata, cases):
    items = pl.read_csv(realdata / "mmlu-redux" / "items.csv", infer_schema=False)
    published = pl.read_csv(realdata / "mmlu-redux" / "published.csv")
    keys = items["item_id", "subject", "original_answer"].rows()
    dataset = cases(*({"id": name, "stratum": subject, "expected": key} for name, subject, key in keys))
    answers = items.unpivot(published["system"].unique().to_list(), index="item_id", variable_name="system")
    graded = gk.grade(dataset, answers, columns={"case_id": "item_id", "output": "value"}).table
    means = graded.group_by(pl.col("system").cast(pl.String), subject=pl.col("stratum").cast(pl.String)).agg(
        pl.col("score").mean()
    )
    both = published.join(means, on=["system", "subject"])
    assert both.height == 300
    assert both["score"].to_list() == pytest.approx(both["pub_all"].to_list(), abs=0.005)


def test_a_list_of_answers_or_an_ignored_tolerance_is_never_a_silent_zero(cases):
    listed = [{"id": "city", "expected_output": ["Mumbai", "Bombay"]}, {"id": "sort", "expected_output": [1, 2]}]
    dataset = cases(*listed, pi={"kind": "exact", "value": 3.14, "tolerance": 0.01})
    runs = gk.grade(dataset, outputs(city="Bombay", sort="[2, 1]", pi="3.141"))
    remedies = {finding.case_ids: finding.remedy for finding in runs.findings if finding.code == "doubtful_oracle"}
    assert remedies.keys() == {("city",), ("pi",)}
    assert "one_of" in remedies["city",]
    assert set(gk.check(dataset).table.filter(code="doubtful_oracle")["case_id"]) == {"city", "sort", "pi"}

    near_pi = {"kind": "schema", "schema": {"type": "number", "minimum": 3.13, "maximum": 3.15}}
    mended = cases(city={"kind": "one_of", "values": ["Mumbai", "Bombay"]}, pi=near_pi)
    assert outcome(gk.grade(mended, outputs(city="Bombay", pi="3.141"))) == {"city": 1, "pi": 1}


def test_failures_of_wrapping_are_named_and_the_remedies_mend_them(cases):
    choice = {"kind": "exact", "value": "B"}
    dataset = cases(sum=4200, wrong=7, form={"kind": "fields", "fields": {"a": 1}}, city="Paris", choice=choice)
    given = outputs(
        sum="So $4,200.00.",
        wrong="It is -7.",
        form='```json\n{"a": 1}\n```',
        city="<think>Lyon?</think>\nParis",
        choice="The answer is **B**.",
    )
    runs = gk.grade(dataset, given)
    assert set(outcome(runs).values()) == {0}
    remedies = {finding.case_ids: finding.remedy for finding in runs.findings if finding.code == "wrapped_outputs"}
    steps = {name: json.JSONDecoder().raw_decode(text.split('"extract": ')[1])[0] for (name,), text in remedies.items()}
    assert steps.keys() == {"sum", "form", "city", "choice"}

    runs = gk.grade(dataset, given, extract=[steps["city"], steps["form"], steps["sum"]])
    assert outcome(runs) == {"sum": 1, "wrong": 0, "form": 1, "city": 1, "choice": 0}
    assert outcome(gk.grade(cases(choice=choice | {"extract": steps["choice"]}), given)) == {"choice": 1}
    with pytest.raises(gk.GoldkitError, match="last_number"):
        gk.grade(dataset, given, extract="number")


def test_a_check_is_given_the_extracted_answer(cases):
    dataset = cases(**{name: {"kind": "check", "name": "even"} for name in "ab"})
    checks = {"even": lambda output, case: int(output) % 2 == 0}
    runs = gk.grade(dataset, outputs(a="3, no: 4.", b="None."), checks=checks, extract="last_number")
    assert outcome(runs) == {"a": 1, "b": 0}


@pytest.mark.parametrize(
    ("log", "options", "statuses"),
    [
        ("inspect-ai/golden-0.3.298.eval", {}, {"scored": 17, "errored": 1}),
        ("promptfoo/repeat3-0.126.0.json", {"extract": {"pattern": "Answer: (.*)"}}, {"scored": 23, "errored": 1}),
        ("deepeval/latest_test_run.json", {}, {"scored": 7}),
    ],
)
def test_a_harness_log_is_graded_by_the_oracles_and_not_by_the_harness(cases, log, options, statuses):
    log = LOGS / log
    ids = read_outputs(log, None, None, metric=None, format=None, encoding=None)[1]["case_id"].unique()
    dataset = cases(**dict.fromkeys(ids, "no such answer") | {"g1": {"kind": "one_of", "values": ["yes", "alpha"]}})
    table = gk.grade(dataset, log, **options).table
    assert dict(table["status"].value_counts().rows()) == statuses
    assert set(table.filter(score=1)["case_id"]) == {"g1"}


def test_an_lm_eval_log_needs_one_filter_and_written_answers(cases):
    written, chosen = (next(LOGS.glob(f"lm-eval/samples_golden_{task}_*")) for task in ("gen", "mc"))
    own = gk.read_runs(written, metric="exact_match,first").table
    dataset = cases(**dict(own["case_id", "expected"].rows()))
    with pytest.raises(gk.GoldkitError, match="--metric"):
        gk.grade(dataset, written)
    assert gk.grade(dataset, written, metric="exact_match,first").table["score"].equals(own["score"])
    with pytest.raises(gk.GoldkitError, match="no written answer"):
        gk.grade(dataset, chosen)


def test_a_run_that_crosses_midnight_has_one_date(cases):
    table = outputs(a="x", b="x").with_columns(date=pl.Series(["2026-03-01T23:59:00Z", "2026-03-02T00:01:00Z"]))
    graded = gk.grade(cases(a="x", b="x"), table).table
    assert graded.select(pl.col("date").cast(pl.String), "score").rows() == [("2026-03-01", 1)] * 2
