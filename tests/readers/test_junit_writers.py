"""JUnit XML as other tools than plain pytest write it."""

import shutil
from pathlib import Path

import pytest

import goldkit as gk

JUNIT = Path(__file__).parent.parent / "fixtures" / "logs" / "junit"
FAILED = '<testcase name="b"><failure/></testcase>'


def tally(runs):
    """The numbers of cases, and of results that passed, failed, errored and are absent."""
    rows = runs.table
    counts = [rows.filter(score=score).height for score in (1, 0)]
    return runs.roster.height, *counts, *(rows.filter(status=status).height for status in ("errored", "absent"))


def warnings(runs):
    return [finding.code for finding in runs.findings if finding.severity == "warning"]


@pytest.mark.parametrize(
    ("name", "expected", "warned"),
    [
        ("jest.xml", (9, 5, 2, 0, 2), []),
        ("vitest.xml", (10, 5, 2, 1, 2), ["unfinished_run"]),
        ("repeat.xml", (3, 20, 10, 0, 0), []),
        ("subskip.xml", (2, 1, 1, 0, 0), []),
        ("mix.xml", (15, 8, 4, 2, 1), []),
        ("shift-old.xml", (40, 30, 10, 0, 0), []),
        ("surefire", (4, 3, 1, 0, 0), ["doubtful_scores"]),
    ],
)
def test_each_writer_gives_what_happened(name, expected, warned):
    runs = gk.read_runs(JUNIT / name)
    assert (tally(runs), warnings(runs), len(runs.systems)) == (expected, warned, 1)


def test_jests_todo_is_the_test_that_is_absent():
    absent = gk.read_runs(JUNIT / "jest.xml").table.filter(status="absent")["case_id"]
    assert absent.to_list() == ["golden later::golden later", "golden skipped::golden skipped"]


@pytest.mark.parametrize(
    ("attributes", "inside", "expected"),
    [
        ('tests="2" disabled="1"', '<testcase name="b" status="disabled"/>', (2, 1, 0, 0, 1)),
        ("", '<testcase name="b" status="run" result="skipped"/>', (2, 1, 0, 0, 1)),
        ('failures="1"', '<testcase name="b" status="fail"/>', (2, 1, 1, 0, 0)),
        ('errors="1"', '<error message="before all"/>', (2, 1, 0, 1, 0)),
        ('tests="4" failures="1"', FAILED, (4, 1, 1, 0, 2)),
        ('tests="2" failures="0" errors="1"', FAILED, (2, 1, 1, 0, 0)),
        ('tests="9" failures="1" hostname="tbd"', FAILED, (2, 1, 1, 0, 0)),
        ('tests="3"', f'<testsuite tests="1" failures="1">{FAILED}</testsuite>', (3, 1, 1, 0, 1)),
        ("", '<testcase name="pkg [build failed]"><failure/></testcase>', (2, 1, 0, 1, 0)),
    ],
)
def test_outcomes_and_counts_in_attributes(write, attributes, inside, expected):
    path = write("a.xml", f'<testsuite name="s" {attributes}><testcase name="a"/>{inside}</testsuite>')
    assert tally(gk.read_runs(path)) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('<testsuite><testcase name="a" status="blocked"/></testsuite>', "“a” the outcome “blocked”"),
        ('<testsuite tests="1" failures="1"><testcase name="a"/></testsuite>', "counts 1 failed test and marks 0"),
        ("<test-run/>", "“test-run”"),
        ("<testsuite>" * 2000 + "</testsuite>" * 2000, "nested deeper"),
    ],
    ids=["word", "count", "nunit", "deep"],
)
def test_what_cannot_be_read_is_refused_by_name(write, text, cause):
    with pytest.raises(gk.GoldkitError, match=cause):
        gk.read_runs(write("a.xml", text))


def test_one_title_in_four_files_is_four_cases(write):
    suites = "".join(f'<testsuite name="{name}.js"><testcase name="is polite"/></testsuite>' for name in "abcd")
    runs = gk.read_runs(write("a.xml", f"<testsuites>{suites}</testsuites>"))
    assert runs.roster["case_id"].to_list() == [f"{name}.js::is polite" for name in "abcd"] and not runs.findings


def test_numbers_as_parameters_and_whole_skips_are_left_as_they_are(write):
    tests = "".join(f'<testcase name="test_add[{pair}]"/>' for pair in ("1-2", "2-2", "5-3"))
    skipped = '<testcase name="test_key" time="0.5"><skipped type="pytest.skip"/></testcase>'
    path = write("a.xml", f'<testsuite name="pytest" tests="9" skipped="1">{tests}{skipped}</testsuite>')
    assert tally(gk.read_runs(path)) == (4, 3, 0, 0, 1)


def test_positions_are_a_warning_once_the_set_has_changed(tmp_path):
    old = JUNIT / "shift-old.xml"
    assert warnings(gk.read_runs([old, JUNIT / "shift-new.xml"])) == ["shifted_ids"]
    assert warnings(gk.read_runs([old, shutil.copy(old, tmp_path / "same.xml")])) == []


def test_each_folder_of_surefire_files_is_a_system(tmp_path):
    folders = [shutil.copytree(JUNIT / "surefire", tmp_path / name / "reports") for name in ("old", "new")]
    runs = gk.read_runs(folders)
    assert runs.systems == ["new/reports", "old/reports"]
    assert runs.findings[0].case_ids == ("shop.RefundTest::fee",)
