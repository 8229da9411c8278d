"""One case, read from either spelling. The docstrings here are also those of the JSON Schema."""

import datetime as dt
import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, with_config
from pydantic.json_schema import SkipJsonSchema

from goldkit._dataset.spelling import normalised
from goldkit._files.dates import read_date

SPLITS = ("development", "validation", "holdout")

Status = Literal["proposed", "accepted", "disputed", "deprecated", "excluded"]
Verdict = Literal["accept", "reject"]
STATUSES: tuple[Status, ...] = get_args(Status)
SOURCES = ("incident", "traffic", "authored", "synthetic", "adversarial")
SENSITIVITIES = ("synthetic", "public", "internal", "confidential")
CAUSES = ("ambiguous_input", "ambiguous_expectation", "policy_change", "privacy", "leakage")
# Stands for the content of a review that the log does not know, which stays on record and counts for nothing.
UNLOGGED = "unlogged"
OUTCOMES = ("keep", "replace", "deprecate", "exclude")

_read_date = lru_cache(maxsize=4096)(read_date)
# A validator takes time to build, so each is built on first use.
adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def _day(value: object) -> object:
    """A date in any sure spelling. A number stays unreadable, where pydantic would take it for seconds since 1970."""
    if isinstance(value, str):
        value = _read_date(value) or value.strip() or None
    if isinstance(value, str | int | float):
        raise ValueError("not a date")
    return value


Day = Annotated[dt.date | None, BeforeValidator(_day)]
Names = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Provenance:
    """Where a case came from. `source` is incident, traffic, authored, synthetic or adversarial.

    `selection` says how it was chosen, where that was not at random.
    """

    source: str | None = None
    ref: str | None = None
    captured: Day = None
    captured_by: str | None = None
    rights: Any = None
    selection: Any = None


@dataclass(frozen=True, slots=True)
class Privacy:
    """`sensitivity` is synthetic, public, internal or confidential. The contract defines the retention classes."""

    sensitivity: str | None = None
    retention_class: str | None = None
    review: Any = None


@dataclass(frozen=True, slots=True)
class Controls:
    """What a case may be used for besides evaluation."""

    training_allowed: bool = False
    few_shot_allowed: bool = False
    prompt_debugging_allowed: bool = False


@dataclass(frozen=True, slots=True)
class Review:
    """One person's verdict. `content` is the hash of the input and expectation that they judged."""

    by: str
    verdict: Verdict
    date: Day = None
    rationale: str | None = None
    guide_revision: str | None = None
    content: str | None = None


@dataclass(frozen=True, slots=True)
class Dispute:
    """Who raised what, and who decided what and why. `was` is the status before; `content` is the hash it froze."""

    raised_by: str | None = None
    raised: Day = None
    reason: str | None = None
    was: Status | None = None
    content: str | None = None
    resolved_by: str | None = None
    resolved: Day = None
    cause: str | None = None
    outcome: str | None = None
    rationale: str | None = None

    @property
    def is_open(self) -> bool:
        return not (self.outcome or self.resolved_by)


@dataclass(frozen=True, slots=True)
class Deprecation:
    """One person's request that a case be deprecated."""

    by: str
    date: Day = None
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class Amendment:
    """A request to mend a typo. `was` and `content` are the hashes before it and, once it is confirmed, after."""

    by: str | None = None
    date: Day = None
    reason: str | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    was: str | None = None
    confirmed_by: str | None = None
    confirmed: Day = None
    content: str | None = None


@dataclass(frozen=True, slots=True)
class Redaction:
    """The erasure of a case's content. `hash` is the hash that its line had."""

    hash: str
    by: str | None = None
    date: Day = None
    reason: str | None = None


@with_config(ConfigDict(title="goldkit case", coerce_numbers_to_str=True, str_strip_whitespace=True))
@dataclass(frozen=True, slots=True, repr=False)
class Case:
    """One case of a golden dataset. Only `id` is needed to read it, and other fields than these are kept."""

    id: Annotated[str, Field(min_length=1, description="Never changed and never reused.")]
    status: Annotated[Status, Field(description="Only accepted cases count toward a score.")] = "accepted"
    stratum: str | None = None
    slices: Names = ()
    labels: Names = ()
    task: str | None = None
    input: Annotated[Any, Field(description="Any JSON needed to reproduce the behaviour.")] = None
    expected: Annotated[Any, Field(description="The oracle: an object with a kind.")] = None
    why_this_exists: Annotated[str | None, Field(description="The class of failure that it guards against.")] = None
    provenance: Provenance = Provenance()
    policy_refs: Annotated[Names, Field(description="Outside rules, pinned: returns-policy@v3.")] = ()
    reviewers: Annotated[Names, Field(description="Who accepted it.")] = ()
    last_reviewed: Day = None
    reviews: tuple[Review, ...] = ()
    disputes: tuple[Dispute, ...] = ()
    deprecations: tuple[Deprecation, ...] = ()
    amendments: tuple[Amendment, ...] = ()
    split: Literal["development", "validation", "holdout"] | None = None
    group: Annotated[str | None, Field(description="The customer, document or conversation it came from.")] = None
    owner: Annotated[str | None, Field(description="Used where the contract names no owner for its stratum.")] = None
    privacy: Privacy = Privacy()
    allowed_uses: Annotated[Names | None, Field(description="When stated, the only uses allowed.")] = None
    leakage_controls: Controls = Controls()
    added_in: Annotated[str | None, Field(description="The first version in which it counted.")] = None
    deprecated_after: Annotated[str | None, Field(description="The last version in which it counted.")] = None
    supersedes: Annotated[str | None, Field(description="The id of the case that it replaces.")] = None
    redacted: Redaction | None = None
    hash_was: Annotated[str | None, Field(description="In a snapshot, its hash before its group was hidden.")] = None
    # Where the case stands in its file, and its JSON as written there.
    line: SkipJsonSchema[int] = 0
    text: SkipJsonSchema[str] = ""

    def __repr__(self) -> str:
        return f"Case({self.id!r}, {self.status})"

    @property
    def record(self) -> dict[str, Any]:
        """A fresh copy of the case as written, with its unknown fields and in its own spelling."""
        record: dict[str, Any] = json.loads(self.text)
        return record

    @property
    def hash(self) -> str:
        """The SHA-256 of its line. Redaction keeps it."""
        if self.redacted:
            return self.redacted.hash
        return self.hash_was or digest(self.text)

    @property
    def content(self) -> str:
        """A short hash of the input and expectation alone, whatever their key order."""
        return digest(_CANONICAL.encode([self.input, self.expected]))[:16]

    @property
    def contents(self) -> set[str | None]:
        """Its content's hash, and those that confirmed amendments lead from or to. Two branches may each make one."""
        found: set[str | None] = {self.content}
        steps = [{one.was, one.content} - {None} for one in self.amendments if one.confirmed_by]
        for _ in steps:
            found.update(*(step for step in steps if step & found))
        return found

    @property
    def pending_amendments(self) -> list[Amendment]:
        """The requests that await a second person. One for an input that has changed since has lapsed."""
        waiting = (one for one in self.amendments if one.fields and not one.confirmed_by)
        return [one for one in waiting if "input" not in one.fields or one.was == self.content]

    @property
    def may_show(self) -> bool:
        """Whether this record alone leaves its text open. Ask `Dataset.protected`, which knows what came after it."""
        is_confidential = self.privacy.sensitivity not in (None, *SENSITIVITIES[:-1])
        return not (self.split == "holdout" or is_confidential or self.redacted)

    @property
    def open_dispute(self) -> Dispute | None:
        """The newest, since an adopted case may bring an open one of its own."""
        for dispute in reversed(self.disputes):
            if dispute.is_open:
                return dispute
        return None

    @property
    def policies(self) -> dict[str, str]:
        """Each outside policy that it cites, with the version pinned; empty where none is."""
        return {name.strip(): pin.strip() for name, _, pin in (ref.partition("@") for ref in self.policy_refs)}

    def allows(self, use: str) -> bool:
        """Whether `allowed_uses` and, for training, few_shot and prompt_debugging, the controls permit a use."""
        control: bool | None = getattr(self.leakage_controls, f"{use}_allowed", None)
        if control is not None:
            return control
        return self.allowed_uses is None or use in self.allowed_uses


_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


def digest(text: str) -> str:
    """The SHA-256 of a text in UTF-8."""
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def as_line(record: Mapping[str, Any]) -> str:
    """A record as goldkit writes it: one line of JSON."""
    line = json.dumps(record, ensure_ascii=False, default=str)
    # Half a surrogate pair has no UTF-8, and some tools break lines at the other three.
    line = line.encode(errors="backslashreplace").decode()
    return line.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085")


def parse_case(record: Mapping[str, Any], line: int = 0, text: str | None = None) -> Case:
    """A Case from a record in either spelling. Raises pydantic's ValidationError."""
    fields = normalised(record)
    fields["line"], fields["text"] = line, text or as_line(record)
    case: Case = adapter(Case).validate_python(fields)
    return case


def json_schema() -> dict[str, Any]:
    """The JSON Schema of a case as goldkit writes it."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **adapter(Case).json_schema()}
