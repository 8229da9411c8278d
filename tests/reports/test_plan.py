import json
import re
import signal
import subprocess
import sys
import time

import psutil
import pytest

import goldkit as gk
from goldkit._files.publish import reveal
from goldkit._reports.plan import read_plan

SHOW = "import goldkit as gk, polars as pl\ngk.Result('own', label, 'Go on.', pl.DataFrame(), exit_code=code)"


def test_defaults_globs_and_paths_start_from_the_plan(write, tmp_path):
    write("[job]/results/a.csv", "x")
    text = """
        [defaults]
        runs = "results/*.csv"
        baseline = "a"
        timeout = 30
        [[reports]]
        report = "scores"
        Pass-At = 0.5
        [[reports]]
        report = "compare"
        name = "nightly"
        baseline = "b"
    """
    scores, compare = read_plan(write("[job]/plan.toml", text.encode("utf-16"))).jobs
    assert scores.values == {"runs": [str(tmp_path / "[[]job]" / "results" / "*.csv")], "pass_at": 0.5}
    assert (compare.name, compare.values["baseline"], compare.timeout) == ("nightly", "b", 30)


def test_every_fault_is_told_at_once(write):
    entries = ['"scores"', '"scores"', '"scroes"', '"compare"\nbasline = "a"', '"sizing"\nname = "../x"']
    with pytest.raises(gk.GoldkitError) as caught:
        read_plan(write("plan.toml", "".join(f"[[reports]]\nreport = {entry}\n" for entry in entries)))
    lines = str(caught.value).splitlines()
    said = ["nothing was run", "Another report is named", "mean “scores”", "mean “baseline”", "file name"]
    assert [words in line for words, line in zip(said, lines, strict=True)] == [True] * 5


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("title = 'x'", "does not list reports"),
        ("[[report]]\nreport = 'scores'", "Did you mean “reports”"),
        ("format_version = 2", "Upgrade goldkit"),
        ("[defaults]\nrun = 'x'\n[[reports]]\nreport = 'scores'", "Did you mean “runs”"),
        ("[[reports]\n", "line 1"),
    ],
)
def test_a_malformed_plan_is_refused(write, text, said):
    with pytest.raises(gk.GoldkitError, match=said):
        read_plan(write("plan.toml", text))


def test_one_failure_does_not_stop_the_rest_and_runs_are_linked(notebook, write, goldkit_command, tmp_path):
    notebook("own", 'label = ""\ncode = 0', SHOW)
    notebook("broken", "", "1 / 0")
    entry = '[[reports]]\nreport = "own.ipynb"\nname = "{}"\nlabel = "<b>{}"\ncode = {}\n'.format
    plan = write("plan.toml", entry("unsure", "unsure", 3) + entry("gate", "blocked", 1))
    assert goldkit_command("run", plan, "--out", tmp_path / "out").exit_code == 1
    plan = write("plan.toml", entry("fine", "fine", 0) + '[[reports]]\nreport = "broken.ipynb"')
    done = goldkit_command("run", plan, "--out", tmp_path / "out")
    assert (done.exit_code, "ZeroDivisionError" in done.stderr) == (2, True)
    first, second = sorted((tmp_path / "out").glob("2*"))
    order = [[r["name"] for r in json.loads((run / "index.json").read_bytes())["reports"]] for run in (first, second)]
    assert order == [["gate", "unsure"], ["broken", "fine"]]
    index = (second / "index.html").read_text(encoding="utf-8")
    assert f'href="../{first.name}/index.html"' in index
    assert "&lt;b&gt;fine" in index
    pages = (first / "gate.html", first / "unsure.html", second / "fine.html")
    links = [set(re.findall(r'href="\./(\w+)\.html"', path.read_text(encoding="utf-8"))) for path in pages]
    assert links == [{"index", "unsure"}, {"index", "gate"}, {"index"}]


def test_a_missing_input_costs_only_its_own_report(notebook, write, goldkit_command, tmp_path):
    notebook("own", 'label = ""\ncode = 0', SHOW)
    text = '[[reports]]\nreport = "own.ipynb"\n[[reports]]\nreport = "trend"\nruns = "tonight/*.csv"\n'
    done = goldkit_command("run", write("plan.toml", text), "--out", tmp_path / "out")
    (folder,) = (tmp_path / "out").glob("2*")
    reports = json.loads((folder / "index.json").read_bytes())["reports"]
    assert (done.exit_code, [(r["name"], r["mark"]) for r in reports]) == (2, [("trend", "broken"), ("own", "made")])
    assert "nothing is at" in (folder / "summary.md").read_text(encoding="utf-8")
    with pytest.raises(gk.GoldkitError, match="confidence cannot be"):
        read_plan(write("plan.toml", text + 'confidence = "high"'))


def test_a_plan_that_cannot_start_shows_on_the_front_page(write, goldkit_command, tmp_path):
    write(
        "out/2026-01-01_060000/index.json", json.dumps({"title": "Nightly", "plan": "plan.toml", "headline": "Fine."})
    )
    for text in ('title = "Nightly"\n[[reports]]\nreport = "scroes"', "[[reports"):
        assert goldkit_command("run", write("plan.toml", text), "--out", tmp_path / "out").exit_code == 2
        page = (tmp_path / "out/index.html").read_text("utf-8")
        assert "<h1>Nightly</h1>" in page
        assert 'gk-headline">No decision: the plan could not start' in page


def test_it_is_news_when_a_plan_breaks_and_when_it_is_mended(notebook, write, goldkit_command, tmp_path):
    notebook("own", 'label = ""\ncode = 0', SHOW)
    quiet = []
    for report in ("own.ipynb", "scroes", "scroes", "own.ipynb", "scroes"):
        goldkit_command("run", write("plan.toml", f'[[reports]]\nreport = "{report}"'), "--out", tmp_path / "out")
        pages = tmp_path / "out/index.html", max((tmp_path / "out").glob("2*")) / "summary.md"
        quiet.append({"Nothing is new" in path.read_text("utf-8") for path in pages})
    assert quiet == [{False}, {False}, {True}, {False}, {False}]


def test_a_page_of_the_users_own_is_not_replaced_by_the_front_page(write, goldkit_command):
    mine = write("out/index.html", "<p>Mine")
    assert goldkit_command("run", write("plan.toml", "[[reports"), "--out", mine.parent).exit_code == 2
    assert (list(mine.parent.iterdir()), mine.read_text("utf-8")) == ([mine], "<p>Mine")


def test_measures_are_declared_once_for_every_report_that_does_not_read_its_own(write):
    write("a.csv", "x")
    entries = ['"trend"', '"scores"\npass_at = 3', '"leakage"']
    text = '[defaults]\nruns = "a.csv"\n[metrics.Passed]\n[metrics.ms]\nlower_is_better = true\n'
    text += "".join(f"[[reports]]\nreport = {entry}\n" for entry in entries)
    declared = [work.values.get("metrics") for work in read_plan(write("plan.toml", text)).jobs]
    assert declared == [{"Passed": {}, "ms": {"lower_is_better": True}}, None, None]
    with pytest.raises(gk.GoldkitError, match="Did you mean “lower_is_better”"):
        read_plan(write("plan.toml", text.replace("better", "beter")))


def test_a_gate_s_policy_among_the_defaults_does_not_reach_sizing(write):
    write("a.csv", "x")
    text = (
        '[defaults]\nruns = "a.csv"\npolicy = "a.csv"\n[[reports]]\nreport = "sizing"\n[[reports]]\nreport = "release"'
    )
    assert [bool(work.values.get("policy")) for work in read_plan(write("plan.toml", text)).jobs] == [False, True]


def test_two_runs_of_one_second_keep_a_folder_each(write):
    folders = [reveal(write(f".running-{n}/index.json", n).parent, "2026-01-05_090000") for n in "ab"]
    assert [(folder.name, (folder / "index.json").read_bytes()) for folder in folders] == [
        ("2026-01-05_090000", b"a"),
        ("2026-01-05_090000-2", b"b"),
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without a signal that it can handle")
def test_an_interrupted_run_leaves_no_folder_and_no_kernel(notebook, write, tmp_path):
    notebook("slow", "", "import os, pathlib, time\npathlib.Path(f'{os.getpid()}.pid').touch()\ntime.sleep(600)")
    write("plan.toml", '[[reports]]\nreport = "slow.ipynb"')
    job = subprocess.Popen([sys.executable, "-m", "goldkit", "run", "plan.toml"], cwd=tmp_path, stderr=subprocess.PIPE)
    while job.poll() is None and not list(tmp_path.glob("*.pid")):
        time.sleep(0.1)
    job.send_signal(signal.SIGTERM)
    assert (job.communicate(timeout=60)[1].strip(), job.returncode) == (b"Interrupted.", 130)
    assert [psutil.pid_exists(int(path.stem)) for path in tmp_path.glob("*.pid")] == [False]
    assert list((tmp_path / "reports").iterdir()) == []
