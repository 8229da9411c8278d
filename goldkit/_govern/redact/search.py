"""Where else in a folder a case's text is, found while the text is still there to look for."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TypeAlias
from unicodedata import normalize

from goldkit._dataset.case_table import FIELDS
from goldkit._dataset.erasure import Record
from goldkit._dataset.folder import CASES, CONTRACT, ERASURES, LOG, VERSIONS, file_names
from goldkit._dataset.personal_data import details
from goldkit._dataset.snapshot import FROZEN_CONTRACT
from goldkit._dataset.spelling import as_written
from goldkit._files.corpus import open_corpus
from goldkit._files.texts import fields
from goldkit._findings import GoldkitError, flag, listing
from goldkit._govern.journal import LOCK
from goldkit._govern.store import Transaction

# Each case's records: as it stands, and as each version held it.
Forms: TypeAlias = Mapping[str, list[Record]]

# Chinese and Japanese put no spaces between words, so each of their characters counts as one.
_WORD = re.compile(r"[^\W\u3040-\u9fff]+|\w")
_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\[nrt]")
# A shorter passage, such as "Where is my order", is nobody's own.
_SHORTEST_PASSAGE = 20
# A passage that so many other cases have as a whole field is a template or a document.
_COMMON = 3
# Kin share text when they share a run of this many characters, or a third of a short text, down to the least.
_RUN, _LEAST_RUN = 12, 4
_REDACTED = "[redacted]"


def every_form(t: Transaction) -> Forms:
    texts = {name: {case.text: None} for name, case in t.cases.items()}
    for version in t.versions:
        for name, (_, text) in t.snapshot(version).lines.items():
            texts.setdefault(name, {})[text] = None
    return {name: [_as_typed(json.loads(text)) for text in own] for name, own in texts.items()}


def _as_typed(record: Record) -> Record:
    """A record in the first spelling, but with its group as it was given."""
    return as_written(record) | {"group": record.get("group")}


def inputs_of(records: list[Record]) -> list[object]:
    """Each input that a case has had, or that an amendment asked for."""
    asked = [one.get("fields") for record in records for one in _entries(record, "amendments")]
    return [one["input"] for one in (*records, *asked) if isinstance(one, dict) and one.get("input") is not None]


def shares_text(records: list[Record], others: list[Record]) -> bool:
    """Whether a related case holds some of a case's free text. A replacement starts as a copy, so little is enough."""
    held = "\n".join(map(_plain, _free_text(others)))
    for text in map(_plain, _free_text(records)):
        size = min(_RUN, max(_LEAST_RUN, len(text) // 3))
        if any(text[start : start + size] in held for start in range(len(text) - size + 1)):
            return True
    return False


def searchable_files(t: Transaction, under: str = "") -> dict[str, str]:
    """The text of every file but the folder's records of cases, people and hashes. One with none to read is named."""
    own = {CASES, LOG, CONTRACT, LOCK}
    own |= {f"{VERSIONS}/{v}/{name}" for v in t.versions for name in (CASES, FROZEN_CONTRACT, "manifest.json")}
    texts, unread = {}, []
    for name in file_names(t.path):
        if name in own or name.startswith(f"{ERASURES}/") or not name.startswith(under):
            continue
        data = t.read(name) or b""
        texts[name] = _decoded(data)
        if "\0" in texts[name] or name.lower().endswith(".pdf"):
            unpacked, is_whole = _unpacked(t.path / name)
            texts[name] += unpacked
            if not is_whole:
                unread.append(name)
    if unread and not under:
        message = f"{listing(unread, len(unread))} could not be searched for the text."
        t.findings.append(flag("personal_data", message, "Look in each, or move it out of the folder."))
    return texts


def _unpacked(path: Path) -> tuple[str, bool]:
    """The text of a workbook, a Parquet file or a compressed one, and whether all of it could be read."""
    try:
        corpus = open_corpus(path)
        return "\n".join(field for text in corpus for field in text.fields), not (corpus.unread or corpus.media)
    except GoldkitError:
        return "", False


class Traces:
    """What gives some cases away: the passages of their inputs, and the personal data in them."""

    def __init__(self, erased: Forms, others: Forms) -> None:
        self._others = {name: "\n".join(_free_text(records)) for name, records in others.items()}
        common = Counter(text for records in others.values() for text in _passages(records))
        self._passages: dict[str, set[str]] = defaultdict(set)
        self._details: dict[str, set[str]] = defaultdict(set)
        for name, records in erased.items():
            for text in _passages(records):
                if common[text] < _COMMON:
                    self._passages[text].add(name)
            groups = [str(record["group"]) for record in records]
            for detail in details("\n".join([*_users_text(records), *groups])):
                self._details[detail.key].add(name)

    def in_other_cases(self) -> dict[str, set[str]]:
        return self.found_in(self._others)

    def found_in(self, texts: Mapping[str, str]) -> dict[str, set[str]]:
        """For each text that holds a trace, the cases whose traces it holds."""
        found: dict[str, set[str]] = defaultdict(set)
        for holder, passage in self._quotations(texts):
            found[holder] |= self._passages[passage]
        for holder, text in texts.items() if self._details else ():
            for detail in details(text):
                if detail.key in self._details:
                    found[holder] |= self._details[detail.key]
        return found

    def blanked(self, text: str) -> str:
        """A text without the traces."""
        for _, passage in list(self._quotations({"": text})):
            text = re.sub(r"\W*".join(map(re.escape, passage.split())), _REDACTED, text, flags=re.IGNORECASE)
        for detail in list(details(text)):
            if detail.key in self._details:
                text = text.replace(detail.text, _REDACTED)
        return text

    def _quotations(self, texts: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        """A passage is looked for only in the texts that have its rarest word, so the time is not by the square."""
        plain = {holder: f" {_plain(text)} " for holder, text in texts.items()}
        having: dict[str, list[str]] = {word: [] for passage in self._passages for word in passage.split()}
        for holder, text in plain.items():
            for word in having.keys() & set(text.split()):
                having[word].append(holder)
        for passage in self._passages:
            for holder in min((having[word] for word in passage.split()), key=len):
                if f" {passage} " in plain[holder]:
                    yield holder, passage


def _plain(text: str) -> str:
    return " ".join(_WORD.findall(normalize("NFC", text).lower()))


def _decoded(data: bytes) -> str:
    """A file's text, with the escapes of JSON read."""
    encoding = "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8"
    return _ESCAPE.sub(lambda found: json.loads(f'"{found[0]}"'), data.decode(encoding, "replace"))


def _strings(value: object) -> list[str]:
    return [field.text for field in fields(value) if not field.instruction]


def _passages(records: list[Record]) -> set[str]:
    return {text for text in map(_plain, _strings(inputs_of(records))) if len(text) >= _SHORTEST_PASSAGE}


def _entries(record: Record, field: str) -> list[Record]:
    value = record.get(field)
    return [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, dict)]


def _users_text(records: list[Record]) -> list[str]:
    """Where a user's own details would be: the input, its reference, and the team's own fields."""
    values = inputs_of(records)
    for record in records:
        values += [origin.get("ref") for origin in _entries(record, "provenance")]
        values += [
            value for key, value in record.items() if key not in FIELDS and key not in ("amendments", "hash_was")
        ]
    return _strings(values)


def _free_text(records: list[Record]) -> list[str]:
    values: list[object] = []
    for record in records:
        values += [record.get("why_this_exists"), record.get("labels")]
        values += [origin.get("rights") for origin in _entries(record, "provenance")]
        values += [privacy.get("review") for privacy in _entries(record, "privacy")]
        for oracle in _entries(record, "expected"):
            values += [value for key, value in oracle.items() if key not in ("kind", "normalize")]
        for field in ("reviews", "disputes", "deprecations", "amendments"):
            values += [one.get(key) for one in _entries(record, field) for key in ("rationale", "reason", "fields")]
    return [*_users_text(records), *_strings(values)]
