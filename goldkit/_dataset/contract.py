"""What a dataset is for and the rules that it is kept by: `goldkit.toml`."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from goldkit._dataset.faults import Fault, explained
from goldkit._dataset.measures import declared_measures
from goldkit._files.reading import parse_toml
from goldkit._findings import GoldkitError, known_format

# The format of every file in a dataset folder.
FORMAT = 1

_Count = Annotated[int, Field(ge=0, strict=True)]
_Text = Annotated[str, Field(min_length=1)]


class _Part(BaseModel):
    # A misspelt key would otherwise switch a rule off in silence.
    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True, defer_build=True
    )


class Stratum(_Part):
    """`weight` is its share of the population, on any scale."""

    description: str = ""
    owner: str = ""
    min_cases: _Count | None = None
    weight: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None


class Slice(_Part):
    """A slice that lists `reviewers` is high-risk: only they may review its cases."""

    description: str = ""
    min_cases: _Count | None = None
    reviewers: tuple[str, ...] = ()


class FalseAlarm(_Part):
    """A leakage match that someone read and found harmless. With `text_hash`, it covers only the text that was read."""

    case: _Text
    other: _Text
    kind: Literal["exact", "contained", "near", "semantic"]
    reason: _Text
    text_hash: Annotated[str, Field(pattern="^[0-9a-f]{12}$")] | None = None


class Contract(_Part):
    """A bare file of cases has the empty contract.

    Attributes:
        decision, population, unit: What the set supports, whom it stands for, and what one case is.
        guide_revision, grader, rubric: The labelling guide and the instrument. A change to one is a major version.
        self_review: What happens when a proposer reviews or resolves their own case.
        failures: The failure taxonomy: each class with what it means.
        policies: The current version of each outside policy.
        retention: For each retention class, the days that a case may be kept after it was captured.
        metrics: The measures that results hold, as written; the main one first.
        release: The release policy, as written.
    """

    format: int = FORMAT
    name: str = ""
    decision: str = ""
    population: str = ""
    unit: str = ""
    guide_revision: str = ""
    grader: str = ""
    rubric: str = ""
    review_interval_days: Annotated[int, Field(gt=0, le=36500, strict=True)] = 90
    self_review: Literal["warn", "forbid"] = "warn"
    strata: dict[str, Stratum] = {}
    slices: dict[str, Slice] = {}
    failures: dict[str, str] = {}
    policies: dict[str, str] = {}
    retention: dict[str, _Count] = {}
    false_alarms: tuple[FalseAlarm, ...] = ()
    metrics: dict[str, Any] = {}
    release: dict[str, Any] = {}


_KEYS = (*Contract.model_fields, *Stratum.model_fields, *Slice.model_fields)


def parse_contract(text: str, file: str) -> tuple[Contract, list[Fault]]:
    """The contract, or the empty one and what is wrong."""
    try:
        stated = parse_toml(text, file)
    except GoldkitError as error:
        return Contract(), [Fault("bad_contract", error.message, error.remedy)]
    known_format(stated.get("format", FORMAT), FORMAT, file)
    try:
        contract = Contract.model_validate(stated)
        if contract.metrics:
            declared_measures(contract.metrics, "[metrics]")
    except ValidationError as error:
        return Contract(), [Fault("bad_contract", *words, file=file) for words in explained(error, _KEYS)]
    except GoldkitError as error:
        return Contract(), [Fault("bad_contract", error.message, error.remedy, file=file)]
    return contract, []
