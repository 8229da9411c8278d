"""An output replaces only an earlier one of its kind, and all of them go through one function."""

import ast
import json
import shutil
import sys
from pathlib import Path

import nbformat
import polars as pl
import pytest

import goldkit as gk
from goldkit._files.publish import FOR_PEOPLE, Kind, Output, publish

ANY = Kind("any file", lambda _: True)
PACKAGE = Path(gk.__file__).parent
# A folder's journal, which init starts, and the cache of vectors.
OWN_WRITERS = {"_files/publish.py", "_govern/journal.py", "_govern/init.py", "_files/embeddings.py"}
WRITES = {"write_text", "write_bytes", "mkdir", "makedirs", "touch", "unlink", "rmdir", "symlink_to", "hardlink_to"}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def refused(goldkit_command, tmp_path, monkeypatch):
    """Run a command that must exit 2 and change no file."""
    monkeypatch.chdir(tmp_path)

    def refused(*words):
        before = contents(tmp_path)
        done = goldkit_command(*words)
        assert (done.exit_code, contents(tmp_path)) == (2, before)
        return done.stderr

    return refused


def writes(call):
    """Whether a call puts something on disk."""
    owner, _, name = ast.unparse(call.func).rpartition(".")
    given = [*call.args, *(keyword.value for keyword in call.keywords if keyword.arg in ("file", "mode"))]
    if name == "open":
        modes = [each.value for each in given if isinstance(each, ast.Constant) and isinstance(each.value, str)]
        return any(set(mode) <= set("rwaxbt+") and set(mode) & set("wax+") for mode in modes)
    if name in ("write_csv", "write_json", "write_ndjson", "write_parquet", "write_excel") or name.startswith("sink_"):
        return bool(given)
    by_module = {"shutil": name != "which", "os": name in ("rename", "replace", "remove"), "nbformat": name == "write"}
    return name in WRITES or by_module.get(owner, False)


def test_no_other_module_writes_a_file():
    writers = {
        path.relative_to(PACKAGE).as_posix()
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call) and writes(node)
    }
    assert writers == OWN_WRITERS


def test_files_are_written_aside_in_their_own_folder_and_a_failure_leaves_none(tmp_path):
    def fail():
        assert [path.is_file() for path in tmp_path.iterdir()] == [True]
        raise KeyError

    with pytest.raises(KeyError):
        publish({tmp_path / "a.txt": Output(FOR_PEOPLE, "new")}, first=fail)
    assert not [*tmp_path.iterdir()]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
def test_a_new_file_has_the_usual_mode_and_a_replaced_one_keeps_its_own(tmp_path):
    usual, private, new = (tmp_path / name for name in ("usual", "private", "new"))
    usual.touch()
    private.touch(0o600)
    publish({private: Output(ANY, "a"), new: Output(ANY, "b")})
    assert private.stat().st_mode & 0o777 == 0o600 and new.stat().st_mode == usual.stat().st_mode


@pytest.mark.parametrize("name", ["release.json", "release.html", "release.ipynb", "release.md"])
def test_a_report_or_the_demo_stops_before_it_runs_at_a_file_that_is_not_its_own(refused, write, name):
    write(name, '{"mine": 1}')
    assert name in refused("report", "release", "--out", ".", "--timeout", "0.01")
    assert name in refused("demo", "--out", ".")


def test_a_report_never_replaces_its_input_even_if_that_is_an_earlier_report(refused, write):
    write("scores.json", gk.Result("scores", "Fine.", "", pl.DataFrame()).to_json())
    for runs in ("scores.json", "*.json"):
        assert "one of the inputs" in refused("report", "scores", "--runs", runs, "--out", ".")


def test_a_report_runs_again_until_its_executed_copy_is_edited(refused, goldkit_command, notebook, tmp_path):
    own, copy = notebook("own", "size = 1", "print(size)"), tmp_path / "reports/own.ipynb"
    assert goldkit_command("report", own, "--size", 2).exit_code == 0
    # As 0.1.0 left it, with no digest.
    earlier = nbformat.read(copy, 4)
    del earlier.metadata["goldkit"]
    for cell in (1, 2):
        edited = json.loads(json.dumps(earlier))
        edited["cells"][cell]["source"] = "size = 5"
        copy.write_text(json.dumps(edited))
        refused("report", own)
    nbformat.write(earlier, copy)
    assert goldkit_command("report", own).exit_code == 0

    notebook("own", "size = 1", "print(size + 1)")
    nbformat.write(nbformat.read(copy, 4), copy)
    assert goldkit_command("report", own).exit_code == 0
    copy.write_bytes(copy.read_bytes().replace(b"size + 1", b"size + 2"))
    assert "own.ipynb" in refused("report", own)


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_grading_and_exports_replace_only_their_own_kind(refused, goldkit_command, example, write, tmp_path, suffix):
    shutil.copytree(example / "support", "other")
    shutil.copy(example / "runs.csv", "runs.csv")
    write("drafts.jsonl", '{"id": "a", "input": "Why?"}\n')
    write("filled.jsonl", '{"case_id": "a", "version": "1", "hash": "0", "output": "Because."}\n')
    export = ("export", example / "support", "--split", "development", "--out")
    grade = ("grade", example / "support", write("bot.csv", "case_id,output\nref-001,=no\n"), "--out")
    for _ in range(2):
        assert goldkit_command(*export, "export.jsonl").exit_code == 0
        assert goldkit_command(*grade, f"graded.{suffix}").exit_code == 0
    for name in ("other/cases.jsonl", "other/versions/new.jsonl", "drafts.jsonl", "filled.jsonl", "runs.csv"):
        refused(*export, name)
        refused(*grade, name)
    refused(*grade, "export.jsonl")
    refused(*export, f"graded.{suffix}")
    assert "one of the inputs" in refused(*export, "export.jsonl", "--ids", "export.jsonl")
