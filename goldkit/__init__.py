"""What a golden evaluation set can and cannot show.

`import goldkit as gk`. Data is positional and options are keywords. Rates and effects are fractions in code and points
in prose: `effect=0.1` is 10 points. An analysis also takes whatever its reader takes, such as a path or a frame, and
reads it with the default options. Bad input raises `GoldkitError`. Members that the reference does not name serve the
package, and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from goldkit import charts as charts
    from goldkit import stats as stats
    from goldkit._core.ratings import Ratings as Ratings
    from goldkit._core.runs import Runs as Runs
    from goldkit._dataset.dataset import Dataset as Dataset
    from goldkit._dataset.policy import read_policy as read_policy
    from goldkit._dataset.read_dataset import read_dataset as read_dataset
    from goldkit._display.result import Result as Result
    from goldkit._findings import Finding as Finding
    from goldkit._findings import GoldkitError as GoldkitError
    from goldkit._govern.label_sheet import label_sheet as label_sheet
    from goldkit._questions.bridge import bridge as bridge
    from goldkit._questions.calibration import calibration as calibration
    from goldkit._questions.cases import cases as cases
    from goldkit._questions.check import check as check
    from goldkit._questions.compare import compare as compare
    from goldkit._questions.coverage import coverage as coverage
    from goldkit._questions.diff import diff as diff
    from goldkit._questions.explain import explain as explain
    from goldkit._questions.grade import grade as grade
    from goldkit._questions.health import health as health
    from goldkit._questions.leakage import leakage as leakage
    from goldkit._questions.rank import rank as rank
    from goldkit._questions.release import release as release
    from goldkit._questions.scores import scores as scores
    from goldkit._questions.sizing import sizing as sizing
    from goldkit._questions.subset import subset as subset
    from goldkit._questions.trend import trend as trend
    from goldkit._questions.variance import variance as variance
    from goldkit._read.read_ratings import read_ratings as read_ratings
    from goldkit._read.read_runs import read_runs as read_runs
    from goldkit._reports.prepare import prepare as prepare
    from goldkit._reports.render import render as render
    from goldkit._widgets.labeller import labeller as labeller
    from goldkit._widgets.review_queue import review_queue as review_queue
    from goldkit._widgets.sizing_explorer import sizing_explorer as sizing_explorer

__version__ = "0.2.0"

# Names load on first use, so that importing goldkit costs nothing.
_HOMES = {
    "Dataset": "_dataset.dataset",
    "Finding": "_findings",
    "GoldkitError": "_findings",
    "Ratings": "_core.ratings",
    "Result": "_display.result",
    "Runs": "_core.runs",
    "bridge": "_questions.bridge",
    "calibration": "_questions.calibration",
    "cases": "_questions.cases",
    "check": "_questions.check",
    "compare": "_questions.compare",
    "coverage": "_questions.coverage",
    "diff": "_questions.diff",
    "explain": "_questions.explain",
    "grade": "_questions.grade",
    "health": "_questions.health",
    "label_sheet": "_govern.label_sheet",
    "labeller": "_widgets.labeller",
    "leakage": "_questions.leakage",
    "prepare": "_reports.prepare",
    "rank": "_questions.rank",
    "read_dataset": "_dataset.read_dataset",
    "read_policy": "_dataset.policy",
    "read_ratings": "_read.read_ratings",
    "read_runs": "_read.read_runs",
    "release": "_questions.release",
    "render": "_reports.render",
    "review_queue": "_widgets.review_queue",
    "scores": "_questions.scores",
    "sizing": "_questions.sizing",
    "sizing_explorer": "_widgets.sizing_explorer",
    "subset": "_questions.subset",
    "trend": "_questions.trend",
    "variance": "_questions.variance",
}
__all__ = [*_HOMES, "charts", "stats"]


def __getattr__(name: str) -> object:
    if name in ("charts", "stats"):
        return import_module(f"goldkit.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'goldkit' has no attribute {name!r}")
    return getattr(import_module(f"goldkit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
