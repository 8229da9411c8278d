"""The catalogue of findings, the glossary and the notebooks' parameters each say a thing once."""

import ast
import tomllib
from collections import Counter, defaultdict

import pytest

import goldkit as gk
from goldkit._display import formats, glossary
from goldkit._findings import SEVERITIES, catalogue
from goldkit._reports.catalog import notebook_path, report_names
from goldkit._reports.declaration import declaration
from tests.reference import ROOT


@pytest.fixture(scope="module")
def source():
    return [node for path in (ROOT / "goldkit").rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))]


def first_arguments(source, function):
    calls = [node for node in source if isinstance(node, ast.Call) and ast.unparse(node.func) == function]
    return {call.args[0].value for call in calls if call.args and isinstance(call.args[0], ast.Constant)}


def test_a_code_is_declared_once():
    rooms = [tomllib.loads(path.read_text("utf-8")) for path in (ROOT / "goldkit").rglob("*findings.toml")]
    codes = Counter(code for room in rooms for severity in SEVERITIES for code in room.get(severity, ()))
    assert [code for code, times in codes.items() if times > 1] == []


def test_every_code_that_is_given_is_in_the_catalogue(source):
    assert first_arguments(source, "flag") - set(catalogue()) == set()


def test_every_code_in_the_catalogue_is_given(source):
    words = {node.value for node in source if isinstance(node, ast.Constant)}
    assert set(catalogue()) - words == set()


def test_the_glossary_names_only_known_formats():
    for report, page in glossary.pages().items():
        for table in ["", *page.get("tables", ())]:
            for name, column in glossary.columns(report, table).items():
                assert column.format in formats.FORMATS, (report, name)
                assert column.meaning, (report, name)


def test_reports_declare_the_options_of_read_runs_alike():
    spellings = defaultdict(set)
    for declared in (declaration(notebook_path(name)).parameters for name in report_names()):
        for name in declared.keys() & gk.read_runs.__kwdefaults__.keys() - {"dataset"} if "runs" in declared else ():
            spellings[name].add(declared[name])
    assert len(spellings) == len(gk.read_runs.__kwdefaults__) - 1
    assert [name for name, found in spellings.items() if len(found) > 1] == []
