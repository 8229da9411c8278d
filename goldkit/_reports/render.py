"""`render`: from a notebook and its parameters to the files of a report.

The kernel does the analysis, so this process loads Polars and the statistics only where it cannot do without them.
"""

import json
import sys
from collections.abc import Iterable, Mapping
from datetime import date
from importlib import import_module
from pathlib import Path
from threading import Event, Thread
from typing import Any, NamedTuple

import nbformat

from goldkit._display.notebook import MIME
from goldkit._files.publish import Output, check_targets, make_folder
from goldkit._findings import GoldkitError
from goldkit._reports.catalog import EXAMPLE, notebook_path, working_folder
from goldkit._reports.declaration import EXAMPLE as EXAMPLE_INPUT
from goldkit._reports.declaration import TIMEOUT, declaration
from goldkit._reports.execute import execute, is_running
from goldkit._reports.outputs import EVIDENCE, PAGE, RESULT, executed_copy_of, stamp
from goldkit._reports.page import page_files, publish_page, report_page
from goldkit._reports.parameters import Job, job, named_files
from goldkit._reports.simulated import is_simulated


class Rendered(NamedTuple):
    """A report's files, with its answer and the exit code that it asks for."""

    html: Path
    json: Path
    notebook: Path
    headline: str
    next_step: str
    exit_code: int


class _Pending(Rendered):
    """What `render` gives a notebook that is being rendered. It stays off that notebook's page."""

    def _ipython_display_(self) -> None:
        pass


def render(
    name: str | Path, /, *, out: str | Path = "reports", timeout: float = TIMEOUT, **parameters: Any
) -> Rendered:
    """Run a report, and write NAME.html, NAME.json and the executed NAME.ipynb. A failed run writes nothing.

    A release report also writes its evidence as NAME.md, and files it if its dataset is a folder.
    Rows past what the page can hold go beside it, in NAME.rows-1.csv and so on. Only an earlier report's files
    are replaced, and never an executed notebook that you have edited.

    Your own notebook runs in its folder, as in JupyterLab. It may hold this call: inside its own report, the call does
    nothing and gives an empty headline.

    Parameters
    ----------
    name : str or Path
        A report's name, or the path of your own notebook.
    out : str or Path
        The folder to write to.
    timeout : float
        Seconds to allow for the whole notebook.
    **parameters
        The notebook's parameters. With no data among them, a report runs on the simulated example.

    Returns
    -------
    named tuple
        The paths `html`, `json` and `notebook`, and the result's `headline`, `next_step` and `exit_code`.

    Raises
    ------
    GoldkitError
        If a parameter is refused, another file is in the way, a cell fails, or time runs out. A gate that fails is no
        error: its exit code is 1.

    Examples
    --------
    >>> import tempfile
    >>> import goldkit as gk
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     done = gk.render("scores", out=folder, confidence=0.9)
    >>> done.html.name, done.exit_code
    ('scores.html', 0)
    """
    notebook = notebook_path(name)
    if is_running(notebook):
        return _Pending(*_paths(notebook.stem, Path(out)), "", "", 0)
    work = job(notebook, parameters, timeout=timeout)
    result = run_report(work, Path(out), progress=sys.stderr.isatty(), stop=Event())
    return Rendered(*_paths(work.name, Path(out)), result["headline"], result["next_step"], result["exit_code"])


def check_report(work: Job, out: Path) -> None:
    """Refuse a place where a report's files could not go, before the notebook is run."""
    html, data, executed = _paths(work.name, out)
    targets = {data: RESULT, html: PAGE, executed: executed_copy_of(work.notebook)}
    if work.notebook.stem == "release":
        targets[html.with_suffix(".md")] = EVIDENCE
    check_targets(targets, named_files(work))


def run_report(work: Job, out: Path, *, progress: bool, stop: Event) -> dict[str, Any]:
    """Run a checked job, write its files, and return its result's JSON."""
    html, data, executed = _paths(work.name, out)
    check_report(work, out)
    make_folder(out)
    title = declaration(work.notebook).title
    if work.notebook.stem == "release":
        # Only a gate needs this, and it takes seconds to load, so that is done while the kernel works.
        Thread(target=import_module, args=["goldkit._govern.evidence"]).start()
    done = execute(work.notebook, work.values, work.timeout, progress=progress, stop=stop)
    result = _result(done, work, title)
    files = page_files(html, report_page(work.name, title, done, result, work.notebook.parent))
    stamp(done)
    files[executed] = Output(executed_copy_of(work.notebook), nbformat.writes(done))  # type: ignore[no-untyped-call]
    inputs = named_files(work)
    if result["report"] == "release" and "dataset_hash" in result["parameters"]:
        # Filing changes the dataset, so it waits until the report is sure of its place.
        page = html.with_suffix(".md")
        check_targets({page: EVIDENCE, data: RESULT} | {path: output.kind for path, output in files.items()}, inputs)
        result, evidence = _evidence(work, result)
        files[page] = Output(EVIDENCE, evidence)
    files[data] = Output(RESULT, json.dumps(result, separators=(",", ":")) + "\n")
    publish_page(html, files, inputs)
    return result


def exit_order(exit_code: int) -> int:
    """Sorts exit codes from worst to best: bad input, a failed gate, a blocking inconclusive one, done."""
    return (2, 1, 3, 0).index(exit_code)


def _paths(name: str, out: Path) -> tuple[Path, Path, Path]:
    return out / f"{name}.html", out / f"{name}.json", out / f"{name}.ipynb"


def _evidence(work: Job, result: Mapping[str, Any]) -> tuple[dict[str, Any], str]:
    """Seal a gate's evidence, and file it if the notebook's `dataset` is a folder other than the bundled example."""
    from goldkit._dataset.folder import CONTRACT, folder_of
    from goldkit._govern.evidence import file_evidence, sealed

    declared = declaration(work.notebook).parameters.get("dataset")
    named = work.values.get("dataset", declared and declared.default)
    folder = EXAMPLE
    if isinstance(named, str) and named != EXAMPLE_INPUT:
        folder = folder_of((working_folder(work.notebook) / Path(named).expanduser()).resolve())
    simulated = is_simulated(origin["sha256"] for origin in result["inputs"])
    if (folder / CONTRACT).is_file() and not folder.is_relative_to(EXAMPLE):
        return file_evidence(folder, result, date.today(), simulated=simulated)
    return sealed(result, date.today(), simulated=simulated)


def _result(done: Any, work: Job, title: str) -> dict[str, Any]:
    """Take the Result out of the notebook's outputs. Of several, the first with the worst exit code speaks for all."""
    outputs: Iterable[Mapping[str, Any]] = (output for cell in done.cells for output in cell.get("outputs", ()))
    shown = [output["data"].pop(MIME) for output in outputs if MIME in output.get("data", {})]
    for result in shown:
        if result["exit_code"] not in (0, 1, 3):
            remedy = "Use 0, 1 for a failed check, or 3 for an inconclusive one. To refuse input, raise GoldkitError."
            raise GoldkitError(f"{work.notebook.name} shows a result with exit code {result['exit_code']}.", remedy)
    if shown:
        return dict(min(shown, key=lambda result: exit_order(result["exit_code"])))
    import polars as pl

    from goldkit._display.result import Result

    plain = Result(work.name, f"{title} ran to its end.", "", pl.DataFrame(), parameters=work.values)
    return dict(json.loads(plain.to_json()))
