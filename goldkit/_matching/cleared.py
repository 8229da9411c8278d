"""The matches that are no cause for concern: those that a case's controls allow, and recorded false alarms."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from goldkit._dataset.contract import FalseAlarm
from goldkit._dataset.dataset import Dataset
from goldkit._matching.search import KINDS, Match

USES = ("few_shot", "training", "prompt_debugging")

_NAMED = {
    "few_shot": re.compile("prompt|shot|fixture", re.IGNORECASE),
    "training": re.compile("(?<![a-z])(pre)?train|fine.?tun|(?<![a-z])sft", re.IGNORECASE),
}
_PLACE = re.compile(r"(.*?)(:\d+)?", re.DOTALL)


def use_of(match: Match, stated: str | None) -> str | None:
    """What the outside material of a match is for: as stated, as its name says, or a prompt if it is a plain file."""
    if match.file is None or stated:
        return match.file and stated
    named = [use for use, words in _NAMED.items() if words.search(match.file)]
    if not named and not match.is_record:
        return "few_shot"
    return named[0] if len(named) == 1 else None


def reasons(dataset: Dataset, matches: Sequence[Match], files: Mapping[str, Path]) -> list[str | None]:
    """For each match, why it is set aside; None where it stands."""
    alarms = defaultdict(list)
    for alarm in dataset.contract.false_alarms:
        alarms[alarm.case].append(alarm)

    def reason(match: Match) -> str | None:
        case = dataset.cases[match.case_id]
        # Material of unknown use could be either, and no control lets a holdout case out.
        if match.file and case.split != "holdout" and all(map(case.allows, [match.use] if match.use else _NAMED)):
            return "allowed"
        ends = [match] if match.file else [match, match._replace(case_id=match.other, other=match.case_id)]
        recorded = any(_covers(alarm, end, files) for end in ends for alarm in alarms[end.case_id])
        return "false_alarm" if recorded else None

    return list(map(reason, matches))


def _covers(alarm: FalseAlarm, match: Match, files: Mapping[str, Path]) -> bool:
    """An alarm covers no closer match than the one that was read. In a plain file it outlasts a change of line."""
    if KINDS.index(match.kind) < KINDS.index(alarm.kind):
        return False
    if alarm.other == match.other:
        return True
    if not match.file or match.file not in files or not (place := _PLACE.fullmatch(alarm.other.replace("\\", "/"))):
        return False
    same_file = place[1] == match.file or files[match.file].as_posix().endswith(f"/{place[1]}")
    return same_file and (not place[2] or not match.is_record or match.other == match.file + place[2])
