"""The page at the top of the output folder: each plan's latest decision, and its earlier runs."""

from pathlib import Path

from goldkit._files.publish import Output, publish
from goldkit._reports.entries import MARKS
from goldkit._reports.news import EarlierRun, earlier_runs
from goldkit._reports.outputs import FRONT_PAGE
from goldkit._reports.page import page
from goldkit._reports.render import exit_order


def publish_front_page(out: Path) -> None:
    """Write it from the dated folders alone. A run that ends meanwhile is seen afterwards, so none is lost."""
    written = None
    while (runs := earlier_runs(out)) != written:
        publish({out / "index.html": Output(FRONT_PAGE, _front_page(runs))})
        written = runs


def _front_page(runs: list[EarlierRun]) -> str:
    plans: dict[str, list[EarlierRun]] = {}
    for run in runs:
        marked = run.model_copy(update={"mark": run.mark or MARKS.get(run.exit_code, "made")})
        plans.setdefault(run.title or "Runs with no title", []).append(marked)
    worst_first = dict(sorted(plans.items(), key=lambda plan: exit_order(plan[1][0].exit_code)))
    title = next(iter(plans)) if len(plans) == 1 else "Latest results"
    return page("front.html", "plans", title, [], plans=worst_first)
