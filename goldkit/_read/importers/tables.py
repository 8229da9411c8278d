"""From importers' logs to tables with the standard columns: all that the tools have in common."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from goldkit._files.headers import loosely
from goldkit._files.names import natural
from goldkit._files.paste import to_rerun
from goldkit._files.records import as_cell
from goldkit._files.table import Table, from_columns, with_folders
from goldkit._findings import Finding, GoldkitError, count, flag, listing, one_of, quoted
from goldkit._read.columns import Columns
from goldkit._read.importers.figures import explain_gap, explain_groups
from goldkit._read.importers.log import Log, Record
from goldkit._read.importers.standardise import Opened, case_ids, standardise
from goldkit._read.wanted import Wanted

Row = tuple[Record, dict[str, Any]]

_NOT_FOR_RATINGS = ("date", "version", "status", "failure")
_TEXTS = ("input", "expected", "output", "reason")
# Fields that differ from record to record would otherwise make a vast, empty table.
_MOST_EXTRAS = 100


def runs_tables(opened: Sequence[Opened], columns: Columns, measures: Sequence[Wanted]) -> list[Table]:
    """For each measure and log, a row per record that has the measure, or should have had it."""
    opened, findings = _last_attempts(opened)
    _name_after_folders([log for log, _ in opened])
    lost = {task: (make, table) for log, table in opened for task, make in log.lost.items()}
    opened += [(make(), table) for make, table in lost.values()]
    tables = []
    for wanted in measures:
        # Ids and strata depend on which tasks have the measure, so each settles records of its own.
        own = [(_copied(log), replace(table, measure=wanted.name)) for log, table in opened]
        tables += _measure_tables(own, columns, wanted, list(findings))
    return tables


def _copied(log: Log) -> Log:
    records = [replace(each, standard={**each.standard}, scores={**each.scores}, mapped={}) for each in log.records]
    return replace(log, records=records)


def _name_after_folders(logs: Sequence[Log]) -> None:
    """Files that are parts of one run are one system, which has the name of their folder."""
    sizes = Counter(log.folder for log in logs if log.folder)
    if max(sizes.values(), default=0) < 2:
        return
    above = with_folders(list(sizes))
    for log in logs:
        if log.folder:
            for record in log.records:
                record.standard["system"] = above[log.folder] + log.folder.name


def _measure_tables(opened: Sequence[Opened], columns: Columns, wanted: Wanted, findings: list[Finding]) -> list[Table]:
    mapping = dict(columns)
    if wanted.heading not in (None, "score"):
        # As in a table, a mapping says where the score is, and no other measure.
        mapping.pop("score", None)
    logs, metric = [log for log, _ in opened], wanted.name
    if metric is not None:
        _offer(logs, metric, as_field=wanted.heading is not None)
    chosen = [None] * len(opened) if "score" in mapping else _measures(logs, metric)
    kept, others = [], []
    for (log, table), measure in zip(opened, chosen, strict=True):
        if measure is None or any(record.expects(measure) for record in log.records):
            kept.append((log, table, measure))
        elif not all(record.absent for record in log.records):
            others.append(table.name)
    findings += standardise([(log, table) for log, table, _ in kept], mapping)
    if others:
        sought = quoted(metric) if metric else "a score"
        message = f"Passed over {count(len(others), 'file')} without {sought}: {listing(others, 3)}."
        findings.append(flag("left_out", message))
    findings += explain_groups([(log, measure) for log, _, measure in kept if measure])
    measured = case_ids(record for log, _, measure in kept for record in log.records if measure in record.scores)
    tables: list[Table] = []
    for log, table, measure in kept:
        rows: list[Row] = [(record, {"metric": metric} if metric else {}) for record in log.records]
        own = list(log.findings)
        if measure is not None:
            rows = _measure_rows(log, measure, measured)
            own += _measure_findings(log, table.name, measure, rows)
        # Failure classes are those of the tool's own verdict.
        without = [] if measure == log.default or "failure" in mapping else ["failure"]
        if not tables:
            own += findings
        table = replace(table, findings=tuple(own), lower_is_better=_described_direction(log, measure))
        tables.append(_filled(table, log, rows, without))
    return tables


def _described_direction(log: Log, measure: str | None) -> bool | None:
    """Whether the tool says that lower is better. Higher is, in its main figure and in its verdicts."""
    if measure is None:
        return None
    if measure in log.lower_is_better:
        return True
    scores = [record.scores[measure] for record in log.records if record.scores.get(measure) is not None]
    are_verdicts = bool(scores) and all(isinstance(score, bool) for score in scores)
    return False if measure == log.default or are_verdicts else None


def _measure_findings(log: Log, name: str, measure: str, rows: Sequence[Row]) -> list[Finding]:
    if why := log.refusals.get(measure):
        raise GoldkitError(f"{name}: {quoted(measure)} cannot be read, as {why}.", "Choose another metric.")
    findings = []
    if lacking := natural(case_ids(log.records) - case_ids(record for record, _ in rows)):
        message = f"Left out {count(len(lacking), 'case')} of {name} not checked for {quoted(measure)}."
        findings.append(flag("left_out", message, "", lacking))
    return [*findings, *log.caveats.get(measure, []), *explain_gap(log, measure, name)]


def ratings_tables(opened: Sequence[Opened], columns: Columns) -> list[Table]:
    """A row per label."""
    # A log's labels are found by its importer. These entries are for the tables that are read with it.
    own = {name: value for name, value in columns.items() if name not in ("label", "rater", "human", "judge")}
    opened, findings = _last_attempts(opened)
    findings += standardise(opened, own)
    tables: list[Table] = []
    for log, table in opened:
        rows: list[Row] = [(record, label._asdict()) for record in log.records for label in record.labels]
        if not rows:
            raise GoldkitError(
                f"{table.name} holds no verdict of a model-graded check.",
                "Read it as results, with read_runs or --runs.",
            )
        shared = [] if tables else findings
        tables.append(_filled(replace(table, findings=(*log.findings, *shared)), log, rows, _NOT_FOR_RATINGS))
    return tables


def _last_attempts(opened: Sequence[Opened]) -> tuple[list[Opened], list[Finding]]:
    """Without the logs that a retry has replaced. Read as repeats, they would count its carried-over results twice."""
    attempts = sorted((log.started, log.job) for log, _ in opened if log.started)
    last = {job: started for started, job in attempts}
    kept, replaced = [], []
    for log, table in opened:
        if log.started and not log.complete and log.started < last[log.job]:
            replaced.append(table.name)
        else:
            kept.append((log, table))
    if not replaced:
        return kept, []
    message = f"Passed over {count(len(replaced), 'log')} that a retry has replaced: {listing(replaced, 3)}."
    return kept, [flag("left_out", message)]


def _offer(logs: Sequence[Log], name: str, *, as_field: bool) -> None:
    """Make a measure of latency, tokens, cost or `as_field` a field of the user's, unless a grader has that name."""
    records = [record for log in logs for record in log.records]
    spent = any(name in record.usage for record in records)
    # The user's figure and the tool's are never mixed.
    own = (as_field or spent) and any(name in record.extras for record in records)
    if (own or spent) and not any(name in record.scores for record in records):
        for record in records:
            record.scores[name] = (record.extras if own else record.usage).get(name)


def _measure_rows(log: Log, measure: str, measured: set[str]) -> list[Row]:
    """A record that lacks the measure keeps its row, unless its case is known not to be checked for it."""

    def key(record: Record) -> tuple[str | None, str, str | None]:
        return as_cell(record.standard.get("system")), record.id, as_cell(record.standard.get("run"))

    graded = case_ids(record for record in log.records if not record.pending and not record.status)
    present = {key(record) for record in log.records if record.expects(measure)}
    rows = []
    for record in log.records:
        id_ = record.id
        if measure in record.scores:
            keep = True
        elif record.expects(measure):
            keep = id_ in measured or id_ not in graded or record.absent
        else:
            keep = id_ in measured and key(record) not in present
        if keep:
            present.add(key(record))
            reason = record.reasons.get(measure) or record.standard.get("reason")
            rows.append((record, {"metric": measure, "score": record.scores.get(measure), "reason": reason}))
    return rows


def _measures(logs: Sequence[Log], metric: str | None) -> list[str | None]:
    """Each log's measure: the one asked for, its tool's default, or the only one."""
    among = logs if metric else [log for log in logs if log.default is None]
    known = [*dict.fromkeys(measure for log in among for record in log.records for measure in record.scores)]
    if metric is not None:
        spent = (name for log in logs for record in log.records for name in record.usage)
        one_of("metric", metric, dict.fromkeys([*known, *spent]))
    elif len(known) > 1:
        raise several_measures(known)
    elif among and not known:
        raise GoldkitError(f"The {among[0].tool} log holds no scores.", "Score it, or map score with columns.")
    return [metric or log.default or known[0] for log in logs]


def several_measures(known: Sequence[str], more: str = "") -> GoldkitError:
    return GoldkitError(
        f"The results hold several measures, which are never pooled: {listing(known, 40)}{more}.",
        f"Choose one: {to_rerun({}, metric=known[0])}\nTo read several side by side, declare them in metrics.",
    )


def _filled(table: Table, log: Log, rows: Sequence[Row], without: Sequence[str]) -> Table:
    cells = [record.standard | own | record.mapped for record, own in rows]
    names = dict.fromkeys(name for row in cells for name in row if name not in without)
    columns = {name: [row.get(name) for row in cells] for name in names}
    needed = ("case_id", "score", "rater", "label")
    columns = {name: each for name, each in columns.items() if name in needed or any(c is not None for c in each)}
    if "date" in columns:
        columns["date"] = [day and str(day) for day in columns["date"]]
    columns |= _extras(log, [record for record, _ in rows], [*columns])
    filled = from_columns([record.number for record, _ in rows], columns, table.input, log.unit)
    return replace(table, frame=filled.frame, unit=filled.unit, clashes=filled.clashes)


def _extras(log: Log, records: Sequence[Record], headings: Sequence[str]) -> dict[str, list[Any]]:
    """The user's own fields. One whose name the reader would act on is kept as `source_NAME`."""
    reserved = {loosely(name) for name in (*log.reserved, *_TEXTS, *headings)}
    filled = Counter(name for record in records for name in record.extras)
    columns = {}
    for name, _ in filled.most_common(_MOST_EXTRAS):
        meaningful = loosely(name) in reserved or loosely(name).startswith("goldkit_")
        columns[f"source_{name}" if meaningful else name] = [record.extras.get(name) for record in records]
    return columns
