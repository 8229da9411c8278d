import json
import shutil
from importlib import import_module

import pytest

import goldkit as gk
from goldkit._govern import changes
from goldkit._govern.store import transaction

ODD = "</script><b>x</b> *a* costs $5 and $10"
CONTRACT = 'format = 1\n[policies]\nreturns = "v2"\n[slices.risky]\nreviewers = ["simulated-a", "simulated-c"]\n'


def proposal(case_id, **fields):
    return {
        "id": case_id,
        "stratum": "refunds",
        "input": f"Question {case_id}",
        "expected": {"kind": "exact", "value": "no"},
        "why_this_exists": "Guards against refunds after the window.",
        "provenance": {"source": "authored"},
        **fields,
    }


@pytest.fixture
def folder(write):
    """Make a dataset with these proposals."""

    def folder(*records):
        write("set/goldkit.toml", CONTRACT)
        path = write("set/cases.jsonl", "").parent
        with transaction(path) as change:
            changes.propose(change, records, by="simulated-d")
        return path

    return folder


@pytest.fixture
def queue(drive):
    return lambda path, letter: drive(gk.review_queue(path, reviewer=f"simulated-{letter}"))


def vote(form, verdict, why=""):
    form.set("RadioButtons", verdict)
    form.set("Textarea", why)
    form.click("Record verdict")


def statuses(path):
    return [case.status for case in gk.read_dataset(path).cases.values()]


def test_the_form_writes_what_the_command_writes(folder, queue, goldkit_command):
    path = folder(*map(proposal, "xyz"))
    copy = shutil.copytree(path, path.with_name("copy"))
    for letter, verdicts in (("a", ["accept", "reject", "reject"]), ("b", ["accept", "accept", "reject"])):
        form = queue(path, letter)
        for case_id, verdict in zip("xyz", verdicts, strict=True):
            vote(form, verdict, "Because.")
            flags = ["--verdict", verdict, "--rationale", "Because.", "--by", f"simulated-{letter}"]
            goldkit_command("case", "review", copy, case_id, *flags)
        assert "All done" in form.text
    assert statuses(path) == ["accepted", "disputed", "excluded"]
    assert (path / "cases.jsonl").read_bytes() == (copy / "cases.jsonl").read_bytes()
    assert gk.read_dataset(path).log == gk.read_dataset(copy).log


def test_the_second_reviewer_sees_nothing_of_the_first(folder, queue):
    path = folder(proposal("x"))
    before = queue(path, "b").text
    vote(queue(path, "a"), "reject", "The key is wrong.")
    second = queue(path, "b")
    assert second.text == before
    assert "All done" in queue(path, "A").text
    vote(second, "accept")
    assert "so it is disputed" in second.text


def test_refusals_are_shown_and_write_nothing(folder, queue):
    path = folder(proposal("x", why_this_exists=None))
    before, form = (path / "cases.jsonl").read_bytes(), queue(path, "a")
    for verdict, message in ((None, "No verdict"), ("reject", "rationale"), ("accept", "no why_this_exists")):
        vote(form, verdict)
        assert "Not saved" in form.text
        assert message in form.text
    assert (path / "cases.jsonl").read_bytes() == before


def test_a_double_click_does_not_judge_the_next_case(folder, queue):
    path = folder(*map(proposal, "xy"))
    form = queue(path, "a")
    button = form.buttons["Record verdict"]
    vote(form, "accept")
    button.click()
    form.click("Record verdict")
    assert ("You voted" in form.text, "Not saved" in form.text) == (True, False)
    assert [len(case.reviews) for case in gk.read_dataset(path).cases.values()] == [1, 0]


def test_a_case_that_changed_meanwhile_gets_no_verdict(folder, queue):
    path = folder(*map(proposal, "xy"))
    late = queue(path, "c")
    for letter in "ab":
        vote(queue(path, letter), "accept")
    vote(late, "reject", "Too vague.")
    assert "“x” changed while you read it" in late.text
    cases = path / "cases.jsonl"
    cases.write_bytes(cases.read_bytes().replace(b"Question y", b"Another question"))
    vote(late, "accept")
    assert "Another question" in late.text
    assert (statuses(path), b"simulated-c" in cases.read_bytes()) == (["accepted", "proposed"], False)


def test_skipped_cases_come_back_and_barred_ones_never_show(folder, queue):
    form = queue(folder(proposal("x", slices=["risky"]), proposal("y")), "b")
    assert "Case y" in form.text
    form.click("Skip")
    assert "1 skipped" in form.text
    form.click("Go to skipped")
    assert "Case y" in form.text


def test_protected_text_shows_only_when_asked_for(folder, queue):
    form = queue(folder(proposal("x", split="holdout"), proposal("y", privacy={"sensitivity": "confidential"})), "a")
    for case_id in "xy":
        assert ("Question" in form.text, list(form.buttons)) == (False, ["Show the protected text", "Skip"])
        assert "Why it exists" not in form.text
        form.click("Show the protected text")
        assert f"Question {case_id}" in form.text
        assert "Why it exists" in form.text
        vote(form, "accept")


def test_a_replacement_shows_what_changed_and_can_be_repinned(folder, queue):
    path = folder(proposal("x"))
    with transaction(path) as change:
        changes.propose(change, [proposal("y", supersedes="x", policy_refs=["returns@v1"])], by="simulated-d")
    form = queue(path, "a")
    form.click("Skip")
    assert all(words in form.text for words in ("Question x", "Question y", "returns@v1 (now v2)"))
    form.set("Checkbox", True)
    vote(form, "accept")
    assert gk.read_dataset(path).cases["y"].policy_refs == ("returns@v2",)


def test_a_chat_reads_as_a_dialogue_and_the_teams_own_fields_are_shown(folder, queue):
    chat = [{"role": "user", "content": "Is it late?"}, {"role": "assistant", "content": "No."}]
    own = {"input": {"messages": chat, "locale": "de"}, "policy_text": "Thirty days.", "split": "holdout"}
    form = queue(folder(proposal("x", **own)), "a")
    assert "Thirty" not in form.text
    form.click("Show the protected text")
    assert "user: Is it late?\n\nassistant: No.\n\nlocale: de" in form.text
    assert "Thirty days." in form.text


def test_text_stays_text(folder, queue):
    form = queue(folder(proposal(ODD, input={ODD: "\ud83d"}, why_this_exists=ODD)), "a")
    assert form.text.count(ODD) == 3
    assert json.dumps(form.text, ensure_ascii=False).encode()


def test_a_bare_file_or_a_blank_name_is_refused(folder, write):
    with pytest.raises(gk.GoldkitError, match="goldkit init"):
        gk.review_queue(write("bare.jsonl", '{"id": "x"}'), reviewer="simulated-a")
    with pytest.raises(gk.GoldkitError, match="name is needed"):
        gk.review_queue(folder(proposal("x")), reviewer=" ")


def test_a_batch_run_gets_no_form(tmp_path, monkeypatch):
    monkeypatch.setattr(import_module("goldkit._widgets.review_queue"), "in_batch", lambda: True)
    assert gk.review_queue(tmp_path, reviewer="simulated-a") is None
