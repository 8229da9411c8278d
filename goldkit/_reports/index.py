"""The index of a plan's run: each report's mark, answer, chart and news, worst first."""

import json
import re
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

from goldkit._display.html import templates
from goldkit._display.result import SCHEMA_VERSION
from goldkit._files.publish import Output
from goldkit._findings import count, listing
from goldkit._reports.entries import OF_CASE_TEXT, EarlierRun, Entry, errors, news
from goldkit._reports.outputs import INDEX, PAGE, SUMMARY
from goldkit._reports.page import page, page_files
from goldkit._reports.render import exit_order
from goldkit._reports.summary import summary

_SMALL_CHART = re.compile(r'<div class="gk-phone"[^>]*>(<svg.*?</svg>)</div>', re.DOTALL)


def index_files(
    title: str, entries: Sequence[Entry], exit_code: int, folder: Path, earlier: Sequence[EarlierRun]
) -> dict[Path, Output]:
    """The index as a page, as JSON for programs and later runs, and as a summary; and each page with its links."""

    def badness(found: Entry) -> tuple[int, bool, bool, bool]:
        return exit_order(found["exit_code"]), not errors(found), found["mark"] == "pass", not found["findings"]

    ordered = sorted(entries, key=badness)
    headline = _headline(ordered)
    # Several plans may write to one folder.
    previous = next((run for run in earlier if run.title == title), None)
    told = {found["name"]: news(found, previous) for found in ordered}
    pages = _linked_pages([found for found in ordered if found["exit_code"] != 2], folder)
    of_text = [found["name"] for found in ordered if found["report"] in OF_CASE_TEXT]
    charts = {path.stem: _small_chart(html) for path, html in pages.items() if path.stem not in of_text}
    inputs = [origin for found in entries for origin in found["inputs"]]
    shown = {"entries": ordered, "earlier": earlier, "previous": previous, "news": told, "charts": charts}
    files = page_files(
        folder / "index.html", page("index.html", "index", title, inputs, False, headline=headline, **shown)
    )
    record = {"schema_version": SCHEMA_VERSION, "title": title, "headline": headline, "exit_code": exit_code}
    files[folder / "index.json"] = Output(INDEX, json.dumps(record | {"reports": ordered}, indent=1) + "\n")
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


def _headline(entries: Sequence[Entry]) -> str:
    said = {2: "Could not make {}.", 1: "A gate or check failed in {}.", 3: "An inconclusive gate blocks in {}."}
    named = {words: [found for found in entries if found["exit_code"] == code] for code, words in said.items()}
    doubtful = [found for found in entries if found["mark"] == "attention"]
    named["An error needs attention in {}."] = [found for found in doubtful if errors(found)]
    named["Something needs attention in {}."] = [found for found in doubtful if not errors(found)]
    troubles = [words.format(listing(found["name"] for found in some)) for words, some in named.items() if some]
    made = count(sum(found["exit_code"] != 2 for found in entries), "report")
    return " ".join([*troubles, f"{made} made." if troubles else f"{made} made, and no gate or check failed."])
