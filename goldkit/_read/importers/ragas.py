"""Ragas: the frame from `evaluate(...).to_pandas()`, and the table that an experiment saves."""

import json
import re
from collections import defaultdict

from goldkit._files.headers import loosely
from goldkit._files.records import as_cell, dig
from goldkit._read.candidates import MODEL
from goldkit._read.importers import frames
from goldkit._read.importers.importer import Document, Importer, not_whole
from goldkit._read.importers.log import Log, Record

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
_DOCUMENTS = ("retrieved_contexts", "reference_contexts", "contexts")
_SERIES = ("system", "version", "date", "run")
_SAMPLE = {*(heading for both in _TEXTS.values() for heading in both), *_CONTEXT}
# The metrics that need no question.
_ON_ANSWERS = {
    *("exact_match", "string_present", "non_llm_string_similarity", "semantic_similarity"),
    *("bleu_score", "chrf_score", "rouge_score", "factual_correctness"),
}


def detect(document: Document) -> bool:
    found = frames.headings(document)
    # Results that are mapped by hand are a plain table.
    if all(name in found or name in document.columns for name in ("case_id", "score")) or "failure" in document.columns:
        return False
    if "user_input" in found:
        return len(found & _SAMPLE) > 1
    if "retrieved_contexts" in found or {"question", "contexts"} <= found:
        return True
    # An experiment saves whatever columns its user returns. These are those of Ragas' own templates.
    if {"question", "response", "score"} <= found and not any(name.endswith("_id") for name in found):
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
            # Only the user's turns of a conversation are the same for every system.
            asked = [dig(message, "content") for message in messages if dig(message, "type") in (None, "human")]
            texts |= {"input": asked, "output": texts["output"] or messages}
        question = frames.digest(texts["input"]) if has_question else place
        standard = {"case_id": row[sample["id"]] if "id" in sample else question, **texts}
        record = frames.record(number, row, standard, [*sample.values(), *measures.values()])
        record.scores = {measure: row[heading] for measure, heading in measures.items()}
        record.content = str(question) if has_question else ""
        record.variant = json.dumps(as_cell(texts["expected"]))
        record.positional = not has_question and record.standard["case_id"] == place
        records.append(record)
    _tell_documents_apart(records, [sample[name] for name in _DOCUMENTS if name in sample], document)
    log = frames.frame_log(document, TOOL, records, digested=has_question and "id" not in sample)
    log.default = "score" if "score" in measures else None
    return log


def _tell_documents_apart(records: list[Record], headings: list[str], document: Document) -> None:
    """One question over documents that share no passage is a case for each. Repeats retrieve much the same ones."""
    mapped = [value for name, value in document.columns.items() if name in _SERIES]
    series = [name for name in records[0].fields if re.fullmatch(MODEL, loosely(name)) or name in mapped]

    def passages(record: Record) -> frozenset[str | None]:
        cells = (record.fields[heading] for heading in headings if record.fields[heading])
        return frozenset(as_cell(each) for cell in cells for each in (cell if isinstance(cell, list) else [cell]))

    asked = defaultdict(set)
    for record in records:
        run = as_cell([*map(record.standard.get, _SERIES), *map(record.fields.get, series)])
        asked[record.content, run].add(passages(record))
    several = {question: own for question, own in asked.items() if len(own - {frozenset()}) > 1}
    apart = {question for (question, _), own in several.items() if sum(map(len, own)) == len(set().union(*own))}
    for record in records:
        if record.content in apart:
            record.variant += json.dumps(sorted(map(str, passages(record))))


IMPORTER = Importer(("ragas",), detect, read, headings=("user_input", "retrieved_contexts", "ground_truth"))
