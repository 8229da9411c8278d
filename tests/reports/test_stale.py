"""Running a notebook's cells by hand: after an error, with a mistyped name, or from the example to one's own data."""

import json
import sys

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import goldkit as gk
from goldkit._reports import prepare, stale
from goldkit._reports.catalog import notebook_path

PARAMETERS = "runs = {}\nconfidence = 0.95"


@pytest.fixture
def shell(monkeypatch, tmp_path):
    monkeypatch.setattr(stale, "RUN_ALL_PAUSE", 0)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    return InteractiveShell(config=Config({"HistoryManager": {"enabled": False}}))


@pytest.mark.parametrize(
    ("cell", "left"),
    [
        (PARAMETERS.format("'unclosed"), {"kept"}),
        ("data = read(runs)", {"kept"}),
        ("result = analyse(data)", {"data", "kept"}),
        ("mistyped", {"data", "result", "kept"}),
    ],
)
def test_a_failed_cell_takes_what_rests_on_it_and_no_more(shell, cell, left):
    shell.run_cell("data = result = kept = 1")
    stale.watch_cells(shell, ["runs", "confidence"])
    shell.run_cell(cell)
    assert {"data", "result", "kept"} & set(shell.user_ns) == left


def test_parameters_that_failed_are_refused_until_mended(shell):
    shell.run_cell(PARAMETERS.format("mine.csv"))
    for _ in range(2):
        with pytest.raises(gk.GoldkitError, match="parameters cell ended in an error"):
            stale.watch_cells(shell, ["runs", "confidence"])
    shell.run_cell(PARAMETERS.format("'mine.csv'"))
    stale.watch_cells(shell, ["runs", "confidence"])


@pytest.fixture
def lab(shell, monkeypatch, write):
    """Run a cell, and give its error. `lab.cells(report)` are that notebook's parameters and the cell below them."""
    monkeypatch.setattr(prepare, "kernel_shell", lambda: shell)
    monkeypatch.setattr(shell, "showtraceback", lambda *_, **__: None)
    monkeypatch.chdir(write("mine.csv", "case_id,score\na,1\nb,0\n").parent)

    def run(*cells):
        return [shell.run_cell(cell, store_history=True) for cell in cells][-1].error_in_exec

    def cells(report):
        code = [cell for cell in json.loads(notebook_path(report).read_bytes())["cells"] if cell["cell_type"] == "code"]
        place = next(n for n, cell in enumerate(code) if "parameters" in cell["metadata"].get("tags", ()))
        return ["".join(cell["source"]) for cell in code[place : place + 2]]

    run("from pathlib import Path\nfrom typing import Literal\nimport goldkit as gk")
    run.cells = cells
    return run


@pytest.mark.parametrize(
    ("old", "new", "near"),
    [
        ('runs: list[Path] = "example"', 'run = "mine.csv"', "runs"),
        ("runs: list[Path]", "Runs: list[Path]", "runs"),
        ("lower_is_better: bool", "lower_is_beter = True\nlower_is_better: bool", "lower_is_better"),
        ("lower_is_better: bool", "higher_is_better = False\nlower_is_better: bool", "lower_is_better"),
    ],
)
def test_a_misspelt_parameter_is_refused_until_it_is_mended(lab, old, new, near):
    parameters, reading = lab.cells("scores")
    for error in (lab(parameters.replace(old, new), reading), lab(reading)):
        assert f"Did you mean “{near}”" in error.remedy
    assert lab(parameters + "\nteam = 'payments'\nsystem: str = 'mine'", reading) is None


def test_a_parameter_misspelt_in_a_later_cell_is_refused_and_a_variable_is_not(lab):
    parameters, reading = lab.cells("scores")
    assert lab(parameters, reading, "system = 'a'\nprint(system)", reading) is None
    assert "“runs”" in lab("run = 'mine.csv'", reading).remedy
    assert lab("runs = 'mine.csv'", reading) is None


@pytest.mark.parametrize("report", ["sizing", "coverage", "compare", "release"])
def test_the_example_leaves_nothing_behind_when_a_later_cell_names_own_data(lab, shell, report):
    parameters, reading = lab.cells(report)
    assert lab(parameters, reading) is None
    lab(
        "run = 'mine.csv'",
        reading,
        "runs = 'mien.csv'",
        reading,
        "runs = 'mine.csv'",
        f"gk.prepare('{report}', globals())",
    )
    filled = ("budget", "traffic", "dataset", "metrics", "baseline", "candidate")
    assert [name for name in filled if shell.user_ns.get(name) is not None] == []


def test_a_value_that_the_user_sets_stays_even_if_the_example_had_the_same(lab, shell):
    parameters, reading = lab.cells("compare")
    lab(parameters, reading, "runs, baseline = 'mine.csv', 'assistant-2'", reading, reading)
    assert [shell.user_ns[name] for name in ("runs", "baseline", "candidate")] == [["mine.csv"], "assistant-2", None]


def test_whatever_shows_the_example_says_so(lab, shell):
    parameters, reading = lab.cells("scores")
    for setting, is_marked in (("", True), ("runs = 'mine.csv'", False)):
        lab(parameters, setting, reading, "result = gk.scores(data)")
        data, result = shell.user_ns["data"], shell.user_ns["result"]
        for shown in (data, result, result.show("findings"), gk.charts.show(result, result.table)):
            assert ("Simulated" in shell.display_formatter.format(shown)[0]["text/html"]) == is_marked
