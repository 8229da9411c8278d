"""`coverage` on traffic that has only its text."""

import json
import pickle

import numpy as np
import polars as pl
import pytest

import goldkit as gk
from benchmarks.error_rates.coverage import drawn_from_its_traffic, on_topics
from benchmarks.traffic_gaps import topics_found

CARD = "4111 1111 1111 1111"


def cases(texts, **columns):
    return pl.DataFrame({"id": [f"c{number}" for number in range(len(texts))], "input": texts, **columns})


def traffic(texts, **columns):
    return pl.DataFrame({"input": texts, **columns})


@pytest.fixture(scope="module")
def planted():
    """A set on 15 topics, and traffic on those and 5 more, with each message's topic."""
    rng = np.random.default_rng(0)
    topics = rng.integers(20, size=600)
    return on_topics(rng, rng.integers(15, size=200)), on_topics(rng, topics), topics


def test_the_first_picks_are_the_missing_topics(planted):
    known, messages, topics = planted
    result = gk.coverage(cases(known), traffic=traffic(messages), add=10)
    gaps, reach = result.tables["gaps"], result.tables["reach"]
    assert gaps.columns == ["rank", "row", "stands_for", "nearest_case", "similarity"]
    assert reach.columns == ["added", "covered"]
    assert set(topics[gaps["row"][:6]]) >= {15, 16, 17, 18, 19}
    assert reach["added"].to_list() == list(range(11))
    assert reach["covered"].is_sorted()
    assert reach["covered"][-1] > result.tables["random_reach"]["covered"][-1] + 0.05
    assert 0.1 < result.tables["unlike"]["low"][0] < np.mean(topics >= 15)
    assert result.headline.startswith("At least")
    alike = result.tables["alike"].join(gaps, on="rank")
    assert np.mean(topics[alike["row"]] == topics[alike["row_right"]]) > 0.9


def test_a_random_set_is_seldom_told_of_a_gap():
    assert drawn_from_its_traffic(np.random.default_rng(0), 25, cases=60, repeats=False)["alarm"].sum() <= 2


def test_cases_that_come_in_copies_make_no_gap(planted):
    rng = np.random.default_rng(1)
    messages = traffic(on_topics(rng, rng.integers(15, size=400)))
    assert gk.coverage(cases(planted[0] * 2), traffic=messages).tables["unlike"]["low"][0] == 0


def test_results_chats_and_fields_give_the_same_picks(planted, write):
    known, messages, _ = planted

    def picks(given, log):
        return gk.coverage(given, traffic=log, add=5).tables["gaps"]["row"].to_list()

    plain, log = picks(cases(known), traffic(messages)), traffic(messages)
    results = cases(known).rename({"id": "case_id"})
    assert picks(results.with_columns(score=1), log) == plain
    assert picks(pl.concat(results.with_columns(system=pl.lit(name)) for name in "ab"), log) == plain
    nested = [{"message": text, "facts": f"The account is in good standing, tier {text[:3]}."} for text in known]
    assert picks(cases(nested), log) == plain
    turns = [("system", "You are a helpful agent."), ("assistant", "How may I help you today?")]
    chats = [[{"role": role, "content": said} for role, said in [*turns, ("user", text)]] for text in messages]
    assert picks(cases(known), write("log.jsonl", "\n".join(json.dumps({"input": chat}) for chat in chats))) == plain
    wrapped = [f"Answer the question below as briefly as you can, and cite the policy. {text}" for text in known]
    assert picks(cases(wrapped), log) == plain


def test_a_script_with_no_spaces():
    rng = np.random.default_rng(0)
    topics = rng.integers(8, size=300)
    known, messages = (on_topics(rng, own, spaced=False) for own in (rng.integers(6, size=100), topics))
    gaps = gk.coverage(cases(known), traffic=traffic(messages), add=2).tables["gaps"]
    assert set(topics[gaps["row"]]) == {6, 7}


def test_blank_rows_are_counted_and_keep_the_rows_in_place(write):
    log = write("log.csv", 'input\n""\nwhere is my parcel\n\n?!\nrefund\nrefund\n')
    result = gk.coverage(cases(["Where is my parcel?"]), traffic=log)
    assert result.tables["gaps"].rows() == [(1, 4, pytest.approx(2 / 3), None, 0.0)]
    with pytest.raises(gk.GoldkitError, match="No message"):
        gk.coverage(cases(["Where is my parcel?"]), traffic=traffic(["", None, "?"]))


def test_one_message_many_times_is_one_pick(planted):
    known, messages, _ = planted
    flood = [f"Where is order {number}?" for number in range(10_000)]
    for log in (traffic([*messages, *["ping"] * 10_000]), traffic([*messages, *flood])):
        gaps = gk.coverage(cases(known), traffic=log, add=5).tables["gaps"]
        assert (gaps["row"] >= 600).to_list() == [True, False, False, False, False]
        assert gaps["stands_for"][0] == pytest.approx(10_000 / 10_600, abs=0.02)
    counted = gk.coverage(cases(known), traffic=traffic(["ping", known[0]], count=[30, 10]))
    assert counted.tables["reach"].rows() == [(0, 0.25), (1, 1.0)]


def test_traffic_that_the_set_holds_leaves_nothing_to_add(planted):
    result = gk.coverage(cases(planted[0]), traffic=traffic(planted[0]))
    assert result.tables["gaps"].is_empty()
    assert result.tables["reach"].rows() == [(0, pytest.approx(1))]
    assert "nearly" in str(result)


def test_text_is_shown_only_when_asked_and_never_published():
    secret = "Can the zanzibar lighthouse voucher be spent twice in one week?"
    known = cases([secret, "Why was my kettle late?"], split=["holdout", "development"])
    log = traffic([f"Charge my quokka card {CARD} please", "zanzibar marmalade", f"{'walrus nougat ' * 9}{secret}"])
    for show_text in (None, False):
        result = gk.coverage(known, traffic=log, show_text=show_text)
        assert b"quokka" not in pickle.dumps(result)
    result = gk.coverage(known, traffic=log, show_text=True)
    assert result.tables["gaps"].height == 3
    for shown in (str(result), result._repr_html_(), str(result.tables["gap_texts"].rows())):
        assert "quokka card [card number]" in shown
        assert "kettle" in shown
        assert "lighthouse" not in shown
    assert "quokka" not in result.to_json()


@pytest.mark.parametrize("text", ["my quokka card was stolen\nhello\n", "input,count\nhello, my quokka card\n"])
def test_an_error_quotes_no_message(write, text):
    with pytest.raises(gk.GoldkitError) as error:
        gk.coverage(cases(["Where is my parcel?"]), traffic=write("log.csv", text))
    assert "quokka" not in str(error.value)


def test_without_inputs_the_labels_still_count_and_bare_text_is_refused(example):
    result = gk.coverage(example / "runs.csv", traffic=example / "traffic.csv")
    assert result.tables["drift"].height
    assert "not_given" in [finding.code for finding in result.findings]
    with pytest.raises(gk.GoldkitError, match="Name the dataset"):
        gk.coverage(example / "runs.csv", traffic=traffic(["Where is my parcel?"]))


def test_the_example_lacks_the_loyalty_scheme(example):
    result = gk.coverage(example / "support", traffic=example / "traffic.csv", add=5)
    assert pl.read_csv(example / "traffic.csv")["input"][result.tables["gaps"]["row"]].str.contains("points").all()
    assert result.headline.startswith("At least")
    assert result.parameters["input_field"] == "message"


@pytest.mark.realdata
def test_forty_picks_find_most_missing_intents(realdata):
    messages = pl.read_csv(realdata / "banking77" / "messages.csv")
    found = [topics_found(messages["text"], messages["category"], seed)["picked"] for seed in range(3)]
    assert np.mean(found) >= 16
