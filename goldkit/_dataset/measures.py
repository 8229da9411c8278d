"""Measures as a user declares them: `[metrics.NAME]` in a contract, policy or plan, or `metrics=` in Python."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from goldkit._files.headers import loosely
from goldkit._files.inputs import Input
from goldkit._files.reading import PathName, decode, parse_toml, read_bytes
from goldkit._findings import GoldkitError, one_of, quoted

Metrics: TypeAlias = Mapping[str, Any] | PathName

STATISTIC = r"^(mean|median|p[1-9][0-9]?(\.[0-9]+)?)$"

_EXAMPLE = 'metrics={"passed": {}, "latency_ms": {"lower_is_better": True}}'
_REMEDIES = {
    "lower_is_better": "Give true or false.",
    "scale": 'Give the lowest and highest score, as in [1, 5], or "measurement".',
    "pass_at": "Give a number.",
    "unit": 'Give a short text, such as "ms".',
    "statistic": "Choose mean, median, or a percentile such as p90, p95 or p99.",
}


class MeasureSettings(BaseModel):
    """How to read one measure. `lower_is_better` is None until it is stated."""

    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True, defer_build=True)

    lower_is_better: Annotated[bool, Field(strict=True)] | None = None
    scale: tuple[float, float] | str | None = None
    pass_at: Annotated[float, Field(strict=True, allow_inf_nan=False)] | None = None
    unit: Annotated[str, Field(max_length=40)] = ""
    statistic: Annotated[str, Field(pattern=STATISTIC)] = "mean"


def read_measures(metrics: Metrics) -> tuple[dict[str, MeasureSettings], list[Input]]:
    """The measures in a mapping or a TOML file, the main one first, and the file."""
    if not isinstance(metrics, str | os.PathLike):
        return declared_measures(metrics, "metrics"), []
    data, origin = read_bytes(Path(metrics).expanduser())
    settings = {loosely(key): value for key, value in parse_toml(decode(data, origin.file), origin.file).items()}
    return declared_measures(settings.get("metrics"), origin.file), [origin]


def declared_measures(stated: object, where: str) -> dict[str, MeasureSettings]:
    """Check a mapping from each measure's name to its settings."""
    if not isinstance(stated, Mapping) or not stated or not all(isinstance(n, str) and n.strip() for n in stated):
        raise GoldkitError(
            f"{where} does not map the names of measures to their settings.",
            f"Write a table [metrics.NAME] for each or, in Python, {_EXAMPLE}.",
        )
    return {name: _measure(settings, f"{where}, {quoted(name)}") for name, settings in stated.items()}


def _measure(settings: object, where: str) -> MeasureSettings:
    if isinstance(settings, MeasureSettings):
        return settings
    if not isinstance(settings, Mapping):
        raise GoldkitError(f"{where}: {quoted(settings)} is not a table of settings.", f"Write {_EXAMPLE}.")
    stated = {loosely(str(key)): value for key, value in settings.items()}
    try:
        for key in stated:
            one_of("setting", key, MeasureSettings.model_fields)
        return MeasureSettings.model_validate(stated)
    except GoldkitError as error:
        raise GoldkitError(f"{where}: {error.message}", error.remedy) from None
    except ValidationError as error:
        key = str(error.errors()[0]["loc"][0])
        raise GoldkitError(f"{where}: {key} cannot be {quoted(stated[key])}.", _REMEDIES[key]) from None
