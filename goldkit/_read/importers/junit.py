"""JUnit XML: each test is a case. The format has no standard, so each writer's habits are named where they matter."""

import re
from collections import Counter, defaultdict
from typing import Any
from xml.etree.ElementTree import Element, ParseError, SubElement

from defusedxml import DefusedXmlException, ElementTree

from goldkit._files import limits
from goldkit._files.dates import read_moment
from goldkit._files.reading import stem, suffix
from goldkit._files.values import read_number
from goldkit._findings import GoldkitError, count, flag, listing, quoted
from goldkit._read.importers.importer import Document, Importer, not_whole
from goldkit._read.importers.log import TAGS, Log, Record, scalars, tags, total, usage

TOOL = "JUnit XML"

_PASSED = "passed"
_START = re.compile(rb"\s{0,200}<(?:\?xml|!DOCTYPE|testsuite)")
_PROPERTIES = (*TAGS, "input", "expected", "output")
_CAPTURED = re.compile(r"^-+ Captured \w+ -+$", re.MULTILINE)
_SUITES = ("testsuites", "testsuite")
_OUTCOMES = ("failure", "error", "skipped")
# CTest, GoogleTest and others may give a test's outcome only in an attribute.
_WORDS = {
    **dict.fromkeys(("", "0", "run", "completed", "pass", "passed", "success", "successful", "ok"), _PASSED),
    **dict.fromkeys(("fail", "failed", "failure"), "failure"),
    **dict.fromkeys(("error", "errored", "timedout", "timeout", "panicked", "aborted"), "error"),
    **dict.fromkeys(("notrun", "disabled", "skip", "skipped", "suppressed", "pending", "untested"), "skipped"),
}
# What jest, Vitest, Go and Gradle call the stand-in for tests that could not be loaded.
_NOT_LOADED = re.compile(r"Test suite failed to run|\[(?:build|setup) failed\]$|::initializationError$")
_SCRIPT = re.compile(r"(.+\.[cm]?[jt]sx?)::\1")
# pytest-repeat adds the number of the repeat and their count to a test's parameters.
_REPEAT = re.compile(r"(?P<test>.+)[\[-](?P<run>\d{1,6})-(?P<runs>\d{1,6})\]")
# pytest names a parameter that is no plain value by its position, as in `[case0]`.
_POSITION = re.compile(r"(?<=[A-Za-z_])\d+(?=[-\]])")


def detect(document: Document) -> bool:
    return suffix(document.name) == ".xml" or bool(_START.match(document.file.data))


def read(document: Document) -> Log:
    root, name = _parsed(document), document.name
    log = Log(TOOL, "record", [], default=_PASSED, number_runs=True)
    names = [entry.get("name", "test_") for entry in root.iter("testcase")]
    # The name of pytest's suite is a setting.
    by_pytest = any("pytest" in each.get("name", "") for each in (root, *root.findall("testsuite")))
    by_pytest |= root.find("testsuite[@hostname]") is not None and all(each.startswith("test_") for each in names)
    for element in root.iter():
        if element.tag in _SUITES:
            _mark_outcomes(element, name, by_jest="jest" in root.get("name", ""))
    _read_suite(log, root, name, by_pytest)
    log.note_absent(name, sum(not record.fields for record in log.records))
    if by_pytest:
        _read_parameters(log)
    else:
        _tell_apart(log.records)
    if any(not _name(entry) for entry in root.iter("testcase")):
        _cut_short(log, name, "was interrupted")
    if flaky := [record.id for record in log.records if record.fields.get("flaky")]:
        message = f"{name} has flaky tests, which count as passes though a try was rerun: {listing(flaky, 3)}."
        log.findings.append(flag("doubtful_scores", message, "Run without reruns for a fair rate.", flaky))
    # Surefire and Gradle write one run as a file for each class.
    if stem(name) == f"TEST-{root.get('name')}":
        log.folder = document.file.path.resolve().parent
    return log


def _parsed(document: Document) -> Element:
    try:
        # As text, since the file is UTF-8 by now, whatever it declares.
        root: Element = ElementTree.fromstring(document.file.data.decode(errors="replace").lstrip(), forbid_dtd=True)
    except DefusedXmlException:
        raise GoldkitError(
            f"{document.name} has a DOCTYPE, whose entities are never expanded.",
            "Delete it, or write the file again with pytest --junitxml.",
        ) from None
    except ParseError as error:
        raise not_whole(document.name, TOOL, str(error)) from None
    if root.tag not in _SUITES:
        raise GoldkitError(
            f"{document.name} is not {TOOL}: it has no testsuite, but {quoted(root.tag)}.",
            "NUnit, xUnit.net, TestNG and Visual Studio have formats of their own. Run them with a JUnit reporter.",
        )
    level = [root]
    for _ in range(limits.NESTING):
        level = [inner for suite in level for inner in _suites(suite)]
    if level:
        raise not_whole(document.name, TOOL, f"its suites are nested deeper than {limits.NESTING} levels")
    return root


def _suites(suite: Element) -> list[Element]:
    return [each for each in suite if each.tag in _SUITES]


def _name(entry: Element) -> str:
    return "::".join(filter(None, (entry.get("classname"), entry.get("name"))))


def _outcomes(entry: Element) -> list[Element]:
    return [each for each in entry if each.tag in _OUTCOMES]


def _stated(suite: Element, attribute: str) -> int:
    stated = suite.get(attribute, "")
    return int(stated[:18]) if stated.isdecimal() else 0


def _mark_outcomes(suite: Element, file: str, *, by_jest: bool) -> None:
    """Give each test that did not pass the element that says why, however its writer said it."""
    entries = suite.findall("testcase")
    for entry in entries:
        for skip in entry.findall("skipped[@type='pytest.xfail']"):
            if not skip.get("message", "").startswith("[NOTRUN]"):
                skip.tag = "failure"
        for word in (entry.get("status", ""), entry.get("result", "")):
            outcome = _WORDS.get(word.lower())
            if _outcomes(entry) or outcome == _PASSED:
                continue
            if outcome is None:
                raise GoldkitError(
                    f"{file} gives the test {quoted(_name(entry))} the outcome {quoted(word)}, which is not known.",
                    "Mark each test that did not pass with <failure>, <error> or <skipped>.",
                )
            SubElement(entry, outcome, message=word)
    # jest writes a `test.todo` like a pass that took no time, and only leaves it out of the count.
    if by_jest and "tests" in suite.attrib and (todo := len(entries) - _stated(suite, "tests")) > 0:
        titles = Counter(map(_name, entries))
        idle = [entry for entry in entries[::-1] if entry.get("time") == "0" and not _outcomes(entry)]
        for entry in sorted(idle, key=lambda entry: titles[_name(entry)])[:todo]:
            SubElement(entry, "skipped", message="todo")


def _read_suite(log: Log, suite: Element, file: str, by_pytest: bool) -> None:
    """Add a suite's tests and those of the suites inside it, and hold them against its counts."""
    start, entries = len(log.records), suite.findall("testcase")
    tests = [(_name(entry), [entry]) for entry in entries]
    if by_pytest:
        # It lists a test again for an error in its teardown, and with no outcome for each try that was rerun.
        tries = defaultdict(list)
        for entry in entries:
            tries[_name(entry)].append(entry)
        tests = list(tries.items())
        _pass_over_skipped_subtests(suite, entries)
    for name, own in tests:
        record = _record(len(log.records) + 1, name, own, suite)
        log.records.append(record)
        stand_in = _NOT_LOADED.search(name) or _SCRIPT.fullmatch(name)
        if (stand_in and _outcomes(own[0])) or own[0].find("error[@message='collection failure']") is not None:
            record.standard["status"] = "errored"
            _cut_short(log, file, "could not load some tests")
    if any(each.tag != "skipped" for each in _outcomes(suite)):
        log.records.append(_record(len(log.records) + 1, suite.get("name") or "suite", [suite], suite))
        log.records[-1].standard["status"] = "errored"
        _cut_short(log, file, "had an error outside its tests")
    for inner in _suites(suite):
        _read_suite(log, inner, file, by_pytest)
    # pytest also counts the subtests that passed, and Catch2 and doctest count assertions.
    counts_parts = by_pytest or suite.get("hostname") == "tbd" or "doctest_version" in suite.attrib
    unlisted = 0 if counts_parts else _stated(suite, "tests") - (len(log.records) - start)
    if not _suites(suite):
        unlisted = max(unlisted, _unmarked(suite, file))
    log.add_missing(file, unlisted, {"date": read_moment(suite.get("timestamp", ""))}, [_PASSED])


def _unmarked(suite: Element, file: str) -> int:
    """The failures, errors and skips that a suite counts and does not mark. Some writers count a failure as both."""
    marked = Counter("skipped" if each.get("type") == "pytest.xfail" else each.tag for each in suite.iter())
    entries = suite.findall("testcase")
    failures, errors, found = _stated(suite, "failures"), _stated(suite, "errors"), marked["failure"] + marked["error"]
    bad = 0 if failures == errors == found else max(failures + errors - found, 0)
    skips = max(_stated(suite, "skipped") + _stated(suite, "disabled") - marked["skipped"], 0)
    if bad and 0 < _stated(suite, "tests") <= len(entries) and not all(map(_outcomes, entries)):
        raise GoldkitError(
            f"The suite {quoted(suite.get('name', ''))} in {file} counts {count(failures + errors, 'failed test')} "
            f"and marks {found:,}, so it does not say which passed.",
            "Write the file again, with <failure> or <error> in each test that failed.",
        )
    return bad + skips


def _pass_over_skipped_subtests(suite: Element, entries: list[Element]) -> None:
    """pytest marks a test as skipped if one subtest was. Only passes that are counted and not listed can show it."""
    only_skips = [entry for entry in entries if {each.tag for each in _outcomes(entry)} == {"skipped"}]
    parents = [entry for entry in only_skips if len(_outcomes(entry)) > 1]
    if len(only_skips) == 1 and all(map(_outcomes, entries)) and read_number(only_skips[0].get("time", "")):
        parents = only_skips
    passes = _stated(suite, "tests") - sum(len(_outcomes(entry)) or 1 for entry in entries)
    # Each parent is counted as a pass itself, even if every subtest was skipped.
    for entry in parents if passes > len(parents) else ():
        entry.set("subtests", "skipped")


def _record(number: int, name: str, entries: list[Element], suite: Element) -> Record:
    outcomes = [each for entry in entries if not entry.get("subtests") for each in _outcomes(entry)]
    kinds = {each.tag for each in outcomes}
    status = None
    if "failure" not in kinds and (kinds or not name):
        status = "errored" if "error" in kinds else "absent"
    found = (each for element in (suite, *entries) for each in element.findall("properties/property"))
    properties = {each.get("name", ""): each.get("value", each.text) for each in found}
    printed = _CAPTURED.sub("", "".join(entry.findtext("system-out", "") for entry in entries)).strip()
    standard = {
        "case_id": name or f"missing-{number}",
        "date": read_moment(suite.get("timestamp", "")),
        "status": status,
        "output": printed or None,
        "reason": "\n".join(filter(None, (each.get("message") or each.text for each in outcomes))) or None,
        **tags(properties, names=_PROPERTIES),
    }
    tries = [entry for entry in entries if entry.find("error") is None]
    was_rerun = len(tries) > 1 or any(each.tag.startswith("flaky") for each in entries[0])
    fields: dict[str, Any] = {**entries[0].attrib, "properties": properties, "testsuite": suite.attrib}
    record = Record(number, fields | {"flaky": was_rerun and not kinds}, standard, content=name)
    record.scores[_PASSED] = None if status else not kinds
    record.extras = scalars(properties, taken=_PROPERTIES)
    record.usage = usage(seconds=total(read_number(entry.get("time", "")) for entry in tries or entries[-1:]))
    return record


def _read_parameters(log: Log) -> None:
    """Find pytest's repeats and positions, each of which shows in the whole series of a test's names."""
    repeats = [(record, found) for record in log.records if (found := _REPEAT.fullmatch(record.content))]
    series = defaultdict(set)
    for _, found in repeats:
        series[found["test"], int(found["runs"])].add(int(found["run"]))
    whole = {runs for (_, runs), own in series.items() if len(own) == max(own) == runs > 1}
    # `test_add[1-2]` and `test_add[2-2]` are no repeats if `test_add[5-3]` is there too.
    odd = {found["test"].partition("[")[0] for _, found in repeats if not 0 < int(found["run"]) <= int(found["runs"])}
    log.unmarked_repeats = not whole
    for record, found in repeats:
        if int(found["runs"]) in whole and found["test"].partition("[")[0] not in odd:
            name = found["test"] + "]" * ("[" in found["test"])
            if record.id == record.content:
                record.standard["case_id"] = name
            record.content = name
    names = {record.content for record in log.records}
    for record in log.records:
        first, second = (_POSITION.sub(place, record.content) for place in "01")
        record.positional = record.id == record.content and first != second and {first, second} <= names


def _tell_apart(records: list[Record]) -> None:
    """Other writers allow one title for many tests. Those gain their file or suite, or else their number."""
    titled = defaultdict(list)
    for record in records:
        if record.id == record.content:
            titled[record.content].append(record)
    for title, own in titled.items():
        homes = [each.fields.get("file") or each.fields["testsuite"].get("name") for each in own]
        sizes, seen = Counter(homes), Counter[str]()
        for record, home in zip(own, homes, strict=True):
            seen[home] += 1
            record.positional = sizes[home] > 1
            name = f"{home}::{title}" if len(sizes) > 1 else title
            record.standard["case_id"] = f"{name} #{seen[home]}" if record.positional else name


def _cut_short(log: Log, file: str, why: str) -> None:
    message = f"The run in {file} {why}, and does not say how many tests it would have run."
    log.findings.append(flag("unfinished_run", message, "Mend that, and run it again to the end."))


IMPORTER = Importer(("junit", "pytest"), detect, read)
