"""Long tables and lists on a page: nothing is out of reach, with JavaScript or without."""

import nbformat
import polars as pl
import pytest

import goldkit as gk
from goldkit._display.notebook import ASIDE
from goldkit._reports.page import page_files, publish_page, report_page


def write_page(path, result, *later):
    new = nbformat.v4
    answer = new.new_code_cell(outputs=[new.new_output("display_data", {"text/html": result._repr_html_()})])
    notebook = new.new_notebook(cells=[answer, *later])
    publish_page(path, page_files(path, report_page("own", "Own", notebook, {"parameters": {}, "inputs": []})))
    return path


def own(rows, findings=()):
    table = pl.DataFrame({"=name": [f"=case {n}" for n in range(rows)], "change": [n - 1000.25 for n in range(rows)]})
    return gk.Result("own", "Fine.", "", table, findings=findings)


def test_rows_past_the_page_are_a_safe_csv_that_goes_when_the_page_no_longer_needs_it(tmp_path):
    path = write_page(tmp_path / "my page.html", own(20_000))
    assert '<a href="./my%20page.rows-1.csv">All 20,000 rows' in path.read_text(encoding="utf-8")
    assert path.stat().st_size < 200_000
    rows = pl.read_csv(tmp_path / "my page.rows-1.csv")
    assert (rows.height, rows.row(-1, named=True)) == (20_000, {"'=name": "'=case 19999", "change": 18998.75})
    write_page(path, own(3))
    assert list(tmp_path.iterdir()) == [path]


def test_every_finding_and_each_of_its_cases_can_be_reached(tmp_path):
    many = [gk.Finding("many", "error", "Many.", case_ids=[f"id{n}" for n in range(size)]) for size in (50, 5000)]
    others = [gk.Finding("other", "warning", f"Caveat {n}.") for n in range(300)]
    html = write_page(tmp_path / "own.html", own(1, many + others)).read_text(encoding="utf-8")
    assert ("id49" in html, "Caveat 150." in html, "JSON" in html) == (True, True, False)
    assert [pl.read_csv(path).height for path in sorted(tmp_path.glob("*.csv"))] == [5000, 299]


def test_a_section_that_only_says_why_it_is_empty_stays_out(tmp_path):
    new = nbformat.v4
    aside = new.new_output("display_data", {"text/plain": "There is one run."}, metadata={ASIDE: True})
    cells = [new.new_markdown_cell("## Noise"), new.new_code_cell(outputs=[aside])]
    html = write_page(tmp_path / "own.html", own(1), *cells).read_text(encoding="utf-8")
    assert ("Noise" in html, "one run" in html) == (False, False)


@pytest.mark.browser
def test_without_javascript_rows_unfold_and_all_print_in_black_on_white(tmp_path, chromium):
    with chromium.new_context(java_script_enabled=False, color_scheme="dark") as context:
        page = context.new_page()
        page.goto(write_page(tmp_path / "own.html", own(90)).as_uri())
        rows, paper = page.locator("tbody tr:visible"), "getComputedStyle(document.body).backgroundColor"
        assert (rows.count(), page.evaluate(paper)) == (25, "rgb(17, 17, 17)")
        page.emulate_media(media="print")
        assert (rows.count(), page.evaluate(paper)) == (90, "rgb(255, 255, 255)")
        page.emulate_media(media="screen")
        page.get_by_text("65 more rows").click()
        assert rows.count() == 90


@pytest.mark.browser
def test_with_javascript_folded_rows_sort_and_filter_too(tmp_path, chromium):
    with chromium.new_context() as context:
        page, errors = context.new_page(), []
        page.on("console", lambda message: errors.append(message.text))
        page.goto(write_page(tmp_path / "own.html", own(90)).as_uri())
        names, firsts = page.locator("tbody tr:visible td:first-child"), []
        for _ in range(3):
            page.get_by_role("button", name="change").click()
            firsts.append(names.first.inner_text())
        assert (firsts, names.count()) == (["=case 0", "=case 89", "=case 0"], 25)
        page.get_by_label("Filter rows").fill("CASE 88")
        assert (names.all_inner_texts(), errors) == (["=case 12", "=case 88"], [])
