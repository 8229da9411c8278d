"""Input past a limit is refused before the work that the limit protects."""

import gzip
import json
import tracemalloc
import zipfile
from contextlib import contextmanager

import polars as pl
import pytest
import xlsxwriter

import goldkit as gk
from goldkit._files import limits

MEGABYTE = 1_000_000


@contextmanager
def refused(what, megabytes=40):
    """Expect a refusal that names the limit, with little of Python's memory used."""
    tracemalloc.start()
    try:
        with pytest.raises(gk.GoldkitError, match=f"the limit of [0-9,]+ {what}"):
            yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * MEGABYTE
    finally:
        tracemalloc.stop()


@pytest.fixture(autouse=True, scope="module")
def _imported():
    gk.read_runs(pl.DataFrame({"case_id": ["a"], "score": 1}))


def test_file_size(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    with refused("bytes"):
        gk.read_runs(tmp_path / "a.csv")


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_line_length(write, name):
    path = write(name, b"x" * (limits.LINE_BYTES + 1))
    with refused("bytes", megabytes=70):
        gk.read_runs(path)


@pytest.mark.parametrize("depth", [limits.NESTING + 1, 100_000])
def test_nesting(write, depth):
    with refused("levels"):
        gk.read_runs(write("a.jsonl", '{"case_id": "a", "score": 1, "x": ' + "[" * depth + "]" * depth + "}"))


def test_unpacked_size(write, tmp_path):
    packed = write("a.csv.gz", gzip.compress(b"0" * MEGABYTE) * 1000)
    with zipfile.ZipFile(tmp_path / "a.eval", "w") as archive:
        archive.writestr("header.json", "{}")
        archive.getinfo("header.json").file_size = 1000 * MEGABYTE
    for path in (packed, tmp_path / "a.eval"):
        with refused("bytes when unpacked"):
            gk.read_runs(path)


def test_a_small_file_that_implies_a_vast_rectangle(write, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["case_id", "score"])
        sheet.write(1_000_000, 5_000, "stray")
    keys = write("a.jsonl", "".join(f'{{"k{n}": 1}}\n' for n in range(8_000)))
    wide = write("a.csv", "case_id,score" + "," * 9_000 + "\na" * 30_000)
    for path in (tmp_path / "a.xlsx", keys, wide):
        with refused("cells"):
            gk.read_runs(path)


def test_rows_and_columns(write, tmp_path, monkeypatch):
    with refused("columns"):
        gk.read_runs(write("a.csv", "case_id,score" + "," * limits.COLUMNS + "\na,1"))
    monkeypatch.setattr(limits, "ROWS", 2)
    frame = pl.DataFrame({"case_id": range(3), "score": 1})
    frame.write_parquet(tmp_path / "a.parquet")
    for path in (tmp_path / "a.parquet", write("a.csv", frame.write_csv())):
        with refused("rows"):
            gk.read_runs(path)


def test_the_results_that_a_log_planned(write):
    run = {"task": "t", "model": "m", "dataset": {"sample_ids": [1]}, "config": {"epochs": 10**12}}
    with refused("results"):
        gk.read_runs(write("a.json", json.dumps({"eval": run, "samples": [{"id": 1, "epoch": 1}]})))


@pytest.mark.parametrize(
    ("column", "limit", "plural"), [("stratum", limits.STRATA, "strata"), ("system", limits.SYSTEMS, "systems")]
)
def test_strata_and_systems(column, limit, plural):
    frame = pl.DataFrame(
        {column: range(limit + 1), "case_id": range(limit + 1) if column == "stratum" else "a", "score": 1}
    )
    assert gk.read_runs(frame.head(limit)).table[column].n_unique() == limit >= 5_000
    with refused(plural):
        gk.read_runs(frame)


def test_systems_that_share_no_case():
    frame = pl.DataFrame({"case_id": range(20_000), "score": 1}).with_columns(system=pl.col("case_id") % 4_000)
    with refused("pairs of a system and a case"):
        gk.read_runs(frame)


@pytest.mark.parametrize("short_rows", [0, 100], ids=["throughout", "after short rows"])
def test_a_parquet_file_that_repeats_a_long_text(tmp_path, short_rows):
    text = pl.when(pl.col("case_id") >= short_rows).then(pl.lit("word " * 20_000, pl.Categorical()))
    rows = pl.DataFrame({"case_id": range(3_000), "score": 1}).with_columns(prompt=text)
    rows.write_parquet(tmp_path / "a.parquet")
    runs = gk.read_runs(tmp_path / "a.parquet")
    assert "prompt" not in runs.table.columns and [each.code for each in runs.findings] == ["cut_short"]
    with refused("bytes when unpacked"):
        gk.read_runs(tmp_path / "a.parquet", columns={"output": "prompt"})


def test_material_to_search_is_held_to_the_same_limits(write, tmp_path):
    cases = write("cases.jsonl", json.dumps({"id": "a", "input": "Can I return a gift without the receipt?"}))
    packed = write("a.txt.gz", gzip.compress(b"a\n" * MEGABYTE) * 60)
    rows = pl.select(id=pl.int_range(3_000), text=pl.lit("word " * 20_000, pl.Categorical()))
    rows.write_parquet(tmp_path / "a.parquet")
    for path in (packed, tmp_path / "a.parquet"):
        with pytest.raises(gk.GoldkitError, match="bytes when unpacked"):
            gk.leakage(cases, path)
