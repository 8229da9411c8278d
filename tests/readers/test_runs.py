"""What `read_runs` makes of columns and cells, and how it refuses bad input."""

import json
from datetime import date

import polars as pl
import pytest

import goldkit as gk
from goldkit._files.mappings import parse_mapping


def scores_of(write, *cells, separator=";"):
    lines = [f"case_id{separator}score", *(f'c{n}{separator}"{cell}"' for n, cell in enumerate(cells))]
    return gk.read_runs(write("a.csv", "\n".join(lines))).table["score"].to_list()


def dates_of(*cells):
    frame = pl.DataFrame({"case_id": range(len(cells)), "score": 1, "date": cells})
    return gk.read_runs(frame).table["date"].to_list()


def test_nan_is_unscored(write):
    for source in (
        write("a.csv", "case_id,score\na,0.9\nb,0.8\nc,NaN"),
        pl.DataFrame({"case_id": [*"abc"], "score": [0.9, 0.8, float("nan")]}),
    ):
        assert gk.scores(source).table["estimate", "unscored"].rows() == [(pytest.approx(0.85), 1)]


@pytest.mark.parametrize("cell", ["maybe", "inf", "1_0", "#DIV/0!", "about 1", "(3)", "1,2,3", "10²", "1e999"])
def test_an_unreadable_score_names_its_row(write, cell):
    with pytest.raises(gk.GoldkitError) as refusal:
        scores_of(write, 1, cell)
    assert f"a.csv, row 3, score: “{cell}” is not a score" in refusal.value.message


def test_ids_are_text(write):
    assert gk.read_runs(write("a.csv", "case_id,score\n007,1\n7,0")).table["case_id"].to_list() == ["007", "7"]
    lines = '{"case_id": 1, "score": 1}\n\n{"case_id": "1", "score": 0, "run": 2}'
    with pytest.raises(gk.GoldkitError, match="number on line 1 and as text on line 3"):
        gk.read_runs(write("a.jsonl", lines))
    assert gk.read_runs(write("b.jsonl", '{"case_id": "a", "score": 1, "version": 1.10}')).versions == ["1.10"]


@pytest.mark.parametrize("ids", [("a1", "A1"), ("1.0", "2.0"), ("1.23457E+11", "b")])
def test_doubtful_ids_are_kept_with_a_warning(ids):
    runs = gk.read_runs(pl.DataFrame({"case_id": ids, "score": 1}))
    assert runs.roster.height == 2 and [finding.code for finding in runs.findings] == ["similar_names"]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["PASS", " no ", "Correct", "WAHR", "n/a", "#N/A", "<NA>", "—"], [1, 0, 1, 1, None, None, None, None]),
        (["0,5", "1", "0,125"], [0.5, 1, 0.125]),
        (["58.3%", "100 %", "0", "12,5%"], [0.583, 1, 0, 0.125]),
        (["1,000", "2.5", "1,234,567.5"], [1000, 2.5, 1234567.5]),
        (["1,000", "2,5", "1.200"], [1, 2.5, 1200]),
        (["1\u00a0234,5", "−3", "1’000", "１２"], [1234.5, -3, 1000, 12]),
        (["1.000", "0.333"], [1, 0.333]),
    ],
)
def test_numbers_as_people_write_them(write, cells, numbers):
    assert scores_of(write, *cells) == numbers


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1,000", "20"], "“1,000” could have a decimal mark or a thousands mark"),
        (["1.200", "830"], "“1.200” could have a decimal mark or a thousands mark"),
        (["1.200", "0,5", "0.5"], "“1.200” could have"),
        (["85%", "90"], "“90” has no % sign"),
    ],
)
def test_an_ambiguous_number_is_refused(write, cells, cause):
    with pytest.raises(gk.GoldkitError, match=cause):
        scores_of(write, *cells)


def test_a_point_is_a_decimal_point_between_commas(write):
    assert scores_of(write, "1.200", "830", separator=",") == [1.2, 830]


@pytest.mark.parametrize(
    "text",
    [
        *("2026-03-14", "20260314", "2026/3/14", "14/03/2026", "3/14/26 9:05 PM", "14.03.2026", "14-Mar-26", "46095"),
        *("Saturday, March 14th, 2026", "2026-03-13T23:30:00-05:00", "Fri, 13 Mar 2026 23:30:00 -0500"),
        *("1773489600", "1773489600000"),
    ],
)
def test_dates_as_people_write_them(text):
    assert dates_of(text, "n/a") == [date(2026, 3, 14), None]


def test_the_column_says_whether_the_day_comes_first():
    assert dates_of("01/02/2026", "14/03/2026")[0] == date(2026, 2, 1)
    assert dates_of("01/02/2026", "03/14/2026")[0] == date(2026, 1, 2)
    for others in (["2026-03-14"], ["14/03/2026", "03/14/2026"]):
        with pytest.raises(gk.GoldkitError, match="row 1, date: “01/02/2026” could have its day or its month first"):
            dates_of("01/02/2026", *others)
    for text in ("March", "26-03-14", "2026-02-30", "7"):
        with pytest.raises(gk.GoldkitError, match="is not a date"):
            dates_of(text)


def test_tags_in_every_spelling():
    cells = ["b; a;a", '["a", "b"]', "['b', 'a']", "['a' 'b']", "N/A"]
    runs = gk.read_runs(pl.DataFrame({"case_id": range(5), "score": 1, "slices": cells}))
    assert runs.table["slices"].to_list() == [["a", "b"]] * 4 + [[]]


def test_na_is_no_group_but_may_be_a_stratum():
    runs = gk.read_runs(pl.DataFrame({"case_id": [1, 2], "score": 1, "group": "NA", "stratum": ["NA", "null"]}))
    assert runs.roster["stratum", "group"].rows() == [("NA", None), (None, None)]


@pytest.mark.parametrize("column", ["stratum", "slices", "system", "version"])
def test_names_that_differ_only_in_letter_case_are_refused(column):
    with pytest.raises(gk.GoldkitError, match=r"rows 1 and 2 have the \w+ “billing” and “Billing”, .* letter case"):
        gk.read_runs(pl.DataFrame({"case_id": [1, 2], "score": 1, column: ["billing", "Billing"]}))


def test_a_missing_column_prints_a_mapping_that_works(write):
    path = write("a.jsonl", '{"item": {"id": "a"}, "result": {"reward": 1}}')
    with pytest.raises(gk.GoldkitError, match="no case_id or score column") as refusal:
        gk.read_runs(path)
    mapping = json.loads(refusal.value.remedy.split("columns=")[1].split(" or,")[0])
    assert gk.read_runs(path, columns=mapping).table["case_id", "score"].rows() == [("a", 1)]


def test_a_repeated_key_prints_a_mapping_that_works(write):
    path = write("a.csv", "task,case_id,score\nx,1,1\ny,1,0\n")
    with pytest.raises(gk.GoldkitError, match="rows 2 and 3 have the same case_id “1”") as refusal:
        gk.read_runs(path)
    assert "--column case_id=task+case_id" in refusal.value.remedy
    assert gk.read_runs(path, columns={"case_id": "task+case_id"}).table["case_id"].to_list() == ["x/1", "y/1"]


def test_a_case_has_one_stratum():
    frame = pl.DataFrame({"case_id": "a", "run": [1, 2, 3], "score": 1, "stratum": ["x", None, "x"]})
    assert gk.read_runs(frame).table["stratum"].to_list() == ["x"] * 3
    with pytest.raises(gk.GoldkitError, match="rows 1 and 2 give case “a” a different stratum"):
        gk.read_runs(frame.fill_null("y"))
    with pytest.raises(gk.GoldkitError, match="rows 1 and 2 give case “a” a different slices"):
        gk.read_runs(frame.with_columns(slices=pl.Series(["a;b", "a", "b;a"])))


def test_dotted_paths_reach_into_json_structs_and_cells(write, tmp_path):
    rows = [{"case_id": n, "Scores": {"gpt-4.1": [n]}} for n in (0, 1)]
    pl.DataFrame(rows).write_parquet(tmp_path / "a.parquet")
    pl.DataFrame([row | {"Scores": json.dumps(row["Scores"])} for row in rows]).write_csv(tmp_path / "a.csv")
    for path in (write("a.json", json.dumps(rows)), tmp_path / "a.parquet", tmp_path / "a.csv"):
        assert gk.read_runs(path, columns={"score": "scores.gpt-4.1.0"}).table["score"].to_list() == [0, 1]


def test_a_heading_mapped_to_another_name_loses_its_own_meaning():
    frame = pl.DataFrame({"case_id": [1, 2], "status": ["pass", "fail"], "group": "billing"})
    runs = gk.read_runs(frame, columns={"score": "status", "stratum": "group"})
    assert runs.table["score"].to_list() == [1, 0] and "group" not in runs.roster.columns


def test_only_the_cells_that_count_have_to_be_scores():
    frame = pl.DataFrame(
        {"case_id": [1, 2, 1, 3], "metric": ["a", "a", "b", None], "status": ["OK", "error", "", ""]}
    ).with_columns(score=pl.Series(["1", "Timeout", "fluent", "0"]))
    runs = gk.read_runs(frame, metric="a")
    assert runs.table["score", "status"].rows() == [(1, "scored"), (None, "errored"), (None, "unscored")]
    assert [(finding.code, finding.case_ids) for finding in runs.findings] == [("unscored", ("3",))]
    with pytest.raises(gk.GoldkitError, match="“a” and “b” and rows that name none"):
        gk.read_runs(frame)


def test_a_wide_table(write):
    path = write("a.csv", "case_id;Old;New\na;1;0,5\nb;;x\n")
    with pytest.raises(gk.GoldkitError, match="row 3, new: “x” is not a score"):
        gk.read_runs(path, systems=["old", "new"])
    with pytest.raises(gk.GoldkitError, match="no column “older”"):
        gk.read_runs(path, systems=["older"])
    runs = gk.read_runs(write("a.csv", "case_id;Old;New\na;1;0,5\nb;;0\n"), systems=["old", "new"])
    assert runs.table["system", "score"].rows() == [("old", 1), ("old", None), ("new", 0.5), ("new", 0)]


def test_scales():
    frame = pl.DataFrame({"case_id": [1, 2, 3], "score": [1, 3, 5]})
    assert gk.read_runs(frame).scale.kind == "measurement"
    assert gk.read_runs(frame, scale="1,5").scale.bounds == (1, 5)
    assert gk.read_runs(frame, pass_at=3, lower_is_better=True).table["score"].to_list() == [1, 1, 0]
    with pytest.raises(gk.GoldkitError, match="row 3, score: “5” is off the scale of 0 to 3"):
        gk.read_runs(frame, scale=(0, 3))


def test_files_name_their_systems_and_folders_tell_them_apart(write, tmp_path):
    for name in ("old/results.csv", "new/results.csv", "new/other.csv"):
        write(name, "case_id,score\na,1")
    assert gk.read_runs(tmp_path / "new").systems == ["other", "results"]
    assert gk.read_runs(tmp_path / "*" / "results.csv").systems == ["new/results", "old/results"]


def test_a_pandas_frame():
    pd = pytest.importorskip("pandas")
    cells = {"score": [True, None, "fail"], "run": pd.array([1, None, 1], "Int64"), "slices": [["a"], None, []]}
    frame = pd.DataFrame(cells, pd.Index(["a", "b", "c"], name="case_id")).assign(date=pd.Timestamp("2026-03-14"))
    table = gk.read_runs(frame).table
    assert table["case_id", "run", "score", "slices"].rows() == [
        ("a", "1", 1, ["a"]),
        ("b", None, None, []),
        ("c", "1", 0, []),
    ]
    assert set(table["date"]) == {date(2026, 3, 14)}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("case_id,score\n,\n", "has no rows of data"),
        ("case_id,score\n,1\n", "row 2, case_id: an empty cell"),
        ("case_id,score,Score\na,1,0\n", "2 columns named “score”"),
        ("case_id,score\na,1\nb,0,5\n", "row 3 has 3 cells"),
        ('case_id,score\n"a,1\nb,0\n', "row 2: a cell opens with a quote"),
        ("name,who,mark\na,system,1\n", "Its columns are “name”, “who” and “mark”"),
        ('{"case_id": "a", "score": 1}\n{"case_id": "b", "sc', "line 2: not valid JSON"),
        ("case_id,score\na,1".encode("utf-16-le"), "not a table of text"),
        (b"\xd0\xcf\x11\xe0 and so on", "old or password-protected workbook"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(write, content, cause):
    with pytest.raises(gk.GoldkitError, match=cause) as refusal:
        gk.read_runs(write("a.csv", content))
    assert refusal.value.remedy


@pytest.mark.parametrize(
    "options",
    [{"columns": {"id": "x"}}, {"columns": {"run": []}}, {"columns": "id"}, {"format": "helm"}, {"metric": "a"}],
)
def test_a_bad_option_is_refused(options):
    with pytest.raises(gk.GoldkitError):
        gk.read_runs(pl.DataFrame({"case_id": ["a"], "score": 1}), **options)


@pytest.mark.parametrize(
    ("cells", "suggested"),
    [
        ({"benchmark_id": "b", "example_id": [1, 2], "grade": 1}, "case_id=example_id"),
        ({"id": "job", "batch_id": [1, 1, 2], "prompt_id": [1, 2, 3], "score": 1}, "case_id=prompt_id"),
        ({"benchmark_id": "b", "question": ["x", "y"], "score": 1}, "case_id=question"),
        ({"case_id": [1, 2], "max_score": 1, "judge_score": [0, 1]}, "score=judge_score"),
    ],
)
def test_a_constant_column_is_not_suggested(cells, suggested):
    with pytest.raises(gk.GoldkitError, match=suggested):
        gk.read_runs(pl.DataFrame(cells))


@pytest.mark.parametrize(
    ("scores", "cause"), [([1.5, 2.5, -1e80], "row 3: .* too large"), ([1e-200, 0, 3e-200], "row 3: .* too small")]
)
def test_extreme_scores_are_refused_unless_they_only_pass_or_fail(scores, cause):
    frame = pl.DataFrame({"case_id": [1, 2, 3], "score": scores})
    with pytest.raises(gk.GoldkitError, match=cause):
        gk.read_runs(frame)
    assert gk.read_runs(frame, pass_at=0).scale.kind == "pass/fail"


@pytest.mark.parametrize("options", [{"pass_at": float("nan")}, {"lower_is_better": "false"}, {"date": "latest"}])
def test_an_option_that_could_pass_everything_is_refused(options):
    with pytest.raises(gk.GoldkitError):
        gk.read_runs(pl.DataFrame({"case_id": ["a"], "score": 1}), **options)


def test_a_heading_or_split_that_a_plan_gives_as_a_number_is_taken_as_text(write):
    path = write("a.csv", "case_id,2025,2026\na,1,0\nb,0,1")
    assert gk.read_runs(path, systems=[2025, 2026]).table["system"].unique().sort().to_list() == ["2025", "2026"]
    with pytest.raises(gk.GoldkitError, match="Unknown split “1”"):
        gk.read_runs(path, systems=["2025"], split=1)


def test_a_heading_may_hold_an_equals_sign(write):
    path = write("a.csv", "case_id,rouge(mode=f)\na,1\nb,0")
    assert gk.read_runs(path, columns=parse_mapping(["score=rouge(mode=f)"])).table["score"].to_list() == [1, 0]
    with pytest.raises(gk.GoldkitError, match="names no heading"):
        parse_mapping(["score="])


@pytest.mark.parametrize("repeats", [1, 3])
def test_a_seed_for_each_call_is_numbered_within_its_case(repeats):
    calls = pl.DataFrame({"run": range(300 * repeats)})
    calls = calls.with_columns(case_id=pl.col("run") // repeats, score=pl.col("run") % 7 > 0)
    rows = pl.concat(calls.with_columns(system=pl.lit(name)) for name in "ab")
    numbered = rows.with_columns(pl.col("run") % repeats + 1)
    assert gk.read_runs(rows).table.equals(gk.read_runs(numbered).table)
    with pytest.raises(gk.GoldkitError, match="share a key"):
        gk.read_runs(pl.concat([rows, rows.head(1)]))


def test_many_runs_of_the_same_cases_keep_their_names():
    rows = pl.DataFrame({"run": range(1000, 1300)}).join(pl.DataFrame({"case_id": ["a", "b"], "score": 1}), how="cross")
    assert gk.read_runs(rows).table["run"].to_list() == rows["run"].cast(pl.String).to_list()
