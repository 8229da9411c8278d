"""A form for the blind review of proposed cases."""

from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets as widgets

from goldkit._dataset.case import Case
from goldkit._dataset.case_table import FIELDS
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.decay import current_version, stale_refs
from goldkit._dataset.folder import dataset_folder
from goldkit._dataset.lifecycle import awaiting
from goldkit._dataset.read_dataset import read_dataset
from goldkit._display.cards import laid_out
from goldkit._files.reading import PathName
from goldkit._files.records import as_cell
from goldkit._findings import GoldkitError, count, quoted
from goldkit._govern import changes
from goldkit._govern.store import transaction
from goldkit._widgets import form
from goldkit._widgets.form import in_batch

_OUTCOMES = {
    "proposed": "It awaits a second review.",
    "accepted": "You both agree, so it is accepted.",
    "excluded": "You both agree, so it is excluded.",
    "disputed": "The other reviewer disagreed, so it is disputed. A third person decides, with goldkit case resolve.",
}


def review_queue(dataset: Dataset | PathName, *, reviewer: str) -> Any:
    """A form for the blind review of the proposals that a reviewer may review and has not.

    It shows no other reviewer's verdict. Each verdict is written to the dataset folder at once, under the rules of
    `goldkit case review`.

    Parameters
    ----------
    dataset : Dataset or path
        A dataset folder, or a Dataset that was read from one.
    reviewer : str
        The name under which the verdicts are recorded.

    Returns
    -------
    widget or None
        The form, which shows when it is the last line of a notebook's cell. None in a batch run, such as a report's.

    Notes
    -----
    The form hides a holdout or confidential case's text until you ask for it. For a replacement it shows what changed,
    and for a case that cites an old policy it offers to pin the current one. If the case was edited or decided while
    you read it, nothing is recorded.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> import goldkit as gk
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "goldkit.toml").write_text("format = 1")
    ...     _ = Path(folder, "cases.jsonl").write_text('{"id": "gift", "status": "proposed"}')
    ...     form = gk.review_queue(folder, reviewer="reviewer-a")
    """
    if in_batch():
        return None
    path = dataset.path if isinstance(dataset, Dataset) else Path(dataset).expanduser()
    return _Queue(dataset_folder(path).absolute(), changes.stated("reviewer's name", reviewer)).widget


class _Queue:
    def __init__(self, folder: Path, reviewer: str) -> None:
        self.folder, self.reviewer, self.dataset = folder, reviewer, read_dataset(folder)
        self.skipped: set[str] = set()
        self.case: Case | None = None
        # What to say if the button is pressed again straight after a verdict.
        self.saved = ""

        self.title, self.text, self.notice = widgets.HTML(), widgets.HTML(), widgets.HTML(form.said(""))
        # A verdict cannot be taken back, so it takes two clicks.
        self.verdict = widgets.RadioButtons(options={"Accept": "accept", "Reject": "reject"}, value=None)
        self.rationale = widgets.Textarea(
            placeholder="Why? A rejection needs a reason.", continuous_update=False, layout={"width": "auto"}
        )
        self.repin = widgets.Checkbox(
            description="I read it against the current policies", indent=False, layout={"width": "auto"}
        )
        self.reveal = form.button("Show the protected text", partial(self._draw, reveal=True), self.notice)
        self.fields, self.controls = widgets.VBox([self.verdict, self.rationale, self.repin]), form.row()
        parts = self.title, self.text, form.row(self.reveal), self.fields, self.controls, self.notice
        self.widget = form.form(*parts, keyboard=form.Keyboard())
        self._next()

    def _record(self) -> None:
        if self.verdict.value is None and self.saved:
            # A slow double click lands on the next case's button, and must not say that the verdict was lost.
            self.notice.value = form.said(self.saved)
            return
        if self.case is None or self.verdict.value is None:
            raise GoldkitError("No verdict is chosen.", "Choose Accept or Reject, then record it.")
        with transaction(self.folder) as change:
            now = change.cases.get(self.case.id)
            if now is None or now.status != "proposed" or now.content != self.case.content:
                self.dataset = change.dataset
                error = GoldkitError(f"{quoted(self.case.id)} changed while you read it.", "This is the queue now.")
                self._next()
                raise error
            verdict = {"verdict": self.verdict.value, "rationale": self.rationale.value, "repin": self.repin.value}
            left = changes.review(change, now.id, by=self.reviewer, **verdict)
        saved = f"You voted to {self.verdict.value} {quoted(left.id)}. {_OUTCOMES[left.status]}"
        self.notice.value, self.dataset = form.said(saved), change.dataset
        self._next()
        self.saved = f"{saved} For this case, choose Accept or Reject first."

    def _skip(self) -> None:
        self.dataset = read_dataset(self.folder)
        self.skipped = self.skipped | {self.case.id} if self.case else set()
        self._next()

    def _next(self) -> None:
        self.saved = ""
        waiting = awaiting(self.dataset, self.reviewer)
        self.case = next((case for case in waiting if case.id not in self.skipped), None)
        progress = (
            f"{count(len(waiting), 'proposal')} in {quoted(self.folder.name)} for {quoted(self.reviewer)} to review."
        )
        heading, onward = (f"{len(waiting):,} skipped", "Go to skipped") if waiting else ("All done", "Look again")
        if self.case:
            heading, onward = f"Case {self.case.id}", "Skip"
        self.title.value = form.title(heading, progress)
        self.verdict.value, self.rationale.value, self.repin.value = None, "", False
        # Each case has buttons of its own, so that a late click for the last one does nothing.
        self.send = form.button("Record verdict", self._record, self.notice, "primary")
        form.replace(self.controls, self.send, form.button(onward, self._skip, self.notice))
        self._draw(reveal=False)

    def _draw(self, reveal: bool) -> None:
        case = self.case
        readable = case is not None and case.id not in self.dataset.withheld(reveal)
        self.text.value = form.passages(_shown(self.dataset, case, readable)) if case else ""
        form.show(self.reveal, case and not readable)
        form.show(self.repin, case and stale_refs(case, self.dataset.contract))
        form.show(self.fields, readable)
        form.show(self.send, readable)


def _readable(value: object) -> object:
    """A chat as a dialogue, also beside other parts of an input. What is neither stays JSON."""
    text = as_cell(value) or ""
    if (laid := laid_out(text)) != text:
        return laid
    if isinstance(value, dict) and isinstance(chat := _readable(value.get("messages")), str):
        rest = (f"{key}: {as_cell(part)}" for key, part in value.items() if key != "messages")
        return "\n\n".join([chat, *rest])
    return value


def _shown(dataset: Dataset, case: Case, readable: bool) -> dict[str, object]:
    """What a reviewer needs, and nothing of other reviews."""
    stale = stale_refs(case, dataset.contract)
    policies = [
        f"{ref} (now {current_version(dataset.contract, ref.partition('@')[0].strip())})" if ref in stale else ref
        for ref in case.policy_refs
    ]
    facts = {
        "Task": case.task,
        "Stratum": case.stratum,
        "Slices": ", ".join(case.slices),
        "Labels": ", ".join(case.labels),
        "Source": ", ".join(filter(None, (case.provenance.source, case.provenance.ref if readable else None))),
        "Policies": ", ".join(policies),
        "Split": case.split,
        "Sensitivity": case.privacy.sensitivity,
        "Replaces": case.supersedes,
    }
    shown: dict[str, object] = {}
    if readable:
        shown["Why it exists"] = case.why_this_exists or "(not recorded)"
        # The case that it replaces may be in the holdout, where every look is logged.
        old = dataset.cases.get(case.supersedes or "")
        for name, field in (("Input", "input"), ("Expected", "expected")):
            shown[name] = _readable(getattr(case, field))
            if old and old.id not in dataset.protected and getattr(old, field) != getattr(case, field):
                shown[f"{name} in the case that it replaces"] = _readable(getattr(old, field))
        own = {key: value for key, value in case.record.items() if key not in {*FIELDS, "amendments"}}
        shown |= {f"Its field {key}": _readable(value) for key, value in own.items()}
    return shown | {"About it": "\n".join(f"{name}: {value}" for name, value in facts.items() if value)}
