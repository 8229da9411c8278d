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
from goldkit._reports.entries import PLAN, Entry, broken_entry, entry
from goldkit._reports.front_page import publish_front_page
from goldkit._reports.index import index_files
from goldkit._reports.news import STAMP, earlier_runs
from goldkit._reports.outputs import FRONT_PAGE, INDEX, PAGE, SUMMARY
from goldkit._reports.page import publish_page
from goldkit._reports.parameters import Job
from goldkit._reports.plan import Plan, read_plan, stated_title
from goldkit._reports.render import check_report, exit_order, run_report

_MOST_WORKERS = 4


class Outcome(NamedTuple):
    page: Path
    exit_code: int


def run_plan(plan: Plan, folder: Path, tell: Callable[[Entry], None], earlier: Path | None = None) -> Outcome:
    """Run every report into `folder`. `tell` hears of each as it ends; its news is since the runs under `earlier`."""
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
    publish_page(index, index_files(plan.title, entries, folder, earlier_runs(earlier) if earlier else None, plan.file))
    return Outcome(index, code)


def run_dated(path: Path, out: Path, tell: Callable[[Entry], None]) -> Outcome:
    """Run a plan into a new dated folder, which appears only when it is whole, and bring the front page up to date.

    A plan that cannot start leaves a folder too, so that the last run that could is not taken for the latest.
    """
    check_targets({out / "index.html": FRONT_PAGE})
    stamp, fault = datetime.now(UTC).strftime(STAMP), None
    with hidden_folder(out, stamp) as folder:
        try:
            code = run_plan(read_plan(path), folder, tell, out).exit_code
        except GoldkitError as error:
            fault = error
            _publish_fault(path, folder, out, error)
        index = reveal(folder, stamp) / "index.html"
    publish_front_page(out)
    if fault is not None:
        raise fault
    return Outcome(index, code)


def _publish_fault(path: Path, folder: Path, out: Path, error: GoldkitError) -> None:
    earlier = earlier_runs(out)
    title = stated_title(path) or next((run.title for run in earlier if run.plan == path.name), None) or path.stem
    entries = [broken_entry(path.name, PLAN, "The plan", error)]
    publish_page(folder / "index.html", index_files(title, entries, folder, earlier, path.name))


def _run(work: Job, missing: GoldkitError | None, folder: Path, stop: Event) -> Entry:
    if missing is not None:
        return entry(work, missing)
    try:
        return entry(work, run_report(work, folder, progress=False, stop=stop))
    except GoldkitError as error:
        return entry(work, error)
