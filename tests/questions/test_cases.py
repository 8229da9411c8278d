import json
import pickle
from html import unescape

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import goldkit as gk
from goldkit._display.cards import differences, laid_out

KINDS = {
    "open": {},
    "held": {"split": "holdout"},
    "private": {"privacy": {"sensitivity": "confidential"}},
}


@pytest.fixture
def dataset(write):
    lines = [
        {"id": name, "input": f"ask-{name}", "expected": {"kind": "exact", "value": f"key-{name}"}}
        | {"why_this_exists": f"why-{name}", **extra}
        for name, extra in KINDS.items()
    ]
    return gk.read_dataset(write("cases.jsonl", "\n".join(map(json.dumps, lines))))


def rows(**columns):
    ids = pl.DataFrame({"case_id": list(KINDS), **columns}).join(pl.DataFrame({"system": ["a", "b"]}), how="cross")
    texts = {name: pl.format(f"{name}-{{}}", "case_id") for name in ("input", "output", "reason")}
    return ids.with_columns(score=pl.col("system") == "a", **texts)


def everything(result):
    return result.to_json() + result._repr_html_() + repr(result) + str(pickle.dumps(result))


@pytest.mark.parametrize(("show_text", "shown"), [(None, {"open"}), (True, {"open"}), (False, set())])
def test_with_a_dataset_protected_text_is_never_shown(dataset, show_text, shown):
    result = gk.cases(gk.read_runs(rows(), dataset=dataset), show_text=show_text)
    assert {name for name in KINDS if f"-{name}" in everything(result)} == shown
    assert set(result.table.filter(withheld="protected")["case_id"]) == {"held", "private"}
    assert result._repr_html_().count("Withheld:") == 2


@pytest.mark.parametrize(("show_text", "shown"), [(None, set()), (True, {"open", "private"}), (False, set())])
def test_without_a_dataset_text_waits_for_the_flag(show_text, shown):
    result = gk.cases(rows(split=["dev", "Holdout", "dev"]), show_text=show_text)
    assert {name for name in KINDS if f"-{name}" in everything(result)} == shown
    assert ("--show-text" in result._repr_html_()) == (show_text is None)


def test_a_split_column_protects_a_case_that_the_dataset_does_not(dataset):
    runs = gk.read_runs(rows(split=["holdout", "holdout", "dev"]), dataset=dataset)
    assert "-open" not in everything(gk.cases(runs, show_text=True))


def test_ratings_show_each_raters_label_under_the_same_rule(dataset):
    labels = rows().drop("score", "reason").with_columns(human=1, judge=0)
    result = gk.cases(gk.read_ratings(labels, dataset=dataset))
    assert "Humans: pass (human). Judges: fail (judge)." in result._repr_html_()
    assert {name for name in KINDS if f"-{name}" in everything(result)} == {"open"}


def test_the_dataset_gives_the_input_the_answer_and_the_purpose(dataset):
    table = gk.cases(gk.read_runs(rows(), dataset=dataset), ids="open", systems=["b", "a"]).table
    assert table.select("system", "score", "input", "expected", "why", "output", "reason").rows() == [
        (system, score, "ask-open", "key-open", "why-open", "output-open", "reason-open")
        for system, score in (("b", 0), ("a", 1))
    ]


def test_a_table_of_ids_picks_each_cases_systems_and_captions_its_card():
    ids = pl.DataFrame({"case_id": ["private", "open"], "system": ["b", None], "note": ["tone", None]})
    result = gk.cases(rows(), ids=ids)
    assert result.table["case_id", "system", "note"].rows() == [
        ("private", "b", "tone"),
        ("open", "a", None),
        ("open", "b", None),
    ]
    assert ">tone<" in result._repr_html_()


def test_a_relabelled_case_shows_its_old_and_new_answer(example):
    dataset = gk.read_dataset(example / "support")
    relabels = gk.diff(dataset, old="2.0.0", new="3.0.0").table.filter(change="relabel")
    shown = gk.cases(dataset, ids=relabels["new"]).table.filter(pl.col("withheld").is_null())
    assert shown.height and (shown["expected"] != shown["old_expected"]).all()


def test_one_system_shows_its_differing_outputs():
    runs = pl.DataFrame(
        {"case_id": "a", "run": [1, 2, 3], "score": [1, 0, 1], "output": ["It is 7", "It is -7", "It is 7"]}
    )
    result = gk.cases(runs, show_text=True)
    html = result._repr_html_()
    assert result.table["output"].to_list() == ["It is 7"]
    assert "runs 1, 3" in html and "It is <mark>-7</mark>" in html


def test_a_history_shows_its_last_two_dates_unless_told():
    runs = pl.DataFrame({"case_id": "a", "date": ["2026-01-01", "2026-01-02", "2026-01-03"], "score": [1, 1, 0]})
    assert gk.cases(runs).table["date"].dt.day().to_list() == [2, 3]
    assert gk.cases(runs, dates=["2026-01-01", "2026-01-03"]).table["date"].dt.day().to_list() == [1, 3]


def test_a_history_shows_a_case_that_has_left_and_a_key_that_changed():
    rows = [("kept", "1", 1, "old key"), ("left", "1", 1, None), ("kept", "1", 2, "old key"), ("left", "1", 2, None)]
    rows += [("kept", "2", day, "new key") for day in (3, 4)]
    runs = pl.DataFrame(rows, schema=["case_id", "version", "day", "expected"], orient="row")
    runs = runs.with_columns(date=pl.date(2026, 1, "day"), score=1)
    table = gk.cases(runs, ids=["left", "kept"]).table
    assert table.select("case_id", pl.col("date").dt.day()).rows() == [
        ("left", 1),
        ("left", 2),
        ("kept", 3),
        ("kept", 4),
    ]
    relabelled = gk.cases(runs, ids=["kept"], dates=["2026-01-02", "2026-01-03"], show_text=True)
    assert "Expected: new key\n  Expected before, on 1: old key" in repr(relabelled)


def test_an_errored_result_is_not_a_failure():
    runs = pl.DataFrame({"case_id": ["a", "b"], "score": [None, 1], "status": ["errored", "scored"]})
    result = gk.cases(runs, ids=["a"])
    assert result.table["score"].to_list() == [None]
    assert "errored" in result._repr_html_() and "fail" not in result._repr_html_()


def test_an_unknown_case_is_refused_with_the_nearest():
    with pytest.raises(gk.GoldkitError, match="Did you mean “open”"):
        gk.cases(rows(), ids=["opne"])


def test_text_stays_text():
    hostile = "<script>alert(1)</script> & $x$"
    runs = pl.DataFrame({"case_id": hostile, "system": ["<b>", "<i>"], "score": [1, 0]})
    html = gk.cases(runs.with_columns(input=pl.lit(hostile), reason=pl.lit(hostile)), show_text=True)._repr_html_()
    assert not any(tag in html for tag in ("<script>", "<b>", "<i>"))
    assert unescape(html).count(hostile) == 4


@pytest.mark.parametrize(
    ("old", "new", "marked"),
    [
        ("We refund $40 today", "We refunded $40.50 today", ["refunded", "40.50"]),
        ("可以退款", "不可以退款", ["不"]),
        ("यह सही है", "यह सहीं है", ["सहीं"]),
        ("same", "same", []),
    ],
)
def test_differences_are_marked_by_whole_words(old, new, marked):
    assert [text for text, differs in differences([old, new])[1] if differs] == marked


@given(st.lists(st.text("ab 1.\n退", max_size=30), min_size=2, max_size=3))
def test_marking_keeps_every_character(texts):
    assert ["".join(text for text, _ in parts) for parts in differences(texts)] == texts


def test_json_and_chat_messages_are_laid_out():
    assert laid_out('{"a":[1],"é":2}') == '{"a": [1], "é": 2}'
    assert laid_out(json.dumps({"a": ["x" * 80]})).splitlines()[:2] == ["{", '  "a": [']
    chat = '[{"role": "user", "content": "Hi"}, {"role": "assistant", "content": [{"type": "text", "text": "Yes?"}]}]'
    assert laid_out(chat) == "user: Hi\n\nassistant: Yes?"


def test_many_long_cases_make_a_small_page():
    runs = pl.DataFrame({"case_id": range(400), "score": 0, "output": "word " * 4000})
    assert len(gk.cases(runs, show_text=True)._repr_html_()) < 400_000
