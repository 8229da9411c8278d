import json
import shlex

import pytest

import goldkit as gk
from goldkit._dataset.case import STATUSES
from goldkit._dataset.lifecycle import TRANSITIONS, awaiting
from goldkit._govern.changes import deprecate, dispute, propose, resolve, review, supersede
from goldkit._govern.redact import redact
from goldkit._govern.tag import tag

KEEP = {"cause": "ambiguous_input", "outcome": "keep", "rationale": "It is clear enough."}


def test_one_case_over_three_versions_by_the_command_line(tmp_path, monkeypatch, goldkit_command):
    monkeypatch.chdir(tmp_path)

    def run(line, exits=0):
        done = goldkit_command(*shlex.split(line))
        assert done.exit_code == exits, done.output
        return done.output

    def accepted(version):
        return [
            row["case_id"] for row in json.loads(run(f"case list set --version {version} --status accepted --json"))
        ]

    def propose_case(name):
        run(
            f"case propose set --id {name} --by author --set stratum=refunds --set 'input=Is day 40 too late ({name})?'"
            " --set expected=yes --set 'why_this_exists=Guards against promising a late return.'"
            " --set provenance.source=traffic" + (" --set policy_refs=returns-policy@v3" if name == "late" else "")
        )

    run("init set")
    contract = tmp_path / "set" / "goldkit.toml"
    contract.write_text(contract.read_text("utf-8").replace("# returns-policy", "returns-policy"), "utf-8")
    propose_case("other")
    run("case review set other --verdict accept --by first")
    run("case review set other --verdict accept --by second")
    propose_case("late")
    assert "Tagged 1.0.0" in run("tag set")

    run("case review set late --verdict accept --by first --rationale 'The window is 30 days.'")
    blind = run("case show set late")
    assert "first reviewed it" in blind and "30 days" not in blind and "accept" not in blind
    assert "is disputed" in run("case review set late --verdict reject --by second --rationale 'Which country?'")
    decision = "--cause ambiguous_input --outcome keep --rationale 'It is the same everywhere.'"
    assert "party to the dispute" in run(f"case resolve set late {decision} --by second", exits=2)
    assert "is accepted" in run(f"case resolve set late {decision} --by owner")
    assert "Tagged 1.1.0" in run("tag set")

    contract.write_text(contract.read_text("utf-8").replace('"v3"', '"v4"'), "utf-8")
    to_read = run("case list set --policy returns-policy")
    assert "returns-policy@v3 (not current)" in to_read and "other" not in to_read
    assert "stale_policy" in run("check set --json")
    run("case dispute set late --by first --reason 'The window is now 60 days.'")
    run(
        "case resolve set late --by owner --cause policy_change --outcome replace --rationale 'The answer flipped.'"
        " --id late-2 --set expected.value=no"
    )
    run("case review set late-2 --verdict accept --by first")
    run("case review set late-2 --verdict accept --by second")
    assert "too small a step" in run("tag set --version minor", exits=2)
    assert "Tagged 2.0.0" in run("tag set")

    assert [accepted(v) for v in ("1.0.0", "1.1.0", "2.0.0")] == [["other"], ["other", "late"], ["other", "late-2"]]
    rows = json.loads(run("diff set --old 1.1.0 --new 2.0.0 --json"))["table"]
    assert [(row["change"], row["old"], row["new"]) for row in rows[:1]] == [("relabel", "late", "late-2")]
    assert "stale_policy" not in run("check set --json")
    assert '"value": "no"' in run("case show set late-2")
    story, place = run("case show set late"), 0
    for words in (
        *("Guards against promising", "last counted  1.1.0", "late-2 (accepted)", "author proposed", "30 days"),
        *("Which country?", "reviewers disagreed", "same everywhere", "1.1.0 was tagged with it", "now 60 days"),
        *("replace it (policy_change)", "2.0.0 was tagged without it"),
    ):
        place = story.index(words, place)


@pytest.mark.parametrize(
    ("step", "name", "options", "words"),
    [
        (review, "new", {"by": " ", "verdict": "accept"}, "A name is needed"),
        (review, "new", {"by": "a", "verdict": "reject"}, "rationale for rejecting"),
        (review, "nwe", {"by": "a", "verdict": "accept"}, "Did you mean “new”"),
        (review, "risky", {"by": "a", "verdict": "accept"}, "high-risk slice “legal”"),
        (resolve, "plain", {"by": "a", **KEEP}, "Raise a dispute first"),
        (dispute, "plain", {"by": "a", "reason": ""}, "A reason is needed"),
        (supersede, "plain", {"by": "a", "replacement": {"id": "risky"}}, "used before"),
        (supersede, "plain", {"by": "a", "replacement": {"id": "x", "split": "holdout"}}, "in two splits"),
        (propose, [{"id": "x"}, {"id": "x"}], {"by": "a"}, "used before"),
        (propose, [{"id": "x", "split": "test"}], {"by": "a"}, "split is “test”"),
        (propose, [{"id": "x", "allowed_uses": ["training"]}], {"by": "a"}, "training_allowed is not true"),
    ],
)
def test_a_refused_step_writes_nothing(folder, step, name, options, words):
    before = folder.files()
    with pytest.raises(gk.GoldkitError, match=words):
        folder.do(step, name, **options)
    assert folder.files() == before


@pytest.mark.parametrize("status", STATUSES)
def test_commands_apply_exactly_where_the_table_says(folder, status):
    name = "new" if status in ("proposed", "excluded") else "plain"
    for by in "ab" if status == "excluded" else "":
        folder.do(review, name, by=by, verdict="reject", rationale="Unclear.")
    if step := {"disputed": dispute, "deprecated": deprecate}.get(status):
        folder.do(step, name, by="a", reason="Unclear.")
    start = folder.files()
    for step, options in {
        review: {"verdict": "accept"},
        dispute: {"reason": "r"},
        deprecate: {"reason": "r"},
        resolve: KEEP,
        supersede: {"replacement": {"id": "next"}},
    }.items():
        if status in TRANSITIONS[step.__name__]:
            folder.do(step, name, by="z", **options)
            assert folder.status(name) in TRANSITIONS[step.__name__][status]
        else:
            with pytest.raises(gk.GoldkitError, match=f"it is {status}"):
                folder.do(step, name, by="z", **options)
        for file in ("cases.jsonl", "log.jsonl"):
            (folder.path / file).write_bytes(start[file])


def test_one_person_is_not_two_reviewers(folder):
    folder.do(review, "new", by="Reviewer A", verdict="accept")
    assert awaiting(folder.read(), "reviewer a") == []
    with pytest.raises(gk.GoldkitError, match="already reviewed"):
        folder.do(review, "new", by=" reviewer  a", verdict="accept")


def test_editing_a_proposal_sets_its_review_aside(folder):
    folder.do(review, "new", by="a", verdict="accept")
    folder.edit("new", input="another question")
    assert folder.do(review, "new", by="b", verdict="accept").status == "proposed"
    assert folder.do(review, "new", by="a", verdict="accept").reviewers == ("b", "a")


def test_a_review_lapses_when_the_case_joins_a_high_risk_slice(folder):
    folder.do(review, "new", by="a", verdict="accept")
    folder.edit("new", slices=["legal"])
    assert folder.do(review, "new", by="counsel-a", verdict="accept").status == "proposed"
    assert folder.do(review, "new", by="counsel-b", verdict="accept").reviewers == ("counsel-a", "counsel-b")


def test_an_incomplete_proposal_cannot_be_accepted(folder):
    folder.do(propose, [folder.record("bare", why_this_exists=None)], by="a")
    with pytest.raises(gk.GoldkitError, match="no why_this_exists"):
        folder.do(review, "bare", by="a", verdict="accept")


def test_a_proposal_cannot_bring_its_own_acceptance(folder):
    (case,) = folder.do(propose, [folder.record("x", status="accepted", reviewers=["a", "b"])], by="a")
    assert (case.status, case.reviewers) == ("proposed", ())


def test_an_incident_case_takes_two_to_deprecate(folder):
    assert folder.do(deprecate, "plain", by="a", reason="Easy.").deprecated_after == "1.0.0"
    folder.edit("incident", provenance={"source": "synthetic"})
    assert folder.do(deprecate, "incident", by="a", reason="Fixed.").status == "accepted"
    with pytest.raises(gk.GoldkitError, match="second person"):
        folder.do(deprecate, "incident", by="A", reason="Fixed.")
    assert folder.do(deprecate, "incident", by="b", reason="Fixed.").status == "deprecated"


def test_a_second_try_at_a_replacement_retires_the_original(folder):
    folder.do(supersede, "plain", {"id": "second", "expected": "b"}, by="a")
    folder.do(supersede, "second", {"id": "third", "expected": "c"}, by="a")
    assert folder.status("plain") == "accepted"
    for by in "ab":
        folder.do(review, "third", by=by, verdict="accept")
    assert [folder.status(name) for name in ("plain", "second", "third")] == ["deprecated", "deprecated", "accepted"]
    assert gk.diff(folder.path).table.filter(change="relabel").select("old", "new").rows() == [("plain", "third")]


def test_a_high_risk_case_cannot_be_replaced_by_others(folder):
    folder.do(supersede, "risky", {"id": "tame", "slices": []}, by="a")
    with pytest.raises(gk.GoldkitError, match="high-risk"):
        folder.do(review, "tame", by="a", verdict="accept")


def test_no_command_covers_up_an_edit(folder):
    folder.edit("plain", expected="another answer")
    with pytest.raises(gk.GoldkitError, match="input or expectation"):
        folder.do(review, "plain", by="a", verdict="accept")


def test_repin_confirms_a_case_against_the_current_policy(folder):
    folder.replace("goldkit.toml", '"v1"', '"v2"')
    assert folder.do(review, "plain", by="a", verdict="accept").policy_refs == ("returns@v1",)
    assert folder.do(review, "plain", by="a", verdict="accept", repin=True).policy_refs == ("returns@v2",)


def test_a_write_keeps_other_lines_unknown_fields_and_key_order(folder):
    odd = '{"zeta":1.50,  "id":"odd", "input": "caf\\u00e9", "status":"proposed","alpha":{"b":1,"a":2}}'
    folder.append("cases.jsonl", f"\n{odd}")
    file = folder.path / "cases.jsonl"
    file.write_bytes(before := b"\xef\xbb\xbf" + file.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    folder.do(dispute, "risky", by="a", reason="Unclear.")
    pairs = zip(before.split(b"\r\n"), file.read_bytes().split(b"\r\n"), strict=True)
    assert [json.loads(new)["id"] for old, new in pairs if old != new] == ["risky"]
    kept = folder.do(dispute, "odd", by="a", reason="Unclear.").record
    assert list(kept) == ["zeta", "id", "input", "status", "alpha", "disputes"]
    assert list(kept["alpha"]) == ["b", "a"]
    assert folder.faults() == []


def test_redaction_erases_everywhere_and_keeps_every_hash(folder):
    folder.edit("plain", note="secret note")
    folder.do(dispute, "plain", by="a", reason="secret reason")
    folder.do(tag)
    before = {v: (folder.read(v).hash, folder.read(v).cases["plain"].hash) for v in ("1.0.0", "2.0.0")}
    folder.do(redact, ["plain"], by="a", reason="Erasure was requested.")
    assert [name for name, data in folder.files().items() if b"of plain" in data or b"secret" in data] == []
    assert {v: (folder.read(v).hash, folder.read(v).cases["plain"].hash) for v in before} == before
    assert "plain" in folder.read("1.0.0").accepted
    assert folder.faults() == []
    assert folder.read(folder.do(tag)).hash != before["2.0.0"][0]
    folder.replace("versions/1.0.0/cases.jsonl", '"group": "g1"', '"group": "g9"')
    assert folder.faults() == [("altered_history", "plain")]


def test_redaction_asks_first_and_names_copies(folder, goldkit_command):
    folder.do(supersede, "plain", {"id": "twin"}, by="a")
    words = ("case", "redact", folder.path, "plain", "--by", "a", "--reason", "Requested.")
    assert goldkit_command(*words).exit_code and folder.status("plain") == "accepted"
    assert "also held by “twin”" in goldkit_command(*words, "--yes").output


def test_show_withholds_the_holdout_and_logs_a_look(folder, goldkit_command):
    assert "of hidden" not in goldkit_command("case", "show", folder.path, "hidden").output
    assert folder.read().log[-1].event == "tagged"
    assert "answer of hidden" in goldkit_command("case", "show", folder.path, "hidden", "--reveal").output
    assert (folder.read().log[-1].event, folder.read().log[-1].case_ids) == ("exposure", ("hidden",))


def test_show_prints_control_characters_as_text(folder, goldkit_command):
    folder.do(dispute, "plain", by="a", reason="one\n\x1b[2Jtwo")
    assert r"one\n\x1b[2Jtwo" in goldkit_command("case", "show", folder.path, "plain").output


def test_proposals_in_bulk_are_all_or_none(folder, write, goldkit_command):
    def run(text):
        file = write("new.csv", text)
        return goldkit_command("case", "propose", folder.path, "--from", file, "--by=a", "--set", "stratum=refunds")

    assert "new.csv, line 3, case “b”" in run("id,input,split\na,q,holdout\nb,q,test\n").output
    assert "“plain” has been used" in run("id,input\na,q\nplain,q\n").output
    done = run("id,input,provenance.source\na,q,traffic\n007,r,\n")
    assert done.exit_code == 0 and "“a” and “007” cannot be accepted yet" in done.output
    listed = goldkit_command("case", "list", folder.path, "--awaiting", "b", "--stratum", "refunds", "--json")
    assert [row["case_id"] for row in json.loads(listed.output)] == ["new", "a", "007"]


@pytest.mark.parametrize(
    ("setting", "words"),
    [("stratum", "sets no field"), ("stratun=x", "Did you mean “stratum”"), ("input={a: 1}", "not valid JSON")],
)
def test_a_mistyped_setting_is_refused(folder, goldkit_command, setting, words):
    done = goldkit_command("case", "propose", folder.path, "--id=x", "--by=a", "--set", setting)
    assert done.exit_code == 2 and words in done.output


def test_a_setting_inside_a_field_keeps_the_one_before_it(folder, goldkit_command):
    settings = ["--set=expected=007", '--set=expected.normalize=["case"]']
    goldkit_command("case", "propose", folder.path, "--id=x", "--by=a", *settings)
    assert folder.read().cases["x"].expected == {"kind": "exact", "value": "007", "normalize": ["case"]}


def test_replacements_in_bulk_copy_the_fields_that_they_do_not_give(folder, write, goldkit_command):
    file = write("relabels.csv", "id,supersedes,expected\nplain-2,plain,B\nhidden-2,hidden,C\n")
    assert goldkit_command("case", "propose", folder.path, "--from", file, "--by=a").stderr == ""
    new = folder.read().cases["hidden-2"]
    assert (new.input, new.expected["value"], new.split, new.reviews) == ("question of hidden", "C", "holdout", ())


def test_a_first_verdict_is_hidden_though_the_proposal_names_reviewers(folder, goldkit_command):
    folder.edit("new", reviewers=["someone"], added_in="1.0.0")
    folder.do(review, "new", by="a", verdict="accept")
    shown = goldkit_command("case", "show", folder.path, "new").output
    assert "hidden until" in shown and "voted" not in shown and "first counted" not in shown


def test_an_accent_is_the_same_however_it_is_stored(folder, write):
    folder.append("cases.jsonl", json.dumps(folder.record("cafe\u0301", status="proposed")))
    for by, name in (("a", "cafe\u0301"), ("b", "caf\xe9")):
        folder.do(review, name, by=by, verdict="accept")
    folder.do(tag)
    graded = gk.grade(folder.path, write("bot.csv", "case_id,output\ncafe\u0301,answer of caf\xe9\n"), version=1.1)
    assert graded.table.drop_nulls("score").select("case_id", "version", "score").rows() == [("caf\xe9", "1.1.0", 1)]
