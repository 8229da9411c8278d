"""From the options of `read_runs` to the one list of measures that it reads."""

from typing import NamedTuple

from goldkit._dataset.dataset import Dataset
from goldkit._dataset.measures import MeasureSettings, Metrics, declared_measures, read_measures
from goldkit._files.inputs import Input
from goldkit._findings import GoldkitError, one_of


class Wanted(NamedTuple):
    """A measure to read.

    Attributes:
        name: None takes the only one that the source holds, or its tool's default.
        heading: The column or field that holds it where no `metric` column lists it. With None, that is the score.
    """

    name: str | None
    settings: MeasureSettings
    heading: str | None = None


def stated_measures(
    metrics: Metrics | None, main: str | None, shorthand: MeasureSettings, dataset: Dataset | None
) -> tuple[dict[str, MeasureSettings], list[Input]]:
    """The measures of `metrics` or else of the contract, with the main one first, and the file that states them."""
    given = [name for name, value in shorthand.model_dump(exclude_defaults=True).items() if value is not False]
    files: list[Input] = []
    if metrics is None:
        stated = contract_measures(dataset)
        if given or main not in (None, *stated):
            return {}, []
    elif given:
        raise GoldkitError(f"{given[0]} is given beside metrics.", "Put it among the settings of its own measure.")
    else:
        stated, files = read_measures(metrics)
    if main is not None:
        one_of("metric", main, stated)
        stated = {main: stated[main], **stated}
    return stated, files


def contract_measures(dataset: Dataset | None) -> dict[str, MeasureSettings]:
    stated = getattr(dataset.contract, "metrics", None) if dataset is not None else None
    return declared_measures(stated, "The dataset's contract") if stated else {}


def wanted_measures(
    stated: dict[str, MeasureSettings], main: str | None, shorthand: MeasureSettings, *, wide: bool
) -> list[Wanted]:
    """The stated measures, or else the one that the shorthand describes. A `wide` table's columns are systems."""
    if stated:
        return [Wanted(name, settings, None if wide else name) for name, settings in stated.items()]
    return [Wanted(main, shorthand)]
