"""Duplicates, guides, amendments, self-review, adjudication, traffic, and a folder that a group shares."""

import json
import os
import shutil
import stat
import sys
import tempfile
from pathlib import Path

import polars as pl
import pytest

import goldkit as gk
from goldkit._dataset.personal_data import personal_data
from goldkit._govern import changes
from goldkit._govern.amend import amend
from goldkit._govern.redact import redact
from goldkit._govern.split import split
from goldkit._govern.tag import tag

FIXTURES = Path(__file__).parent.parent / "fixtures"
RULING = {"cause": "ambiguous_input", "outcome": "keep", "rationale": "r"}


def finding(result, code):
    (found,) = (one for one in result.findings if one.code == code)
    return found


def test_one_input_with_two_keys_is_a_warning(folder):
    folder.accept(
        folder.record("twin", input="Question  of PLAIN"), folder.record("task", input="question of plain", task="x")
    )
    assert folder.faults() == []
    assert folder.faults("warning") == [("conflicting_keys", "plain"), ("conflicting_keys", "twin")]


def test_a_replacement_and_a_plain_duplicate_conflict_with_nothing(folder):
    folder.do(changes.supersede, "plain", {"id": "plain-2", "expected": "other"}, by="author")
    folder.accept(folder.record("incident") | {"id": "copy"})
    assert folder.faults("warning") == []


def test_a_measure_in_the_contract_is_checked_and_changing_it_is_major(folder):
    folder.append("goldkit.toml", "[metrics.grade]\npass_at = 3")
    assert folder.do(tag) == "1.0.1"
    folder.replace("goldkit.toml", "pass_at = 3", "pass_at = 4")
    assert gk.diff(folder.path).parameters["bump"] == "major"
    folder.replace("goldkit.toml", "pass_at", "passat")
    assert folder.faults() == [("bad_contract", None)]


TEXTS = [
    "My parcel was marked as delivered on Tuesday but nothing has arrived at the flat",
    "Please cancel the standing order for coffee beans before the next billing date",
    "The blue jacket has a torn sleeve and I would like to swap it for a larger size",
    "Why was my card charged twice for one garden table during the spring sale",
    "Can a gift voucher bought abroad be spent in the shop near the harbour",
    "The app logs me out whenever I try to change the delivery address for work",
]


@pytest.mark.parametrize("seed", range(4))
def test_split_keeps_duplicates_and_near_duplicates_together(folder, seed):
    forms = (str, str.upper, lambda text: f"Hello, {text.replace(' the ', ' that ', 1)}, thanks")
    records = [
        folder.record(f"c{n}-{k}", input=form(text)) for n, text in enumerate(TEXTS) for k, form in enumerate(forms)
    ]
    folder.accept(*records, folder.record("again", input="Question of hidden"))
    folder.do(split, validation=0.33, holdout=0.33, seed=seed)
    cases = folder.read().cases
    places = [{cases[f"c{n}-{k}"].split for k in range(3)} for n in range(len(TEXTS))]
    assert ({len(place) for place in places}, len(set.union(*places))) == ({1}, 3)
    assert cases["again"].split == "holdout"


def test_a_group_outweighs_a_duplicate_and_split_says_so(folder, goldkit_command):
    folder.accept(folder.record("torn", input="question of hidden", group="g1"))
    assert "already tied to different splits" in goldkit_command("split", folder.path).output
    assert (folder.read().cases["torn"].split, folder.faults()) == ("development", [])


def test_versions_hold_the_guides_and_diff_shows_a_change(folder):
    folder.append("guides/labelling-guide.md", "A gift needs no receipt.")
    result = gk.diff(folder.path)
    assert result.table.select("change", "field").rows() == [("guide", "labelling-guide.md")]
    assert "A gift needs no receipt." in repr(result)
    assert finding(result, "guide_changed").severity == "warning"
    assert folder.do(tag) == "1.0.1"
    assert gk.diff(folder.path, old="1.0.0", new="1.0.1").table.equals(result.table)
    folder.replace("guides/labelling-guide.md", "\n", "\r\n")
    assert gk.diff(folder.path).parameters["bump"] is None
    folder.append("versions/1.0.0/guides/labelling-guide.md", "Afterthought.")
    assert folder.faults() == [("altered_history", None)]


def test_a_version_with_no_guides_differs_from_none(tmp_path):
    old = shutil.copytree(FIXTURES / "format-1", tmp_path / "old")
    before = gk.diff(old).table
    (old / "guides").mkdir()
    (old / "guides" / "labelling-guide.md").write_text("New.", "utf-8")
    assert gk.diff(old).table.equals(before)


def test_diff_shows_the_old_and_new_answer_unless_it_is_protected(folder):
    for name in ("plain", "hidden"):
        folder.accept({"id": f"{name}-2", "supersedes": name, "expected": f"fresh {name}"})
    folder.do(tag)
    result = gk.diff(folder.path, new="2.0.0")
    for shown in (repr(result), result.to_json()):
        assert ("answer of plain" in shown, "fresh plain" in shown) == (True, True)
    assert not any(text in result.to_json() + result._repr_html_() for text in ("of hidden", "fresh hidden"))
    assert "withheld" in repr(result)
    assert "fresh" not in gk.diff(folder.path, new="2.0.0", show_text=False).to_json()
    folder.edit("plain-2", privacy={"sensitivity": "confidential"})
    assert "of plain" not in gk.diff(folder.path, new="2.0.0", show_text=True).to_json()


def test_two_people_amend_a_typo_as_a_patch(folder, goldkit_command):
    def run(by, *words):
        return goldkit_command("case", "amend", folder.path, "plain", "--by", by, *words)

    assert "second person" in run("a", "--set", "input=question off plain", "--reason", "typo").output
    assert folder.read().cases["plain"].input == "question of plain"
    assert "question off plain" in goldkit_command("case", "show", folder.path, "plain").output
    assert run("A").exit_code == 2
    assert run("b").exit_code == 0
    assert folder.read().cases["plain"].input == "question off plain"
    assert folder.faults() + folder.faults("warning") == []
    assert gk.diff(folder.path).table.select("change", "field").rows() == [("amendment", "input")]
    assert folder.do(tag) == "1.0.1"
    assert gk.diff(folder.path, old="1.0.1", new="1.0.0").parameters["bump"] == "patch"
    folder.do(changes.dispute, "plain", by="c", reason="r")
    folder.do(redact, ["plain"], by="c", reason="r")
    assert b"question off" not in b"".join(folder.files().values())
    assert folder.faults() == []


@pytest.mark.parametrize(
    ("name", "fields", "words"),
    [
        ("plain", {"expected": "other"}, "new id"),
        ("plain", {"input": "Something else altogether, about parcels"}, "new id"),
        ("plain", {"input": None}, "blank"),
        ("plain", {"input": "question of plain"}, "already reads"),
        ("plain", {}, "No amendment"),
        ("new", {"input": "question off new"}, "may be edited"),
        ("risky", {"input": "question off risky"}, "high-risk"),
    ],
)
def test_an_amendment_that_is_refused(folder, name, fields, words):
    with pytest.raises(gk.GoldkitError, match=words):
        folder.do(amend, name, fields, by="a", reason="r")


@pytest.mark.parametrize(
    ("old", "new", "is_typo"),
    [
        ("10 days", "400 days", False),
        ("10 days", "1.0 days", False),
        ("ten days", "two days", False),
        ("can", "cannot", False),
        ("10 dyas", "10 days", True),
        ("nto", "not", True),
        ("dont", "don't", True),
    ],
)
def test_a_number_or_a_negation_is_no_typo(folder, goldkit_command, old, new, is_typo):
    text = "I bought a lamp in your shop near the harbour, {} it says on the receipt that I have"
    folder.accept(folder.record("lamp", input=text.format(old)))
    done = goldkit_command(
        "case", "amend", folder.path, "lamp", f"--set=input={text.format(new)}", "--by=a", "--reason=r"
    )
    assert done.exit_code == (0 if is_typo else 2)


def test_of_two_waiting_amendments_the_one_to_confirm_is_named(folder):
    for by, text in (("a", "question off plain"), ("b", "questions of plain")):
        folder.do(amend, "plain", {"input": text}, by=by, reason="r")
    with pytest.raises(gk.GoldkitError, match="say which"):
        folder.do(amend, "plain", {}, by="c")
    assert folder.do(amend, "plain", {"input": "question off plain"}, by="c").input == "question off plain"


def test_an_amendment_covers_no_other_edit(folder):
    for by in "ab":
        folder.do(amend, "plain", {"input": "question off plain"}, by=by, reason="r")
    folder.edit("plain", expected="other")
    assert folder.faults() == [("edited", "plain")]


def test_a_proposer_who_reviews_draws_a_warning_that_a_third_person_clears(folder, goldkit_command):
    done = goldkit_command("case", "review", folder.path, "new", "--verdict=accept", "--by=Author")
    assert (done.exit_code, "warning" in done.output) == (0, True)
    folder.do(changes.review, "new", by="b", verdict="accept")
    assert (folder.faults(), folder.faults("warning")) == ([], [("bad_review", "new")])
    folder.replace("goldkit.toml", "format = 1", 'format = 1\nself_review = "forbid"')
    assert folder.faults() == [("bad_review", "new")]
    folder.do(changes.review, "new", by="c", verdict="accept")
    assert folder.faults() == []


def test_a_proposer_who_resolves_draws_a_warning_or_is_refused(folder):
    for name in ("plain", "hidden"):
        folder.do(changes.dispute, name, by="a", reason="r")
    folder.do(changes.resolve, "plain", by="author", **RULING)
    assert folder.faults("warning") == [("bad_review", "plain")]
    folder.replace("goldkit.toml", "format = 1", 'format = 1\nself_review = "forbid"')
    with pytest.raises(gk.GoldkitError, match="no proposer resolve"):
        folder.do(changes.resolve, "hidden", by="author", **RULING)
    with pytest.raises(gk.GoldkitError, match="no proposer review"):
        folder.do(changes.review, "new", by="author", verdict="accept")


@pytest.mark.parametrize(("reviewers", "status"), [("ab", "accepted"), ("", "proposed")])
def test_a_pending_adjudication_waits_for_resolve(tmp_path, goldkit_command, reviewers, status):
    goldkit_command("init", tmp_path, "--from", FIXTURES / "cases" / "lifecycle-spelling.jsonl")
    for by in reviewers:
        goldkit_command("case", "review", tmp_path, "DN-003", "--verdict=accept", "--by", by)
    case = gk.read_dataset(tmp_path).cases["DN-003"]
    assert (case.status != "accepted", case.open_dispute is not None) == (True, True)
    result = gk.check(tmp_path)
    assert (result.exit_code, "1 open dispute" in result.headline) == (0, True)
    words = ("--cause=privacy", "--outcome=keep", "--rationale=r", "--by=c")
    goldkit_command("case", "resolve", tmp_path, "DN-003", *words)
    case = gk.read_dataset(tmp_path).cases["DN-003"]
    assert (case.status, case.disputes[-1].resolved_by, gk.check(tmp_path).exit_code) == (status, "c", 0)


def test_hundreds_of_like_faults_take_one_line_each_kind():
    kinds = [None] * 300 + [json.dumps({"kind": f"odd-{n}"}) for n in range(200)]
    result = gk.check(pl.DataFrame({"id": range(500), "input": [f"q{n}" for n in range(500)], "expected": kinds}))
    errors = [one for one in result.findings if one.severity == "error"]
    assert [(one.code, len(one.case_ids)) for one in errors] == [("incomplete", 300), ("bad_oracle", 200)]
    assert ("500 errors" in result.headline, result.table.filter(severity="error").height) == (True, 500)


def test_traffic_needs_rights_and_a_privacy_review(folder, goldkit_command):
    words = ("--id=t", "--set=provenance.source=traffic", "--set=input=I am pat@example.com", "--by=a")
    said = goldkit_command("case", "propose", folder.path, *words).output
    assert ("PERSONAL DATA (an email address)" in said, "pat@" in said) == (True, False)
    assert folder.faults("warning") == [("incomplete", "t"), ("personal_data", "t")]
    folder.edit("t", privacy={"review": "made up"}, provenance={"source": "traffic", "rights": "terms of use"})
    assert folder.faults("warning") == []


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ({"messages": [{"role": "user", "content": "to a.b+c@mail.example.org."}]}, "an email address"),
        ("card 4111 1111 1111 1111.", "a card number"),
        ("378282246310005", "a card number"),
        ("3782-822463-10005", "a card number"),
        ("ring +44 20 7946 0958", "a phone number"),
        ("(202) 555-0143", "a phone number"),
        ("GB82 WEST 1234 5698 7654 32", "a bank account number"),
        ("order 4111 1111 1111 1112 on 2026-03-31 at 0.4111111111111111, 2+123456789, policy@v3, @team", None),
        ("a" * 200_000 + "@" + "1 " * 100_000, None),
    ],
    ids=range(9),
)
def test_what_looks_like_personal_data(text, kind):
    assert personal_data(text) == ([kind] if kind else [])


def as_user(uid, step):
    """Take a step in a child process, as a user whose second group is the folder's."""
    if not (pid := os.fork()):
        code = 1
        try:
            os.setgroups([54320])
            os.setgid(uid)
            os.setuid(uid)
            os.umask(0o077)
            step()
            code = 0
        except BaseException as error:
            print(repr(error), file=sys.stderr)
        finally:
            os._exit(code)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can act as two users")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("old_lock", [False, True])
def test_a_second_user_in_the_group_can_write(folder, old_lock):
    folder.accept(folder.record("first"))
    folder.do(tag)
    with tempfile.TemporaryDirectory() as top:
        Path(top).chmod(0o755)
        shared = type(folder)(shutil.copytree(folder.path, Path(top, "golden"), ignore=lambda *_: [".lock"]))
        for path in (shared.path, *shared.path.rglob("*")):
            os.chown(path, 54321, 54320)
            path.chmod(0o770 if path.is_dir() else 0o660)
        if old_lock:
            (shared.path / ".lock").touch(0o644)
        for uid in (54321, 54322, 54321):
            name = f"c{len(shared.read().cases)}"
            assert as_user(uid, lambda name=name: (shared.accept(shared.record(name)), shared.do(tag))) == 0
        assert as_user(54322, lambda: shared.do(redact, ["c6"], by="a", reason="r")) == 0
        assert shared.faults() == []
        assert not any(path.stat().st_mode & stat.S_IWOTH for path in shared.path.rglob("*"))


def test_a_merged_and_amended_folder_keeps_opening():
    """The folder and the sheet are frozen. Never write them again."""
    frozen = FIXTURES / "format-1-merged"
    dataset, result = gk.read_dataset(frozen), gk.check(frozen)
    assert (result.exit_code, dataset.versions) == (0, ("1.0.0", "1.1.0", "1.2.0"))
    assert (dataset.contract.self_review, list(dataset.contract.metrics)) == ("forbid", ["passed"])
    assert {"held", "amendment_asked", "amended", "merged", "untagged"} <= {entry.event for entry in dataset.log}
    assert [dataset.at(version).cases["typo"].input for version in ("1.0.0", "1.2.0")] == ["teh lamp", "the lamp"]
    changed = gk.diff(frozen, old="1.1.0", new="1.2.0").table.filter(pl.col("change") != "metadata")
    assert sorted(changed["change"]) == ["addition", "amendment", "guide"]
    assert [case.input for case in gk.read_dataset(FIXTURES / "drafts-1.csv").cases.values()] == ["=1+1 is what?"]
