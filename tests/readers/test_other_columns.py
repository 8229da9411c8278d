"""A source's other columns are kept and change nothing, and Runs displays without their values."""

import pickle

import numpy as np
import polars as pl
import pytest

import goldkit as gk

AWKWARD = ["repeats", "missing", "total", "errored", "^a$", "^.*$", "*", "__row__", "__file__", "score_right", "place"]


def test_other_columns_keep_their_names_and_plain_numbers_become_numbers(write):
    text = "case_id,score,Latency ms,cost,zip,cached,note,Input,expected\n"
    text += "a,1,120,0.5,007,true,x,1,2\nb,0,NA,1e-3,8,False,,3,4"
    table = gk.read_runs(write("a.csv", text)).table
    assert table.drop("case_id", "system", "version", "run", "score", "status", "metric").to_dict(as_series=False) == {
        "input": ["1", "3"],
        "expected": ["2", "4"],
        "Latency ms": [120, None],
        "cost": [0.5, 0.001],
        "zip": ["007", "8"],
        "cached": [True, False],
        "note": ["x", None],
    }
    table = gk.read_runs(write("b.csv", "case_id;score;cost;tokens\na;1;0,5;1.200\nb;0;2;830")).table
    assert table["cost", "tokens"].rows() == [(0.5, "1.200"), (2, "830")]


def test_mapped_columns_do_not_come_back(write):
    path = write("a.csv", "case_id,reward,score,group,question,reason,reason\na,1,7,x,why,p,q")
    table = gk.read_runs(path, columns={"score": "reward", "stratum": "group", "input": "question"}).table
    assert table.columns[6:-1] == ["stratum", "input", "source_score", "source_reason", "source_reason "]
    assert table["score", "input", "source_score"].rows() == [(1, "why", 7)]


def test_other_cells_stay_with_their_rows(write):
    wide = gk.read_runs(write("a.csv", "case_id,old,new,n\na,1,0,5\n\nb,0,1,6"), systems=["old", "new"]).table
    assert wide["case_id", "n"].rows() == [("a", 5), ("b", 6)] * 2 and "old" not in wide.columns
    one = write("one.csv", "case_id,metric,score,n\na,x,1,1\na,y,1,2")
    two = write("two.jsonl", '{"case_id": "a", "score": 0, "n": 2.5, "meta": {"k": 1}}')
    assert gk.read_runs([one, two], metric="y").table["n", "meta"].rows() == [(2, None), (2.5, '{"k": 1}')]


def test_columns_of_any_type_are_no_reason_to_refuse(tmp_path, write):
    frame = pl.DataFrame({"case_id": ["a"], "score": 1, "meta": [{"k": [1]}], "raw": [b"\xff"], "nothing": None})
    frame.write_parquet(tmp_path / "a.parquet")
    both = gk.read_runs([tmp_path / "a.parquet", write("b.csv", "case_id,score,meta\na,0,x")])
    assert both.table["meta"].to_list() == ['{"k": [1]}', "x"]
    runs = gk.read_runs(frame.with_columns(pl.Series("thing", [object()], pl.Object)))
    assert pickle.loads(pickle.dumps(runs)).table["meta"].to_list() == [{"k": [1]}]


@pytest.mark.parametrize(
    "analysis", [gk.scores, gk.variance, lambda runs: gk.compare(runs, baseline="0", candidate="1")]
)
def test_no_name_changes_a_figure(analysis):
    system, run, case = np.indices((2, 2, 20)).reshape(3, -1)
    score = np.random.default_rng(0).random(80) < 0.7
    plain = pl.DataFrame({"system": system, "run": run, "case_id": case, "score": score, "split": "holdout"})
    runs = gk.read_runs(plain.hstack([pl.Series(name, range(80)) for name in AWKWARD]), split="holdout")
    assert runs.table["^a$"].to_list() == runs.table["repeats"].to_list() == [*range(80)]
    assert runs.cases().equals(gk.read_runs(plain).cases())
    assert analysis(runs).table.equals(analysis(gk.read_runs(plain)).table)


def test_runs_display_as_a_summary_without_text():
    cells = {"case_id": ["a", "A"], "system": "<b>$1 or $2", "score": [1, None], "date": ["2026-03-01", "2026-03-09"]}
    runs = gk.read_runs(pl.DataFrame(cells | {"stratum": "billing", "output": "SECRET", "customer": "SECRET"}))
    facts = ["2 results on 2 cases", "1 scored, 1 unscored", "billing", "2026-03-01 to 2026-03-09", "customer"]
    for shown in (repr(runs), runs._repr_html_()):
        assert all(fact in shown for fact in [*facts, "differ only in letter case"])
        assert "SECRET" not in shown
    assert "&lt;b&gt;$1" in runs._repr_html_() and "mathjax_ignore" in runs._repr_html_()
