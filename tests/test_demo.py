"""The whole demo, and its pages in a browser."""

import json
import re

import pytest

from goldkit._reports.catalog import report_names

REPORTS = report_names()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"}


@pytest.fixture(scope="module")
def demo(tmp_path_factory, goldkit_command, example):
    folder, before = tmp_path_factory.mktemp("demo"), contents(example)
    done = goldkit_command("demo", "--out", folder)
    assert done.exit_code == 0, done.output
    assert contents(example) == before
    return folder


def test_the_index_links_every_report_with_the_failed_gate_first(demo):
    links = re.findall(r'href="\./(\w+)\.html"', (demo / "index.html").read_text(encoding="utf-8"))
    assert (links[0], sorted(set(links)), len(REPORTS)) == ("release", REPORTS, 12)
    assert "refunds" in (demo / "release.md").read_text(encoding="utf-8")


def test_a_report_with_bad_news_is_never_marked_as_a_pass(demo):
    marks = {entry["name"]: entry["mark"] for entry in json.loads((demo / "index.json").read_bytes())["reports"]}
    assert {name for name in marks if marks[name] == "attention"} == {"compare", "coverage", "health", "leakage"}


@pytest.mark.browser
@pytest.mark.parametrize("width", [1280, 390], ids=["desk", "phone"])
def test_one_click_leads_from_the_index_to_two_outputs_and_their_cause(demo, chromium, width):
    with chromium.new_context(viewport={"width": width, "height": 800}) as context:
        page = context.new_page()
        page.goto((demo / "index.html").as_uri())
        page.get_by_role("link", name="compare", exact=True).click()
        assert page.get_by_text("Cases where the help_page is “returns-exceptions”").is_visible()
        outputs = page.locator(".gk-card").first.locator(".gk-panel .gk-text:visible").all_inner_texts()
        assert ["decline" in text for text in outputs] == [True, False]


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_is_small_marked_as_simulated_and_tells_no_path(demo, example, name):
    html, record = ((demo / f"{name}.{kind}").read_text(encoding="utf-8") for kind in ("html", "json"))
    assert len(html.encode()) < 2_000_000
    assert "Simulated example" in html
    assert str(example.parent) not in html + record
    assert json.loads(record, parse_constant=pytest.fail)["report"] == name
    assert (demo / f"{name}.ipynb").exists()


def test_no_report_holds_the_text_of_a_holdout_case(demo, example):
    cases = map(json.loads, (example / "support" / "cases.jsonl").read_text(encoding="utf-8").splitlines())
    secrets = [case["input"]["message"] for case in cases if case.get("split") == "holdout"]
    published = "".join(json.dumps(json.loads(path.read_bytes()), ensure_ascii=False) for path in demo.glob("*.json"))
    assert secrets
    assert [text for text in secrets if text in published] == []


@pytest.mark.browser
@pytest.mark.parametrize(("width", "script"), [(1280, True), (390, False)], ids=["desk", "phone-no-script"])
@pytest.mark.parametrize("name", [*REPORTS, "index"])
def test_a_page_stands_alone_and_answers_on_its_first_screen(demo, chromium, name, width, script):
    with chromium.new_context(viewport={"width": width, "height": 800}, java_script_enabled=script) as context:
        page, requests, errors = context.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((demo / f"{name}.html").as_uri())
        assert (requests, errors) == ([page.url], [])
        for part in (".gk-headline", ".gk-next"):
            box = page.locator(part).first.bounding_box()
            assert box["y"] + box["height"] < 800
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        figures = page.locator("figure").all()
        assert figures or name == "index"
        assert name == "index" or page.get_by_role("link", name="All reports").is_visible()
        for heading in page.locator("details.gk-section:not([open]) > summary").all()[::-1]:
            heading.click()
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        for figure in figures:
            assert figure.locator("svg:visible .role-mark > *").count()
