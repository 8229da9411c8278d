"""Telling one case's story, and logging it when that exposes the holdout."""

from pathlib import Path

from goldkit._dataset.case_history import story
from goldkit._dataset.read_dataset import read_dataset
from goldkit._dataset.spelling import composed
from goldkit._findings import one_of
from goldkit._govern.store import transaction


def show(path: Path, case_id: str, *, reveal: bool = False, by: str | None = None) -> str:
    """A case's story. To reveal the text of one in the holdout is an exposure."""
    dataset = read_dataset(path)
    one_of("case", case_id := composed(case_id), dataset.cases)
    case = dataset.cases[case_id]
    can_reveal = case_id in dataset.protected - dataset.erased
    # Reviewers have to read a proposal, so that is no exposure.
    if reveal and can_reveal and dataset.is_folder and case.split == "holdout" and case.status != "proposed":
        with transaction(path) as change:
            change.log("exposure", by, dataset.version, [case_id], use="show")
    hint = "\n\nIt is a holdout or confidential case. --reveal shows its text."
    return story(dataset, case, reveal) + (hint if can_reveal and not reveal else "")
