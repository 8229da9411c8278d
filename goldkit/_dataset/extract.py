"""Taking an answer out of what a model wrapped around it. No step looks at the key's values to choose an answer."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from goldkit._dataset.choices import chosen_letters
from goldkit._dataset.patterns import first_match, pattern_fault
from goldkit._dataset.quantities import last_number

Step = str | Mapping[str, str]
Extract = Step | Sequence[Step]
# An answer, or None and the reason why there is none.
Found = tuple[str | None, str]

NAMED = ("json", "choice", "last_number", "after_reasoning")
SHAPE = f'{", ".join(NAMED)} or {{"pattern": …}}, or a list of these'
NOT_JSON = object()

_TAGS = "think|thinking|thought|reasoning|scratchpad"
_REASONING_STARTS = re.compile(rf"<(?:{_TAGS})>|\[think\]|<\|channel\|>analysis", re.IGNORECASE)
_REASONING_ENDS = re.compile(rf"</(?:{_TAGS})>|\[/think\]|<\|channel\|>final<\|message\|>", re.IGNORECASE)
_FENCE_OR_OPENING = re.compile(
    r"""
    ``` (?: (?P<language>[A-Za-z][\w+-]*+) (?=[\s{\[]) )? (?P<block>.*?) (?: ```(?![\w"\\]) | \Z )
    | (?P<flat> \[ [^\[\]{}"]*+ \] )
    | \{ \s*+ (?: ["'}] | \w++\s*+: )
    | \[ (?: \s*+[-\w.]++\s*+, )*+ \s*+ [\[{"]
    """,
    re.VERBOSE | re.DOTALL,
)
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"?|[\[\]{}]', re.DOTALL)
_CITATION = re.compile(r"\[\d+\]")
_TOOL_NAMES = {"tool", "tool_name", "tool_call", "function", "function_call", "action"}
_TOOL_ARGUMENTS = {"arguments", "args", "parameters", "input"}


class Sought(NamedTuple):
    """The form of a key, which is all that a step may know of it."""

    form: Literal["object", "list", "number with unit", "any"] = "any"
    fields: frozenset[str] = frozenset()


def parse_json(text: str) -> Any:
    """A text's value, or `NOT_JSON`."""
    try:
        # `int` refuses NaN and Infinity, which Python's parser would otherwise let in.
        return json.loads(text, parse_constant=int)
    except (ValueError, RecursionError):
        return NOT_JSON


def as_steps(extract: Any) -> list[Any]:
    if extract is None:
        return []
    return list(extract) if isinstance(extract, list | tuple) else [extract]


def extract_fault(extract: Any) -> str:
    """What is wrong with the option, as a phrase that starts with "needs"; or nothing."""
    for step in as_steps(extract):
        if isinstance(step, Mapping) and step.keys() == {"pattern"}:
            if fault := pattern_fault(step["pattern"]):
                return f"needs the pattern of extract to be a regular expression: {fault}"
        elif step not in NAMED:
            return f"needs extract to be {SHAPE}"
    return ""


def extracted(output: str, steps: Sequence[Step], sought: Sought) -> Found:
    """What is left after each step in turn.

    >>> extracted('<think>Say {"a": 1}?</think> Here: {"a": 2}.', ["json"], Sought())
    ('{"a": 2}', '')
    """
    for step in steps:
        found, lack = _taken(step, output, sought)
        if found is None:
            return None, lack
        output = found.strip()
    return output, ""


def _taken(step: Step, text: str, sought: Sought) -> Found:
    if step == "json" and parse_json(text) is not NOT_JSON:
        return text, ""
    pattern = step["pattern"] if isinstance(step, Mapping) else ""
    after_reasoning = _REASONING_ENDS.split(text)[-1]
    if _REASONING_STARTS.search(after_reasoning) and not _names_reasoning(pattern):
        return None, "the output's reasoning never ends"
    text = without_reasoning(text, pattern)
    match step:
        case "after_reasoning":
            return after_reasoning.strip().removesuffix("<|return|>"), ""
        case "json":
            return _json(text, sought)
        case "choice":
            return _only(sorted(chosen_letters(text)), "lettered answer")
        case "last_number":
            number = last_number(text, with_word=sought.form == "number with unit")
            return number, "the output holds no number, or ends on a bound or a range"
    return first_match(pattern, text), "nothing in the output matches the pattern of extract"


def _only(answers: list[str], noun: str) -> Found:
    if len(answers) == 1:
        return answers[0], ""
    return None, f"the output holds {'more than one' if answers else 'no'} {noun}"


def has_reasoning(text: str) -> bool:
    return bool(_REASONING_ENDS.search(text))


def _names_reasoning(wanted: str) -> bool:
    wanted = wanted.replace("\\", "")
    return bool(_REASONING_STARTS.search(wanted)) or has_reasoning(wanted)


def without_reasoning(text: str, wanted: str = "") -> str:
    """The part of a text in which to look for a pattern or phrase. One that names a reasoning tag gets all of it."""
    *closed, last = _REASONING_ENDS.split(text)
    if _names_reasoning(wanted) or not (closed or _REASONING_STARTS.search(last)):
        return text
    kept = []
    for part in closed:
        if opening := _REASONING_STARTS.search(part):
            kept.append(part[: opening.start()])
        else:
            # Some chat templates open the reasoning in the prompt.
            kept.clear()
    kept.append(_REASONING_STARTS.split(last)[0])
    return "\n".join(kept).strip().removesuffix("<|return|>")


def _json(text: str, sought: Sought) -> Found:
    """The one stretch of JSON that has the key's form. Several objects make a list, unless the key is one object."""
    if parse_json(text) is not NOT_JSON:
        return text, ""
    spans = list(_json_spans(text, in_programs=False)) or list(_json_spans(text, in_programs=True))
    answers = _tool_calls(spans) or _distinct(_of_the_form(spans, sought))
    # A broken answer is not made good by another beside it.
    values = [parse_json(answer) for answer in answers]
    if NOT_JSON in values:
        return None, "the output's JSON is broken"
    if len(values) > 1 and sought.form != "object" and all(isinstance(value, dict) for value in values):
        return f"[{', '.join(answers)}]", ""
    return _only(answers, "JSON answer")


def _of_the_form(spans: list[str], sought: Sought) -> list[str]:
    """The stretches that could be the answer. The others are remarks."""
    objects = [span for span in spans if "{" in span]
    flat = [span for span in spans if "{" not in span and parse_json(span) is not NOT_JSON]
    uncited = [span for span in flat if not _CITATION.fullmatch(span)]
    lists = [span for span in objects if span.startswith("[")] or uncited
    if sought.form == "list" and lists:
        in_lists = {name for span in lists for name in _names(span)}
        return lists + [span for span in objects if _names(span) & in_lists]
    related = [span for span in objects if _names(span) & sought.fields]
    whole = [span for span in related if _names(span) >= sought.fields or parse_json(span) is NOT_JSON]
    filled = [span for span in objects if parse_json(span) != {}]
    return whole or related or filled or objects or uncited or flat


def _distinct(spans: list[str]) -> list[str]:
    """An answer that is said twice is one answer."""
    return list({json.dumps(parse_json(span), sort_keys=True, default=repr): span for span in spans}.values())


def _tool_calls(spans: list[str]) -> list[str]:
    """The objects that name a tool, if there are several. All would be run, so none is a remark or a repeat."""
    has_arguments = any("name" in names and names & _TOOL_ARGUMENTS for names in map(_names, spans))
    naming = _TOOL_NAMES | {"name"} if has_arguments else _TOOL_NAMES
    calls = [span for span in spans if _names(span) & naming]
    return calls if len(calls) > 1 else []


def _names(span: str) -> set[str]:
    """The fields of an object or of a list's objects, and for broken JSON whatever looks like one."""
    value = parse_json(span)
    if value is NOT_JSON:
        return set(re.findall(r"""\b(\w++)["']?\s*+:""", span))
    items = value if isinstance(value, list) else [value]
    return {name for item in items if isinstance(item, dict) for name in item}


def _json_spans(text: str, *, in_programs: bool) -> Iterator[str]:
    """The outermost stretches that open as JSON does. One that never closes runs to the end, and hides its parts."""
    end = 0
    while found := _FENCE_OR_OPENING.search(text, end):
        if found["block"] is None:
            end = found.end() if found["flat"] else _closing(text, found.start())
            yield text[found.start() : end]
            continue
        end = found.end()
        block = found["block"].strip()
        is_program = (found["language"] or "json").lower() != "json" and not block.startswith(("{", "["))
        if parse_json(block) is not NOT_JSON:
            yield block
        elif in_programs or not is_program:
            yield from _json_spans(block.replace("`", ""), in_programs=in_programs)


def _closing(text: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if not depth:
            return token.end()
    return len(text)
