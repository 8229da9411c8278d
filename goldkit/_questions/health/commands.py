"""The command that does a task on a dataset folder.

It is run in that folder, so that a result holds no path of the machine. What only a person can say is a shell
variable: one that was never set is refused as blank, where a placeholder would go into the record.
"""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from goldkit._dataset.dataset import Dataset
from goldkit._dataset.lifecycle import people, standing_reviews


class Step(NamedTuple):
    """`purpose` ends the sentence "The command …". Most commands take several ids."""

    purpose: str
    verb: str
    options: str
    one_at_a_time: bool = False


_CONFIRM_KEY = Step(
    "confirms those that are right, which then leave this list",
    "review",
    '--verdict accept --rationale "The key is right, whatever the systems answer."',
)
_STEPS = {
    "retention_expired": Step("erases them, after asking", "redact", '--reason "Its retention period has run out."'),
    "suspect_key": _CONFIRM_KEY,
    "reversed_case": _CONFIRM_KEY,
    "always_failing": _CONFIRM_KEY,
    "conflicting_keys": Step("opens a dispute on each", "dispute", '--reason "Same input as another, different key."'),
    "stale_policy": Step("confirms those that hold", "review", "--verdict accept --repin"),
    "saturated": Step("takes them out", "deprecate", '--reason "Every system passes it."'),
    "open_dispute": Step(
        "records the decision, from CAUSE, OUTCOME and WHY",
        "resolve",
        '--cause "$CAUSE" --outcome "$OUTCOME" --rationale "$WHY"',
        one_at_a_time=True,
    ),
    "cold_mismatch": Step("opens a dispute on each", "dispute", '--reason "A newcomer answered it differently."'),
    "overdue": Step("confirms those that hold", "review", "--verdict accept"),
    "proposed": Step("gives one acceptance", "review", "--verdict accept"),
}


def command_for(code: str, ids: Sequence[str], dataset: Dataset | None) -> tuple[str, str] | None:
    """What the command does, and its text. Only a folder as it stands can be changed by one."""
    if code not in _STEPS or dataset is None or not dataset.is_folder or dataset.is_version:
        return None
    step = _STEPS[code]
    lines = []
    for batch in [[name] for name in ids] if step.one_at_a_time else _by_reviewers(ids, dataset):
        # After two dashes, an id that starts with one is not taken for an option.
        dashes = "-- " if any(name.startswith("-") for name in batch) else ""
        lines.append(f'goldkit case {step.verb} . {step.options} --by "$REVIEWER" {dashes}{shlex.join(batch)}')
    return f"The command {step.purpose}.", "; ".join(lines)


def _by_reviewers(ids: Sequence[str], dataset: Dataset) -> list[list[str]]:
    """A command changes all its cases or none, so cases that different people may review get a command each."""
    restricted = {name for name, rule in dataset.contract.slices.items() if rule.reviewers}
    batches = defaultdict(list)
    for name in ids:
        case = dataset.cases[name]
        earlier = people(review.by for review in standing_reviews(case)) if case.status == "proposed" else set()
        batches[frozenset(restricted.intersection(case.slices)), frozenset(earlier)].append(name)
    return list(batches.values())
