"""Normalizing forgives the form of an answer, and never its meaning."""

import json
import random
from decimal import Decimal
from itertools import combinations

import pytest

from goldkit._dataset.normalize import NORMALIZERS, normalized
from goldkit._dataset.oracles import assess, oracle_doubts

EVERY = list(NORMALIZERS)
STEPS = [list(steps) for size in range(5) for steps in combinations(EVERY, size)]


def equal(key, output, steps=EVERY):
    return assess({"kind": "exact", "value": key, "normalize": steps}, output).passed


def says(phrase, output):
    included = assess({"kind": "assertions", "must_include": [phrase]}, output).passed
    assert assess({"kind": "assertions", "must_not_claim": [phrase]}, output).passed is not included
    return included


def valid(schema, value):
    return assess({"kind": "schema", "schema": schema}, json.dumps(value)).passed


@pytest.mark.parametrize(
    "answers",
    [
        ["$40", "-$40", "($40)", "$.40", "$4.0", "$40-", "- $40", "40", "(40)", "€40", "USD40", "USD-40"],
        ["0.35%", "0.35", "0.35‰", "035", "0,35", "0.35...", "0.35٪"],
        [
            "!=",
            "=",
            "==",
            ":=",
            "-=",
            "*=",
            "/=",
            "?",
            "!",
            "",
            ".",
            "...",
            ":)",
            ":(",
            "&&",
            "&",
            "[]",
            "{}",
            "()",
            "。",
        ],
        ["5", "5!", "5'", '5"', "5′", "5°", "#5", "5*", "–5"],
        ["23", "2*3", "2/3", "2:3", "2-3", "2³", "2₃", "2、3", "2·3", "2 3", "2 - 3", "2 * 3", "2③4"],
        ["1e5", "1e-5", "105", "10⁵", "10⁻⁵", "10-5", "1½", "11/2"],
        ["C", "C#", "C++", "C-", "C*", "-C", "--C", "!C", "@C", "*C", ".C", "C'", "_C_"],
        ["xy", "x-y", "x/y", "x*y", "x&y", "x(y)", "x[y]", "x²", "x₂"],
        ["[0, 1)", "(0, 1]", "[0, 1]", "(0, 1)", "(2+3)*4", "2+3*4", "2+(3*4)"],
        ["5 mW", "5 MW", "5 Mb", "5 MB", "5 mM", "5 mm", "5 m/s", "5 ms", "5 m", "5 M"],
        ["cd .", "cd ..", "cd", "cd /", "cd -", "温度7", "温度-7", "(red or blue) and big", "red or (blue and big)"],
    ],
    ids=lambda answers: answers[0],
)
def test_different_answers_stay_different_under_any_steps(answers):
    for steps in STEPS:
        forms = {}
        for answer in answers:
            assert forms.setdefault(normalized(answer, steps), answer) == answer, steps


@pytest.mark.parametrize(
    ("key", "outputs"),
    [
        ("-8", ["−8", "–8", "－８", "“-8”.", "**−8**"]),
        (-8, ["−8", "-8."]),
        (
            "Paris",
            ["paris!", '"Paris."', "**Paris**", "(Paris)", "« Paris »", "- Paris", "Paris…", "Paris ?!", "'Paris'."],
        ),
        ("Paris France", ["Paris, France", "Paris (France).", "Paris — France", "Paris: France"]),
        ("B", ["(B)", "B)", "b.", "[B]", "**B.**", '"B"']),
        ("US email dont", ["U.S. e-mail, don’t", "U.S. Email: don't!"]),
        ("COVID19", ["covid-19"]),
        ("call 911", ["Call 911!"]),
        ("March 8 2018", ["March 8 , 2018", "( March ) 8, 2018"]),
        ("40%", ["40%.", "40 %", "４０％"]),
        ("!=", ['"!="', "!=."]),
        ("はい", ["「はい」。", "はい！"]),
        ("qué", ["¿Qué?"]),
        ("5 kg at 6 pm", ["5 KG at 6 P.M."]),
        ("$5m", ["$5M"]),
        ("10 GB", ["10 gb"]),
        ("9 m2 of H2O", ["9 m² of H₂O"]),
        ("1 1/2", ["1½"]),
    ],
)
def test_the_form_of_an_answer_is_forgiven(key, outputs):
    assert [output for output in outputs if not equal(key, output)] == []


def test_a_minus_sign_needs_only_one_step():
    assert [equal("-8", "−8", steps) for steps in (["punctuation"], ["unicode"], [])] == [True, True, False]


def amount(rng):
    return (
        rng.choice(["", "-"]),
        rng.choice(["", "$", "€"]),
        rng.choice(["4", "40", "4.0", ".4", "4,000", "4/5", "4e-5"]),
    )


def test_two_quantities_are_equal_only_when_sign_size_and_unit_are():
    rng = random.Random(0)
    dressings = ["{}", "{}.", '"{}"', "“{}”.", "**{}**", " {}\n"]
    seen = {}
    for _ in range(3000):
        quantity = "".join(amount(rng)) + rng.choice(["", "%", "‰", "°", " m/s", " ms", "²", "′"])
        written = rng.choice(dressings).format(quantity.replace("-", rng.choice("-−–")))
        assert equal(quantity, written), written
        for steps in (EVERY, rng.choice(STEPS)):
            assert seen.setdefault((*steps, normalized(written, steps)), quantity) == quantity


def test_a_number_in_an_assertion_matches_only_itself():
    rng = random.Random(1)
    for _ in range(3000):
        sign, currency, size = amount(rng)
        other_sign, _, other_size = amount(rng)
        number = (other_sign + currency + other_size).replace("-", rng.choice("-−–"))
        output = rng.choice(["{}", "It is {}.", "So: {}, then", "約{}です", "“{}”"]).format(number)
        assert says(sign + currency + size, output) is ((sign, size) == (other_sign, other_size)), output


@pytest.mark.parametrize(
    ("phrase", "holding", "lacking"),
    [
        (
            "7 degrees",
            ["-7 degrees, then 7 degrees", "- 7 degrees", "+7 degrees", "5-7 degrees", "cold—7 degrees"],
            ["It is -7 degrees.", "minus 7 degrees", ".7 degrees", "1/7 degrees", "10^7 degrees", "1e-7 degrees"],
        ),
        ("-7", ["It is −7.", "(-7)"], ["5-7", "-70", "-7.5", "7"]),
        ("$5", ["$3-$5", "$5, please"], ["-$5", "$5 million", "$5M", "$5k", "$5 000", "$5'000", "$5½"]),
        ("500", ["In 2024 500 left", "£500", "GPT-500"], ["1 500", "1\u202f500", "500²", "500万", "USD-500", "-€500"]),
        ("30 pm", [], ["6:30 pm"]),
        ("3-5 days", ["3–5 days"], ["13-5 days"]),
        ("5 m", ["5 m.", "5 m long"], ["5 mm", "5 miles", "5 ms"]),
        ("5 lb", ["5 lbs"], []),
        ("5 MW", ["5 MW"], ["5 mW"]),
        ("mW", ["5 mW"], []),
    ],
)
def test_whole_numbers_in_assertions(phrase, holding, lacking):
    assert [output for output in holding + lacking if says(phrase, output)] == holding


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("date", "2028-02-29", ["next Friday", "2026-02-30", "20260228"]),
        ("date-time", "2026-02-28T10:00:00Z", ["2026-02-28", "2026-02-30T10:00:00Z"]),
        ("time", "10:00:00Z", ["25:00:00Z"]),
        ("duration", "P3D", ["3 days"]),
        ("email", "a@example.com", ["write to me @ home", "@"]),
        ("uri", "https://example.com/a", ["the help page"]),
        ("iri", "https://example.com/é", ["the help page"]),
        ("uuid", "123e4567-e89b-12d3-a456-426614174000", ["123"]),
    ],
)
def test_formats_are_asserted_in_every_draft(name, good, bad):
    for draft in ({}, {"$schema": "http://json-schema.org/draft-04/schema#"}):
        assert [value for value in (good, *bad) if valid({**draft, "format": name}, value)] == [good]


def test_multiples_are_decimal_at_any_depth():
    rng = random.Random(2)
    nested = {"$schema": "http://json-schema.org/draft-07/schema#", "multipleOf": 0.01, "items": {"$ref": "#"}}
    for cents in (1999, *(rng.randrange(-(10**7), 10**7) for _ in range(200))):
        price = Decimal(cents) / 100
        assert valid(nested, float(price))
        assert valid(nested, [[float(price)]])
        assert valid(nested, float(price + Decimal("0.001"))) is False


@pytest.mark.parametrize(
    ("oracle", "pointer"),
    [
        ({"kind": "exact", "value": ["Mumbai", "Bombay"]}, "one_of"),
        ({"kind": "exact", "value": '["Mumbai", "Bombay"]'}, "one_of"),
        ({"kind": "exact", "value": 3.14, "tolerance": 0.01}, "fields"),
        ({"kind": "one_of", "values": [[1, 2]], "unordered": True}, "fields"),
        ({"kind": "fields", "fields": {"a": 1}, "must_not_claim": ["b"]}, "assertions"),
        ({"kind": "fields", "fields": {"a": {"b": 1}}, "tolerance": {"b": 1}}, "dots"),
        ({"kind": "schema", "schema": {"format": "datetime"}}, "date-time"),
        ({"kind": "fields", "fields": {"a": [{"b": 1}]}, "tolerance": {"a.b": 1}, "unordered": ["a"]}, None),
        ({"kind": "schema", "schema": {"format": "date", "const": {"format": "pdf"}}}, None),
        ({"kind": "exact", "value": "a", "name": "Capital"}, None),
    ],
)
def test_an_oracle_that_may_not_do_what_was_meant_points_to_the_right_kind(oracle, pointer):
    assert [pointer in remedy for _, remedy in oracle_doubts(oracle)] == ([True] if pointer else [])
