import json
import pickle
import re
from base64 import b64decode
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
    assert result.table["output"].to_list() == ["It is -7"]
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


def test_an_input_of_chat_messages_is_a_dialogue():
    chat = '[{"role": "user", "content": "Hi"}, {"role": "assistant", "content": [{"type": "text", "text": "Yes?"}]}]'
    assert laid_out(chat) == "user: Hi\n\nassistant: Yes?"


@pytest.mark.parametrize("given", ['{"a":19.90}', '{"a": "x y", "a": "y z"}', '{"a": NaN,  "b":1e3}'])
def test_an_output_is_shown_as_it_was_given(given):
    runs = pl.DataFrame({"case_id": "a", "score": [0], "output": given, "expected": given})
    assert unescape(gk.cases(runs, show_text=True)._repr_html_()).count(given) == 2


def two_outputs(old, new):
    return pl.DataFrame({"case_id": "a", "system": ["new", "old"], "score": [0, 1], "output": [new, old]})


def test_a_difference_late_in_a_long_output_is_shown():
    page = gk.cases(two_outputs("word " * 9000 + "yes", "word " * 9000 + "no"), show_text=True)._repr_html_()
    assert "<mark>yes</mark>" in page and "<mark>no</mark>" in page


@pytest.mark.parametrize("apart_by", ["system", "version"])
def test_an_output_that_was_not_recorded_is_not_an_empty_one(write, apart_by):
    files = [
        write("with.csv", f"case_id,{apart_by},score,output\na,1,1,Paris\nb,1,0,\n"),
        write("without.csv", f"case_id,{apart_by},score\na,2,1\nb,2,0\n"),
    ]
    table = gk.cases(files, show_text=True).table.drop_nulls("score").sort(apart_by, "case_id")
    assert table["output"].to_list() == ["Paris", "", None, None]


def test_an_empty_cell_is_shown_as_an_empty_output(write):
    runs = write("runs.csv", two_outputs("Paris", None).write_csv())
    assert "(empty)" in gk.cases(runs, show_text=True)._repr_html_()
    assert "(empty)" not in gk.cases(runs, show_text=False)._repr_html_()


def test_a_flaky_system_shows_its_failing_run_beside_the_usual_one_of_a_better_system():
    scores = {"old": [1, 1, 1, 1, 0], "new": [1, 1, 0, 1, 0]}
    runs = [("a", name, run, score, f"{name} {score}") for name in scores for run, score in enumerate(scores[name])]
    runs = pl.DataFrame(runs, schema=["case_id", "system", "run", "score", "output"], orient="row")
    assert gk.cases(runs, systems=["old", "new"], show_text=True).table["output"].to_list() == ["old 1", "new 0"]


def test_ids_choose_the_measure():
    wide = pl.DataFrame({"case_id": ["a", "b"], "score": [1, 0], "cost": [0.25, 0.75]})
    runs = gk.read_runs(
        wide, metrics={"score": {}, "cost": {"scale": "measurement", "lower_is_better": True, "unit": "$"}}
    )
    result = gk.cases(runs, ids=pl.DataFrame({"case_id": ["b", "a", "a"], "metric": ["cost", None, "cost"]}))
    assert result.table["case_id", "metric", "score"].rows() == [
        ("b", "cost", 0.75),
        ("a", "score", 1),
        ("a", "cost", 0.25),
    ]
    assert "$0.750" in result._repr_html_()
    with pytest.raises(gk.GoldkitError, match="Did you mean “cost”"):
        gk.cases(runs, ids=pl.DataFrame({"case_id": ["a"], "metric": ["costs"]}))


def test_listed_outputs_each_get_a_card_with_just_the_listed_criteria():
    rated = [("a", f"s{n}", criterion, 1, 0) for n in range(9) for criterion in ("tone", "facts")]
    ratings = gk.read_ratings(pl.DataFrame(rated, ["case_id", "system", "criterion", "human", "judge"], orient="row"))
    ids = pl.DataFrame({"case_id": "a", "system": [f"s{n}" for n in range(8, 0, -1)], "criterion": "facts"})
    cards = gk.cases(ratings, ids=ids).show("main").cards
    assert [[panel.title for panel in card.panels] for card in cards] == [[name] for name in ids["system"]]
    assert {card.panels[0].labels for card in cards} == {"facts – Humans: pass (human). Judges: fail (judge)."}


def test_hundreds_of_cases_each_get_a_card_and_further_ones_are_handed_over_with_their_text():
    runs = pl.DataFrame({"case_id": range(3000), "score": 0}).with_columns(output=pl.format("said-{}.", "case_id"))
    page = gk.cases(runs, show_text=True)._repr_html_()
    handed_over = b64decode(re.search(r"text/csv;base64,([^\"]+)", page)[1]).decode()
    assert page.count("<article") == 500
    assert len(set(re.findall(r"said-\d+", page + handed_over))) == 3000


@pytest.mark.parametrize("word", ["word ", "退款。"])
def test_many_long_cases_make_a_small_page(word):
    runs = pl.DataFrame({"case_id": range(2000), "score": 0, "output": word * 4000})
    assert len(gk.cases(runs, show_text=True)._repr_html_().encode()) < 1_600_000
