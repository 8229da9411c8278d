"""Running a plan's reports side by side, into a folder with an index."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from datetime import UTC, datetime
from pathlib import Path
from threading import Event
from typing import NamedTuple

from tqdm import tqdm

from goldkit._files.publish import check_targets, hidden_folder, make_folder, reveal
from goldkit._findings import GoldkitError
from goldkit._reports.entries import Entry, earlier_runs, entry
from goldkit._reports.index import index_files
from goldkit._reports.outputs import INDEX, PAGE, SUMMARY
from goldkit._reports.page import publish_page
from goldkit._reports.parameters import Job
from goldkit._reports.plan import Plan
from goldkit._reports.render import check_report, exit_order, run_report

_MOST_WORKERS = 4


class Outcome(NamedTuple):
    page: Path
    exit_code: int


def run_plan(plan: Plan, folder: Path, tell: Callable[[Entry], None], earlier: Path | None = None) -> Outcome:
    """Run every report into `folder`. `tell` hears of each as it ends; runs under `earlier` are linked."""
    index = folder / "index.html"
    check_targets({index: PAGE, folder / "index.json": INDEX, folder / "summary.md": SUMMARY})
    for work in plan.jobs:
        if work.name not in plan.missing:
            check_report(work, folder)
    make_folder(folder)
    stop = Event()
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_WORKERS)) as pool:
        pending = [pool.submit(_run, work, plan.missing.get(work.name), folder, stop) for work in plan.jobs]
        try:
            for future in tqdm(as_completed(pending), total=len(pending), unit="report", leave=False, disable=None):
                with tqdm.external_write_mode():
                    tell(future.result())
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
    entries = [future.result() for future in pending]
    code = min((found["exit_code"] for found in entries), key=exit_order)
    publish_page(index, index_files(plan.title, entries, code, folder, earlier_runs(earlier) if earlier else []))
    return Outcome(index, code)


def run_dated(plan: Plan, out: Path, tell: Callable[[Entry], None]) -> Outcome:
    """Run a plan into a new dated folder, which appears only when it is whole."""
    stamp = datetime.now(UTC).strftime("%Y-%m-%d_%H%M%S")
    with hidden_folder(out, stamp) as folder:
        code = run_plan(plan, folder, tell, out).exit_code
        return Outcome(reveal(folder, stamp) / "index.html", code)


def _run(work: Job, missing: GoldkitError | None, folder: Path, stop: Event) -> Entry:
    if missing is not None:
        return entry(work, missing)
    try:
        return entry(work, run_report(work, folder, progress=False, stop=stop))
    except GoldkitError as error:
        return entry(work, error)
