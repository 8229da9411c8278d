"""A marker in every free-text field of protected and redacted cases reaches no output that did not ask for it."""

import ast
import base64
import html
import json
import re
import shlex
import shutil
import warnings
from contextlib import chdir, redirect_stdout
from io import StringIO
from pathlib import Path
from urllib.parse import unquote

import nbformat
import numpy as np
import polars as pl
import pytest
import vl_convert

import goldkit as gk
from goldkit._reports.catalog import notebook_path, report_names
from goldkit._reports.declaration import WORKING, declaration

OPEN, PROTECTED, ERASED = "openword", "hushword", "goneword"
KINDS = ["open", "open", "open", "holdout", "confidential", "later", "redacted"]
WORDS = {"open": OPEN, "redacted": ERASED}
CASES = 70
NIGHTS = [f"2026-03-{day:02}" for day in range(1, 7)]
PAIR = {"baseline": "old", "candidate": "new"}
OPTIONS = {
    "compare": PAIR,
    "release": {**PAIR, "policy": "policy.toml", "against": "train.csv"},
    "bridge": {"runs": "versions.csv", **PAIR},
    "trend": {"runs": "history.csv"},
    "calibration": {"ratings": "ratings.csv", "humans": ["human"], "judges": ["judge"]},
    "leakage": {"against": "train.csv"},
    "health": {"sheet": "cold.csv", "as_of": "2026-04-01"},
    "coverage": {"traffic": "traffic.csv"},
    "sizing": {"effect": 0.2},
}


def kind(number):
    """A `later` case is open in the first version, and confidential since."""
    return KINDS[number % len(KINDS)]


def word(number):
    return WORDS.get(kind(number), PROTECTED)


def text(number, part):
    """Every text has its case's marker, among words of its own."""
    return " ".join([word(number), *(f"{part}{number}x{place}" for place in range(8))])


def case(number):
    record = {name: text(number, name) for name in ("input", "why_this_exists", "own_note")}
    return record | {
        "id": f"c{number}",
        "stratum": f"s{number % 3}",
        "split": "holdout" if kind(number) == "holdout" else "development",
        "expected": {"kind": "exact", "value": text(number, "right")},
        "remark": f"{word(number)} remark",
        "provenance": {"source": "authored", "ref": text(number, "ref"), "rights": text(number, "rights")},
        "privacy": {"sensitivity": "confidential" if kind(number) == "confidential" else "public"}
        | {"review": text(number, "privacy")},
        "reviewers": ["a", "b"],
    }


def results(rng, systems, version, ids, **columns):
    rows = []
    for system, broken in systems.items():
        for run in (1, 2):
            for number, name in ids.items():
                # Mostly protected cases break, so that what they share is the pattern to find.
                passed = rng.random() < (1 - broken if number % len(KINDS) > 1 else 0.85) and number > 13
                failure = [f"class{number % 5}", text(number, "failure"), f"{word(number)}{number}"][number % 3]
                rows.append(
                    {"case_id": name, "system": system, "version": version, "run": run, "score": int(passed)}
                    | {part: text(number, part) for part in ("input", "expected", "reason", "trace")}
                    | {"output": text(number, "right" if passed else "wrong"), "failure": "" if passed else failure}
                    | {"response": f"{word(number)} {passed}", "extra": word(number), **columns}
                    | {"predicted": text(number, "expected" if passed else "guess")}
                )
    return pl.DataFrame(rows)


@pytest.fixture(scope="module")
def work(tmp_path_factory, goldkit_command):
    """A folder of two versions, with all that was printed while its cases were changed."""
    folder, said = tmp_path_factory.mktemp("protected"), []

    def run(*words):
        done = goldkit_command(*words)
        assert done.exit_code == 0, done.output
        said.append(done.output)

    with chdir(folder):
        (folder / "bare.jsonl").write_text("\n".join(json.dumps(case(n)) for n in range(CASES)), encoding="utf-8")
        run("init", "set", "--from", "bare.jsonl")
        run("tag", "set")
        lines = [json.loads(line) for line in (folder / "set/cases.jsonl").read_bytes().splitlines()]
        for number, line in enumerate(lines):
            line["privacy"] |= {"sensitivity": "confidential"} if kind(number) == "later" else {}
        (folder / "set/cases.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines), encoding="utf-8")
        first = {number: f"c{number}" for number in range(CASES)}
        second, erased = dict(first), [name for number, name in first.items() if kind(number) == "redacted"]
        for number in range(2, len(KINDS)):
            replaced, disputed, retired, amended = (number + len(KINDS) * step for step in range(2, 6))
            second[replaced] = new = f"n{replaced}"
            erased += [new] if kind(number) == "redacted" else []
            by = "--by", "a"
            run("case", "dispute", "set", f"c{replaced}", "--reason", text(replaced, "dispute"), *by)
            verdict = "--cause", "policy_change", "--outcome", "replace", "--rationale", text(replaced, "decision")
            change = "--id", new, "--set", f"expected={text(replaced, 'now')}"
            run("case", "resolve", "set", f"c{replaced}", *verdict, *change, "--by", "owner")
            for reviewer in "ab":
                review = "--verdict", "accept", "--rationale", text(replaced, "review")
                run("case", "review", "set", new, *review, "--by", reviewer)
            run("case", "dispute", "set", second.pop(disputed), "--reason", text(disputed, "dispute"), *by)
            run("case", "deprecate", "set", second.pop(retired), "--reason", text(retired, "retired"), *by)
            typo = "--set", f"input={text(amended, 'input')}.", "--reason", text(amended, "typo")
            run("case", "amend", "set", f"c{amended}", *typo, *by)
            run("case", "amend", "set", f"c{amended}", "--by", "b")
        run("tag", "set")
        run("case", "redact", "set", *erased, "--reason", "Erasure was requested.", "--by", "owner", "--yes")
        write_results(first, second)
    (folder / "said.txt").write_text("".join(said), encoding="utf-8")
    return folder


def write_results(first, second):
    rng = np.random.default_rng(0)
    runs = results(rng, {"old": 0.1, "new": 0.9, "weak": 0.95, "other": 0.2}, "2.0.0", second)
    runs.write_csv("runs.csv")
    nights = [results(rng, {"old": 0.9 * (night > NIGHTS[3])}, "2.0.0", second, date=night) for night in NIGHTS]
    pl.concat(nights).write_csv("history.csv")
    versions = [results(rng, {"old": 0.1}, "1.0.0", first), results(rng, {"old": 0.1, "new": 0.9}, "2.0.0", second)]
    pl.concat(versions).write_csv("versions.csv")
    outputs = runs.filter(run=1, system="new")
    labels = outputs.select("case_id", "input", "expected", "output", "reason", note="trace", human="score")
    # A judge may write about a case where it should have given a verdict.
    verdicts = [str(rng.integers(2)) if place > 13 else words for place, words in enumerate(outputs["trace"])]
    labels.with_columns(judge=pl.Series(verdicts)).write_csv("ratings.csv")
    outputs.select("case_id", "input", label="output", rater=pl.lit("newcomer")).write_csv("cold.csv")
    # Another file's copy of an erased case cannot be known for one, since nothing is left to match it with.
    copies = [f"Before {text(number, 'input')} after" for number in range(14) if word(number) != ERASED]
    pl.DataFrame({"id": range(len(copies)), "text": copies}).write_csv("train.csv")
    messages = [f"A message about topic{number % 9} and thing{number}" for number in range(60)]
    pl.DataFrame({"input": [*messages, *(copy for copy in copies if PROTECTED in copy)]}).write_csv("traffic.csv")
    outputs.with_columns(score="extra").filter(pl.col("extra") != OPEN).write_csv("word.csv")
    outputs.with_columns(score="output").filter(pl.col("extra") != OPEN).write_csv("sentence.csv")
    Path("policy.toml").write_text('[[rules]]\nrequire = "no_worse"\nmargin = 0.05\nsplit = "all"\n', encoding="utf-8")


@pytest.fixture
def here(work, tmp_path, monkeypatch):
    """A copy to work in, since a look at the holdout is logged."""
    monkeypatch.chdir(shutil.copytree(work, tmp_path / "work"))
    return tmp_path / "work"


def found(content, *markers):
    """Where the markers stand in a text, or in whatever it holds in data links."""
    held = re.findall(r"data:[^,\"]*;base64,([\w+/=]+)", content)
    content = " ".join([content, *(base64.b64decode(part).decode(errors="replace") for part in held)])
    return sorted(set(re.findall(rf"(?is)(?:{'|'.join(markers)}).{{0,16}}", unquote(html.unescape(content)))))[:8]


def parameters(name, **more):
    given = {"runs": "runs.csv", "dataset": "set", **OPTIONS.get(name, {}), **more}
    return {key: value for key, value in given.items() if key in declaration(notebook_path(name)).parameters}


def shown_by(name, given):
    """Every form of all that a report's cells show, run in this process, and the JSON of its results."""
    namespace, printed, values = {"__name__": "__main__"}, StringIO(), []
    namespace["display"] = values.append
    for cell in nbformat.read(notebook_path(name), 4).cells:
        tags = cell.metadata.get("tags", ())
        if cell.cell_type != "code" or WORKING in tags:
            continue
        *steps, last = ast.parse(cell.source).body
        with redirect_stdout(printed):
            exec(
                compile(ast.Module([*steps, *([] if isinstance(last, ast.Expr) else [last])], []), name, "exec"),
                namespace,
            )
            if isinstance(last, ast.Expr):
                values.append(eval(compile(ast.Expression(last.value), name, "eval"), namespace))
        if "parameters" in tags:
            namespace |= given
    views = [f"{value!r} {getattr(value, '_repr_html_', str)()}" for value in values]
    return " ".join([printed.getvalue(), *views]), namespace["result"].to_json()


@pytest.fixture
def undrawn(monkeypatch):
    """A chart as its whole specification, which holds all that its picture could, and takes no time."""
    monkeypatch.setattr(vl_convert, "vegalite_to_svg", lambda spec, **_: f"<svg>{html.escape(json.dumps(spec))}</svg>")


@pytest.mark.parametrize("name", report_names())
def test_a_report_shows_no_protected_word_even_with_text_on(here, undrawn, name):
    page, record = shown_by(name, parameters(name, show_text=True))
    assert found(page + record, PROTECTED, ERASED) == []
    assert OPEN in page or name == "sizing"
    if name not in ("leakage", "health"):
        assert found(record, f"{OPEN} (?!failure)") == []


@pytest.mark.parametrize("name", report_names())
def test_a_report_with_text_off_shows_no_free_text(here, undrawn, name):
    page, record = shown_by(name, parameters(name, show_text=False))
    # An open case's one-word class of failure, and its value in a column that is a category, are tags.
    assert found(page + record, PROTECTED, ERASED, f"{OPEN} (?:[a-z_]+[0-9]+x|true|false)") == []


def test_withholding_a_class_changes_no_figure():
    prose = "It told the customer to ring back later."
    log = pl.DataFrame({"case_id": range(12), "failure": ["tone"] * 7 + ["ok", prose, f"{prose}!", "rare", "rarer"]})
    traffic = pl.DataFrame({"failure": ["tone", "rare"]})
    plain = gk.coverage(log, traffic=traffic, show_text=True)
    held = gk.coverage(log.with_columns(split=pl.lit("holdout")), traffic=traffic, show_text=True)
    assert held.table.equals(plain.table)
    assert held.tables["unseen"].equals(plain.tables["unseen"])
    assert set(held.tables["classes"]["failure"]) == {"tone", "rare", *(f"(withheld {n})" for n in (1, 2, 3))}


def test_no_file_of_a_run_holds_a_protected_word(here, goldkit_command):
    plan = {"report": "release", **parameters("release", show_text=True)}
    (here / "plan.toml").write_text("\n".join(["[[reports]]", *(f"{k} = {json.dumps(v)}" for k, v in plan.items())]))
    done = goldkit_command("run", "plan.toml", "--out", "out")
    assert done.exit_code == 1, done.output
    [evidence] = (here / "set/evidence").glob("*.json")
    signed = goldkit_command("sign", evidence, "--by=owner", "--decision=Hold", "--rationale=It is worse.")
    assert signed.exit_code == 0, signed.output
    paths = [here / "set/log.jsonl"]
    paths += [path for place in (here / "out", evidence.parent) for path in place.rglob("*") if path.is_file()]
    files = {path.relative_to(here).as_posix(): path.read_text(encoding="utf-8") for path in paths}
    files["printed"] = done.output + signed.output + goldkit_command("verify", evidence).output
    assert {name: found(content, PROTECTED, ERASED) for name, content in files.items()} == {name: [] for name in files}
    assert {name.rpartition("/")[2] for name in files if found(files[name], OPEN)} == {"release.html", "release.ipynb"}


UNASKED = """
    check set --against train.csv --json
    check set --against train.csv
    diff set --old 1.0.0 --show-text
    diff set --old 1.0.0 --show-text --json
    case list set --json
    export set
    export set --version 1.0.0
    export set --split development
    export set --use exploration
    export set --hashes
    split set --dry-run
    repair set --by owner
"""
ASKED = """
    export set --use release_gate --version 1.0.0
    export set --split holdout
    export set --sensitivity confidential
    grade set runs.csv
    grade set versions.csv
"""


@pytest.mark.parametrize("line", UNASKED.strip().splitlines())
def test_a_command_that_did_not_ask_prints_no_protected_word(here, goldkit_command, line):
    done = goldkit_command(*shlex.split(line))
    assert done.exit_code in (0, 1), done.output
    assert found(done.output, PROTECTED, ERASED) == []


@pytest.mark.parametrize("line", ASKED.strip().splitlines())
def test_a_command_that_asked_prints_no_redacted_word(here, goldkit_command, line):
    output = goldkit_command(*shlex.split(line)).output
    assert (PROTECTED in output, found(output, ERASED)) == (True, [])


@pytest.mark.parametrize("how", ["--per-stratum=200", "--gaps=200"])
def test_a_draw_from_traffic_takes_no_message_that_a_protected_or_redacted_case_has(here, goldkit_command, how):
    copies = [text(number, "input") for number in range(CASES)]
    traffic = pl.concat([pl.read_csv("traffic.csv"), pl.DataFrame({"input": copies})])
    traffic.write_csv("traffic.csv")
    done = goldkit_command("sample", "traffic.csv", "--dataset=set", "--out=drafts.csv", how)
    drafts = (here / "drafts.csv").read_text(encoding="utf-8")
    assert ("A message about" in drafts, found(done.output + drafts, PROTECTED, ERASED)) == (True, [])


def test_a_merge_tells_of_its_conflicts_without_their_text(here, goldkit_command):
    def changed(line, side):
        record = json.loads(line)
        if "redacted" in record and side == "theirs":
            return json.dumps(case(6)) if record["id"] == "c6" else line
        return line if "redacted" in record else json.dumps(record | {"own_note": f"{record['own_note']} {side}"})

    path = here / "set/cases.jsonl"
    base = path.read_text(encoding="utf-8").splitlines()
    ours, theirs = ([changed(line, side) for line in base] for side in ("ours", "theirs"))
    path.write_text("\n".join(["<<<<<<< a", *ours, "|||||||", *base, "=======", *theirs, ">>>>>>> b", ""]), "utf-8")
    stopped = goldkit_command("check", "set").output + (refused := goldkit_command("merge", "set")).output
    done = goldkit_command("merge", "set", *(f"--theirs={name}" for name in re.findall("“(.*?)”", refused.output)))
    assert (refused.exit_code, "Resolved" in done.output) == (1, True), done.output
    assert found(stopped + done.output + (here / "set/log.jsonl").read_text("utf-8"), OPEN, PROTECTED, ERASED) == []
    assert found("".join(file.read_text("utf-8") for file in path.parent.rglob("*") if file.is_file()), ERASED) == []


def test_changing_cases_prints_and_logs_none_of_their_text(work):
    assert found((work / "said.txt").read_text() + (work / "set/log.jsonl").read_text(), OPEN, PROTECTED, ERASED) == []


def test_case_show_withholds_as_cards_do_and_logs_what_it_shows_of_the_holdout(here, goldkit_command):
    def told(*flags):
        names = [f"c{number}" for number in range(16, 42)] + ["n17", "n18", "n20"]
        return "".join(goldkit_command("case", "show", "set", name, *flags).output for name in names)

    def exposed():
        return [name for entry in gk.read_dataset("set").log if entry.event == "exposure" for name in entry.case_ids]

    assert (OPEN in (plain := told()), found(plain, PROTECTED, ERASED), exposed()) == (True, [], [])
    assert (PROTECTED in (revealed := told("--reveal")), found(revealed, ERASED)) == (True, [])
    assert exposed() == ["c17", "c24", "c31", "c38", "n17"]


def test_text_that_a_merge_brought_back_is_not_shown_even_when_asked(here, goldkit_command):
    path = here / "set/cases.jsonl"
    lines = [json.dumps(case(6)) if '"c6"' in line else line for line in path.read_text().splitlines()]
    path.write_text("\n".join(lines))
    commands = ["case", "show", "set", "c6", "--reveal"], ["export", "set", "--use", "release_gate"], ["check", "set"]
    assert found("".join(goldkit_command(*words).output for words in commands), ERASED) == []
    assert found(repr(gk.cases(gk.read_dataset("set"), ids=["c6"], show_text=True)), ERASED) == []


def test_a_replaced_case_does_not_give_away_the_input_of_a_protected_replacement(write, goldkit_command):
    old = {"id": "old", "input": PROTECTED, "status": "deprecated"}
    new = {"id": "new", "input": PROTECTED, "supersedes": "old", "split": "holdout"}
    path = write("cases.jsonl", f"{json.dumps(old)}\n{json.dumps(new)}")
    told = goldkit_command("case", "show", path, "old")
    assert (told.exit_code, found(told.output + repr(gk.cases(gk.read_dataset(path))), PROTECTED)) == (0, [])


@pytest.mark.parametrize("reveal", [False, True])
@pytest.mark.parametrize("of_ratings", [False, True])
def test_a_sheet_holds_protected_text_only_when_asked(here, of_ratings, reveal):
    source = gk.read_ratings("ratings.csv", dataset="set", judges=["judge"]) if of_ratings else "set"
    with warnings.catch_warnings(action="ignore"):
        gk.label_sheet(source, size=25, raters=["first"], reveal=reveal, out="sheet.csv")
    sheet = (here / "sheet.csv").read_text(encoding="utf-8")
    assert (OPEN in sheet, PROTECTED in sheet, ERASED in sheet) == (True, reveal, False)


def test_an_error_names_the_row_and_quotes_no_protected_word(here):
    line = json.dumps(case(3))
    (here / "cut.json").write_text(f"[{line[:30]}\n{line[30:]}]")
    (here / "extra.csv").write_text(f"case_id,score,output\nc0,1,a\nc1,1,b\nc3,1,Well, {PROTECTED}\n")
    (here / "dated.jsonl").write_text(json.dumps(case(3) | {"last_reviewed": text(3, "date")}))
    (here / "label.csv").write_text(f"case_id,human,judge\nc0,1,1\nc1,0,0\nc2,1,1\nc3,{PROTECTED},1\n")
    for read in (
        lambda: gk.read_runs("word.csv", dataset="set"),
        lambda: gk.read_runs("sentence.csv"),
        lambda: gk.read_runs("extra.csv"),
        lambda: gk.read_ratings("label.csv", dataset="set", level="binary"),
        lambda: gk.read_dataset("cut.json"),
        lambda: gk.read_dataset("dated.jsonl"),
    ):
        with pytest.raises(gk.GoldkitError, match=r"(row|line) \d") as refused:
            read()
        assert found(str(refused.value), PROTECTED, ERASED) == []


@pytest.mark.parametrize("show_text", [None, False])
@pytest.mark.parametrize(
    ("column", "value", "is_named"),
    [
        ("response", "Call Sam on 555-0100", False),
        ("response", "Paris", False),
        ("said", "Call Sam on 555-0100", False),
        ("said", "I cannot help with that.", False),
        ("failure", "Gave out 555-0100", False),
        ("failure", "wrong number", True),
        ("language", "de", True),
    ],
)
def test_with_text_off_explain_names_only_the_values_of_a_category(column, value, is_named, show_text):
    old = pl.DataFrame({"case_id": range(100), "system": "old", "score": 1, column: "other"})
    broke = pl.col("case_id") < 20
    new = old.with_columns(
        pl.when(broke).then(pl.lit(value)).otherwise(column).alias(column), system=pl.lit("new"), score=1 - broke
    )
    rows = pl.concat([old, new], how="vertical_relaxed")
    assert value in gk.explain(rows, **PAIR, show_text=True).table["value"]
    assert (value in gk.explain(rows, **PAIR, show_text=show_text).table["value"]) == is_named
