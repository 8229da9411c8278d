"""The matches that are no cause for concern: those that a case's controls allow, and recorded false alarms."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from shlex import quote

from goldkit._dataset.contract import FalseAlarm
from goldkit._dataset.dataset import Dataset
from goldkit._matching.search import KINDS, Match

USES = ("few_shot", "training", "prompt_debugging")

_NAMED = {
    "few_shot": re.compile("prompt|shot|fixture", re.IGNORECASE),
    "training": re.compile("(?<![a-z])(pre)?train|fine.?tun|(?<![a-z])sft", re.IGNORECASE),
}
_LINE = re.compile(r":\d+$")
_FILE = re.compile(r"\.[A-Za-z]\w*(:\d+)?$|/")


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
        recorded = any(_covers(alarm, end, files) for end in _ends(match) for alarm in alarms[end.case_id])
        return "false_alarm" if recorded else None

    return list(map(reason, matches))


def idle_alarms(
    dataset: Dataset, matches: Sequence[Match], files: Mapping[str, Path] | None, kinds: Sequence[str]
) -> list[FalseAlarm]:
    """The entries that cover no match, among those whose match a search for `kinds` in `files` would have met."""
    ends = defaultdict(list)
    for end in (end for match in matches for end in _ends(match)):
        ends[end.case_id].append(end)

    def was_sought(alarm: FalseAlarm) -> bool:
        if alarm.other in dataset.cases:
            return "near" in kinds
        if _FILE.search(alarm.other):
            return any(_names(alarm, name, path) for name, path in (files or {}).items())
        return files is not None

    return [
        alarm
        for alarm in dataset.contract.false_alarms
        if alarm.kind in kinds and was_sought(alarm)
        if not any(_covers(alarm, end, files or {}) for end in ends[alarm.case])
    ]


def command(match: Match) -> str:
    """What records a match as a false alarm, in the dataset's folder. The reason is for a person to give."""
    text = f" --text-hash {match.text_hash}" if match.text_hash else ""
    names = f"--case {quote(match.case_id)} --other {quote(match.other)}"
    return f'goldkit false-alarm . {names} --kind {match.kind}{text} --reason "$WHY"'


def _ends(match: Match) -> list[Match]:
    """A match between two cases may be recorded either way round."""
    return [match] if match.file else [match, match._replace(case_id=match.other, other=match.case_id)]


def _covers(alarm: FalseAlarm, match: Match, files: Mapping[str, Path]) -> bool:
    """An alarm covers no closer match than the one that was read. One with no hash goes by the place that it names."""
    if KINDS.index(match.kind) < KINDS.index(alarm.kind):
        return False
    if alarm.text_hash:
        return alarm.text_hash == match.text_hash
    if alarm.other == match.other:
        return True
    if not match.file or match.file not in files or not _names(alarm, match.file, files[match.file]):
        return False
    line = _LINE.search(alarm.other)
    return not line or not match.is_record or match.other == match.file + line[0]


def _names(alarm: FalseAlarm, file: str, path: Path) -> bool:
    named = _LINE.sub("", alarm.other.replace("\\", "/"))
    return named == file or path.as_posix().endswith(f"/{named}")
