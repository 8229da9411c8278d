"""The index of a plan's run: each report's mark, answer, chart and news, worst first."""

import json
import re
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

from goldkit._display.html import templates
from goldkit._display.result import SCHEMA_VERSION
from goldkit._files.publish import Output
from goldkit._findings import listing
from goldkit._reports.entries import OF_CASE_TEXT, PLAN, Entry
from goldkit._reports.news import EarlierRun, news
from goldkit._reports.outputs import INDEX, PAGE, SUMMARY
from goldkit._reports.page import page, page_files
from goldkit._reports.render import exit_order
from goldkit._reports.summary import summary

_SMALL_CHART = re.compile(r'<div class="gk-phone"[^>]*>(<svg.*?</svg>)</div>', re.DOTALL)


def index_files(
    title: str, entries: Sequence[Entry], folder: Path, earlier: Sequence[EarlierRun] | None, plan: str = ""
) -> dict[Path, Output]:
    """The index as a page, as JSON for programs and later runs, and as a summary; and each page with its links.

    `earlier` are the dated runs beside this one. It is None for a run that stands alone, with no front page above it.
    """
    ordered = sorted(entries, key=_badness)
    lead = _lead(ordered)
    headline = _headline(lead, ordered)
    # Several plans may write to one folder.
    own = [run for run in earlier or () if run.title == title]
    previous = own[0] if own else None
    told = {found["name"]: news(found, own) for found in ordered}
    pages = _linked_pages([found for found in ordered if found["exit_code"] != 2], folder)
    of_text = [found["name"] for found in ordered if found["report"] in OF_CASE_TEXT]
    charts = {path.stem: _small_chart(html) for path, html in pages.items() if path.stem not in of_text}
    inputs = [origin for found in entries for origin in found["inputs"]]
    # A plan that could not start has no reports to list, and its fault is the headline.
    listed = [found for found in ordered if found["report"] != PLAN]
    shown = {"entries": listed, "lead": lead, "previous": previous, "news": told, "charts": charts}
    html = page("index.html", "index", title, inputs, False, headline=headline, is_dated=earlier is not None, **shown)
    files = page_files(folder / "index.html", html)
    record = {
        "schema_version": SCHEMA_VERSION,
        "title": title,
        "plan": plan,
        "headline": headline,
        "next_step": lead["next_step"],
        "exit_code": ordered[0]["exit_code"],
        "mark": ordered[0]["mark"] if ordered[0]["exit_code"] else lead["mark"],
        "news": [f"{name}: {change}" for name, each in told.items() for change in each.changes],
        "reports": [{key: value for key, value in found.items() if key != "levels"} for found in ordered],
    }
    files[folder / "index.json"] = Output(INDEX, json.dumps(record, indent=1) + "\n")
    # A gate that is named summary keeps that name for its evidence.
    taken = any(found["name"].casefold() == "summary" and found["report"] == "release" for found in entries)
    text = summary(title, headline, ordered, told, previous)
    files[folder / ("index.md" if taken else "summary.md")] = Output(SUMMARY, text)
    return files | {path: Output(PAGE, html) for path, html in pages.items()}


def _small_chart(html: str) -> str:
    """The address of the chart that stands with a page's answer, as it is drawn for a phone."""
    found = _SMALL_CHART.search(html.partition("<h2")[0])
    return f"data:image/svg+xml;base64,{b64encode(found[1].encode()).decode()}" if found else ""


def _linked_pages(made: Sequence[Entry], folder: Path) -> dict[Path, str]:
    """Links go in last, since only then is it known which reports could be made."""
    links = templates().get_template("site.html").module
    around = [None, *made, None]
    pages = {}
    for before, own, after in zip(around, made, around[2:], strict=False):
        path = folder / f"{own['name']}.html"
        html = path.read_bytes().decode()
        html = html.replace("<!--top links-->", links.top(before, after), 1)
        pages[path] = html.replace("<!--bottom links-->", links.bottom(made, own), 1)
    return pages


def _badness(found: Entry) -> tuple[int, bool, int, bool]:
    has_error = any(finding["severity"] == "error" for finding in found["findings"])
    is_quiet = {"pass": 1, "made": 2}.get(found["mark"], 0)
    return exit_order(found["exit_code"]), not has_error, is_quiet, found["report"] != "release"


def _lead(entries: Sequence[Entry]) -> Entry:
    """The report whose answer is the run's: a gate that blocks, or one that was not made, or else any gate."""
    blocking = [found for found in entries if found["exit_code"] in (1, 3)]
    broken = [found for found in entries if found["exit_code"] == 2]
    gates = [found for found in entries if found["gate"]]
    return (blocking or broken or gates or entries)[0]


def _headline(lead: Entry, entries: Sequence[Entry]) -> str:
    if lead["exit_code"] != 2:
        return lead["headline"]
    broken = [found["name"] for found in entries if found["exit_code"] == 2]
    what = "the plan could not start" if lead["report"] == PLAN else f"{listing(broken, 3)} could not be made"
    return f"No decision: {what}. {lead['headline']}"
