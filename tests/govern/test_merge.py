"""Branches of a dataset folder, merged and rebased by real git."""

import datetime as dt
import io
import json
import os
import random
import re
import shutil
from collections import Counter
from contextlib import suppress
from itertools import permutations, product

import pytest

import goldkit as gk
from goldkit._govern import changes
from goldkit._govern.amend import amend
from goldkit._govern.export import export
from goldkit._govern.merge import RealConflict, merge
from goldkit._govern.redact import redact
from goldkit._govern.split import split
from goldkit._govern.store import transaction
from goldkit._govern.tag import tag

# In the last two, a rebase gives up a version in which a case was redacted, or in which it had another split.
SEEDS = sorted({*range(int(os.environ.get("GOLDKIT_HISTORIES", "2"))), 116, 142})
PEOPLE = ("counsel-a", "counsel-b", "counsel-c", "counsel-d")


def verdict(folder, by, word, name="new"):
    return lambda: folder.do(changes.review, name, by=by, verdict=word, rationale="r")


def exposure(folder, date=None):
    return lambda: export(folder.path, io.BytesIO(), splits=["holdout"], date=date)


def events(dataset, event):
    return [entry for entry in dataset.log if entry.event == event]


def test_two_acceptances_accept_and_the_folder_can_be_tagged(repo, folder, goldkit_command):
    repo.branch("a", verdict(folder, "a", "accept"))
    repo.branch("b", verdict(folder, "b", "accept"))
    repo.stop("a", "b")
    for words in (["check"], ["tag"], ["diff"], ["export"], ["split"], ["case", "list"], ["verify"]):
        done = goldkit_command(*words, folder.path)
        assert (done.exit_code, "goldkit merge" in done.output) == (1 if words == ["check"] else 2, True), words
    done = goldkit_command("merge", folder.path)
    assert (done.exit_code, "“new” is accepted" in done.output) == (0, True)
    assert repo.git("merge", "--continue")
    assert folder.read().cases["new"].reviewers == ("a", "b")
    assert folder.faults() + folder.faults("warning") == []
    assert folder.do(tag) == "1.1.0"
    assert "Nothing in" in goldkit_command("merge", folder.path).output


@pytest.mark.parametrize("words", [("accept", "accept", "reject"), ("reject", "reject", "accept"), ("reject",) * 3])
def test_three_verdicts_give_one_case_in_any_order(repo, folder, words):
    for name, word in zip("abc", words, strict=True):
        repo.branch(name, verdict(folder, name, word))
    cases = [repo.joined(*order).cases["new"] for order in list(permutations("abc"))[::2]]
    assert {(case.status, len(case.reviews), case.reviewers) for case in cases} == {
        ("excluded" if len(set(words)) == 1 else "disputed", 3, ())
    }
    assert folder.faults() == []
    if cases[0].status == "disputed":
        ruling = {"cause": "ambiguous_input", "outcome": "keep", "rationale": "r"}
        with pytest.raises(gk.GoldkitError, match="party"):
            folder.do(changes.resolve, "new", by="a", **ruling)
        assert folder.do(changes.resolve, "new", by="d", **ruling).status == "accepted"


def test_one_person_on_two_branches_is_one_reviewer(repo, folder):
    repo.branch("a", verdict(folder, "a", "accept"))
    repo.branch("b", verdict(folder, "A", "accept"))
    assert repo.joined("a", "b").cases["new"].status == "proposed"


@pytest.mark.parametrize("date", [None, dt.date(2026, 1, 5)])
def test_exposures_that_read_the_same_both_count(repo, folder, date):
    repo.branch("a", exposure(folder, date), *([verdict(folder, "a", "accept")] if date else []))
    repo.branch("b", exposure(folder, date), *([verdict(folder, "b", "accept")] if date else []))
    assert len(events(repo.joined("a", "b"), "exposure")) == 2


@pytest.mark.parametrize(
    ("ours", "theirs", "named", "side", "left"),
    [
        ({"input": "one"}, {"input": "two"}, "its input", "--theirs", ("two", "proposed")),
        ({"input": "one"}, None, "edited while the other ruled", "--ours", ("one", "proposed")),
        ({"input": "one"}, None, "edited while the other ruled", "--theirs", ("question of new", "accepted")),
    ],
)
def test_a_real_conflict_is_named_and_left_alone(repo, folder, goldkit_command, ours, theirs, named, side, left):
    repo.branch("a", lambda: folder.edit("new", **ours))
    accepting = [verdict(folder, "a", "accept"), verdict(folder, "b", "accept")]
    repo.branch("b", *([lambda: folder.edit("new", **theirs)] if theirs else accepting))
    repo.stop("a", "b")
    before = folder.files()
    done = goldkit_command("merge", folder.path)
    assert (done.exit_code, "“new”" in done.output, named in done.output) == (1, True, True)
    assert folder.files() == before
    assert goldkit_command("merge", folder.path, side, "plain").exit_code == 2
    assert goldkit_command("merge", folder.path, side, "new").exit_code == 0
    case = folder.read().cases["new"]
    assert ((case.input, case.status), len(case.reviews), folder.faults()) == (left, 0 if theirs else 2, [])


def test_two_rulings_on_one_dispute_are_a_real_conflict(repo, folder):
    folder.do(changes.dispute, "plain", by="a", reason="r")
    repo.commit()
    for name, outcome in (("b", "keep"), ("c", "exclude")):
        ruling = {"by": name, "cause": "privacy", "outcome": outcome, "rationale": "r"}
        repo.branch(name, lambda ruling=ruling: folder.do(changes.resolve, "plain", **ruling))
    repo.stop("b", "c")
    with pytest.raises(RealConflict, match="outcome of its dispute"):
        merge(folder.path)
    merge(folder.path, ours=["plain"])
    assert (folder.status("plain"), len(folder.read().cases["plain"].disputes), folder.faults()) == ("accepted", 2, [])


def test_one_version_tagged_twice_is_a_real_conflict(repo, folder, goldkit_command):
    for name in "ab":
        repo.branch(name, lambda name=name: folder.accept(folder.record(name)), lambda: folder.do(tag))
    repo.stop("a", "b")
    done = goldkit_command("merge", folder.path)
    assert (done.exit_code, "version 1.1.0" in done.output) == (1, True)
    assert "is given up" in goldkit_command("merge", folder.path, "--theirs", "1.1.0").output
    assert folder.faults() + folder.faults("warning") == []
    assert {"a", "b"} & folder.read("1.1.0").accepted.keys() == {"b"}
    assert folder.do(tag) == folder.read().cases["a"].added_in == "1.2.0"


def test_a_redaction_reaches_the_other_branch(repo, folder):
    repo.branch("a", lambda: folder.do(redact, ["plain"], by="a", reason="r"))
    repo.branch("b", verdict(folder, "b", "accept", "plain"), lambda: folder.do(tag))
    dataset = repo.joined("b", "a")
    assert b"question of plain" not in b"".join(folder.files().values())
    assert (dataset.cases["plain"].deprecated_after, folder.faults()) == ("1.0.1", [])


def test_a_cherry_pick_brings_only_its_own_commit(repo, folder):
    repo.branch("a", verdict(folder, "a", "accept"))
    repo.branch("b", verdict(folder, "b", "reject"), exposure(folder))
    dataset = repo.joined("a", "b", how="cherry-pick")
    assert (len(dataset.cases["new"].reviews), len(events(dataset, "exposure"))) == (1, 1)


def test_markers_that_were_committed_or_copied_are_resolved_without_git(repo, folder):
    repo.branch("a", verdict(folder, "a", "accept"))
    repo.branch("b", verdict(folder, "b", "reject"))
    repo.stop("a", "b")
    shutil.rmtree(folder.path.parent / ".git")
    merge(folder.path)
    assert (folder.status("new"), folder.faults()) == ("disputed", [])


def test_the_contract_and_guides_are_left_to_a_person(repo, folder, goldkit_command):
    for name in "ab":
        notes = [
            lambda name=name, f=f: folder.append(f, f"# {name}")
            for f in ("goldkit.toml", "guides/versioning-policy.md")
        ]
        repo.branch(name, verdict(folder, name, "accept"), *notes)
    repo.stop("a", "b")
    assert "Edit that file" in goldkit_command("merge", folder.path).output
    repo.git("checkout", "--ours", "golden/goldkit.toml")
    done = goldkit_command("merge", folder.path)
    assert (done.exit_code, "Still in conflict: “guides/versioning-policy.md”" in done.output) == (1, True)
    assert "conflict markers" in goldkit_command("tag", folder.path).output
    (folder.path / "guides/versioning-policy.md").write_text("# both\n", "utf-8")
    assert goldkit_command("merge", folder.path).exit_code == 0
    assert repo.git("merge", "--continue")


def test_a_status_set_by_hand_is_not_laundered(repo, folder):
    repo.branch("a", lambda: folder.edit("incident", status="deprecated"), exposure(folder))
    repo.branch("b", verdict(folder, "b", "accept", "incident"))
    repo.joined("a", "b")
    assert folder.faults() == [("bad_status", "incident")]


def any_step(folder, chance, branch):
    cases, by = folder.read().cases, chance.choice(PEOPLE)
    name = chance.choice([*cases, *["new", "other"] * 3])
    fresh = f"{branch}-{len(cases)}"
    outcome = chance.choice(["keep", "keep", "exclude", "deprecate"])
    steps = [
        *[lambda t: changes.review(t, name, by=by, verdict="accept")] * 6,
        *[lambda t: changes.review(t, name, by=by, verdict="reject", rationale="r")] * 2,
        *[lambda t: changes.resolve(t, name, by=by, cause="privacy", outcome=outcome, rationale="r")] * 6,
        *[lambda t: tag(t, version=chance.choice([None, None, "major"]))] * 2,
        *[lambda t: amend(t, name, {"input": f"question off {name}"}, by=by, reason="r")] * 2,
        lambda t: changes.dispute(t, name, by=by, reason="r"),
        lambda t: changes.deprecate(t, name, by=by, reason="r"),
        lambda t: changes.propose(t, [folder.record(fresh, group="g3")], by="author"),
        lambda t: changes.supersede(t, name, {"id": fresh, "expected": fresh}, by="author"),
        lambda t: redact(t, [name], by=by, reason="r"),
        lambda t: split(t, seed=chance.randrange(9), holdout=0.5),
        lambda t: t.log("exposure", case_ids=["hidden"], use="export", by=branch),
    ]
    return chance.choice(steps)


def random_step(folder, chance, branch, day):
    """Try steps until one is allowed."""
    while True:
        with suppress(gk.GoldkitError), transaction(folder.path, dt.date(2100, 1, day)) as t:
            any_step(folder, chance, branch)(t)
            return


def held(dataset):
    """Every review, dispute and exposure."""
    cases = dataset.cases.values()
    return {
        *((case.id, one.by, one.verdict, one.date) for case in cases for one in case.reviews),
        *((case.id, one.raised_by, one.raised) for case in cases for one in case.disputes),
        *((case.id, one.resolved_by, one.outcome) for case in cases for one in case.disputes if one.resolved_by),
        *Counter(entry.by for entry in events(dataset, "exposure")).items(),
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_random_histories_lose_nothing_in_either_order(repo, folder, seed):
    chance = random.Random(seed)
    folder.do(changes.propose, [folder.record("other")], by="author")
    for _ in range(chance.randrange(3)):
        random_step(folder, chance, "main", 1)
    repo.commit()
    wanted, start = set(), held(folder.read())
    for name in "ab":
        days = sorted(chance.choices([2, 3], k=chance.randint(1, 3)))
        repo.branch(
            name, *(lambda name=name, day=day: [random_step(folder, chance, name, day) for _ in "12"] for day in days)
        )
        wanted |= held(folder.read())
    merged = []
    for how, order in product(("merge", "rebase"), ("ab", "ba")):
        try:
            dataset = repo.joined(*order, how=how)
        except RealConflict as error:
            assert "the outcome of its dispute" in error.message
            merged.append(None)
            continue
        assert held(dataset) >= wanted | start
        # Two accepted replacements of one case, or one of an erased case, are left to a person.
        errors = gk.check(folder.path).table.filter(severity="error")["code", "message"].rows()
        assert all(code == "bad_supersedes" or re.search("may hold its text|same input", said) for code, said in errors)
        assert {code for code, _ in folder.faults("warning")} <= {"conflicting_keys", "bad_split"}
        for case in dataset.cases.values():
            assert (case.status == "disputed") == bool(case.open_dispute)
            assert not case.redacted or all(dataset.at(v).cases.get(case.id, case).redacted for v in dataset.versions)
        states = {name: (case.status, case.split, case.content) for name, case in dataset.cases.items()}
        merged.append(
            (states, events(dataset, "untagged") or sorted(json.dumps(c.record) for c in dataset.cases.values()))
        )
    one, other = merged[:2]
    assert one == other or (one[0] == other[0] and events(folder.read(), "untagged"))
