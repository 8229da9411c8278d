"""A plan's index and summary, from results' JSON, so that no notebook has to run."""

import json
import re
from pathlib import Path

import polars as pl
import pytest

import goldkit as gk
from goldkit._reports.catalog import notebook_path
from goldkit._reports.entries import entry
from goldkit._reports.front_page import publish_front_page
from goldkit._reports.index import index_files
from goldkit._reports.news import earlier_runs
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
            record = result if isinstance(result, gk.GoldkitError) else json.loads(result.to_json())
            entries.append(entry(Job(notebook_path("scores"), name, {}, 1), record))
        for path, output in index_files(title, entries, folder, earlier).items():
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
    assert (marks, "since 2026-01-11" in page) == ({"nightly": "attention"}, True)
    assert "is down 30.0 points" in summary
    ran("another plan", nightly=own())
    summary = ran(nightly=followed(*quiet, 30, 30))[2]
    assert ("Nothing is new" in summary, "Still not passing: “nightly”" in summary) == (True, True)
    _, marks, summary = ran(nightly=followed(*quiet, 30, 30, 0))
    assert (marks, "No longer so" in summary) == ({"nightly": "made"}, True)
    assert "The latest figure there is 100.0%" in summary


def two_places(nights):
    """Refunds fall on night 12, and orders on night 16."""
    start = {"refunds": 12, "orders": 16, "billing": 99}
    rows = [
        (f"2026-01-{day:02}", f"{name}-{case}", name, not (day >= start[name] and case < 30))
        for day in range(1, nights + 1)
        for name in start
        for case in range(50)
    ]
    return gk.trend(pl.DataFrame(rows, ["date", "case_id", "stratum", "score"], orient="row"))


def test_a_second_drop_is_news_once_even_across_a_broken_night(ran):
    ran(nightly=two_places(15))
    ran(nightly=gk.GoldkitError("No file."))
    summary = ran(nightly=two_places(17))[2]
    new = [line for line in summary.splitlines() if "New:" in line]
    assert [any(name in line for line in new) for name in ("“orders”", "“refunds”")] == [True, False]
    assert "No longer" not in summary
    assert "Nothing is new" in ran(nightly=two_places(18))[2]


def test_only_a_gate_passes_and_its_answer_leads(ran):
    page, marks, summary = ran(scores=own("It scores 3%."), gate=own("It may ship.", gate=True))
    assert (marks, 'gk-headline">It may ship.' in page) == ({"gate": "pass", "scores": "made"}, True)
    summary = ran(scores=gk.GoldkitError("No file."), gate=own("It may ship.", gate=True))[2]
    assert "No decision" in summary.splitlines()[0]


def test_the_front_page_has_each_plans_latest_run(ran, tmp_path):
    ran("nightly", gate=own("It may ship.", gate=True))
    ran("weekly", gate=own("The set is sound.", gate=True))
    ran("nightly", gate=own("Do not ship.", exit_code=1))
    publish_front_page(tmp_path)
    page = (tmp_path / "index.html").read_text("utf-8")
    assert re.findall('gk-headline">(.*?)<', page) == ["Do not ship.", "The set is sound."]
    assert all((tmp_path / link).is_file() for link in re.findall(r'href="(\./.*?)"', page))


def test_no_error_is_folded_or_stands_under_an_all_clear(ran):
    errors = [gk.Finding("bad", "error", f"Fault {number}.") for number in range(7)]
    page, marks, _ = ran(fine=own(), faulty=own(findings=errors), gate=own(exit_code=3))
    assert [*marks.items()] == [("gate", "fail"), ("faulty", "attention"), ("fine", "made")]
    assert ("no gate or check failed" in page, "more finding" in page, page.count("<img")) == (False, False, 3)


def test_words_of_the_cases_stay_off_the_index_and_summary(ran):
    page, _, summary = ran(why=own("They share the word parcel.", "explain", exit_code=1))
    assert ("parcel" in page + summary, "<img" in page) == (False, False)


def test_a_summary_is_short_and_inert(ran):
    loud = own("@everyone <img src=x> [a](b) " + "word " * 500, exit_code=1)
    summary = ran(**{f"report{number}": loud for number in range(30)})[2]
    assert len(summary) < 3000
    assert [markup for markup in ("@everyone", " <img", " [a]") if markup in summary] == []


@pytest.mark.parametrize(("number", "told"), [(1, "from fail to made"), (2, "No longer so: the candidate is worse")])
def test_an_earlier_index_is_compared_with(ran, write, tmp_path, number, told):
    write("2026-01-01/index.json", (Path(__file__).parents[1] / f"fixtures/index-{number}.json").read_bytes())
    write("2026-01-02/index.json", "[")
    summary = ran(gate=own())[2]
    publish_front_page(tmp_path)
    assert (told in summary, "cannot be read" in (tmp_path / "index.html").read_text("utf-8")) == (True, True)


def test_a_rule_that_goes_from_unproven_to_failing_has_not_recovered(ran):
    def gate(verdict):
        row = {"rule": "floor", "scope": "overall", "name": "overall", "verdict": verdict, "reason": ""}
        return gk.Result("release", "Decided.", "", pl.DataFrame([row]), exit_code=int(verdict != "pass"))

    summaries = [ran(gate=gate(verdict))[2] for verdict in ("inconclusive", "fail", "pass")]
    assert ["No longer so" in summary for summary in summaries] == [False, False, True]
