"""A release policy: the rules that a candidate must meet, from a TOML file, a mapping or a contract."""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from goldkit._dataset.case import SOURCES, SPLITS, adapter
from goldkit._dataset.contract import FORMAT
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.measures import STATISTIC, MeasureSettings, declared_measures
from goldkit._dataset.read_dataset import as_dataset
from goldkit._dataset.reasons import stated_reasons
from goldkit._files.headers import loosely
from goldkit._files.inputs import Input
from goldkit._files.names import natural
from goldkit._files.reading import PathName, decode, parse_toml, read_bytes
from goldkit._findings import GoldkitError, known_format, one_of, quoted

REQUIREMENTS = ("all_pass", "min_rate", "no_worse", "at_most", "at_least", "no_leaks", "report_only")
# The requirements that a test decides, each with the key that sets its bar.
BARS = {"min_rate": "rate", "no_worse": "margin", "at_most": "value", "at_least": "value"}
# In place of a name, it stands for each stratum, slice, field or label.
EACH = "*"
_OF_ONE_CLASS = ("precision", "recall", "f1")
_OF_CLASSES = (*_OF_ONE_CLASS, "macro_f1")
_BAR_EXAMPLES = {
    "rate": "rate = 0.9 for 90%",
    "margin": 'margin = 0.05 for 5 points; or a percentage of the baseline, as in margin = "10%"',
    "value": "value = 2500, in the measure's own unit",
}
_WITH_UNIT = re.compile(r"\s*(-?\d+(?:[.,]\d+)?|-?\.\d+)\s*([^\d\s.,].*?)\s*")
_EXAMPLE = 'Write each rule under its own [[release.rules]] line, with for example require = "all_pass".'


# What is wrong with a key that its type refuses, and the remedy. The other keys hold a name.
_FAULTS = {
    **{
        key: (", which is not a number", f"Write a number without quotes, such as {example}.")
        for key, example in _BAR_EXAMPLES.items()
    },
    "min_cases": ("", "Give a whole number from 1 up, without quotes."),
    "corrected": ("", "Write true or false, without quotes."),
    "statistic": (
        ", which is unknown",
        "Choose from mean, median, or a percentile such as p90, p95 or p99; or precision, recall, f1 or macro_f1.",
    ),
    "higher_is_better": ("", "Give the name of the metric or score column, in quotes."),
}
_NOT_A_NAME = (", which is not one name", "Give one name, in double quotes.")


def _trimmed(value: object) -> object:
    """TOML reads a name such as 2026 as a number."""
    return str(value).strip() if type(value) in (str, int) else value


def _as_label(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value


def _lowered(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _among(what: str, words: Collection[str]) -> AfterValidator:
    def checked(word: str) -> str:
        one_of(what, word, words)
        return word

    return AfterValidator(checked)


_Name = Annotated[str, Field(strict=True, min_length=1), BeforeValidator(_trimmed)]
# goldkit's own words may be in any letter case.
_Word = Annotated[_Name, BeforeValidator(_lowered)]
_Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
_Statistic = Annotated[_Word, Field(pattern=f"{STATISTIC}|^({'|'.join(_OF_CLASSES)})$")]
_Inconclusive = Annotated[_Word, _among("value of inconclusive", ["block", "allow"])]


class Rule(NamedTuple):
    """One requirement of the whole set, a stratum or a slice. The fields are the keys of the policy's TOML.

    `relative_margin` is no key: `margin = "10%"` sets it, with a margin of 0.1.
    """

    require: Annotated[_Word, _among("value of require", REQUIREMENTS)]
    stratum: _Name | None = None
    slice: _Name | None = None
    rate: _Number | None = None
    margin: _Number | None = None
    min_cases: Annotated[int, Field(strict=True, ge=1)] = 1
    split: Annotated[_Word, _among("split", [*SPLITS, "all"])] | None = None
    source: _Word | None = None
    corrected: Annotated[bool, Field(strict=True)] = False
    metric: _Name | None = None
    statistic: _Statistic | None = None
    value: _Number | None = None
    relative_margin: bool = False
    inconclusive: _Inconclusive | None = None
    field: _Name | None = None
    label: Annotated[_Name, BeforeValidator(_as_label)] | None = None

    @property
    def of_part(self) -> bool:
        """Whether it is about a field or about classes, and not the score."""
        return self.field is not None or self.label is not None or self.statistic in _OF_CLASSES

    @property
    def target(self) -> float | None:
        """The rate, margin or value, as it was stated."""
        return getattr(self, BARS[self.require]) if self.require in BARS else None

    @property
    def scope(self) -> tuple[str, str]:
        """Its `scope` and `name` in a table."""
        if self.slice is not None:
            return "slice", self.slice
        return ("overall", "all") if self.stratum is None else ("stratum", self.stratum)

    @property
    def bar(self) -> float:
        """The rate or value to reach, or the least change to allow. The sign makes more of it better."""
        if self.value is not None:
            return -self.value if self.require == "at_most" else self.value
        return self.rate or -(self.margin or 0.0)


class Policy(NamedTuple):
    """A checked release policy, as `read_policy` returns it.

    Attributes
    ----------
    rules : tuple
        Its rules in order, each with the keys of its TOML as attributes.
    inconclusive : str
        `block` or `allow`.
    use : str
        This gate's name in the cases' `allowed_uses`.
    higher_is_better : tuple of str
        The measures of which more is better, though they are named like a latency or a cost.
    metrics : mapping
        The measures that it declares, or else the contract's that it uses, in the form that `read_runs` takes.
    accept : mapping
        The reason for each accepted warning, by its `key`.
    """

    rules: tuple[Rule, ...]
    inconclusive: _Inconclusive = "block"
    use: _Name = "release_gate"
    higher_is_better: Annotated[tuple[_Name, ...], BeforeValidator(_listed)] = ()
    metrics: Mapping[str, MeasureSettings] = {}
    accept: Mapping[str, str] = {}


PolicySource = PathName | Mapping[str, Any] | None
_RULE_KEYS = [key for key in Rule._fields if key != "relative_margin"]


def read_policy(source: PolicySource = None, *, dataset: Dataset | PathName | None = None) -> Policy:
    """Read and check a release policy, for example to read results with the measures that it declares.

    Parameters
    ----------
    source : path or mapping, optional
        A TOML file, or its content as a mapping. By default the policy is that of the dataset's contract.
    dataset : Dataset or path, optional
        Its contract gives the policy if there is no source, and the measures if the policy declares none. A folder is
        read as its newest version was tagged, unless it is a Dataset of another version.

    Returns
    -------
    named tuple
        `rules`, `inconclusive`, `use`, `higher_is_better`, and `metrics` and `accept`, which may be empty.

    Examples
    --------
    >>> import goldkit as gk
    >>> rule = {"metric": "ms", "statistic": "p95", "require": "no_worse", "margin": "10%"}
    >>> list(gk.read_policy({"metrics": {"ms": {"lower_is_better": True}}, "rules": [rule]}).metrics)
    ['ms']
    """
    return stated_policy(source, None if dataset is None else tagged(as_dataset(dataset)))[0]


def tagged(dataset: Dataset) -> Dataset:
    """A gate reads a folder only as it was tagged."""
    if dataset.is_folder and not dataset.versions:
        raise GoldkitError(
            f"A gate reads a tagged version, and {dataset.path.resolve().name} has none.", "Tag one with goldkit tag."
        )
    return dataset.at(dataset.version) if dataset.is_folder else dataset


def policy(release: object, where: str) -> Policy:
    """A checked Policy from a `[release]` table. `where` names its file."""
    place = where
    try:
        if not isinstance(release, Mapping):
            raise GoldkitError("The release policy is not a table.", "Start it with a line [release].")
        for key in release:
            one_of("key", key, Policy._fields)
        stated = {**release, "rules": ()}
        if "metrics" in stated:
            stated["metrics"] = declared_measures(stated["metrics"], "[metrics]")
        if "accept" in stated:
            stated["accept"] = stated_reasons(stated["accept"], also=["files_unread"])
        checked: Policy = _validated(Policy, stated)
        if not release.get("rules") or not isinstance(release["rules"], list | tuple):
            raise GoldkitError("The release policy has no list of rules.", _EXAMPLE)
        rules = []
        for number, rule in enumerate(release["rules"], 1):
            place = f"{where}, rule {number}"
            rules.append(_rule(rule))
    except GoldkitError as error:
        raise GoldkitError(f"{place}: {error.message}", error.remedy) from None
    return checked._replace(rules=tuple(rules))


def check_scopes(stated: Policy, dataset: Dataset, also: Mapping[str, Collection[str]] | None = None) -> None:
    """Refuse a rule about a stratum, slice or source that neither the dataset nor `also` names."""
    cases = dataset.cases.values()
    known = {
        "stratum": {*dataset.contract.strata, *(case.stratum or "" for case in cases)},
        "slice": {*dataset.contract.slices, *(name for case in cases for name in case.slices)},
        "source": {*SOURCES, *(case.provenance.source or "" for case in cases)},
    }
    known = {key: {*names, *(also or {}).get(key, ())} - {""} for key, names in known.items()}
    for number, rule in enumerate(stated.rules, 1):
        for key, names in known.items():
            name = getattr(rule, key)
            if name is None or name in names or (name == EACH and key != "source"):
                continue
            try:
                one_of(key, name, natural(names))
            except GoldkitError as error:
                meant = next((kind for kind in known if name in known[kind]), None)
                remedy = f"It is a {meant}: write {meant} = in place of {key} =." if meant else error.remedy
                raise GoldkitError(f"Release rule {number}: {error.message}", remedy) from None


def _rule(stated: object) -> Rule:
    if not isinstance(stated, Mapping):
        raise GoldkitError(f"{quoted(stated)} is not a rule.", _EXAMPLE)
    for key in stated:
        if key in Policy._fields and key not in ("metrics", "inconclusive"):
            raise GoldkitError(f"{key} belongs to the whole policy.", "Move it under [release], above the first rule.")
        one_of("key", key, _RULE_KEYS)
    if "require" not in stated:
        raise GoldkitError("It does not say what it requires.", f"Set require to one of {', '.join(REQUIREMENTS)}.")
    if isinstance(stated.get("margin"), str):
        stated = {**stated, **_percentage(stated["margin"])}
    rule: Rule = _validated(Rule, stated)
    if rule.stratum is not None and rule.slice is not None:
        raise GoldkitError("It names both a stratum and a slice.", "Write a rule for each.")
    if rule.of_part:
        _check_part(rule)
    else:
        _check_measure(rule)
    _check_bar(rule)
    return rule


def _validated(kind: type, stated: Mapping[str, Any]) -> Any:
    try:
        return adapter(kind).validate_python(dict(stated))
    except ValidationError as error:
        key = str(error.errors()[0]["loc"][0])
        fault, remedy = _FAULTS.get(key, _NOT_A_NAME)
        raise GoldkitError(f"{key} is {quoted(stated[key])}{fault}.", remedy) from None


def _check_part(rule: Rule) -> None:
    if rule.require not in ("min_rate", "no_worse"):
        raise GoldkitError(f"A field or class cannot take {rule.require}.", "Require min_rate or no_worse.")
    if rule.metric is not None or rule.corrected:
        raise GoldkitError("A rule on a field or class takes neither metric nor corrected.", "Remove it.")
    if rule.label is not None and rule.statistic not in _OF_ONE_CLASS:
        remedy = "Set statistic to precision, recall or f1. For macro_f1, leave label out."
        raise GoldkitError("A rule on a label needs a figure of that class.", remedy)
    if rule.label is None and rule.statistic in _OF_ONE_CLASS:
        raise GoldkitError(f"{rule.statistic} is of one class.", 'Name it with label, or write label = "*" for each.')
    if rule.statistic not in (None, *_OF_CLASSES):
        raise GoldkitError(f"A field has no {rule.statistic}.", "Leave statistic out, to test how often it is right.")


def _check_measure(rule: Rule) -> None:
    if rule.require == "no_leaks" and (rule.metric or rule.statistic):
        raise GoldkitError("no_leaks is about cases, and takes no metric or statistic.", "Remove it.")
    of_quantile = rule.statistic not in (None, "mean")
    if of_quantile and rule.require in ("all_pass", "min_rate"):
        remedy = 'To hold it to a bar, set require = "at_most" or "at_least", with a value.'
        raise GoldkitError(f"{rule.require} is about passes, so it cannot take the {rule.statistic}.", remedy)
    if rule.corrected and (of_quantile or rule.require not in BARS):
        raise GoldkitError(
            f"A rule of {rule.statistic if of_quantile else rule.require} cannot be corrected.",
            "Only a rate or a mean can be, in a rule of min_rate, at_least, at_most or no_worse.",
        )
    if rule.corrected and rule.relative_margin:
        raise GoldkitError("A corrected rule cannot take a percentage.", "Give margin in the unit of people's labels.")


def _percentage(margin: str) -> dict[str, Any]:
    """A margin with no unit is left for the check that it is a number."""
    found = _WITH_UNIT.fullmatch(margin)
    if found is None:
        return {}
    if found[2] not in ("%", "\uff05"):
        raise GoldkitError(
            f"Unknown unit of margin {quoted(found[2])}.",
            'Choose from a percentage of the baseline, as in margin = "10%", and a bare number in the measure\'s own '
            "unit, as in margin = 200 for 200 ms or margin = 0.05 for 5 points of a rate.",
        )
    if re.search(r",\d{3}", found[1]) or found[1].startswith("-"):
        raise GoldkitError(f"margin is {quoted(margin)}.", 'Give the size of the loss to allow, as in margin = "10%".')
    return {"margin": float(found[1].replace(",", ".") + "e-2"), "relative_margin": True}


def _check_bar(rule: Rule) -> None:
    key = BARS.get(rule.require)
    for require, other in BARS.items():
        if other != key and getattr(rule, other) is not None:
            instead = f"Write {key} in its place" if key and getattr(rule, key) is None else "Remove it"
            raise GoldkitError(f"{other} means nothing to {rule.require}.", f'{instead}, or set require = "{require}".')
    if key is None:
        return
    value, example = getattr(rule, key), _BAR_EXAMPLES[key]
    if value is None:
        raise GoldkitError(f"{rule.require} needs a {key}.", f"Add for example {example}.")
    if key == "rate" and not 0 < value < 1:
        remedy = f"Write rate = {value / 100:g} for {value:g}%." if 1 < value < 100 else f"Write for example {example}."
        if value in (1, 100):
            remedy = 'No test can show 100%. Use require = "all_pass".'
        raise GoldkitError(f"rate is {value:g}, but must lie strictly between 0 and 1.", remedy)
    if key == "margin" and value < 0:
        remedy = f"To allow that loss write margin = {-value:g}. To demand a gain write margin = 0."
        raise GoldkitError(f"margin is {value:g}, but is the size of the loss to allow.", remedy)


def stated_policy(source: PolicySource, dataset: Dataset | None) -> tuple[Policy, tuple[Input, ...]]:
    """The policy and the file that it came from. Without a source it is the contract's."""
    files: tuple[Input, ...] = ()
    if source is None:
        found = _contract_policy(dataset)
    elif isinstance(source, str | os.PathLike):
        data, origin = read_bytes(Path(source).expanduser())
        found, files = _release_table(parse_toml(decode(data, origin.file), origin.file), origin.file), (origin,)
    else:
        found = _release_table(source, "The policy")
    if not found.metrics and dataset is not None and dataset.contract.metrics:
        declared = declared_measures(dataset.contract.metrics, "The contract")
        used = {next(iter(declared)), *(rule.metric for rule in found.rules)} - {None}
        # Results need not hold a measure that no rule uses. A misspelt name is refused with all that there are.
        kept = {name: measure for name, measure in declared.items() if name in used or not used <= declared.keys()}
        found = found._replace(metrics=kept)
    return found, files


def _contract_policy(dataset: Dataset | None) -> Policy:
    if dataset is None:
        raise GoldkitError("A gate with no dataset needs a policy.", "Name a TOML file of rules with policy.")
    if dataset.contract.release:
        return policy(dataset.contract.release, f"The contract of version {dataset.version}")
    if dataset.is_folder:
        raise GoldkitError(
            f"The contract of version {dataset.version} has no release policy.",
            "Add [[release.rules]] to goldkit.toml and tag a new version, or name a TOML file with policy.",
        )
    raise GoldkitError(f"{dataset.path.name} holds no release policy.", "Name a TOML file of rules with policy.")


def _release_table(stated: object, where: str) -> Policy:
    """A file may be a whole contract, the `[release]` table alone, or that table's content."""
    if not isinstance(stated, Mapping):
        return policy(stated, where)
    known_format(stated.get("format", FORMAT), FORMAT, where)
    spelt = {loosely(str(key)): value for key, value in stated.items()}
    measures = {"metrics": spelt["metrics"]} if "metrics" in spelt else {}
    rest = {key: value for key, value in stated.items() if loosely(str(key)) not in ("format", "metrics")}
    if "release" not in rest:
        return policy(rest | measures, where)
    if astray := [key for key in Policy._fields if key in rest]:
        raise GoldkitError(
            f"{where}: {astray[0]} stands outside the [release] table.",
            "Put each rule under [[release.rules]], and the other keys under [release].",
        )
    if "metric" in rest:
        raise GoldkitError(f"{where}: there is a table [metric].", "Write [metrics.NAME] for each measure.")
    release = rest["release"]
    return policy({**measures, **release} if isinstance(release, Mapping) else release, where)
