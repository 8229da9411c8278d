import json
import shutil

import polars as pl
import pytest

import goldkit as gk
from goldkit._govern.changes import deprecate, dispute, review, supersede
from goldkit._govern.split import split
from goldkit._govern.tag import tag

SELF = [{"raised_by": "a", "resolved_by": "A", "outcome": "keep"}]


def test_a_sound_folder_has_no_fault(folder, goldkit_command):
    assert gk.check(folder.path).table.is_empty()
    assert goldkit_command("check", folder.path).exit_code == 0


@pytest.mark.parametrize(
    ("name", "fields", "codes"),
    [
        ("plain", {"why_this_exists": ""}, ["incomplete"]),
        ("plain", {"provenance": {}}, ["incomplete"]),
        ("plain", {"stratum": None}, ["incomplete"]),
        ("plain", {"expected": {"kind": "one_of"}}, ["bad_oracle", "edited"]),
        ("plain", {"reviewers": ["a"]}, ["bad_review"]),
        ("plain", {"reviewers": ["a", "A "]}, ["bad_review"]),
        ("risky", {"reviewers": ["counsel-a", "b"]}, ["bad_review"]),
        ("plain", {"disputes": SELF}, ["bad_review"]),
        ("plain", {"disputes": [{"raised_by": "a"}]}, ["bad_status"]),
        ("plain", {"status": "disputed"}, ["bad_status"]),
        ("new", {"group": "g1", "split": "holdout"}, ["bad_split"]),
        ("plain", {"allowed_uses": ["few_shot"]}, ["use_conflict"]),
        ("hidden", {"leakage_controls": {"training_allowed": True}}, ["use_conflict"]),
        ("plain", {"supersedes": "risky"}, ["bad_supersedes"]),
        ("new", {"supersedes": "nothing"}, ["bad_supersedes"]),
        ("plain", {"input": "another question"}, ["edited"]),
        ("plain", {"input": "another question", "reviews": []}, ["edited"]),
        ("plain", {"reviews": []}, ["edited"]),
        ("plain", {}, ["edited"]),
        ("hidden", {"split": "development"}, ["bad_split"]),
        ("plain", {"status": "proposed"}, ["bad_status"]),
        ("plain", {"status": "deprecated"}, ["bad_status"]),
        ("incident", {"status": "deprecated"}, ["bad_status"]),
        ("new", {"status": "accepted"}, ["bad_review", "bad_status"]),
        ("plain", {"last_reviewed": "last week"}, ["unreadable"]),
        ("new", {"redacted": {"hash": "0"}}, ["edited", "not_erased"]),
    ],
)
def test_an_edit_by_hand_is_an_error(folder, name, fields, codes):
    folder.edit(name, **fields)
    assert sorted(set(folder.faults())) == [(code, name) for code in codes]


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"policy_refs": ["returns@v0"]}, "stale_policy"),
        ({"policy_refs": ["returns"]}, "stale_policy"),
        ({"policy_refs": ["untracked@v1"]}, "incomplete"),
        ({"why_this_exists": "It is answer of plain."}, "answer_restated"),
        ({"slices": ["legl"]}, "unknown_name"),
    ],
)
def test_a_doubtful_edit_is_a_warning(folder, fields, code):
    folder.edit("plain", **fields)
    assert (folder.faults(), [found for found, _ in folder.faults("warning")]) == ([], [code])


@pytest.mark.parametrize(
    ("old", "new", "severity", "code"),
    [
        ("min_cases = 1", "min_cases = 5", "error", "thin_stratum"),
        ("min_cases = 1", "", "warning", "thin_stratum"),
        ("[slices.legal]", "[slices.legal]\nmin_cases = 2", "error", "thin_stratum"),
        ('"payments-team"', '""', "warning", "no_owner"),
        ('"One message"', '""', "warning", "incomplete"),
        ("min_cases = 1", "min_case = 1", "error", "bad_contract"),
        ('"One message"', "One message", "error", "bad_contract"),
        ("[policies]", '[[release.rules]]\nrequire = "min_rate"\n[policies]', "error", "bad_contract"),
        ("[policies]", '[[release.rules]]\nrequire = "all_pass"\nslice = "x"\n[policies]', "warning", "unknown_name"),
    ],
)
def test_the_contract_is_held_to(folder, old, new, severity, code):
    folder.replace("goldkit.toml", old, new)
    assert gk.check(folder.path).table.select("severity", "code").rows() == [(severity, code)]


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("cases.jsonl", "answer of plain", "another answer"),
        ("contract.toml", "min_cases = 1", "min_cases = 0"),
        ("manifest.json", '"plain"', '"other": "0", "plain"'),
        ("manifest.json", '"cases"', "cases"),
    ],
)
def test_an_altered_snapshot_fails_and_does_not_open(folder, file, old, new):
    folder.do(deprecate, "risky", by="a", reason="Easy.")
    folder.do(tag)
    folder.replace(f"versions/1.0.0/{file}", old, new)
    assert {code for code, _ in folder.faults()} == {"altered_history"}
    with pytest.raises(gk.GoldkitError, match=f"versions/1.0.0/{file}"):
        folder.read("1.0.0")
    assert len(folder.read("2.0.0").accepted) == 3


def test_a_removed_snapshot_dispute_or_log_entry_is_seen(folder):
    folder.do(dispute, "plain", by="a", reason="Unclear.")
    folder.edit("plain", status="accepted", disputes=[])
    assert folder.faults() == [("bad_status", "plain"), ("edited", "plain")]
    folder.replace("log.jsonl", '"author"', '"someone"')
    assert ("altered_history", None) in folder.faults("warning")
    shutil.rmtree(folder.path / "versions")
    assert ("altered_history", None) in folder.faults()


def test_one_slip_is_one_error(folder):
    folder.edit("plain", input="another question")
    folder.replace("cases.jsonl", '"question of risky"', '"question of risky')
    assert folder.faults() == [("edited", "plain"), ("unreadable", "risky")]


def test_a_deleted_log_is_an_error(folder):
    (folder.path / "log.jsonl").unlink()
    assert folder.faults() == [("altered_history", None)]


def test_a_rejection_cannot_be_overruled_by_hand(folder):
    folder.do(review, "new", by="a", verdict="reject", rationale="The answer is wrong.")
    folder.edit("new", status="accepted", reviewers=["a", "b"])
    assert folder.faults() == [("bad_status", "new")]


def test_a_split_given_since_the_last_version_cannot_be_changed_by_hand(folder):
    folder.do(lambda t: t.log("exposure", case_ids=["hidden"]))
    folder.do(split, rotate_at=1, validation=0, holdout=0)
    assert folder.faults() == []
    for name in ("hidden", "risky"):
        folder.edit(name, split="holdout")
    assert folder.faults() == [("bad_split", "hidden"), ("bad_split", "risky")]


def test_a_replacement_in_another_split_is_pointed_out(folder, goldkit_command):
    folder.do(supersede, "plain", {"id": "next", "group": "g3", "split": "holdout"}, by="a")
    assert folder.faults("warning") == [("bad_split", "next")]
    assert "replaces “plain” of the development split" in goldkit_command("split", folder.path).stderr


def test_a_case_typed_in_as_accepted_fails(folder):
    typed = folder.record("typed", status="accepted", reviewers=["a", "b"], last_reviewed="2026-01-05")
    folder.append("cases.jsonl", json.dumps(typed))
    assert folder.faults() == [("bad_status", "typed")]


def test_every_fault_comes_at_once_with_line_case_and_remedy(folder, goldkit_command):
    folder.edit("risky", reviewers=["counsel-a"])
    folder.append("cases.jsonl", '{"id": "cut", "inp\n{"id": "plain"}')
    done = goldkit_command("check", folder.path, "--json")
    rows = json.loads(done.stdout)["table"]
    assert done.exit_code == 1 and all(row["remedy"] for row in rows)
    assert [(row["line"], row["case_id"], row["code"]) for row in rows] == [
        (3, "risky", "bad_review"),
        (6, "cut", "unreadable"),
        (7, "plain", "unreadable"),
    ]
    assert "cases.jsonl, line 3, case “risky”" in goldkit_command("check", folder.path).output


def test_naming_the_cases_file_checks_its_folder(folder):
    folder.edit("plain")
    assert gk.check(folder.path / "cases.jsonl").exit_code == 1


def test_results_hold_no_text_of_a_case(folder):
    folder.edit("hidden", input="secret question", expected={"kind": "exact", "value": "secret", "normalize": "secret"})
    assert folder.faults()
    assert "secret" not in gk.check(folder.path).to_json() + gk.diff(folder.path).to_json()


def test_against_fails_on_a_leaked_case(folder, write, goldkit_command):
    question = "May I bring back a cracked teapot that my aunt bought in the spring sale?"
    folder.accept(folder.record("shared", input=question, leakage_controls={"few_shot_allowed": True}))
    prompt = write("prompt.md", f"You are helpful.\n\nExample: {question}\n")
    done = goldkit_command("check", folder.path, "--against", prompt, "--use", "training", "--json")
    leaks = [(row["case_id"], row["line"]) for row in json.loads(done.stdout)["table"] if row["code"] == "leak"]
    assert (done.exit_code, leaks) == (1, [("shared", 6)])
    assert gk.check(folder.path, against=prompt, use="few_shot").exit_code == 0
    assert gk.check(folder.path, against=pl.DataFrame({"id": ["p"], "text": [question]})).exit_code == 1
