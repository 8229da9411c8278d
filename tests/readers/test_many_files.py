"""Many files of one shape are read in one pass, with the results and the errors that each has alone."""

import random

import polars as pl
import pytest

import goldkit as gk
from goldkit._read import sources

HEADER = "case_id,date,score,note"
# Lines that one file can end with. `{}` is its date.
ODDITIES = [
    *("", ",,,", HEADER, "Total,,1,", "z,{},maybe,", "z,{},1", "z,{},1,,extra", "a,{},1,", ",{},1,"),
    *('z,{},1,"two\nlines"', 'z,{},1,"open', 'z,{},"0,5",', "z,{},1.000,\ny,{},NA,", 'z,{},"1,000",', "z,{},90%,"),
    *("z,01/02/2026,1,", "z,13/02/2026,1,", "z,{},1,caf\xe9", "z,{},1e80,", "z,{},90,"),
]
OPTIONS = [{}, {"columns": {"system": "note"}}, {"columns": {"run": "file"}}, {"date": "latest"}]


def outcome(source, options):
    try:
        runs = gk.read_runs(source, **options)
    except gk.GoldkitError as error:
        return str(error)
    return runs.table.rows(named=True), runs.findings, runs.inputs


def both_ways(source, options, monkeypatch):
    together = outcome(source, options)
    with monkeypatch.context() as patch:
        patch.setattr(sources, "joined_text", lambda first, files: None)
        patch.setattr(sources, "joined_tables", list)
        return together, outcome(source, options)


def nights(write, endings, header=HEADER):
    texts = [f"{header}\na,{{}},1,x\nb,{{}},0,x\n{ending}" for ending in endings]
    return [
        write(f"{day}.csv", text.replace("{}", f"2026-03-0{day}").encode("cp1252")) for day, text in enumerate(texts, 1)
    ]


@pytest.mark.parametrize("oddity", ODDITIES)
def test_files_read_together_as_they_do_apart(write, monkeypatch, oddity):
    rng = random.Random(oddity)
    endings = rng.sample([oddity, rng.choice(ODDITIES[:3]), ""], 3)
    together, apart = both_ways(nights(write, endings), rng.choice(OPTIONS), monkeypatch)
    assert together == apart


@pytest.mark.parametrize(
    "endings", [('z,{},"0,5",', "z,{},1.000,"), ("z,{},0.5,", 'z,{},"1,000",'), ("z,13/02/2026,1,", "z,01/02/2026,1,")]
)
def test_one_file_does_not_settle_what_another_means(write, monkeypatch, endings):
    together, apart = both_ways(nights(write, endings), {}, monkeypatch)
    assert together == apart


def test_a_log_of_failures_keeps_each_files_rows(write):
    runs = gk.read_runs(nights(write, ["", ""], header="id,date,turn,failure"))
    assert runs.table["case_id"].to_list() == ["1.csv:2", "1.csv:3", "2.csv:2", "2.csv:3"]


@pytest.mark.parametrize("kind", ["csv", "parquet", "ndjson"])
def test_plain_files_are_one_table(tmp_path, monkeypatch, kind):
    for day in range(1, 4):
        rows = pl.DataFrame({"case_id": ["a", "b", "c"][:day], "score": 1, "turns": day})
        getattr(rows, f"write_{kind}")(tmp_path / f"{day}.{kind}")
    (table,) = sources.load_joined(tmp_path, ["score"], [], kind="runs", format=None, columns=None, encoding=None)
    assert [rows.height for _, rows in table.by_file(table.frame)] == [1, 2, 3]
    assert [each.system for each in sources.load(tmp_path, ["score"], kind="runs")] == ["1", "2", "3"]
    together, apart = both_ways(tmp_path, {}, monkeypatch)
    assert together == apart and [row["system"] for row in together[0]] == [*"122333"]


def test_a_run_that_crosses_midnight_has_one_date_in_every_measure(write):
    rows = ["a,x,2026-03-01 23:58,1", "a,y,2026-03-02 00:01,1", "b,x,2026-03-02 00:03,0", "b,y,2026-03-02 00:04,1"]
    files = [write(f"{place}.csv", f"case_id,metric,date,score,system\n{row},s") for place, row in enumerate(rows)]
    runs = gk.read_runs(files, metric="x", date="latest")
    assert runs.table.select(pl.col("date").cast(pl.String), "score").rows() == [("2026-03-01", 1), ("2026-03-01", 0)]


def test_an_error_names_its_own_file_and_row(write):
    files = nights(write, ["", "", "z,{},maybe,"])
    with pytest.raises(gk.GoldkitError, match=r"3\.csv, row 4, score: “maybe”"):
        gk.read_runs(files)
    with pytest.raises(gk.GoldkitError, match=r"1\.csv, row 2 and 2\.csv, row 2 have the same"):
        gk.read_runs(nights(write, ["", ""], header="case_id,day,score,system"))
