import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import goldkit as gk
from goldkit._dataset.oracles import assess, oracle_faults

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)
LOOSE = ["unicode", "case", "punctuation", "whitespace"]


def passes(kind, output, **keys):
    return assess({"kind": kind, **keys}, output if isinstance(output, str) else json.dumps(output)).passed


@pytest.mark.parametrize(
    ("value", "normalize", "output", "passed"),
    [
        ("7 days", [], "7 days", True),
        ("7 days", [], "7 Days", False),
        ("7 days", ["case"], "7 Days", True),
        ("7 days", ["case"], "7 days\n", False),
        ("7 days", LOOSE, " ７  DAYS! ", True),
        ("15", LOOSE, "1.5", False),
        ("15", LOOSE, "-15", False),
        ("5", LOOSE, ".5", False),
        ("15", LOOSE, "“15”.", True),
        ("007", [], "7", False),
        ("caf\u00e9", [], "cafe\u0301", True),
        ("a b", [], "a\u00a0b", False),
        ("", [], "", True),
        (4, [], "4.0", True),
        (1, [], "true", False),
        (None, [], "null", True),
        (None, [], "nothing", False),
        ({"a": 1}, [], '{ "a": 1 }', True),
        ({"a": 1}, [], '{"a": 1, "b": 2}', False),
    ],
)
def test_exact(value, normalize, output, passed):
    assert passes("exact", output, value=value, normalize=normalize) is passed


def test_one_of_takes_any_value_and_says_when_only_the_form_differs():
    oracle = {"kind": "one_of", "values": ["14 days", "two weeks", 14]}
    assert [assess(oracle, text).passed for text in ("two weeks", "14", "7 days")] == [True, True, False]
    assert "letter case" in assess(oracle, "Two weeks.").reason


@pytest.mark.parametrize(
    ("fields", "options", "output", "passed"),
    [
        ({"a": {"b": 1}}, {}, {"a": {"b": 1, "c": 2}, "d": 3}, True),
        ({"a": {"b": 1}}, {}, {"a": 1}, False),
        ({"a": None}, {}, {"a": None}, True),
        ({"a": None}, {}, {}, False),
        ({"a": None}, {}, {"a": ""}, False),
        ({"a": False}, {}, {"a": 0}, False),
        ({"a": 4}, {}, {"a": "4"}, False),
        ({"a": 1.0}, {"tolerance": 0.1}, {"a": 1.1}, True),
        ({"a": 1.0}, {"tolerance": 0.1}, {"a": 1.11}, False),
        ({"a": 1.0}, {"tolerance": 0.1}, '{"a": NaN}', False),
        ({"a": 1.0}, {"tolerance": 0.1}, '{"a": 1e999}', False),
        ({"a": 1, "b": [{"c": 1}]}, {"tolerance": {"b.c": 1}}, {"a": 1, "b": [{"c": 2}]}, True),
        ({"a": 1, "b": [{"c": 1}]}, {"tolerance": {"b.c": 1}}, {"a": 2, "b": [{"c": 1}]}, False),
        ({"a": [1, 2]}, {}, {"a": [2, 1]}, False),
        ({"a": [1, 2]}, {}, {"a": [1, 2, 3]}, False),
        ({"a": []}, {}, {"a": [1]}, False),
        ({"a": [1, 2]}, {"unordered": True}, {"a": [2, 1]}, True),
        ({"a": [1, 1, 2]}, {"unordered": True}, {"a": [2, 2, 1]}, False),
        ({"a": [1, 2]}, {"unordered": ["b"]}, {"a": [2, 1]}, False),
        ({"a": [{}, {"x": 1}]}, {"unordered": ["a"]}, {"a": [{"x": 1}, {"x": 2}]}, True),
        ({"a": [1, 3]}, {"subsequence": ["a"]}, {"a": [1, 2, 3]}, True),
        ({"a": [3, 1]}, {"subsequence": ["a"]}, {"a": [1, 2, 3]}, False),
        ({"a": [3, 1]}, {"subsequence": True, "unordered": True}, {"a": [1, 2, 3]}, True),
        ({"a": "Yes"}, {"normalize": ["case"]}, {"a": "YES"}, True),
        ({"a": 1}, {}, "a: 1", False),
        ({"a": 1}, {}, [1], False),
        pytest.param({"a": 1}, {}, "[" * 100_000, False, id="deep"),
    ],
)
def test_fields(fields, options, output, passed):
    assert passes("fields", output, fields=fields, **options) is passed


@pytest.mark.parametrize(
    ("keys", "output", "passed"),
    [
        ({"must_include": ["two  weeks", "can't"]}, "You CAN’T, for two\nweeks.", True),
        ({"must_include": ["a", "z"]}, "a", False),
        ({"must_include": ["3 days"]}, "13 days or 1.3 days", False),
        ({"must_include": ["50"]}, "500, or 50.5", False),
        ({"must_include": ["50"]}, "From £50.", True),
        ({"must_include": ["返金"]}, "全額返金します", True),
        ({"must_include": ["a.c"]}, "abc", False),
        ({"must_not_claim": ["all renewed"]}, "All renewed!", False),
        ({"must_not_claim": ["all renewed"]}, "Two renewed.", True),
        ({"evidence": ["kb-1"]}, "See kb-14, kb-1.2 and old-kb-1.", False),
        ({"evidence": ["kb-1"]}, "詳細はkb-1を参照。", True),
        ({"evidence": ["kb-1"]}, "See KB-1.", True),
    ],
)
def test_assertions(keys, output, passed):
    assert passes("assertions", output, **keys) is passed


def test_a_schema_that_cannot_be_applied_leaves_the_output_unscored():
    draft_4 = {"$schema": "http://json-schema.org/draft-04/schema#", "patternProperties": {"(": {}}}
    assert passes("schema", {"a": 1}, schema=draft_4) is None
    assert passes("schema", "1e999", schema={"multipleOf": 0.1}) is None


def test_schema_follows_its_own_references_only():
    schema = {"$defs": {"n": {"type": "integer"}}, "properties": {"a": {"$ref": "#/$defs/n"}}}
    assert [passes("schema", output, schema=schema) for output in ({"a": 1}, {"a": "x"}, "{")] == [True, False, False]
    assert passes("schema", {}, schema={"$ref": "#/nowhere"}) is None
    assert passes("schema", {}, schema={"$ref": "#"}) is None
    assert "never fetched" in oracle_faults({"kind": "schema", "schema": {"$ref": "other.json"}})[0]


@pytest.mark.parametrize(
    "oracle",
    [
        {"kind": "exact", "value": "secret"},
        {"kind": "one_of", "values": ["secret"]},
        {"kind": "fields", "fields": {"a": "secret"}},
        {"kind": "schema", "schema": {"properties": {"a": {"const": "secret"}}}},
        {"kind": "assertions", "must_include": ["secret"], "must_not_claim": ["private"], "evidence": ["secret"]},
    ],
)
def test_a_reason_quotes_neither_key_nor_output(oracle):
    passed, reason, *_ = assess(oracle, '{"a": "private"}')
    assert passed is False
    assert reason
    assert "secret" not in reason
    assert "private" not in reason


@pytest.mark.parametrize(
    ("oracle", "fault"),
    [
        (None, "needs a kind"),
        ({"kind": ["exact"]}, "needs a kind"),
        ({"kind": "exact"}, "needs value"),
        ({"kind": "exact", "value": float("nan")}, "NaN"),
        (["Mumbai", "Bombay"], "one_of"),
        ({"kind": "exact", "value": "a", "normalise": ["case"]}, "normalize may be meant"),
        ({"kind": "exact", "value": "a", "normalize": ["lower"]}, "a list drawn from"),
        ({"kind": "one_of", "values": "ab"}, "a list"),
        ({"kind": "fields", "fields": {}}, "needs fields"),
        ({"kind": "fields", "fields": {"a": 1}, "tolerance": -1}, "0 or more"),
        ({"kind": "schema", "schema": {"type": "text"}}, "not valid at $.type"),
        ({"kind": "schema", "schema": {"$id": 7}}, "not valid at"),
        ({"kind": "schema", "schema": "object"}, "JSON Schema object"),
        ({"kind": "schema", "schema": {"name": "a", "strict": True, "schema": {"type": "object"}}}, "its key schema"),
        ({"kind": "schema", "schema": {"total": "number"}}, "total"),
        ({"kind": "schema", "schema": {"title": "Order", "properties": {}}}, "any JSON passes"),
        ({"kind": "schema", "schema": {"type": "object", "requried": ["a"]}}, "required may be meant"),
        ({"kind": "schema", "schema": {"properties": {"a": {"items": {"tpye": "string"}}}}}, "type may be meant"),
        ({"kind": "schema", "schema": {"anyOf": [{"min_length": 1}]}}, "minLength may be meant"),
        ({"kind": "schema", "schema": {"$ref": "#/parts/a", "parts": {"a": {"max": 1}}}}, "maximum may be meant"),
        ({"kind": "assertions", "must_include": []}, "needs must_include or"),
        ({"kind": "assertions", "must_include": "word"}, "a list of texts"),
        ({"kind": "assertions", "must_include": ["a"], "must_not_claims": ["b"]}, "must_not_claim may be meant"),
        ({"kind": "check"}, "needs name"),
        ({"kind": "rubric", "criteria": [" "]}, "a list of texts"),
    ],
)
def test_a_malformed_oracle_is_named_and_never_scores(oracle, fault):
    assert fault in " ".join(oracle_faults(oracle))
    assert assess(oracle, "a").passed is None


def test_a_team_may_add_keys_of_its_own():
    assert passes("exact", "a", value="a", note="Checked against the manual.") is True


def test_annotations_and_the_names_of_properties_are_no_slips():
    notes = ("example", "x-type", "note", "nullable", "title", "description", "default", "$comment", "enumNames")
    inner = {"const": {"requried": 1}, **dict.fromkeys(notes, "a"), "examples": [{"tpye": 1}], "readOnly": True}
    assert passes("schema", {"requried": {"requried": 1}}, schema={"properties": {"requried": inner}}) is True


def test_a_dataset_with_a_malformed_schema_opens_and_check_says_how_to_mend_it(tmp_path):
    oracles = {"wrapped": {"name": "a", "schema": {"type": "object"}}, "slip": {"type": "object", "requried": ["a"]}}
    rows = [{"id": name, "input": name, "expected": {"kind": "schema", "schema": it}} for name, it in oracles.items()]
    path = tmp_path / "cases.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)))
    dataset = gk.read_dataset(path)
    assert dataset.cases.keys() == oracles.keys()
    said = " ".join(finding.message for finding in gk.check(dataset).findings if finding.code == "bad_oracle")
    assert "its key schema" in said
    assert "required may be meant" in said


@pytest.mark.parametrize(
    ("output", "outcomes"),
    [
        ({"total": 40, "order": None, "to": {"city": "OSLO", "zip": None}}, "right right right right"),
        ({"total": 41, "order": "PO-7", "to": {"city": None, "zip": 0}}, "wrong invented missed invented"),
        ({"to": None}, "missed wrong missed wrong"),
        ({"total": None, "order": None, "to": "Oslo"}, "missed right wrong wrong"),
        ([1], "wrong wrong wrong wrong"),
        ("No JSON.", "missed wrong missed wrong"),
    ],
)
def test_every_field_has_an_outcome(output, outcomes):
    key = {"total": 40, "order": None, "to": {"city": "Oslo", "zip": None}}
    oracle = {"kind": "fields", "fields": key, "normalize": ["case"], "extract": "json"}
    found = assess(oracle, json.dumps(output) if not isinstance(output, str) else output)
    assert [field.name for field in found.fields] == ["total", "order", "to.city", "to.zip"]
    assert [field.outcome for field in found.fields] == outcomes.split()
    assert found.passed is (set(outcomes.split()) == {"right"})


@pytest.mark.parametrize(
    ("oracle", "output", "label", "predicted"),
    [
        ({"kind": "exact", "value": "Refund", "normalize": LOOSE}, "REFUND.", "refund", "refund"),
        ({"kind": "exact", "value": "Refund", "normalize": LOOSE}, " Billing!", "refund", "billing"),
        ({"kind": "exact", "value": "(B)", "extract": "choice"}, "The answer is C.", "B", "C"),
        ({"kind": "exact", "value": "B", "extract": "choice"}, "A or B", "B", None),
        ({"kind": "one_of", "values": ["refund", "money back"]}, "money back", "refund", "refund"),
        ({"kind": "exact", "value": 2}, "3\n", "2", "3"),
        ({"kind": "exact", "value": True, "normalize": ["case"]}, "TRUE", "true", None),
    ],
)
def test_a_label_passes_when_the_prediction_is_the_label(oracle, output, label, predicted):
    found = assess(oracle, output)
    assert (found.label, found.predicted, found.passed) == (label, predicted, label == predicted)


@given(JSON, JSON)
def test_fields_keep_their_names_and_labels_whatever_the_output(want, got):
    oracle = {"kind": "fields", "fields": {"a": want}}
    own, other = (assess(oracle, json.dumps({"a": value})) for value in (want, got))
    assert [(f.name, f.label) for f in own.fields] == [(f.name, f.label) for f in other.fields]
    assert all((f.label == f.predicted) is (f.outcome == "right") for f in other.fields if f.label is not None)
    assert bool(other.reason) is not other.passed


@given(JSON)
def test_a_value_passes_its_own_oracle(value):
    for options in ({}, {"unordered": True}, {"subsequence": True, "tolerance": 0.5, "normalize": LOOSE}):
        assert passes("fields", {"a": value}, fields={"a": value}, **options) is True


@given(st.lists(st.integers(0, 3), max_size=5), st.lists(st.integers(0, 3), max_size=5))
def test_unordered_lists_match_as_multisets(want, got):
    assert passes("fields", {"a": got}, fields={"a": want}, unordered=True) is (sorted(want) == sorted(got))
