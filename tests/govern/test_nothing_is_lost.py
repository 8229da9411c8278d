import json
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import pytest

import goldkit as gk
from goldkit._dataset.case import OUTCOMES
from goldkit._govern import changes, journal
from goldkit._govern.redact import redact
from goldkit._govern.split import split
from goldkit._govern.store import transaction
from goldkit._govern.tag import tag

forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="the writers are forked")


def writers(*job):
    program = [sys.executable, str(Path(__file__).with_name("writers.py")), json.dumps(job, default=str)]
    return subprocess.Popen(program, stdout=subprocess.PIPE)


@forks
def test_twenty_writers_at_once(folder):
    names = [f"case-{number}" for number in range(20)]
    lines = [["case", "propose", folder.path, "--id", name, "--by", name] for name in names]
    rivals = [["case", "propose", folder.path, "--id", "contested", "--by", name] for name in "abc"]
    with writers("together", [*lines, *rivals, ["tag", folder.path, "--version", "9.0.0"]]) as running:
        while running.poll() is None:
            # A reader takes no lock, and still never sees the cases of one moment with the log of another.
            seen = folder.read()
            assert set(seen.cases) == {name for entry in seen.log for name in entry.case_ids}
            time.sleep(0.02)
        *codes, tagged = json.load(running.stdout)
    assert codes[:20] == [0] * 20 and sorted(codes[20:]) == [0, 2, 2]
    after = folder.read()
    assert Counter(name for entry in after.log[-23:] for name in entry.case_ids if name in names) == Counter(names)
    assert set(after.cases) >= {*names, "contested"} and len(after.cases) == 26
    # The tag is refused if it comes first, when nothing has changed yet.
    assert ("9.0.0" in after.versions) == (tagged == 0)
    assert folder.faults() == []


def state(path):
    """All that a reader gets from a folder, or None where it is not a dataset yet."""
    if not any((path / name).exists() for name in ("goldkit.toml", ".pending")):
        return None
    dataset = gk.read_dataset(path)
    texts = [[case.text for case in dataset.at(version).cases.values()] for version in (None, *dataset.versions)]
    return texts, dataset.log


COMMANDS = {
    "init": ["init", "DIR", "--from", Path(__file__).parent.parent / "fixtures" / "cases" / "status-spelling.jsonl"],
    "review": ["case", "review", "DIR", "next", "--verdict=accept", "--by=b"],
    "tag": ["tag", "DIR"],
    "redact": ["case", "redact", "DIR", "plain", "next", "--by=a", "--reason=Requested.", "--yes"],
}


@forks
def test_a_command_stopped_at_any_step_leaves_all_or_nothing(folder, tmp_path):
    folder.accept(folder.record("more"))
    folder.do(changes.supersede, "plain", {"id": "next"}, by="a")
    folder.do(changes.review, "next", by="a", verdict="accept")
    (empty := tmp_path / "empty").mkdir()
    ways = [*product(COMMANDS, ["kill", "fail from then on"]), ("review", "fail once")]
    jobs = [(empty if name == "init" else folder.path, how, COMMANDS[name]) for name, how in ways]
    with writers("at_each_step", jobs) as running:
        outcomes = json.load(running.stdout)
    for (source, how, words), (*stopped, (whole, code)) in zip(jobs, outcomes, strict=True):
        before, after = state(source), state(Path(whole))
        assert code == 0 and before != after and len(stopped) >= 10
        landed = set()
        for place, code in stopped:
            found, where = state(path := Path(place)), (words, how, place, code)
            assert code in ((-signal.SIGKILL,) if how == "kill" else (0, 2)), where
            assert found == after or (found == before and code != 0), where
            landed.add(found == after)
            # The next writer finds the lock free, and tidies up without changing what a reader gets.
            with journal.locked(path):
                pass
            assert type(folder)(path).files() == type(folder)(whole if found == after else source).files(), where
        assert landed == {False, True}


def test_an_edit_made_during_a_command_is_not_overwritten(folder):
    with pytest.raises(gk.GoldkitError, match="changed while this command ran"), transaction(folder.path) as t:
        changes.dispute(t, "plain", by="a", reason="Unclear.")
        folder.edit("new", input="mended in an editor")
    assert (folder.read().cases["new"].input, folder.status("plain")) == ("mended in an editor", "accepted")


def test_an_edit_made_after_a_crash_is_kept(folder, monkeypatch):
    with monkeypatch.context() as crash:
        crash.setattr(journal, "_settle", lambda folder: None)
        folder.do(changes.dispute, "plain", by="a", reason="Unclear.")
    assert folder.faults("warning") == [("unfinished_write", None)]
    folder.edit("new", input="mended in an editor")
    os.utime(folder.path / "cases.jsonl", (time.time() + 5,) * 2)
    with pytest.raises(gk.GoldkitError, match=r"cases\.jsonl\.edited"):
        folder.do(tag)
    assert b"mended in an editor" in folder.files()["cases.jsonl.edited"]
    assert folder.status("plain") == "disputed"


def test_a_writer_gives_up_on_a_lock_that_stays_held(folder, monkeypatch):
    monkeypatch.setattr(journal, "PATIENCE", 0.05)
    with journal.locked(folder.path), ThreadPoolExecutor(1) as other, pytest.raises(gk.GoldkitError, match="Another"):
        other.submit(folder.do, tag).result()


def random_step(rng, folder, dataset):
    """A command with its arguments, about as likely to be refused as to be carried out."""
    live = [name for name, case in dataset.cases.items() if case.status in ("proposed", "disputed")]
    name = rng.choice(live if live and rng.random() < 0.6 else list(dataset.cases))
    by, fresh = {"by": rng.choice(["a", "b", "c", "counsel-a", "counsel-b", "counsel-c"])}, f"c{rng.randrange(30)}"
    other, outcome = {"id": fresh, "expected": str(rng.random())}, rng.choice(["keep", *OUTCOMES])
    decision = {"cause": "policy_change", "outcome": outcome, "rationale": "r"}
    verdict = {"verdict": rng.choice(["accept"] * 4 + ["reject"]), "rationale": "r"}
    steps = {
        3: (changes.propose, [[folder.record(fresh, group=f"g{rng.randrange(8)}")]], by),
        12: (changes.review, [name], by | verdict),
        2: (changes.dispute, [name], by | {"reason": "r"}),
        6: (changes.resolve, [name], by | decision | {"replacement": other if outcome == "replace" else None}),
        4: (changes.supersede, [name, other], by),
        1.5: (changes.deprecate, [name], by | {"reason": "r"}),
        0.8: (redact, [[name]], by | {"reason": "r"}),
        0.7: (split, [], {}),
        3.5: (tag, [], {}),
    }
    return rng.choices(list(steps.values()), list(steps))[0]


@pytest.mark.parametrize("seed", range(3))
def test_no_sequence_of_commands_reuses_an_id_or_changes_a_version(folder, seed):
    rng, now = random.Random(seed), folder.read()
    frozen = {"1.0.0": (now.hash, {name: case.hash for name, case in now.accepted.items()})}
    for _ in range(70):
        (step, arguments, options), files, before = random_step(rng, folder, now), folder.files(), now
        try:
            folder.do(step, *arguments, **options)
        except gk.GoldkitError as error:
            assert folder.files() == files
            assert "the check finds" not in error.message or not now.accepted
            continue
        now = folder.read()
        assert list(now.cases)[: len(before.cases)] == list(before.cases)
        assert all(now.cases[n].redacted or now.cases[n].content == old.content for n, old in before.cases.items())
        assert now.log[: len(before.log)] == before.log
        assert folder.faults() == ([] if now.accepted else [("thin_stratum", None)])
        if step is tag:
            frozen[now.version] = now.hash, {name: case.hash for name, case in now.accepted.items()}
    assert max(Counter(n for entry in now.log if entry.event == "proposed" for n in entry.case_ids).values()) == 1
    assert list(frozen) == list(now.versions) and len(now.log) > 30
    for version, (was, accepted) in frozen.items():
        then = folder.read(version)
        assert then.hash == was and {name: case.hash for name, case in then.accepted.items()} == accepted
