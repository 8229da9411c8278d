"""`goldkit sample --gaps`."""

import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import goldkit as gk
from benchmarks.error_rates.coverage import on_topics
from goldkit._cli import cli


def run(*words, code=0):
    done = CliRunner().invoke(cli, list(map(str, words)))
    assert done.exit_code == code, done.output
    return done.output


@pytest.fixture
def topics(tmp_path, monkeypatch):
    """Each message's topic. The folder `golden` has the first six of ten."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    own = rng.integers(10, size=300)
    messages = on_topics(rng, own)
    pl.DataFrame({"input": messages}).write_csv("log.csv")
    pl.DataFrame({"id": range(90), "input": on_topics(rng, rng.integers(6, size=90))}).write_csv("cases.csv")
    run("init", "golden", "--from", "cases.csv")
    return dict(zip(messages, own.tolist(), strict=True))


def test_it_drafts_the_picks_of_coverage_and_then_moves_on(topics):
    run("sample", "log.csv", "--dataset", "golden", "--gaps", 2, "--out", "first.csv")
    first = pl.read_csv("first.csv")
    rows = gk.coverage("golden", traffic="log.csv", add=2).tables["gaps"]["row"]
    assert first["input"].to_list() == [list(topics)[row] for row in rows]
    filled = dict.fromkeys(("expected", "why_this_exists", "provenance.rights", "privacy.review"), pl.lit("given"))
    first.with_columns(**filled).write_csv("first.csv")
    run("case", "propose", "golden", "--from", "first.csv", "--by", "author")
    assert "not drawn at random" in gk.read_dataset("golden").cases[first["id"][0]].provenance.selection
    run("sample", "log.csv", "--dataset", "golden", "--gaps", 2, "--out", "second.csv")
    assert {topics[text] for text in [*first["input"], *pl.read_csv("second.csv")["input"]]} == {6, 7, 8, 9}


def test_a_pick_that_is_in_the_training_data_gives_way_to_one_like_it(topics):
    best = list(topics)[gk.coverage("golden", traffic="log.csv", add=1).tables["gaps"]["row"][0]]
    pl.DataFrame({"text": [best]}).write_csv("train.csv")
    run("sample", "log.csv", "--dataset", "golden", "--gaps", 4, "--not-in", "train.csv", "--out", "drafts.csv")
    drafts = pl.read_csv("drafts.csv")["input"]
    assert best not in drafts
    assert {topics[text] for text in drafts} == {6, 7, 8, 9}


@pytest.mark.usefixtures("topics")
def test_counts_weigh_and_card_numbers_are_masked():
    pl.DataFrame({"input": ["hello there", "Charge 4111 1111 1111 1111 now"], "count": [1, 9]}).write_csv("two.csv")
    run("sample", "two.csv", "--dataset", "golden", "--gaps", 1, "--out", "drafts.jsonl")
    assert pl.read_ndjson("drafts.jsonl")["input"].to_list() == ["Charge [card number] now"]
    assert "--dataset" in run("sample", "two.csv", "--gaps", 1, "--out", "other.csv", code=2)


@pytest.mark.parametrize("text", ["total is {} 50", "Is the discount applied when the order total is {} 50 after tax?"])
def test_a_draw_keeps_messages_that_differ_in_a_symbol(write, tmp_path, text):
    log = write("log.jsonl", "\n".join(json.dumps({"input": text.format(sign)}) for sign in ("<=", ">=")))
    held = write("held.jsonl", json.dumps({"id": "a", "input": text.format("==")}))
    run("sample", log, "--dataset", held, "--per-stratum", 2, "--out", tmp_path / "drafts.csv")
    assert pl.read_csv(tmp_path / "drafts.csv").height == 2


@pytest.mark.parametrize("avoided", ["a deprecated case", "training data"])
def test_a_template_does_not_make_every_pick_a_copy(topics, avoided):
    template = "You are the assistant of a shop. Read the note below with care, and then answer in one short sentence. "
    for name in ("log.csv", "cases.csv"):
        pl.read_csv(name).with_columns(input=template + pl.col("input")).write_csv(name)
    run("init", "templated", "--from", "cases.csv")
    flags = []
    if avoided == "training data":
        pl.DataFrame({"text": [f"{template}Is it going to rain?"]}).write_csv("train.csv")
        flags = ["--not-in", "train.csv"]
    else:
        run("case", "deprecate", "templated", "1", "--by", "author", "--reason", "old")
    run("sample", "log.csv", "--dataset", "templated", "--gaps", 1, *flags, "--out", "drafts.csv")
    best = gk.coverage("templated", traffic="log.csv", add=1).tables["gaps"]["row"]
    assert pl.read_csv("drafts.csv")["input"].equals(pl.read_csv("log.csv")["input"].gather(best))
