import subprocess
import sys

import pytest

from goldkit._reports.catalog import notebook_path, report_names
from goldkit._reports.declaration import declaration


def test_help_and_import_load_no_heavy_library():
    code = (
        "import sys, goldkit, goldkit._cli as c\n"
        "for words in (['--help'], ['report', '--help'], ['report', 'sizing', '--help']):\n"
        "    c.cli(words, standalone_mode=False)\n"
        "heavy = {'polars', 'numpy', 'scipy', 'altair', 'pandas', 'papermill', 'pydantic', 'ipywidgets', 'nbformat'}\n"
        "sys.exit(', '.join(heavy & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-X", "utf8", "-c", code], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize(
    ("module", "heavy"), [("_reports.render", "polars"), ("_reports.batch", "scipy"), ("_questions.check", "scipy")]
)
def test_a_command_loads_no_library_that_it_does_not_use(module, heavy):
    code = f"import sys, goldkit.{module}; sys.exit({heavy!r} in sys.modules)"
    done = subprocess.run([sys.executable, "-X", "utf8", "-c", code], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("name", report_names())
def test_each_parameter_has_a_flag(goldkit_command, name):
    shown = goldkit_command("report", name, "--help").output
    assert [p.flag for p in declaration(notebook_path(name)).parameters.values() if p.flag not in shown] == []
    assert 3 <= shown.partition("More options")[0].count("\n  --") <= 10


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["scroes"], "Did you mean “scores”"),
        (["compare", "--basline", "a"], "--baseline"),
        (["scores", "--runs", "nowhere.csv"], "nothing is at nowhere.csv"),
        (["sizing", "--effect", "ten"], "effect cannot be “ten”"),
    ],
)
def test_bad_usage_exits_2_before_anything_runs(goldkit_command, tmp_path, words, said):
    done = goldkit_command("report", *words, "--out", tmp_path / "out")
    assert (done.exit_code, said in done.stderr, (tmp_path / "out").exists()) == (2, True, False)


def test_bad_input_exits_2_with_a_few_lines(goldkit_command, write, tmp_path):
    runs = write("runs.csv", "case_id,score\na,1\nb,maybe\n")
    done = goldkit_command("report", "scores", "--runs", runs, "--out", tmp_path)
    assert (done.exit_code, len(done.stderr.splitlines())) == (2, 2)
    assert "runs.csv, row 3, score: “maybe”" in done.stderr
