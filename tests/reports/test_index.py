"""A plan's index and summary, from results' JSON, so that no notebook has to run."""

import json
from pathlib import Path

import polars as pl
import pytest

import goldkit as gk
from goldkit._reports.catalog import notebook_path
from goldkit._reports.entries import earlier_runs, entry
from goldkit._reports.index import index_files
from goldkit._reports.parameters import Job

CHART = '<div class="gk-phone" style="display:none"><svg>parcel</svg></div>'


@pytest.fixture
def ran(tmp_path):
    """Index some results by name in a new dated folder, and give the page, the marks and the summary."""

    def ran(title="plan", **results):
        folder = tmp_path / f"2026-02-{len(list(tmp_path.iterdir())) + 1:02}"
        earlier = earlier_runs(tmp_path)
        folder.mkdir()
        entries = []
        for name, result in results.items():
            (folder / f"{name}.html").write_text(CHART)
            entries.append(entry(Job(notebook_path("scores"), name, {}, 1), json.loads(result.to_json())))
        for path, output in index_files(title, entries, 0, folder, earlier).items():
            path.write_bytes(output.content.encode())
        page, record, summary = (
            (folder / name).read_text("utf-8") for name in ("index.html", "index.json", "summary.md")
        )
        return page, {found["name"]: found["mark"] for found in json.loads(record)["reports"]}, summary

    return ran


def own(headline="Fine.", report="own", **options):
    return gk.Result(report, headline, "", pl.DataFrame(), **options)


def followed(*falls):
    rows = [(f"2026-01-{day:02}", case, case >= fall) for day, fall in enumerate(falls, 1) for case in range(100)]
    return gk.trend(pl.DataFrame(rows, ["date", "case_id", "score"], orient="row"))


def test_a_fall_is_news_once_and_so_is_its_recovery(ran):
    quiet = [0] * 10
    ran(nightly=followed(*quiet))
    page, marks, summary = ran(nightly=followed(*quiet, 30))
    assert (marks, "has been worse in the whole set since 2026-01-11" in page) == ({"nightly": "attention"}, True)
    assert "is down 30.0 points" in summary
    ran("another plan", nightly=own())
    summary = ran(nightly=followed(*quiet, 30, 30))[2]
    assert ("Nothing is new" in summary, "Still not passing: “nightly”" in summary) == (True, True)
    _, marks, summary = ran(nightly=followed(*quiet, 30, 30, 0))
    assert (marks, "No longer so" in summary) == ({"nightly": "pass"}, True)


def test_no_error_is_folded_or_stands_under_an_all_clear(ran):
    errors = [gk.Finding("bad", "error", f"Fault {number}.") for number in range(7)]
    page, marks, _ = ran(fine=own(), faulty=own(findings=errors), gate=own(exit_code=3))
    assert [*marks.items()] == [("gate", "fail"), ("faulty", "attention"), ("fine", "pass")]
    assert ("no gate or check failed" in page, "more finding" in page, page.count("<img")) == (False, False, 3)


def test_words_of_the_cases_stay_off_the_index_and_summary(ran):
    page, _, summary = ran(why=own("They share the word parcel.", "explain", exit_code=1))
    assert ("parcel" in page + summary, "<img" in page) == (False, False)


def test_a_summary_is_short_and_inert(ran):
    loud = own("@everyone <img src=x> [a](b) " + "word " * 500, exit_code=1)
    summary = ran(**{f"report{number}": loud for number in range(30)})[2]
    assert len(summary) < 3000
    assert [markup for markup in ("@everyone", " <img", " [a]") if markup in summary] == []


@pytest.mark.parametrize(("number", "told"), [(1, "from fail to pass"), (2, "No longer so: the candidate is worse")])
def test_an_earlier_index_is_compared_with(ran, write, number, told):
    write("2026-01-01/index.json", (Path(__file__).parents[1] / f"fixtures/index-{number}.json").read_bytes())
    write("2026-01-02/index.json", "[")
    page, _, summary = ran(gate=own())
    assert (told in summary, "cannot be read" in page) == (True, True)
