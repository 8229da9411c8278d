"""goldkit split, export and grade, as a user runs them."""

import csv
import io
import json
from collections import Counter

import pytest

import goldkit as gk
from goldkit._govern import changes
from goldkit._govern.init import init
from goldkit._govern.redact import redact
from goldkit._govern.store import transaction
from goldkit._govern.tag import tag


def case(name, **fields):
    about = {"why_this_exists": "Guards against a slip.", "provenance": {"source": "authored"}}
    return {"id": name, "stratum": "s", "input": f"secret {name}", "expected": "x", **about, **fields}


@pytest.fixture
def folder(tmp_path, write):
    def folder(*cases, tagged=True):
        write("set/cases.jsonl", "".join(json.dumps(one) + "\n" for one in cases))
        init(tmp_path / "set")
        if tagged:
            with transaction(tmp_path / "set") as t:
                tag(t)
        return tmp_path / "set"

    return folder


@pytest.fixture
def mixed(folder):
    return folder(
        case("shown", split="development", leakage_controls={"few_shot_allowed": True}, privacy="public"),
        case("plain", split="development"),
        case("private", split="validation", privacy="confidential", allowed_uses=["release_gate"]),
        case("held", split="holdout", privacy="public"),
        case("draft", status="proposed"),
    )


@pytest.fixture
def exported(goldkit_command):
    def exported(*words):
        done = goldkit_command("export", *words)
        assert done.exit_code == 0, done.output
        return {row["case_id"]: row for row in map(json.loads, done.stdout.splitlines())}

    return exported


def splits(path):
    return {name: one.split for name, one in gk.read_dataset(path).cases.items()}


def exposures(path):
    return [entry for entry in gk.read_dataset(path).log if entry.event == "exposure"]


def contents(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}


def propose(path, cases):
    with transaction(path) as t:
        changes.propose(t, cases, by="simulated-a")


def test_split_keeps_groups_whole_and_in_place_and_remembers_its_shares(folder, goldkit_command):
    path = folder(*(case(f"{s}{n}", stratum=s, group=f"{s}{n // 2}") for s in "ab" for n in range(20)))
    before = contents(path)
    assert "Would assign 40 cases" in goldkit_command("split", path, "--dry-run").output
    assert contents(path) == before
    assert "Assigned 40 cases" in goldkit_command("split", path, "--holdout", 0.5, "--validation", 0).output
    first = splits(path)
    assert Counter((name[0], place) for name, place in first.items()) == {
        (stratum, place): 10 for stratum in "ab" for place in ("development", "holdout")
    }
    propose(path, [case("kin", stratum="a", group="a0"), *(case(f"c{n}", stratum="c") for n in range(10))])
    goldkit_command("split", path, "--seed", 7)
    grown = splits(path)
    assert first.items() <= grown.items()
    assert grown["kin"] == first["a0"] == first["a1"]
    assert Counter(grown[f"c{n}"] for n in range(10)) == {"development": 5, "holdout": 5}
    assert gk.check(path).exit_code == 0


def test_rotation_demotes_exposed_groups_and_fills_the_holdout_with_unseen_cases(folder, goldkit_command, exported):
    path = folder(
        case("seen", split="holdout", group="g", privacy="public"),
        case("kin", split="holdout", group="g", privacy="confidential"),
        case("unseen", split="holdout", privacy="confidential"),
        case("tuned", split="development"),
    )
    exported(path, "--split", "holdout", "--sensitivity", "public")
    assert "Moved 0 exposed cases" in goldkit_command("split", path, "--rotate", "--exposures", 2).output
    propose(path, [case("fresh")])
    assert "Moved 2 exposed cases" in goldkit_command("split", path, "--rotate", "--holdout", 0.5).output
    assert [name for name, place in splits(path).items() if place == "holdout"] == ["unseen", "fresh"]
    assert gk.check(path).exit_code == 0
    assert gk.read_dataset(path, version="1.0.0").cases["seen"].split == "holdout"


def test_a_rotation_that_empties_the_holdout_says_so(mixed, goldkit_command, exported):
    exported(mixed, "--split", "holdout")
    assert "The holdout has no accepted case in “s”" in goldkit_command("split", mixed, "--rotate").stderr


@pytest.mark.parametrize(
    ("flags", "ids"),
    [
        ([], ["shown", "plain"]),
        (["--split", "holdout"], ["held"]),
        (["--sensitivity", "confidential"], ["shown", "plain", "private"]),
        (["--split", "validation", "--split", "holdout"], ["held"]),
        (["--use", "release_gate", "--sensitivity", "internal"], ["shown", "plain", "held"]),
        (["--split", "Development", "--split", "validation"], ["shown", "plain"]),
        (["--sensitivity", "public"], ["shown"]),
        (["--sensitivity", "internal"], ["shown", "plain"]),
        (["--use", "release_gate"], ["shown", "plain", "private", "held"]),
        (["--use", "few-shot", "--skip-forbidden"], ["shown"]),
        (["--use", "exploration", "--skip-forbidden"], ["shown", "plain", "draft"]),
    ],
)
def test_export_chooses_cases_and_logs_only_the_holdout(mixed, exported, flags, ids):
    rows = exported(mixed, *flags, "--by", "nightly")
    assert list(rows) == ids
    assert {(row["version"], row["input"]) for row in rows.values()} == {("1.0.0", f"secret {name}") for name in ids}
    logged = [(entry.by, entry.version, entry.case_ids) for entry in exposures(mixed)]
    assert logged == ([("nightly", "1.0.0", ("held",))] if "held" in ids else [])


def test_an_export_counts_the_protected_cases_that_it_leaves_out(mixed, goldkit_command):
    assert "Left out 2 holdout or confidential cases" in goldkit_command("export", mixed).stderr
    done = goldkit_command("export", mixed, "--split", "validation")
    assert (done.exit_code, done.stdout, "--sensitivity confidential" in done.stderr) == (2, "", True)


def test_hashes_carry_no_content_and_match_the_manifest(mixed, exported):
    manifest = json.loads((mixed / "versions" / "1.0.0" / "manifest.json").read_bytes())
    assert exported(mixed, "--hashes", "--split", "holdout") == {
        "held": {"case_id": "held", "version": "1.0.0", "hash": manifest["cases"]["held"]}
    }
    assert exposures(mixed) == []


def test_an_old_version_is_exported_as_it_was_under_today_s_protections(mixed, exported):
    with transaction(mixed) as t:
        changes.deprecate(t, "plain", by="simulated-a", reason="No longer asked.")
        redact(t, ["private"], by="simulated-a", reason="Erasure was requested.")
        t.update("shown", privacy={"sensitivity": "confidential"})
        tag(t)
    gate = mixed, "--use", "release_gate"
    assert list(exported(*gate)) == ["shown", "held"]
    assert list(exported(*gate, "--version", "1.0.0")) == ["shown", "plain", "held"]
    assert list(exported(*gate, "--version", "1.0.0", "--sensitivity", "internal")) == ["plain", "held"]
    assert list(exported(mixed, "--version", "1.0.0")) == ["plain"]


def test_a_bare_file_warns_that_it_has_no_log(write, goldkit_command):
    done = goldkit_command("export", write("bare.jsonl", json.dumps(case("a", split="holdout"))), "--split", "holdout")
    assert (done.exit_code, "no log" in done.stderr) == (0, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("export set --use few_shot", "3 cases may not be used for “few_shot”"),
        ("export set --use training --skip-forbidden", "No chosen case allows it"),
        ("export set --use trainnig", "Did you mean “training”"),
        ("export set --split test", "Unknown split"),
        ("export set --sensitivity synthetic", "no case to export"),
        ("export set --version 2.0.0", "Unknown dataset version"),
        ("export set --out cases.csv", "End it in .jsonl"),
        ("export set --out set/cases.jsonl", "belongs to the dataset"),
        ("export set --out runs/bot.csv/cases.jsonl", "Cannot write"),
        ("split set --holdout 20", "0.2 for 20%"),
        ("split set --exposures 2", "only with --rotate"),
        ("grade set runs --out set/log.jsonl", "belongs to the dataset"),
        ("grade set runs --out runs/bot.csv", "one of the inputs"),
        ("grade set runs --out graded.txt", ".csv or .jsonl"),
        ("grade set runs --column output", "NAME=HEADING"),
        ("grade set runs --checks none.py", "Cannot load none.py"),
        ("grade set runs --judges j", "only with --ratings"),
    ],
)
def test_a_refusal_exits_2_and_changes_nothing(mixed, goldkit_command, write, monkeypatch, words, message):
    write("runs/bot.csv", "case_id,output\nplain,x\n")
    monkeypatch.chdir(mixed.parent)
    before = contents(mixed.parent)
    done = goldkit_command(*words.split())
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
    assert contents(mixed.parent) == before


@pytest.mark.parametrize("name", ["graded.csv", "graded.jsonl"])
def test_export_then_grade_gives_a_table_that_reports_read(mixed, goldkit_command, write, tmp_path, name):
    assert (
        goldkit_command("export", mixed, "--use", "release_gate", "--out", tmp_path / "new" / "cases.jsonl").exit_code
        == 0
    )
    rows = map(json.loads, (tmp_path / "new" / "cases.jsonl").read_bytes().splitlines())
    answers = [json.dumps(row | {"output": text}) for row, text in zip(rows, ["x", "x", 'y, "é"\n'], strict=False)]
    done = goldkit_command("grade", mixed, write("bot.jsonl", "\n".join(answers)), "--out", tmp_path / name)
    assert done.stderr.startswith("2 passed, 1 failed, 1 absent.")
    runs = gk.read_runs(tmp_path / name)
    assert runs.table["output"][2] == 'y, "é"\n'
    row = gk.scores(runs).table.row(0, named=True)
    assert (row["system"], row["version"], row["cases"], row["absent"]) == ("bot", "1.0.0", 3, 1)


def test_graded_text_stays_text_in_a_spreadsheet_and_reads_back_as_it_was(folder, goldkit_command, write, tmp_path):
    texts = ["=SUM(A1)", "'=SUM(A1)", "@a", "+1", "-2", "007", "1-2", "'tis", "plain"]
    path = folder(*(case(text, stratum="=s", slices=["-x", "y"], expected=text) for text in texts))
    rows = [{"case_id": text, "system": "=bot", "output": text} for text in texts[1:]]
    outputs, out = write("bot.jsonl", "\n".join(map(json.dumps, rows))), tmp_path / "graded.csv"
    assert goldkit_command("grade", path, outputs, "--out", out).stderr.startswith("8 passed, 0 failed, 1 absent.")
    cells = {cell for row in csv.reader(io.StringIO(out.read_text("utf-8"))) for cell in row}
    assert not any(cell.startswith(("=", "+", "-", "@", "007")) for cell in cells) and {"1.0.0", "'tis"} <= cells
    columns = ["case_id", "system", "version", "score", "status", "output", "stratum", "slices"]
    graded = gk.grade(path, outputs).table[columns].rows()
    assert gk.grade(path, out).table[columns].rows() == graded
    assert gk.read_runs(out).table[columns].rows() == graded


def test_grade_takes_checks_from_a_file_and_verdicts_from_ratings(folder, goldkit_command, write):
    path = folder(
        case("own", expected={"kind": "check", "name": "is_short"}),
        case("imported", expected={"kind": "check", "name": "samefile"}),
        case("good", expected={"kind": "rubric", "criteria": ["Is kind"]}),
        case("poor", expected={"kind": "judgment", "criteria": ["Is kind"]}),
    )
    code = "from os.path import samefile\n\ndef is_short(output, case):\n    return len(output) < 3\n"
    done = goldkit_command(
        *("grade", path, write("bot.csv", "id,answer\nown,hi\nimported,hi\ngood,hi\npoor,go\n")),
        *("--column", "case_id=id", "--column", "output=answer", "--checks", write("checks.py", code)),
        *("--ratings", write("stars.csv", "case_id,simulated-a\ngood,5\npoor,2\n"), "--humans", "simulated-a"),
        *("--pass-at", 4),
    )
    assert [(row["score"], row["reason"]) for row in csv.DictReader(io.StringIO(done.stdout))] == [
        ("1", ""),
        ("", "the check “samefile” was not given"),
        ("1", ""),
        ("0", "raters failed it"),
    ]


@pytest.mark.parametrize("step", [r"pattern=is (\w+)", r'{"pattern": "is (\\w+)"}'])
def test_grade_takes_a_pattern_to_extract_in_either_spelling(goldkit_command, write, step):
    cases = write("cases.jsonl", '{"id": "a", "input": "Which colour?", "expected": "red"}\n')
    outputs = write("outputs.csv", "case_id,output\na,It is red today\n")
    graded = outputs.with_name("graded.csv")
    assert goldkit_command("grade", cases, outputs, "--extract", step, "--out", graded).exit_code == 0
    assert gk.read_runs(graded).table["score"].to_list() == [1]
    assert goldkit_command("grade", cases, outputs, "--extract", "{pattern").exit_code == 2
