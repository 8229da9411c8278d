"""Release evidence for people: Markdown that is short enough for a pull request, and a page that prints whole."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from goldkit._core.measure import recorded_measures
from goldkit._display.html import templates
from goldkit._display.markdown import markdown_text
from goldkit._display.result import Result
from goldkit._display.tables import show
from goldkit._display.views import View
from goldkit._findings import Finding, count
from goldkit._questions.release.record import RULES, TABLES, with_metric
from goldkit._questions.release.views import measure_in, ranked_rules, rules_view

_LIMIT = "This speaks only for the cases tested, and not for production traffic, live load or live permissions."
# The sections that Markdown leaves in the open, and those that it folds.
_OPEN = {
    "accepted": "Warnings that the policy accepts",
    "blocking": "Cases that block",
    "drops": "Worse, with no rule of their own",
    "leakage": "Leakage",
}
_DETAILS = {
    "reasons": "Why each rule got its verdict",
    "leaks": "Cases found in training data or prompts",
    "regressed": "Cases that got worse",
    "not_covered": "Strata and slices with no rule of their own",
    "left_out": "Cases used and left out",
    "disputes": "Disputes: open, or decided since the last release",
    "systems": "Versions of the systems and the instrument",
}
_MOST_LINES = 20
# Of one table on the printed page, which then stays under 2 MB.
_MOST_ROWS = 3_000
_MOST_CHARACTERS = 300


def markdown(record: Mapping[str, Any], *, simulated: bool) -> str:
    """The decision, its rules and the cases that block in the open, and the rest folded away."""
    details = _views(record)
    warnings, notes = _caveats(record)
    parts = [
        f"# {_title(record)}",
        "> Simulated example: the cases, systems and results are invented." if simulated else "",
        f"**{markdown_text(record['headline'])}**",
        f"Next: {markdown_text(record['next_step'])}",
        _view(details["main"]),
    ]
    if warnings:
        parts += ["## Warnings", _list(list(map(markdown_text, warnings)))]
    parts += [f"## {title}\n\n{_view(details[name])}" for name, title in _OPEN.items() if name in details]
    parts.append("## The record")
    parts += [_folded(title, _view(details[name])) for name, title in _DETAILS.items() if name in details]
    if notes:
        parts.append(_folded("Notes", _list(list(map(markdown_text, notes)))))
    parts += [_folded("Provenance", _list(list(_provenance(record)))), _LIMIT]
    return "\n\n".join(filter(None, parts)) + "\n"


def printable(record: Mapping[str, Any], *, simulated: bool) -> str:
    """One page with nothing folded, which says at the top what it is evidence of."""
    options, details = record["parameters"], _views(record)
    facts = {
        "Dataset": options["dataset"],
        "Version": options["version"],
        "Candidate": options["candidate"],
        "Baseline": options["baseline"],
        "Date": record["date"],
        "Evidence": record["filed_as"],
        "Seal": record["seal"],
    }
    titles = {"main": "The rules", **_OPEN, **_DETAILS}
    template = templates().get_template("evidence.html")
    page: str = template.render(
        record=record,
        title=_title(record),
        facts={name: value for name, value in facts.items() if value},
        sections={title: details[name] for name, title in titles.items() if name in details},
        caveats=dict(zip(("Warnings", "Notes"), _caveats(record), strict=True)),
        limit=_LIMIT,
        most_rows=_MOST_ROWS,
        simulated=simulated,
    )
    return page


def _title(record: Mapping[str, Any]) -> str:
    return f"Release gate: {record['decision'].replace('_', ' ')}"


def _views(record: Mapping[str, Any]) -> dict[str, View]:
    """The tables that have rows, from the evidence alone. An earlier release's may lack some."""
    table = _frame(record["table"], RULES)
    tables = {name: _frame(record["tables"].get(name, []), schema) for name, schema in TABLES.items()}
    tables["blocking"] = with_metric(tables["blocking"], table)
    tables["reasons"] = ranked_rules(table).select("label", "verdict", "reason")
    tables["systems"] = tables["systems"].pivot("role", index="setting", values="value")
    # A corrected rule is in the units of people's labels, and its cases in those of the scores.
    own = map(measure_in, table.drop_nulls("scale").filter(pl.col("corrected").ne_missing(True)).to_dicts())
    measures = {measure.name: measure for measure in own}
    measures |= {name: each for name, each in recorded_measures(record["parameters"]).items() if name not in measures}
    result = Result("release", "", "", table, tables, parameters=record["parameters"], _measures=measures)
    views = {name: show(result, rows, most=_MOST_LINES) for name, rows in result.tables.items() if rows.height}
    return {"main": rules_view(result), **views}


def _caveats(record: Mapping[str, Any]) -> tuple[list[str], list[str]]:
    """The warnings, and the notes. The table of rules already says which failed."""
    warnings: list[str] = []
    notes: list[str] = []
    for finding in (Finding(**each) for each in record["findings"] if each["code"] != "rule_failed"):
        (notes if finding.severity == "note" else warnings).append(f"{finding.text} {finding.remedy}".strip())
    return warnings, notes


def _provenance(record: Mapping[str, Any]) -> Iterator[str]:
    options = record["parameters"]
    yield f"Made on {record['date']} by goldkit {record['goldkit']}, in evidence format {record['format']}."
    yield f"Evidence: {record['filed_as'] or 'not filed in a dataset folder'}, seal `{record['seal']}`"
    version = f", version {options['version']}" if options["version"] else ""
    if options["dataset"] is None:
        yield "Dataset: none"
    else:
        yield f"Dataset: {markdown_text(options['dataset'] + version)}, hash `{options['dataset_hash']}`"
    for origin in record["inputs"]:
        checksum = f", SHA-256 `{origin['sha256']}`" if origin["sha256"] else ""
        yield f"Input: {markdown_text(origin['file'])}{checksum}"


def _frame(rows: Sequence[Mapping[str, Any]], schema: Mapping[str, Any]) -> pl.DataFrame:
    return pl.DataFrame(rows, schema={name: pl.String if kind == pl.Date else kind for name, kind in schema.items()})


def _view(view: View) -> str:
    assert view.table is not None
    cells = [[markdown_text(cell[:_MOST_CHARACTERS]) for cell in row] for row in view.table.cells(view.table.most)]
    rows = [list(view.table.headings), ["---"] * len(view.table.headings), *cells]
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    hidden = view.table.frame.height - view.table.most
    more = f"The report has {count(hidden, 'more row')}." if hidden > 0 else ""
    return "\n\n".join(filter(None, [table, more]))


def _list(lines: Sequence[str]) -> str:
    more = [f"The report has {len(lines) - _MOST_LINES:,} more."] if lines[_MOST_LINES:] else []
    return "\n".join(f"- {line}" for line in [*lines[:_MOST_LINES], *more])


def _folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"
