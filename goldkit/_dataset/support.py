"""What the log supports of each case: its status, its reviews, and the steps that led there."""

import datetime as dt
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from goldkit._dataset.case import UNLOGGED, Case, Review, Status
from goldkit._dataset.lifecycle import REVIEWERS, ancestors, deprecators_needed, logged_statuses, people
from goldkit._dataset.log import Entry

# The lists of a case's record, and the event that adds to each.
HISTORIES = {"reviews": "reviewed", "disputes": "disputed"}


class Support:
    """The log, by case.

    Attributes:
        statuses, adopted: The status in which it last saw each case, and that with which an adopted one came.
        times: How often each event happened to each case.
        is_whole: Whether it starts with the folder. In one that was put together by hand, it cannot know every case.
    """

    def __init__(self, log: Sequence[Entry], cases: Mapping[str, Case]) -> None:
        self.statuses, self.adopted = logged_statuses(log), logged_statuses(log, "adopted")
        self.is_empty = not log
        self.is_whole = any(entry.event == "created" for entry in log)
        self.times: Counter[tuple[str, str]] = Counter()
        self._by_hand = logged_statuses(log, "set_by_hand")
        self._adopted_on = max((entry.date for entry in log if entry.event == "adopted"), default=dt.date.min)
        self._reviewers: dict[str, set[str]] = defaultdict(set)
        self._written_off: Counter[tuple[str, str]] = Counter()
        for entry in log:
            for name in entry.case_ids if entry.event != "adopted" else ():
                self.times[entry.event, name] += 1
                if entry.event == "reviewed":
                    self._reviewers[name] |= people([entry.by])
                elif entry.event == "repaired":
                    self._written_off.update({(field, name): entry.details.get(field, 0) for field in HISTORIES})
        self._successors: dict[str, list[Case]] = defaultdict(list)
        for case in cases.values():
            for name in ancestors(cases, case) if case.supersedes else ():
                self._successors[name].append(case)

    def lost(self, case: Case, then: Case | None, field: str) -> int:
        """How many reviews or disputes the log or the last snapshot has, and the record lacks."""
        wanted = max(self.times.get((HISTORIES[field], case.id), 0), len(getattr(then, field)) if then else 0)
        if not wanted:
            return 0
        return max(wanted - len(getattr(case, field)) - self._written_off[field, case.id], 0)

    def unlogged_reviews(self, case: Case) -> list[Review]:
        """The reviews that no command recorded, and that the case did not come with."""
        if not case.reviews or not self.is_whole or case.redacted or self._is_vouched(case):
            return []
        known = self._reviewers.get(case.id, set())
        found = [one for one in case.reviews if one.content != UNLOGGED and not people([one.by]) <= known]
        if case.id in self.adopted:
            return [one for one in found if one.date and one.date > self._adopted_on]
        return found

    def was_accepted(self, case: Case) -> bool:
        """Whether two people accepted it at some time, or it came as accepted."""
        if not self.is_whole or self.adopted.get(case.id) in ("accepted", "disputed") or self._is_vouched(case):
            return True
        keepers = people(dispute.resolved_by for dispute in case.disputes if dispute.outcome == "keep")
        return len(self._voters(case, "accept") | keepers) >= REVIEWERS

    def earned_status(self, case: Case) -> Status:
        """The case's status, or the one before it where a step that led there is missing, as after a cherry-pick."""
        if case.status in ("proposed", "disputed"):
            return case.status
        if case.status != "accepted" and (case.redacted or self._has_left(case)):
            return case.status
        return "accepted" if self.was_accepted(case) else "proposed"

    def _has_left(self, case: Case) -> bool:
        if not self.is_whole or case.status in (self.adopted.get(case.id), self._by_hand.get(case.id)):
            return True
        if any(dispute.outcome not in (None, "keep") for dispute in case.disputes):
            return True
        if case.status == "excluded":
            return not self.times["reviewed", case.id] or len(self._voters(case, "reject")) >= REVIEWERS
        successors = self._successors.get(case.id, [])
        askers = people(request.by for request in case.deprecations)
        if len(askers) >= deprecators_needed(case) or any(map(self.was_accepted, successors)):
            return True
        is_early = self.times["superseded", case.id] and successors
        return not (is_early or (askers and self.times["deprecated", case.id]))

    def _voters(self, case: Case, verdict: str) -> set[str]:
        unlogged = self.unlogged_reviews(case)
        counting = (one for one in case.reviews if one.content != UNLOGGED and one not in unlogged)
        return people(one.by for one in counting if one.verdict == verdict)

    def _is_vouched(self, case: Case) -> bool:
        """A version may hold a case that was typed in past review. Its log says so."""
        return self._by_hand.get(case.id, "proposed") != "proposed"
