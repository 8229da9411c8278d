"""JUnit XML, as `pytest --junitxml` writes it: each test is a case."""

import re
from collections import defaultdict
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from goldkit._files.dates import read_moment
from goldkit._files.reading import suffix
from goldkit._files.values import read_number
from goldkit._findings import GoldkitError, count, flag, listing
from goldkit._read.importers.importer import Document, Importer, not_whole
from goldkit._read.importers.log import (
    TAGS,
    Log,
    Record,
    check_plan,
    missing_results,
    number_or_text,
    scalars,
    tags,
    usage,
)

TOOL = "JUnit XML"

_PASSED = "passed"
_START = re.compile(rb"\s{0,200}<(?:\?xml|!DOCTYPE|testsuite)")
_TEXTS = ("input", "expected", "output")
_CAPTURED = re.compile(r"^-+ Captured \w+ -+$", re.MULTILINE)
_EXPECTED_FAILURE = "skipped[@type='pytest.xfail']"


def detect(document: Document) -> bool:
    return suffix(document.name) == ".xml" or bool(_START.match(document.data))


def read(document: Document) -> Log:
    root = _parsed(document)
    log = Log(TOOL, "record", [], document.wanted, default=_PASSED, number_runs=True, unmarked_repeats=True)
    retried = []
    for suite in (*root.iter("testsuites"), *root.iter("testsuite")):
        tests = defaultdict(list)
        for entry in suite.findall("testcase"):
            tests[_name(entry)].append(entry)
        shared = {"date": read_moment(suite.get("timestamp", ""))}
        for name, entries in tests.items():
            log.records.append(_record(len(log.records) + 1, name, entries, suite, shared))
            if sum(entry.find("error") is None for entry in entries) > 1:
                retried.append(name)
        _check_totals(log, suite, shared, document.name)
    _add_caveats(log, root, retried, document.name)
    return log


def _parsed(document: Document) -> Element:
    try:
        # As text, since the file is UTF-8 by now, whatever it declares.
        root: Element = ElementTree.fromstring(document.data.decode(errors="replace").lstrip(), forbid_dtd=True)
    except DefusedXmlException:
        raise GoldkitError(
            f"{document.name} has a DOCTYPE, whose entities are never expanded.",
            "Delete it, or write the file again with pytest --junitxml.",
        ) from None
    except ParseError as error:
        raise not_whole(document.name, TOOL, str(error)) from None
    if root.tag not in ("testsuites", "testsuite"):
        raise not_whole(document.name, TOOL, "it has no testsuite")
    return root


def _name(entry: Element) -> str:
    return "::".join(filter(None, (entry.get("classname"), entry.get("name"))))


def _properties(*elements: Element) -> dict[str, Any]:
    found = (each for element in elements for each in element.findall("properties/property"))
    return {each.get("name", ""): each.get("value", each.text) for each in found}


def _record(number: int, name: str, entries: list[Element], suite: Element, shared: dict[str, Any]) -> Record:
    """One test. pytest lists it again for an error in its teardown, and with no outcome for each try that was rerun."""

    def outcomes(path: str) -> list[Element]:
        return [each for entry in entries for each in entry.findall(path)]

    failures, errors, skips = outcomes("failure") + outcomes(_EXPECTED_FAILURE), outcomes("error"), outcomes("skipped")
    status = None
    if errors and not failures:
        status = "errored"
    elif not failures and (skips or not name or entries[-1].get("status") == "notrun"):
        status = "absent"
    properties = _properties(suite, *entries)
    printed = _CAPTURED.sub("", "".join(entry.findtext("system-out", "") for entry in entries)).strip()
    reasons = (each.get("message") or each.text for each in dict.fromkeys([*failures, *errors, *skips]))
    standard = {
        **shared,
        "case_id": name or f"missing-{number}",
        "status": status,
        "output": printed or None,
        "reason": "\n".join(filter(None, reasons)) or None,
        **tags(properties, names=(*TAGS, *_TEXTS)),
    }
    fields = {**entries[0].attrib, "properties": properties, "testsuite": suite.attrib}
    record = Record(number, fields, standard, {_PASSED: None if status else not failures}, content=name)
    own = {key: number_or_text(value) for key, value in properties.items()}
    record.extras = scalars(own, taken=(*TAGS, *_TEXTS))
    last_try = next((entry for entry in entries[::-1] if entry.find("error") is None), entries[-1])
    record.usage = usage(seconds=read_number(last_try.get("time", "")))
    return record


def _check_totals(log: Log, suite: Element, shared: dict[str, Any], name: str) -> None:
    """Results that a suite counts and does not list. Passing ones may be subtests, which pytest only counts."""

    def lacking(total: str, tag: str) -> int:
        stated = suite.get(total, "")
        return max(int(stated[:18]) - len([*suite.iter(tag)]), 0) if stated.isdecimal() else 0

    if suite.find("testsuite") is not None:
        return
    lost = lacking("failures", "failure") + lacking("errors", "error") + lacking("skipped", "skipped")
    check_plan(name, len(log.records) + lost)
    for number in range(len(log.records) + 1, len(log.records) + lost + 1):
        standard = {**shared, "case_id": f"missing-{number}", "status": "absent"}
        log.records.append(Record(number, {}, standard, {_PASSED: None}))
    log.findings += missing_results(name, lost, len(log.records))
    if (unlisted := lacking("tests", "testcase") - lost) > 0:
        message = f"{name} counts {count(unlisted, 'more test')} than it lists."
        remedy = "Unless those are subtests, which pass or fail with their test, write the file again."
        log.findings.append(flag("tool_figure", message, remedy))


def _add_caveats(log: Log, root: Element, retried: list[str], name: str) -> None:
    entries = [*root.iter("testcase")]
    stops = {
        "was interrupted": any(not _name(entry) for entry in entries),
        "could not load some tests": root.find(".//error[@message='collection failure']") is not None,
    }
    for why in (why for why, happened in stops.items() if happened):
        message = f"The run in {name} {why}, and does not say how many it would have run."
        log.findings.append(flag("unfinished_run", message, "Mend that, and run it again to the end."))
    if retried:
        message = f"{name} lists several tries of {listing(retried, 3)}. Each is one result, which fails if a try does."
        remedy = "pytest does not record the failure of a try that it reran, so run without reruns for a fair rate."
        log.findings.append(flag("doubtful_scores", message, remedy))
    if expected := len(root.findall(f".//{_EXPECTED_FAILURE}")):
        message = f"{name} marks {count(expected, 'failure')} as expected (xfail). That is still a failure here."
        log.findings.append(flag("tool_figure", message))


IMPORTER = Importer(("junit", "pytest"), detect, read)
