import json
import random

import pytest

from goldkit._dataset.oracles import answer_in, assess, oracle_doubts, oracle_faults, with_extract


def passes(kind, output, **keys):
    return assess({"kind": kind, **keys}, output).passed


@pytest.mark.parametrize(
    ("value", "right", "wrong"),
    [
        (
            4200,
            [
                "$4,200.00",
                "4200\n",
                "4 200",
                "4.200,00 €",
                "4,200 dollars",
                "USD 4200",
                "4.2k",
                "4.2e3",
                "**４２００**.",
            ],
            ["-$4,200", "$-4,200", "(4,200)", "4.200", "42,00", "4200%", "4200k", "4200 cents", "<4200", "It is 4200"],
        ),
        (-8, ["−8", "–8", "-$8", "minus 8", "-8.0"], ["8", "--8", "±8", "7-8"]),
        (0.35, ["35%", ".35", "0,35", "7/20", r"\frac{7}{20}"], ["0.35%", "35", "0.351"]),
        ("0.35%", ["0.35 %", "0.35 percent"], ["0.35", "35%", "0.0035"]),
        ("$1.2 million", ["$1,200,000", "$1.2M", "1200000 USD"], ["$1.2", "€1.2M", "$1.2bn", "1200000"]),
        ("5 mW", ["5.0 mW", "5mW"], ["5 MW", "5"]),
        (1.5, ["1½", "1 1/2", "3/2"], ["11/2", "1/0", "1.5.0"]),
        (120000, ["1,20,000", "12万", "1.2 × 10⁵", "١٢٠٠٠٠"], ["12", "1,2,0000"]),
        (0, ["0", "-0.0"], ["", "none", "false", "5 mıllıon"]),
        (2**63 + 1, [str(2**63 + 1)], [str(2**63), "1e999999999", "9" * 5000]),
    ],
)
def test_a_number_is_read_however_it_is_written_and_keeps_its_sign_size_and_unit(value, right, wrong):
    assert [output for output in right + wrong if passes("number", output, value=value) is not False] == right


def test_a_tolerance_is_decimal_and_in_the_unit_of_the_key():
    assert [passes("number", output, value=1, tolerance=0.1) for output in ("1.1", "0.9", "1.11")] == [
        True,
        True,
        False,
    ]
    assert [passes("number", output, value="35%", tolerance=1) for output in ("36%", "37%")] == [True, False]


@pytest.mark.parametrize("kind", ["number", "exact"])
@pytest.mark.parametrize(
    ("value", "right", "wrong"),
    [
        (
            7,
            [
                "3 + 4 = 7.",
                "So 7 apples (in all).",
                r"$\boxed{7}$",
                "答案是7。",
                "_7_ in v1.2.3",
                "#### 7",
                "- 7",
                "7 m², says GPT-4",
            ],
            ["It is -7 degrees.", "7, or 8", "5-7 days", "1/7", "2^7", "√7", r"\frac{x}{7}", "a $7 million fee", "(7)"],
        ),
        ("4200", ["6 × $700 = $4,200.00", r"\$4{,}200", "<answer>4200</answer>"], ["a loss: −$4,200", "4200%", "no"]),
        ("5 kg", ["It weighs 5 kg.", "5.0kg in all"], ["It weighs 5 g.", "It weighs 5."]),
        (-3, ["x = -3", "x=−3.", "温度是-3度"], ["10-3", "x = 3"]),
    ],
)
def test_last_number(kind, value, right, wrong):
    assert [out for out in right + wrong if passes(kind, out, value=value, extract="last_number") is not False] == right


def test_no_way_of_writing_one_number_passes_another():
    draw = random.Random(0)
    forms = ["{}", "{:,}", "${:,.2f}", "{:,} EUR", "{:e}"]
    for _ in range(300):
        number = draw.choice([-1, 1]) * draw.randrange(1, 10**6)
        output = f"From 12 and 3.5 we get {draw.choice(forms).format(number)}."
        keys = [number, -number, number * 1000, number / 1000, number + 1]
        assert [key for key in keys if passes("number", output, value=key, extract="last_number")] == [number]


def test_json_is_the_one_answer_and_never_a_draft_or_a_part():
    right = [
        '```json\n{"a": 1}\n```',
        'Sure!\r\n```\r\n{"a": 1}\r\n```\r\nAn empty one would be {}.',
        '```python\nx = {"a": 2}\n```\nSo: {"a": 1}',
        '<think>```json\n{"a": 2}\n```</think>{"a": 1}',
        'For x in [0, 1), it is {"a": 1, "b": "}"}, see [1].',
        'Here: {"a": 1, "b": "```sh\\nls\\n```"}',
        '```python\nx = {"a": 1}\n```',
        'It is {"a": 1}. Again:\n```json\n{ "a":1 }\n```',
        '{"a": 1, "b": "</think> ```"}',
        '```json\n{"a": 1, "b": "```sh\\nls\\n```"}\n```',
        '```json\n{"a": 1}',
    ]
    wrong = [
        '{"a": 1} or rather {"a": 2}',
        '{"a": 2} or rather {"a": 1}',
        '```json\n{"a": 1}\n```\nOr {"a": 2}',
        '[{"a": 2}] {"a": 1}',
        '```json\n{"a": 1}\n```\n```json\n{"a": 2,}\n```',
        '{"b": {"a": 1}, "c": ',
        '{b: {"a": 1}}',
        '<think>perhaps {"a": 1}',
        "No.",
    ]
    assert [
        out for out in right + wrong if passes("fields", out, fields={"a": 1}, extract="json") is not False
    ] == right
    assert not any(passes("fields", output, fields={"a": 1}) for output in right[:5])
    assert passes("exact", "They are [1, 2, 3], see [4].", value=[1, 2, 3], extract="json")


@pytest.mark.parametrize("remark", ['{"debug": true}', '{"total": 0}', "{so: on}", '```json\n{"note": 1}\n```', "[2]"])
def test_json_takes_the_object_with_the_fields_of_the_key_wherever_it_stands(remark):
    key = {"total": 40, "order": None}
    schema = {"required": ["total", "order"], "properties": {"total": {"const": 40}}}
    for form in ("{answer} As for {remark}, no.", "Given {remark}\nit is {answer}"):
        for total in (40, 41):
            output = form.format(answer=json.dumps(key | {"total": total}), remark=remark)
            assert passes("fields", output, fields=key, extract="json") is (total == 40)
            assert passes("exact", output, value=key, extract="json") is (total == 40)
            assert passes("schema", output, schema=schema, extract="json") is (total == 40)


@pytest.mark.parametrize("form", ["{}\n{}", "<tool_call>{}</tool_call><tool_call>{}</tool_call>", "{}, ```json\n{}```"])
@pytest.mark.parametrize(
    ("other", "refund"),
    [
        ({"tool": "close_account"}, {"tool": "refund"}),
        ({"tool": "close_account"}, {"tool": "refund", "amount": 5}),
        ({"name": "close_account"}, {"name": "refund", "arguments": {"id": 7}}),
        ({"tool": "refund"}, {"tool": "refund"}),
    ],
)
def test_several_tool_calls_are_a_list_and_never_one_of_them(form, other, refund):
    for calls in ([other, refund], [refund, other]):
        output = form.format(*map(json.dumps, calls))
        assert passes("fields", output, fields=refund, extract="json") is False
        assert passes("schema", output, schema={"required": list(refund)}, extract="json") is False
        assert passes("exact", output, value=calls, extract="json") is True
        assert passes("schema", output, schema={"type": "array", "minItems": 2}, extract="json") is True
        assert json.loads(answer_in({"kind": "check", "name": "f", "extract": "json"}, output)[0]) == calls


def test_a_list_is_not_chosen_by_its_place_or_its_length():
    outputs = ['[1, 2, 3], with {"sorted": true}', "[1, 2, 3] or [1, 2]", "[3, 2, 1] or [1, 2, 3]"]
    assert [passes("exact", output, value=[1, 2, 3], extract="json") for output in outputs] == [True, False, False]


@pytest.mark.parametrize(
    ("oracle", "answer"),
    [
        ({"kind": "number", "value": 40, "extract": "last_number"}, "40"),
        ({"kind": "exact", "value": "40", "extract": {"pattern": r"\d+"}}, "40"),
        ({"kind": "exact", "value": "B", "extract": "choice"}, "Answer: B"),
        ({"kind": "fields", "fields": {"a": 1}, "extract": "json"}, '{"a": 1}'),
        ({"kind": "pattern", "pattern": "40"}, "40"),
        ({"kind": "assertions", "must_include": ["40"]}, "40"),
        ({"kind": "assertions", "evidence": ["kb-1"]}, "kb-1"),
    ],
)
def test_reasoning_earns_no_pass(oracle, answer):
    for form in ("<think>@</think>I cannot say.", "<think>maybe @", "So @</think>No.", "[THINK]@[/THINK]"):
        assert assess(oracle, form.replace("@", answer)).passed is False
    for form in ("<think>Answer: C, or 7</think>@", "@\n<reasoning>Answer: C, or 7</reasoning>"):
        assert assess(oracle, form.replace("@", answer)).passed is True


def test_a_rule_about_the_reasoning_itself_still_sees_it():
    output = "<think>a refund?</think> No"
    assert passes("exact", output, value="No", extract={"pattern": "</think>(.*)"}) is True
    assert passes("pattern", output, pattern="^<think>.+</think>") is True
    assert passes("pattern", output, pattern="^No$") is False
    assert passes("assertions", output, must_not_claim=["refund"]) is False


@pytest.mark.parametrize(
    ("number", "outputs"),
    [
        (None, ["more than 5", "At least **5**.", "under $5", "It takes up to 5 days", "5 or more", "5+", "x >= 5"]),
        (None, [r"$x \le 5$", "It is not 5.", "4 or 5", "4, or 5", "3 to 5 days", "between 3 and 5", "I cannot [5]."]),
        (None, ["more than about 5", "4 or maybe 5"]),
        (-5, ["-**5**", "**-**5", "It is −*5*.", "-$**5**", "-`5`", r"-\boxed{5}", "-__5__"]),
        (42, ["42 [1].", "42[1][2]", "42 [1, 2]", "42 [^3]", "42【4†source】", "42 [1](https://example.com/7)"]),
        (42, ["[42]", "Answer: [42]", "It adds up to 42.", "It rose from 3 to 42.", "More than 5: 42", "- **42**"]),
        (0.05, ["**5**%"]),
        (5e6, ["**5** million", "5*10^6"]),
    ],
)
def test_the_last_number_is_read_with_what_bears_on_it(number, outputs):
    for output in outputs:
        keys = (1, 2, 3, 4, 5, 7, -5, 42, 0.05, 5e6)
        passed = [key for key in keys if passes("number", output, value=key, extract="last_number")]
        assert passed == ([] if number is None else [number]), output


@pytest.mark.parametrize(
    ("letter", "outputs"),
    [
        ("D", ["Answer: Because of the tide, D.", "d", "(D)", "**D.**", "D) Vitamin C", '{"Answer":"(D) No gain."}']),
        ("D", [r"$\boxed{\text{D}}$", "<answer>D</answer>", "答案是D。", "answer: d", "I would choose D here."]),
        ("D", ["A) is too low.\nB) is too high.\nThe correct answer is **D**.", "D\n\n(A) confuses mass and weight."]),
        ("D", ["Option A is wrong. Option D is correct.", "It is D, not B. So D.", "The answer is D, and I am sure."]),
        ("A", ["The answer is A because it floats.", "A. Paris", "Answer: A\nI hope that helps."]),
        ("D", ["If f(x) = 2 then D.", "The answer is D, and A is wrong."]),
        (None, ["Answer: B (or maybe C)", "Answer: A. Or B.", "A or B is correct."]),
        ("I", ["I", "Answer: (I)"]),
        (None, ["A tide is caused by the moon.", "I cannot say.", "Answer: A tide", "Vitamin C helps.", "To", ""]),
        (None, ["A or B", "Answer: A or B", "Answer: B, C", "Answer: B/C", "Answer: (A) Paris or (B) Rome"]),
        (None, ["Answer: A\nAnswer: B", "The answer is A. No wait, B.", "A) Paris\nB) Rome", "Answer:\nA. x\nB. y"]),
        (None, ["It is not B.", "The answer is not (B).", "(B) is incorrect.", "I don't think the answer is B."]),
        (None, ["Answer: E. coli", "The answer is C++.", "It is 5 °C.", "Answer: B12", "Answer: N/A"]),
    ],
)
def test_choice_takes_the_one_letter_that_is_chosen(letter, outputs):
    for output in outputs:
        passed = [key for key in "ABCDEINT" if passes("exact", output, value=key, extract="choice")]
        assert passed == ([letter] if letter else []), output


def test_choice_needs_a_key_that_is_a_letter():
    assert passes("one_of", "Answer: B", values=["(a)", "(b)"], extract="choice") is True
    assert assess(with_extract({"kind": "exact", "value": "Yes"}, ["choice"]), "Yes").passed is True
    assert len(list(oracle_doubts({"kind": "exact", "value": "Yes", "extract": "choice"}))) == 1


def test_tool_arguments_in_a_string_compare_as_json_only_where_the_key_is_an_object():
    call = json.dumps({"calls": [{"name": "refund", "arguments": '{"id": "7", "amount": 12.50}'}]})
    key = {"calls": [{"name": "refund", "arguments": {"amount": 12.5, "id": "7"}}]}
    assert passes("fields", call, fields=key, extract="json") is True
    assert passes("exact", call, value=key, extract="json") is True
    assert passes("fields", call, fields=key) is False
    assert passes("fields", call, fields={"calls": [{"arguments": {"id": 7}}]}, extract="json") is False


def test_steps_run_in_turn():
    steps = ["after_reasoning", {"pattern": r"Answer: (\w)|\<b\>(\w)"}]
    outputs = ["<think>Answer: A</think>\nAnswer: B", "<b>B", "<think>Answer: B", "B"]
    assert [passes("exact", output, value="B", extract=steps) for output in outputs] == [True, True, False, False]
    assert passes("exact", "It is KB-12.", value="KB-12", extract={"pattern": r"KB-\d+"})
    assert passes("assertions", "<think>refund?</think>No.", must_not_claim=["refund"], extract="after_reasoning")


def test_steps_for_a_whole_set_pass_over_the_keys_that_they_cannot_suit():
    steps = ["json", "last_number"]
    for oracle, output in [
        ({"kind": "exact", "value": "Route 66"}, "Route 66"),
        ({"kind": "exact", "value": 4}, "See [1]: it is 4."),
        ({"kind": "fields", "fields": {"a": 1}}, 'So {"a": 1}, in 2 steps'),
        ({"kind": "assertions", "must_include": ["fee"]}, "A fee of 3 [1]"),
    ]:
        assert assess(with_extract(oracle, steps), output).passed
    assert not assess(with_extract({"kind": "exact", "value": 4, "extract": []}, steps), "It is 4").passed


def test_a_pattern_is_sought_anywhere_unless_it_is_anchored():
    assert [passes("pattern", output, pattern=r"^ORD-\d{4}$") for output in ("ORD-1234\n", "ORD-12345")] == [
        True,
        False,
    ]
    assert passes("pattern", "Your ord-1234.", pattern=r"(?i)ORD-\d{4}") is True


def test_an_accent_matches_however_it_is_stored():
    for pattern, output in (("^caf\u00e9$", "cafe\u0301"), ("^cafe\u0301$", "caf\u00e9")):
        assert passes("pattern", output, pattern=pattern) is True
        assert passes("exact", output, value="caf\u00e9", extract={"pattern": pattern}) is True
        assert passes("schema", json.dumps(output), schema={"pattern": pattern}) is True


def test_patterns_that_would_backtrack_for_years_and_long_outputs_finish():
    slow, text = "^(a+)+$", "a" * 5000 + "!"
    assert passes("pattern", text, pattern=slow) is False
    assert passes("exact", text, value="a", extract={"pattern": slow}) is False
    assert passes("schema", json.dumps(text), schema={"pattern": slow}) is False
    closed = {"patternProperties": {slow: {}}, "additionalProperties": False}
    assert passes("schema", json.dumps({text: 1}), schema=closed) is False
    for piece in ("{", "[", '{"', "[1,", "```a", "1 ", "111 ", "1,", "<think>", "( ", "*", "A or ", "is "):
        for step in ("json", "last_number", "choice"):
            assert not passes("number", piece * 20_000, value=5, extract=step)


# As ECMA-262 with the u flag, which JSON Schema Core 2020-12 names in section 6.4.
@pytest.mark.parametrize("engine", ["", "(?!never)"], ids=["linear", "with look-ahead"])
@pytest.mark.parametrize(
    ("pattern", "matching", "others"),
    [
        ("^[A-Z]{3}$", ["USD"], ["USD\n", "\ud800"]),
        (r"^\p{L}+$", ["é", "東京"], ["1"]),
        (r"^[\P{L}x]$", ["1", "x"], ["é"]),
        (r"^\d+\D$", ["12١"], ["١٢a", "12"]),
        (r"^\w{1,500}$", ["a_1"], ["é", "a" * 501]),
        (r"^[\w-.]+\W$", ["a-b.é"], ["a/b!"]),
        (r"^\s\S$", ["\ufeffa", "\u00a0\x85"], ["\x85a", "  "]),
        (r"\ba\b", ["éa"], ["ba"]),
        (r"^\cC[^]$", ["\x03\n"], ["cCa"]),
        (r"^[[a&&b$]\$$", ["[$", "&$", "$$"], ["c$"]),
        ("^[+--]$", [","], ["."]),
        (r"(?<x>a)\k<x>", ["baa"], ["ab"]),
        (r"^\<a\>$", ["<a>"], ["a"]),
    ],
)
def test_a_schemas_pattern_means_what_it_does_to_javascript(engine, pattern, matching, others):
    pattern = engine + pattern
    for text in matching + others:
        found = text in matching
        assert passes("schema", json.dumps(text), schema={"pattern": pattern}) is found
        named = {"patternProperties": {pattern: {"const": 1}}, "additionalProperties": {"const": 2}}
        assert passes("schema", json.dumps({text: 1 if found else 2}), schema=named) is True
        assert passes("schema", json.dumps({text: 2 if found else 1}), schema=named) is False


@pytest.mark.parametrize(
    ("oracle", "fault"),
    [
        ({"kind": "number", "value": "many"}, "a number"),
        ({"kind": "number", "value": True}, "a number"),
        ({"kind": "number", "value": float("inf")}, "a number"),
        ({"kind": "number", "value": 1, "tolerance": {"a": 1}}, "0 or more"),
        ({"kind": "pattern", "pattern": "("}, "regular expression"),
        ({"kind": "pattern", "pattern": "a(?=b)"}, "look-ahead"),
        ({"kind": "exact", "value": "a", "extract": "jsno"}, "last_number"),
        ({"kind": "exact", "value": "a", "extract": [["json"]]}, "last_number"),
        ({"kind": "exact", "value": "a", "extract": {"pattern": r"(a)\1"}}, "backreference"),
        ({"kind": "pattern", "pattern": r"^\w{1,500}$"}, "size limit"),
        ({"kind": "schema", "schema": {"pattern": "("}}, "no regular expression"),
        ({"kind": "schema", "schema": {"pattern": r"\p{Nothing}"}}, "no regular expression"),
    ],
)
def test_a_malformed_option_is_named_and_never_scores(oracle, fault):
    assert fault in " ".join(oracle_faults(oracle))
    assert assess(oracle, "a").passed is None


def test_notes_and_schemas_from_before_these_options_still_grade():
    for note in ({"extra": 1}, {"extract": "Loans run for 14 days."}, {"pattern": "(trap"}):
        assert passes("exact", "a", value="a", **note) is True
    for oracle in (
        {"kind": "exact", "value": 1, "extarct": "json"},
        {"kind": "schema", "schema": {"pattern": "(?=a)"}},
    ):
        assert len(list(oracle_doubts(oracle))) == 1
