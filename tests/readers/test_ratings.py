import polars as pl
import pytest

import goldkit as gk

LONG = "case_id,rater,label\n007,human,pass\n007,judge,Yes\n7,human,FAIL\n7,judge,1\nc,human,\nc,judge,0\n"
EXPECTED = [("007", "human", 1), ("007", "judge", 1), ("7", "human", 0), ("7", "judge", 1), ("c", "judge", 0)]


def values(ratings):
    return ratings.table.select("case_id", "rater", "value").rows()


def codes(ratings):
    return {finding.code: finding for finding in ratings.findings}


@pytest.mark.parametrize(
    "text",
    [
        LONG,
        "case_id,human,judge\n007,pass,yes\n7,fail,1\nc,,0\n",
        "Labels for March\n\n Case_ID ;HUMAN;Judge\r\n007;Correct.;TRUE\r\n\r\n7;**No**.;1.0\r\nc;n/a;false\r\n",
    ],
    ids=["long", "wide", "as saved by a person"],
)
def test_long_and_wide_tables_read_alike(write, text):
    ratings = gk.read_ratings(write("labels.csv", text))
    assert values(ratings) == EXPECTED
    assert (ratings.labels[None].level, ratings.findings) == ("binary", ())


def test_a_group_of_n_a_is_no_group(write):
    ratings = gk.read_ratings(write("labels.csv", "case_id,group,run,judge\na,n/a,1.0,1\nb,shop,1,0\n"))
    assert (ratings.cases["group"].to_list(), ratings.table["run"].to_list()) == ([None, "shop"], ["1", "1"])


def test_raters_are_listed_and_the_rest_ignored(write):
    path = write("labels.csv", "item,who,said\na,first,pass\na,gpt,fail\na,other,pass\n")
    columns = {"case_id": "item", "rater": "who", "label": "said"}
    ratings = gk.read_ratings(path, humans=["first"], judges=["gpt"], columns=columns)
    assert values(ratings) == [("a", "first", 1), ("a", "gpt", 0)]
    assert "“other”" in codes(ratings)["left_out"].message


def test_a_task_listed_twice_is_counted_once(write):
    rows = "a,first,pass\na,second,fail\n"
    ratings = gk.read_ratings(write("export.csv", "case_id,rater,label\n" + rows * 2), humans=["first", "second"])
    assert ratings.table.height == 2
    assert codes(ratings)["left_out"].case_ids == ("a",)


@pytest.mark.parametrize(
    ("labels", "options", "level", "read"),
    [
        (["1", "3", "5"], {}, "ordinal", [1, 3, 5]),
        (["1", "3", "5"], {"pass_at": 3}, "binary", [0, 1, 1]),
        (["1", "3", "5"], {"scale": ["1,4"]}, "ordinal", [1, 3, None]),
        (["1", "3", "5"], {"scale": "measurement"}, "interval", [1, 3, 5]),
        (["Good", "poor", "good"], {"scale": ["poor", "fair", "good"]}, "ordinal", [2, 0, 2]),
        (["safe", "unsafe", "safe"], {"scale": ["unsafe", "safe"]}, "binary", [1, 0, 1]),
        (["tone", "facts", "Tone"], {}, "nominal", [1, 0, 1]),
        (["A", "B", "tie"], {"level": "pairwise"}, "pairwise", [1, 0, 0.5]),
    ],
)
def test_levels(labels, options, level, read):
    ratings = gk.read_ratings(pl.DataFrame({"case_id": list("abc"), "human": labels}), **options)
    assert (ratings.labels[None].level, ratings.table["value"].to_list()) == (level, read)


def test_a_judges_stray_answer_is_counted_and_its_probabilities_are_kept():
    frame = pl.DataFrame({"case_id": list("abc"), "human": [1, 0, 1], "words": ["yes", "I refuse", "no"]})
    ratings = gk.read_ratings(frame.with_columns(odds=pl.Series([0.9, 0.2, 1])), judges=["words", "odds"])
    assert ratings.table.filter(rater="words")["value"].to_list() == [1, None, 0]
    assert ratings.table.filter(rater="odds")["score"].to_list() == [0.9, 0.2, 1]
    assert codes(ratings)["off_scale"].case_ids == ("b",)


def test_a_dataset_gives_strata_and_drops_cases_that_it_lacks(example):
    known = gk.read_dataset(example / "support").table.filter(status="accepted").row(0, named=True)
    frame = pl.DataFrame({"case_id": [known["case_id"], "stranger"], "judge": [1, 0]})
    ratings = gk.read_ratings(frame, dataset=example / "support")
    assert ratings.cases["case_id", "stratum"].rows() == [(known["case_id"], known["stratum"])]
    assert codes(ratings)["unknown_cases"].case_ids == ("stranger",)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (LONG + "d,human,maybe\n", {}, r"labels.csv, row 8, human: “maybe” is not a label"),
        (LONG + "7,human,pass\n", {}, "rows 4 and 8 have the same case_id “7”"),
        (LONG + ",human,pass\n", {}, "row 8, case_id"),
        (LONG + "d,,pass\n", {}, "row 8, rater"),
        (LONG, {"judges": ["jugde"]}, "Did you mean “judge”"),
        (LONG, {"humans": ["judge"], "judges": ["judge"]}, "as a human and as a judge"),
        ("case_id,system,judge\na,Base,1\nb,base,1\n", {}, "differ only in letter case"),
        (LONG, {"level": "likert"}, "Unknown level"),
        (LONG, {"criterion": "tone"}, "Unknown criterion"),
        ("id,human,judge\na,1,1\n", {}, "--column case_id=id"),
        ("case_id,first,gpt\na,1,1\n", {}, "who is a human and who a judge"),
        ("case_id,human,judge,order\na,A,A,second\n", {}, "“second” is not a known order"),
        ("case_id,human,judge\n", {}, "no rows"),
    ],
)
def test_bad_input_names_the_cause(write, text, options, message):
    with pytest.raises(gk.GoldkitError, match=message):
        gk.read_ratings(write("labels.csv", text), **options)


def test_a_length_that_may_have_a_thousands_mark_is_refused(write):
    text = "case_id,judge,length\na,1,1.200\nb,0,{}\n"
    with pytest.raises(gk.GoldkitError, match=r"row 2, length: “1\.200” could have"):
        gk.read_ratings(write("labels.csv", text.format(950)))
    assert gk.read_ratings(write("labels.csv", text.format(0.95))).cases["length"].to_list() == [1.2, 0.95]


def test_a_column_of_labels_with_a_standard_name_means_nothing_else():
    ratings = gk.read_ratings(pl.DataFrame({"case_id": "a", "human": 1, "system": 0}), judges=["system"])
    assert (values(ratings), ratings.cases["system"].item()) == ([("a", "human", 1), ("a", "system", 0)], None)


def same_labels(human, judge, **options):
    table = gk.read_ratings(
        pl.DataFrame({"case_id": range(len(human)), "human": human, "judge": judge}), **options
    ).table
    return (table.filter(rater="human")["value"] == table.filter(rater="judge")["value"]).to_list()


@pytest.mark.parametrize(
    "spelling",
    [
        "login;fees",
        "Login, Fees",
        "login | fees",
        "login+fees",
        '["login", "fees"]',
        "{'login', 'fees'}",
        "login\nfees;",
    ],
)
def test_a_set_of_categories_is_the_same_in_any_order(spelling):
    assert same_labels(["fees;login", "fees", "C"], [spelling, spelling, "C++"]) == [True, False, False]


def test_sets_may_be_lists():
    assert same_labels([["a", "b"], ["a"], []], [["b", "a"], ["b"], []]) == [True, False, True]


@pytest.mark.parametrize(
    ("human", "judge", "options"),
    [
        (["a;b;c", "c;b;a"], ["b;a;c", "c;b;a"], {}),
        (["1;0;1", "0;0;1"], ["1;1;0", "0;0;1"], {}),
        (["a;b", "c"], ["b;a", "c"], {"scale": ["a;b", "b;a", "c"], "level": "nominal"}),
    ],
    ids=["rankings", "marks", "stated"],
)
def test_order_is_kept_where_it_is_the_answer(human, judge, options):
    assert same_labels(human, judge, **options) == [False, True]


@pytest.mark.parametrize("name", ["judge_prompt_version", "Rubric Version", "grader", "judge_model", "judge_version"])
def test_a_judge_is_split_by_its_instrument(write, name):
    text = f"case_id,human,judge,{name}\na,1,1,v1.1\na,1,0,v1.10\nb,0,0,v1.1\nc,1,,\n"
    ratings = gk.read_ratings(write("labels.csv", text))
    assert ratings.judges == ("judge (v1.1)", "judge (v1.10)")
    assert (list(codes(ratings)), ratings.table.height, name in ratings.table) == (["judge_variants"], 6, True)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"judge": [1, 0], "rubric_version": [1, 2], "criterion": ["tone", "facts"]}, {}),
        ({"judge": [1, 0], "grader": ["pass", "fail"]}, {}),
        ({"grader": ["good", "poor"]}, {"columns": {"judge": "grader"}}),
    ],
    ids=["a rubric per criterion", "another rater's labels", "its own labels"],
)
def test_one_judge_stays_one(columns, options):
    assert gk.read_ratings(pl.DataFrame({"case_id": ["a", "b"], **columns}), **options).judges == ("judge",)


def test_a_column_that_may_describe_the_judge_is_named_and_can_be_mapped():
    frame = pl.DataFrame({"case_id": ["a", "b"], "judge": [1, 0], "prompt_version": [1, 2]})
    assert 'columns={"grader": "prompt_version"}' in codes(gk.read_ratings(frame))["mixed_setups"].remedy
    mapped = gk.read_ratings(frame, columns={"grader": "prompt_version"})
    assert (mapped.judges, list(codes(mapped))) == (("judge (1)", "judge (2)"), ["judge_variants"])


def test_other_columns_ride_along_whatever_their_names(write):
    text = "case_id,human,judge,seconds,score,item,humans,swapped\nb,1,0,12,7,x,y,z\na,0,0,3,8,x,y,z\n"
    ratings = gk.read_ratings(write("labels.csv", text))
    assert ratings.table.filter(rater="judge")["case_id", "seconds", "source_score"].rows() == [
        ("a", 3, 8),
        ("b", 12, 7),
    ]
    assert gk.calibration(ratings).table.filter(statistic="agreement")["estimate"].item() == 0.5


def test_ratings_display_as_a_summary_with_no_case_text(write):
    text = "case_id,stratum,date,input,note,human,judge\na,<b>,2026-03-01,secret,secret,1,my secret\nb,x,,secret,,0,0\n"
    ratings = gk.read_ratings(write("labels.csv", text))
    for shown in (repr(ratings), ratings._repr_html_()):
        assert all(fact in shown for fact in ("4 labels on 2 cases", "2026-03-01", "note", "off the scale"))
        assert "secret" not in shown
    assert "<b>" not in ratings._repr_html_()


def test_the_encoding_can_be_named(tmp_path):
    (tmp_path / "labels.csv").write_bytes("case_id,stratum,judge\na,退款,1\n".encode("gbk"))
    assert gk.read_ratings(tmp_path / "labels.csv", encoding="gbk").cases["stratum"].item() == "退款"


@pytest.mark.parametrize(
    ("typed", "code"), [("judge.", "similar_names"), ("\uff4audge", "similar_names"), ("judge-2", "left_out")]
)
def test_an_ignored_rater_spelt_nearly_like_a_listed_one_draws_a_warning(write, typed, code):
    path = write("a.csv", f"case_id,rater,label\na,human,pass\na,judge,pass\nb,human,fail\nb,{typed},fail")
    assert list(codes(gk.read_ratings(path))) == [code]


def test_the_public_frames_join_to_a_results_tables(example):
    ratings = gk.read_ratings(example / "ratings.csv", humans=["simulated-a"], dataset=example / "support")
    wrong = gk.calibration(ratings).tables["disagreements"]
    assert ratings.table.join(wrong, on=["case_id", "system"]).height == 2 * wrong.height > 0
    assert ratings.cases.join(wrong, on=["case_id", "system", "stratum"]).height == wrong.height


@pytest.mark.parametrize(("off", "warned"), [(1, False), (10, True)])
def test_many_human_labels_off_the_scale_draw_a_warning(off, warned):
    frame = pl.DataFrame({"case_id": range(50), "human": [9] * off + [3] * (50 - off)})
    assert ("missing_could_reverse" in codes(gk.read_ratings(frame, scale=(1, 5)))) == warned


def pairs_labelled(*labels):
    given = [label for label, times in zip(labels, (40, 20, 20, 20), strict=True) for _ in range(times)]
    return pl.DataFrame({"case_id": range(100), "human": given, "judge": given})


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (("model_a", "model_b", "tie", "tie (bothbad)"), {}),
        (("model_a", "model_b", "both_bad", "Both good"), {"level": "pairwise"}),
        (("1", "2", "1.5", "1.5"), {"ties": [1.5]}),
        (("new", "old", "Unsure", "tie"), {"ties": ["unsure"]}),
    ],
)
def test_a_draw_is_half_a_win(labels, options):
    table = gk.calibration(gk.read_ratings(pairs_labelled(*labels), **options), sampling="random").table
    assert table.filter(pl.col("statistic").str.ends_with("win_rate"))["estimate"].to_list() == pytest.approx([0.6] * 3)


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (("1", "2", "1.5", "1.5"), {"level": "pairwise"}),
        (("1", "1", "1.5", "1.5"), {"level": "pairwise"}),
        (("model_a", "model_b", "tie", "unsure"), {}),
        (("new", "new", "old", "unsure"), {"level": "pairwise"}),
    ],
)
def test_an_unknown_third_label_is_refused(labels, options):
    with pytest.raises(gk.GoldkitError, match="list it in ties"):
        gk.read_ratings(pairs_labelled(*labels), **options)


def test_labels_may_name_three_systems_if_the_scale_lists_them():
    ratings = gk.read_ratings(pairs_labelled("x", "y", "z", "tie"), level="pairwise", scale=["x", "y", "z"])
    assert ratings.table["value"].n_unique() == 4


@pytest.mark.parametrize(
    ("people", "small", "large"),
    [
        (["pass", "fail", None], ["Yes", "no", "no"], [0.9, 0.2, 0.4]),
        ([2, 4, None], [1, 5, 3], [2.5, 4, 4]),
        (["A", "B", "tie"], ["a", "a", "b"], ["tie", "B", None]),
    ],
)
def test_a_wide_file_needs_only_its_humans_named(people, small, large):
    others = {"coder3": people, "human_final": people, "cost_usd": [0.1, 0.2, 0.3], "words": [120, 80, 31]}
    frame = pl.DataFrame(
        {"item": [0, 1, 2], "coder1": people, "small": small, "large": large, "topic": list("xyz"), **others},
        strict=False,
    )
    options = {"humans": ["coder1"], "columns": {"case_id": "item"}}
    ratings = gk.read_ratings(frame, **options)
    assert (ratings.judges, list(codes(ratings))) == (("small", "large"), ["assumed"])
    assert ratings.table.equals(gk.read_ratings(frame, judges=["small", "large"], **options).table)
    assert gk.read_ratings(frame, judges=[], **options).judges == ()
