"""Symbols, false alarms by their text, and what a card shows."""

import json
import re
import shlex

import pytest
from click.testing import CliRunner

import goldkit as gk
from goldkit._cli import cli

GIFT = "Can I return a birthday gift to the Harbour Road branch without the receipt or the original box?"
FACTS = "The customer bought a copper kettle and two mugs on the ninth of March."
RULE = "Is the discount still applied when the order total is {} 50 after tax and postage?"


def record(text):
    return json.dumps({"text": text}) + "\n"


def clear(dataset, against, monkeypatch):
    """Run the first command that the report gives."""
    command = gk.leakage(dataset, against).tables["commands"]["command"][0]
    monkeypatch.chdir(dataset)
    done = CliRunner().invoke(cli, shlex.split(command.replace("$WHY", "It quotes the help page."))[1:])
    assert done.exit_code == 0, done.output


@pytest.mark.parametrize("text", ["total is {} 50", RULE])
@pytest.mark.parametrize("symbols", [("<=", ">="), ("$", "€"), ("<", ">"), ("==", "!=")])
def test_another_symbol_is_near_at_most(cases, texts, text, symbols):
    one, other = map(text.format, symbols)
    assert set(gk.leakage(cases(a=one), texts(t=other)).table["kind"]) <= {"near"}
    assert set(gk.leakage(cases(a=one, b=other)).table["kind"]) <= {"near"}
    assert "leak" not in [finding.code for finding in gk.check(cases(a=one), against=texts(t=other)).findings]
    assert gk.leakage(cases(a=one), texts(t=one.upper())).table["kind"].to_list() == ["exact"]


@pytest.mark.parametrize("joint", ["\n> ", '" +\n "', '"\n + "', "\n| ", "\n# "])
def test_markup_within_a_copy_is_no_word(cases, write, joint):
    prompt = write("system.md", f"Example: Where is my{joint}blue parcel now?")
    assert gk.leakage(cases(a="Where is my blue parcel now?"), prompt).table["kind"].to_list() == ["contained"]


def test_a_false_alarm_follows_its_text_and_hides_no_later_copy(folder, write, monkeypatch):
    dataset, harmless = folder([{"id": "a", "input": GIFT}]), record(f"The help page asks: {GIFT}")
    train = write("train data.jsonl", record(FACTS) * 3 + harmless)
    clear(dataset, train, monkeypatch)
    train.write_text(harmless)
    result = gk.leakage(dataset, train)
    assert (result.table.height, result.tables["cleared"]["other"].to_list()) == (0, ["train data.jsonl:1"])
    assert "option_unused" not in [finding.code for finding in result.findings]
    assert "leak" not in [finding.code for finding in gk.check(dataset, against=train).findings]
    train.write_text(harmless + record(FACTS) * 2 + record(f"{GIFT} Yes, within 30 days."))
    assert gk.leakage(dataset, train).table["other"].to_list() == ["train data.jsonl:4"]


def test_in_a_plain_file_a_second_copy_undoes_it(folder, write, monkeypatch):
    dataset, prompt = folder([{"id": "a", "input": GIFT}]), write("system.md", f"Be brief.\nThe help page: {GIFT}\n")
    clear(dataset, prompt, monkeypatch)
    prompt.write_text(f"Be kind.\n\nBe very brief.\nThe help page: {GIFT}\nSign off.\n")
    assert gk.leakage(dataset, prompt).table.is_empty()
    assert "leak" not in [finding.code for finding in gk.check(dataset, against=prompt).findings]
    prompt.write_text(f"The help page: {GIFT}\nUser: {GIFT}\nAgent: Yes.\n")
    assert gk.leakage(dataset, prompt).table.height == 1


def test_the_command_clears_a_pair_of_cases(folder, monkeypatch):
    dataset = folder([{"id": "a", "input": GIFT}, {"id": "b c", "input": GIFT}])
    clear(dataset, None, monkeypatch)
    assert gk.leakage(dataset).table.is_empty()


def test_an_entry_that_matches_nothing_is_reported_once_its_file_is_searched(folder, write):
    dataset = folder([{"id": "a", "input": GIFT}], ("a", "train.jsonl:211", "exact"))
    for name, ids in (("train.jsonl", [("a",)]), ("other.jsonl", [])):
        findings = gk.leakage(dataset, write(name, record(FACTS))).findings
        assert [finding.case_ids for finding in findings if finding.code == "option_unused"] == ids


@pytest.mark.parametrize("facts", [FACTS, FACTS * 20])
def test_a_card_shows_every_field_that_was_copied(cases, write, facts):
    fields = {"facts": facts, "message": GIFT}
    train = write("train.jsonl", json.dumps({**fields, "answer": "Yes, within thirty days of the purchase."}))
    for text in gk.leakage(cases(a=fields), train).tables["copies"].select("text", "other_text").row(0):
        assert GIFT in text
        assert FACTS in text


def test_a_card_marks_no_word_for_its_capitals(cases, texts):
    page = gk.leakage(cases(a=GIFT), texts(t=GIFT.replace("box", "tin").upper()))._repr_html_()
    assert re.findall(r"<mark[^>]*>(.*?)</mark>", page) == ["box", "TIN"]


def test_a_card_marks_no_field_for_its_place(cases, texts):
    page = gk.leakage(cases(a={"facts": FACTS, "message": GIFT}), texts(t=f"{GIFT} {FACTS}"))._repr_html_()
    assert "copper kettle" in page
    assert not "".join(re.findall(r"<mark[^>]*>(.*?)</mark>", page)).strip()


@pytest.mark.parametrize("show_text", [None, True, False])
@pytest.mark.parametrize("guard", [{}, {"split": "holdout"}, {"privacy": {"sensitivity": "confidential"}}])
def test_a_terminal_shows_text_exactly_when_a_page_does(cases, texts, show_text, guard):
    result = gk.leakage(cases(a={"input": GIFT, **guard}), texts(t=f"User: {GIFT}"), show_text=show_text)
    is_open = show_text is not False and not guard
    assert ["Harbour" in shown for shown in (str(result), result._repr_html_())] == [is_open, is_open]
