"""Ragas: the frame from `evaluate(...).to_pandas()`, and the table that an experiment saves."""

import json
from typing import Any

from goldkit._files.headers import loosely
from goldkit._files.records import as_cell, dig
from goldkit._read.importers import frames
from goldkit._read.importers.importer import Document, Importer, not_whole
from goldkit._read.importers.log import Log

TOOL = "Ragas"

# Each text's heading, and the one that it had before 0.2.
_TEXTS = {
    "input": ("user_input", "question"),
    "expected": ("reference", "ground_truth"),
    "output": ("response", "answer"),
}
_CONTEXT = (
    *("retrieved_contexts", "reference_contexts", "retrieved_context_ids", "reference_context_ids", "contexts"),
    *("multi_responses", "rubrics", "reference_tool_calls", "reference_topics"),
)
_SAMPLE = {*(heading for both in _TEXTS.values() for heading in both), *_CONTEXT}
# The metrics that need no question.
_ON_ANSWERS = {
    *("exact_match", "string_present", "non_llm_string_similarity", "semantic_similarity"),
    *("bleu_score", "chrf_score", "rouge_score", "factual_correctness"),
}


def detect(document: Document) -> bool:
    found = frames.headings(document)
    # Results that are mapped by hand are a plain table.
    if all(name in found or document.maps(name) for name in ("case_id", "score")) or document.maps("failure"):
        return False
    if "user_input" in found:
        return len(found & _SAMPLE) > 1
    if "retrieved_contexts" in found or {"question", "contexts"} <= found:
        return True
    return {"response", "reference"} <= found and any(name.partition("(")[0] in _ON_ANSWERS for name in found)


def read(document: Document) -> Log:
    numbered = [*frames.rows(document)]
    every = [row for _, row in numbered]
    sample = {loosely(heading): heading for heading in every[0] if loosely(heading) in {*_SAMPLE, "id"}}
    if not sample:
        raise not_whole(document.name, TOOL, "it has no user_input, response or reference")
    others = [heading for heading in every[0] if heading not in sample.values()]
    others = [heading for heading in others if not loosely(heading).endswith("_id") or heading in document.measures]
    measures = frames.measures(every, others, document.measures)
    names = [sample[name] for name in (*_TEXTS["input"], "id") if name in sample]
    has_question = any(row[name] is not None for row in every for name in names)
    records = []
    for place, (number, row) in enumerate(numbered, 1):
        texts = {name: row.get(sample.get(new) or sample.get(old, "")) for name, (new, old) in _TEXTS.items()}
        messages = frames.value(texts["input"])
        if isinstance(dig(messages, "0.content"), str):
            texts |= {"input": _asked(messages), "output": texts["output"] or messages}
        question = frames.digest(texts["input"]) if has_question else place
        standard = {"case_id": row[sample["id"]] if "id" in sample else question, **texts}
        record = frames.record(number, row, standard, [*sample.values(), *measures.values()])
        record.scores = {measure: row[heading] for measure, heading in measures.items()}
        record.content = str(question) if has_question else ""
        record.variant = json.dumps(as_cell(texts["expected"]))
        record.positional = not has_question and record.standard["case_id"] == place
        records.append(record)
    return frames.frame_log(document, TOOL, records, digested=has_question and "id" not in sample)


def _asked(messages: Any) -> list[Any]:
    """The user's turns of a conversation. The others differ from one system to the next."""
    return [dig(message, "content") for message in messages if dig(message, "type") in (None, "human")]


IMPORTER = Importer(("ragas",), detect, read, headings=("user_input", "retrieved_contexts", "ground_truth"))
