"""Does the dataset keep its own rules?"""

from functools import partial
from operator import attrgetter

import polars as pl

from goldkit._dataset.dataset import Dataset
from goldkit._dataset.folder import stored
from goldkit._dataset.lifecycle import in_dispute
from goldkit._dataset.read_dataset import Cases, read_leniently
from goldkit._dataset.rules import all_faults, as_fault, as_findings, worst_first_faults
from goldkit._display.result import Result
from goldkit._display.views import View
from goldkit._files.reading import Source
from goldkit._findings import GoldkitError, count, flag, listing

_COLUMNS = dict.fromkeys(("severity", "code", "file", "line", "case_id", "message", "remedy"), pl.String)


def check(dataset: "Dataset | Cases", *, against: "Source | None" = None, use: str | None = None) -> Result:
    """Does the dataset keep its own rules? Every fault is listed at once.

    Accepted cases must be complete and properly reviewed. For adopted cases, and those of a bare file, missing review
    and provenance fields are only warnings. A folder is also compared with its log and snapshots.

    Parameters
    ----------
    dataset : Dataset, path or frame
        A Dataset, a dataset folder, or a file or frame of cases.
    against : path, list of paths or frame, optional
        Prompts or training data in which no protected case may appear, as in `leakage`. A file that could not be
        searched is an error too.
    use : str, optional
        What that material is for: `few_shot`, `training` or `prompt_debugging`.

    Returns
    -------
    Result
        `exit_code` is 1 when any fault is an error. `table` has a row per fault. In `findings`, like faults are folded
        into one, and a note names the cases in dispute.

    Notes
    -----
    Nothing here depends on today's date, so a commit that passes keeps passing. `health` has the overdue reviews.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> result = gk.check(pl.DataFrame({"id": ["a"], "input": ["Can I return a gift?"]}))
    >>> result.exit_code, result.table.filter(severity="error")["case_id", "message"].rows()
    (1, [('a', 'It has no expected.')])
    """
    if use and against is None:
        raise GoldkitError("use says what the files in against are for, but none is named.", "Give both or neither.")
    dataset, faults = (dataset, []) if isinstance(dataset, Dataset) else read_leniently(dataset)
    faults = all_faults(dataset, partial(stored, dataset.path), faults)
    findings = as_findings(faults)
    disputed = tuple(name for name, case in dataset.cases.items() if in_dispute(case))
    if disputed:
        message = f"A dispute is open on {count(len(disputed), 'case')}: {listing(disputed)}."
        findings.append(flag("open_disputes", message, "Decide each with goldkit case resolve.", disputed))
    if against is not None:
        from goldkit._matching.leaks import leak_findings

        leaks = leak_findings(dataset, against, use)
        findings += leaks
        faults = worst_first_faults([*faults, *(as_fault(leak, dataset) for leak in leaks)])
    rows = list(map(attrgetter(*_COLUMNS), faults))
    table = pl.DataFrame(rows, schema={**_COLUMNS, "line": pl.Int64}, orient="row")
    errors = sum(fault.severity == "error" for fault in faults)
    warnings = sum(finding.severity == "warning" for finding in findings)
    size = f"{count(len(dataset.cases), 'case')} ({len(dataset.accepted):,} accepted)"
    if disputed:
        size += f", with {count(len(disputed), 'open dispute')}"
    tally = " and ".join(
        count(n, kind) if n else f"no {kind}s" for n, kind in ((errors, "error"), (warnings, "warning"))
    )
    return Result(
        "check",
        f"The check {'fails' if errors else 'passes'}: {tally} in {size}.",
        "Mend each error below." if errors else "",
        table,
        {"faults": table},
        findings=findings,
        inputs=dataset.inputs,
        exit_code=int(errors > 0),
        _main=_main,
        _unpublished=["faults"],
    )


def _main(result: Result) -> View:
    """The findings, which are shown with the answer, list every fault."""
    return View()
