"""However git joins two histories, the folder is sound, or it fails the check with a remedy that works."""

import datetime as dt
import json
import os
import random
import re
import shlex
import shutil
import sys
from contextlib import suppress

import pytest

import goldkit as gk
from goldkit._govern import changes
from goldkit._govern.amend import amend
from goldkit._govern.redact import redact
from goldkit._govern.split import split
from goldkit._govern.store import transaction
from goldkit._govern.tag import tag

# In 5 and 6 git loses or mixes a snapshot, and in 18 the log retires a case whose record is in dispute.
SEEDS = sorted({*range(int(os.environ.get("GOLDKIT_HISTORIES", "4"))), 5, 6, 18})
PEOPLE = ("counsel-a", "counsel-b", "counsel-c", "counsel-d")


def vote(folder, by, word="accept", name="new"):
    return lambda: folder.do(changes.review, name, by=by, verdict=word, rationale="r")


def picked(repo, folder, goldkit_command, *steps):
    """Cherry-pick only the last of some commits."""
    repo.branch("a", *steps)
    repo.git("checkout", "-q", "main")
    assert not repo.git("cherry-pick", "a")
    assert goldkit_command("merge", folder.path).exit_code == 0


@pytest.mark.parametrize(("word", "then"), [("accept", "accepted"), ("reject", "excluded")])
def test_the_second_of_two_reviews_alone_leaves_a_proposal(repo, folder, goldkit_command, word, then):
    picked(repo, folder, goldkit_command, vote(folder, "a", word), vote(folder, "b", word))
    case = folder.read().cases["new"]
    assert (case.status, case.reviewers, len(case.reviews), folder.faults()) == ("proposed", (), 1, [])
    assert (vote(folder, "c", word)().status, folder.faults()) == (then, [])


def test_the_second_of_two_requests_alone_deprecates_no_incident(repo, folder, goldkit_command):
    asks = [lambda by=by: folder.do(changes.deprecate, "incident", by=by, reason="r") for by in "ab"]
    picked(repo, folder, goldkit_command, *asks)
    assert folder.status("incident") == "accepted"


def test_a_replacement_that_is_not_accepted_after_all_retires_nothing(repo, folder, goldkit_command):
    folder.do(changes.supersede, "plain", {"id": "next"}, by="author")
    repo.commit()
    picked(repo, folder, goldkit_command, vote(folder, "a", name="next"), vote(folder, "b", name="next"))
    assert (folder.status("next"), folder.status("plain")) == ("proposed", "accepted")


@pytest.mark.parametrize("people", ["a", "ab"])
def test_reviews_that_a_merge_dropped_from_the_log_count_for_nothing(repo, folder, goldkit_command, people):
    repo.branch("a", *(vote(folder, by) for by in people))
    repo.branch("b", vote(folder, "c", name="plain"))
    assert repo.git("merge", "-X", "ours", "a")
    assert folder.faults() == [("bad_status", "new")]
    assert goldkit_command("merge", folder.path).exit_code == goldkit_command("tag", folder.path).exit_code == 1
    assert goldkit_command("repair", folder.path, "--by=c").exit_code == 0
    assert [vote(folder, by)().status for by in "ab"] == ["proposed", "accepted"]
    assert folder.faults() == []


def test_a_repair_lets_nobody_deprecate_an_incident_alone(folder, goldkit_command):
    folder.edit("incident", status="deprecated")
    assert goldkit_command("repair", folder.path, "--by=a").exit_code == 0
    assert folder.status("incident") == "disputed"


@pytest.mark.parametrize("side", ["--ours", "--theirs"])
@pytest.mark.parametrize("confirmed", [True, False])
def test_two_amendments_and_a_review_merge_to_a_sound_folder(repo, folder, goldkit_command, side, confirmed):
    # An adopted case has no review of the wording that both sides start from.
    shutil.rmtree(folder.path)
    folder.path.mkdir()
    for name in ("plain", "other"):
        folder.append("cases.jsonl", json.dumps(folder.record(name)))
    goldkit_command("init", folder.path)
    repo.commit()

    def mend(text):
        return lambda: [folder.do(amend, "plain", {"input": text}, by=by, reason="r") for by in "ab"]

    after = vote(folder, "c", name="plain") if confirmed else vote(folder, "c", "reject", "plain")
    repo.branch("a", mend("question off plain"))
    repo.branch("b", mend("questions of plain"), after)
    repo.stop("a", "b")
    assert goldkit_command("merge", folder.path).exit_code == 1
    assert goldkit_command("merge", folder.path, side, "plain").exit_code == 0
    assert folder.read().cases["plain"].input == ("question off plain" if side == "--ours" else "questions of plain")
    assert goldkit_command("tag", folder.path).exit_code == 0


def test_a_merge_that_leaves_an_error_exits_with_1(repo, folder, goldkit_command):
    for name in "ab":
        repo.branch(name, lambda name=name: folder.accept({"id": name, "supersedes": "plain"}))
    repo.stop("a", "b")
    done = goldkit_command("merge", folder.path)
    assert (done.exit_code, "supersedes too" in done.output, "Finish with" in done.output) == (1, True, False)


@pytest.mark.skipif(os.name != "posix", reason="the alias is a shell command")
def test_a_merge_through_an_alias_in_a_linked_work_tree_leaves_the_files_in_place(repo, folder, tmp_path_factory):
    repo.branch("a", vote(folder, "a"))
    repo.branch("b", vote(folder, "b"))
    linked = tmp_path_factory.mktemp("linked") / "tree"
    repo.git("worktree", "add", "-q", linked, "a")
    with suppress(AssertionError):
        repo.git("-C", linked, "merge", "b")
    repo.git("-C", linked, "-c", f"alias.settle=!{shlex.quote(sys.executable)} -m goldkit merge golden", "settle")
    repo.git("-C", linked, "commit", "-q", "--no-edit")
    repo.git("checkout", "-q", "--detach", "a")
    assert (folder.status("new"), (folder.path.parent / "cases.jsonl").exists()) == ("accepted", False)


def any_step(folder, chance, branch):
    cases, by = folder.read().cases, chance.choice(PEOPLE)
    name = chance.choice([*cases, *["new", "other"] * 2])
    fresh = f"{branch}{'i' * len(cases)}"
    outcome = chance.choice(["keep", "keep", "exclude", "deprecate"])
    steps = [
        *[lambda t: changes.review(t, name, by=by, verdict="accept")] * 6,
        *[lambda t: changes.resolve(t, name, by=by, cause="privacy", outcome=outcome, rationale="r")] * 4,
        *[lambda t: tag(t, version=chance.choice([None, None, "major"]))] * 3,
        *[lambda t: redact(t, [name], by=by, reason="r")] * 2,
        *[lambda t: amend(t, name, {"input": f"question of {name}!"}, by=by, reason="r")] * 2,
        lambda t: changes.review(t, name, by=by, verdict="reject", rationale="r"),
        lambda t: changes.dispute(t, name, by=by, reason="r"),
        lambda t: changes.deprecate(t, name, by=by, reason="r"),
        lambda t: changes.propose(t, [folder.record(fresh, group="g3")], by="author"),
        lambda t: changes.supersede(t, name, {"id": fresh, "expected": fresh}, by="author"),
        lambda t: split(t, seed=chance.randrange(9), holdout=0.5),
    ]
    return chance.choice(steps)


def take_steps(folder, chance, branch):
    """One or two steps that are allowed. Gives the cases that they erased."""
    before = {name for name, case in folder.read().cases.items() if case.redacted}
    wanted = chance.randint(1, 2)
    while wanted:
        with suppress(gk.GoldkitError):
            with transaction(folder.path, dt.date(2100, 1, chance.randint(1, 2))) as t:
                any_step(folder, chance, branch)(t)
            wanted -= 1
    return {name for name, case in folder.read().cases.items() if case.redacted} - before


def join(repo, folder, run, how, way):
    """Bring b into a, with git's own choice, by hand, or with goldkit merge."""
    repo.git("checkout", "-q", "--detach", "b" if how == "rebase" else "a")
    done = repo.git(how, *(["-X", way] if way in ("ours", "theirs") else []), "a" if how == "rebase" else "b")
    while not done:
        if way == "goldkit":
            said = run("merge", folder.path)
            names = re.findall(r"differ on the case “(.*?)”|other cases as version (\S+)\.", said.output)
            said = run("merge", folder.path, *(f"--ours={a or b}" for a, b in names)) if names else said
            assert said.exit_code == gk.check(folder.path).exit_code, said.output
        else:
            repo.keep_both_logs()
        repo.commit()
        done = how != "rebase" or repo.git(how, "--continue")


def restore(repo, folder, version):
    """Take a snapshot from a branch whose tag the log has, if it has any."""
    logged = [e.details["hash"] for e in folder.read().log if e.event == "tagged" and e.version == version]
    root = folder.path / "versions" / version
    for branch in "ab":
        shutil.rmtree(root, ignore_errors=True)
        with suppress(AssertionError):
            repo.git("checkout", branch, "--", root)
            if not logged or json.loads((root / "manifest.json").read_bytes())["hash"] in logged:
                return


def follow_remedies(repo, folder, run):
    for _ in range(12):
        errors = gk.check(folder.path).table.filter(severity="error")
        if errors.is_empty():
            return
        said = " ".join(errors["remedy"])
        if version := re.search(r"Restore all of versions/(\S+)", said):
            restore(repo, folder, version[1])
        elif command := re.search(r"goldkit (repair .*?NAME)\.", said) or re.search(
            r"goldkit (case redact .*?WHY)\.", said
        ):
            words = shlex.split(command[1])
            done = run(*words, *(["--yes"] if "redact" in words else []))
            while held := re.search("also held by (.*)", done.output):
                words += re.findall("“(.*?)”", held[1])
                done = run(*words, "--yes")
            assert done.exit_code != 2, done.output
        elif "Keep supersedes on one" in said:
            folder.edit(errors.filter(code="bad_supersedes")["case_id"][0], supersedes=None)
        else:
            break
    pytest.fail(f"The remedies leave {errors.rows()}")


def assert_sound(folder, erased):
    dataset, stored = folder.read(), b"".join(folder.files().values())
    for name in erased:
        assert not re.search(rf"(question|answer) of {name}\b".encode(), stored), name
    for name, case in dataset.cases.items():
        entries = [entry for entry in dataset.log if name in entry.case_ids]
        deciders = {entry.by for entry in entries if entry.event in ("reviewed", "resolved")}
        assert case.status != "accepted" or len(deciders) >= 2, name
        assert (case.status == "disputed") == bool(case.open_dispute), name
    for version in dataset.versions:
        assert dataset.at(version).cases.keys() <= dataset.cases.keys()
    if dataset.accepted and gk.diff(folder.path).parameters["bump"]:
        folder.do(tag)
    assert folder.faults() == []


@pytest.mark.parametrize("seed", SEEDS)
def test_any_history_is_sound_or_has_a_remedy_that_works(repo, folder, goldkit_command, seed):
    chance = random.Random(seed)
    folder.replace("goldkit.toml", "min_cases = 1", "min_cases = 0")
    folder.do(changes.propose, [folder.record("other")], by="author")
    erased = {"main": [take_steps(folder, chance, "m")], "a": [], "b": []}
    repo.commit()
    for name in "ab":
        repo.branch(name, *[lambda name=name: erased[name].append(take_steps(folder, chance, name))] * 3)
    for how in ("merge", "rebase", "cherry-pick"):
        for way in ("goldkit", chance.choice(["ours", "ours", "theirs", "hand"])):
            join(repo, folder, goldkit_command, how, way)
            follow_remedies(repo, folder, goldkit_command)
            brought = erased["b"][-1:] if how == "cherry-pick" else erased["b"]
            assert_sound(folder, set().union(*erased["main"], *erased["a"], *brought))
            repo.commit()
